"""The core's functions against oracles that share no code with it."""

import numpy as np
import oracles
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose
from samples import blobs
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, InputError, build_graph, core

X, Y, TRUTH = blobs(spread=5)
W = core.knn_graph(X)
ONE_HOT, KNOWN, UNIFORM = oracles.one_hot(Y), np.flatnonzero(Y >= 0), np.full(3, 1 / 3)
MODES = pytest.mark.parametrize("solver", ["amg", "dense"])


def laplacian_to(power, kind="normalized"):
    return np.linalg.matrix_power(oracles.laplacian(W, kind).toarray(), power)


@MODES
@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("power", [1, 2, 3, 4, 5])
def test_clgc_solves_the_kkt_system(solver, kind, power):
    exact = oracles.constrained_minimum(laplacian_to(power, kind), 0.1 * (Y >= 0), ONE_HOT, UNIFORM)
    found = core.clgc(W, Y, power=power, laplacian=kind, solver=solver)
    assert oracles.score_error(found, exact) < 1e-5


@given(st.integers(0, 2**16), st.floats(0.01, 100), st.floats(1.001, 2))
def test_clgc_takes_any_prior_mu_and_eta(seed, mu, eta):
    prior = np.random.default_rng(seed).dirichlet(np.ones(3))
    found = core.clgc(W, Y, mu=mu, eta=eta, class_prior=prior)
    assert oracles.score_error(found, oracles.clgc(W, Y, prior, eta=eta, mu=mu)) < 1e-6


@MODES
def test_the_other_graph_methods_solve_their_own_problems(solver):
    L, none = laplacian_to(1), np.zeros(len(Y))
    minimum = oracles.constrained_minimum
    expected = {
        core.lgc: minimum(L, none + 0.1, ONE_HOT, row_sums=False),
        core.gfhf: minimum(L, none, ONE_HOT, row_sums=False, pinned=KNOWN),
        core.rmgt: minimum(laplacian_to(1, "unnormalized"), none, ONE_HOT, UNIFORM, False, KNOWN),
        core.rmgthor: minimum(L, none, ONE_HOT, UNIFORM, pinned=KNOWN),
    }
    for method, exact in expected.items():
        assert_allclose(method(W, Y, solver=solver), exact, atol=1e-6)


def test_the_kernel_methods_meet_their_conditions_of_optimality():
    K, J = np.exp(-cdist(X, X) / 5), np.diag(1.0 * (Y >= 0))
    penalty = 0.01 * np.linalg.inv(K) + laplacian_to(1)
    F = core.laprls(W, K, Y, gamma_a=0.01)
    assert_allclose(penalty @ F, J @ (ONE_HOT - F), atol=1e-6)
    F, signs = core.lapsvm(W, K, Y, gamma_a=0.01), 2 * ONE_HOT - 1
    assert_allclose(penalty @ F, J @ (signs * np.maximum(0, 1 - signs * F)), atol=1e-6)


@pytest.mark.parametrize("affinity", ["local", "rbf", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_knn_graph_gives_the_weights_of_the_definition(affinity, metric, form):
    found = core.knn_graph(form(X), 7, metric=metric, affinity=affinity)
    assert_allclose(found.toarray(), oracles.knn_weights(X, 7, metric, affinity), atol=1e-4)


def test_the_estimator_gives_the_same_graph_and_scores():
    assert not (build_graph(X).weights != W).nnz
    assert_allclose(core.clgc(W, Y), CLGC(eta=1.01, tol=1e-9).fit(X, Y).scores_, atol=1e-7)


@MODES
@pytest.mark.parametrize("eta", [1.0, 1.01])
def test_an_island_without_labels_is_named(solver, eta):
    islands = sparse.block_diag([W, [[0, 1], [1, 0]]])
    with pytest.warns(UserWarning, match="No path leads from 2 rows"):
        F = core.clgc(islands, np.append(Y, [-1, -1]), eta=eta, solver=solver)
    assert_allclose(F.sum(axis=0), len(F) / 3)


def test_a_missed_tolerance_names_only_parameters_that_exist():
    with pytest.warns(ConvergenceWarning, match="a larger tol") as caught:
        core.clgc(W, Y, tol=1e-30)
    assert "max_iter" not in str(caught[0].message)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: core.clgc(X, Y), "use knn_graph"),
        (lambda: core.clgc(oracles.laplacian(W), Y), "is a Laplacian"),
        (lambda: core.clgc(W, Y[1:]), "one class for each"),
        (lambda: core.clgc(W, Y.astype(str)), "class numbers"),
        (lambda: core.clgc(W, np.where(Y < 0, np.nan, Y)), "class numbers"),
        (lambda: core.clgc(W, np.where(Y < 0, -1, Y + 1)), "No row has the class 0"),
        (lambda: core.clgc(W, 0 * Y - 1), "no labels"),
        (lambda: core.clgc(W, Y, class_prior=[0.5, 0.5]), "each of the 3 classes"),
        (lambda: core.clgc(W, Y, power=6), "from 1 to 5"),
        (lambda: core.clgc(W, Y, mu=0), "above 0"),
        (lambda: core.laprls(W, X, Y), "all pairs of rows"),
        (lambda: core.knn_graph(W), "adjacency matrix"),
        (lambda: core.knn_graph([["a"], ["b"]]), "real numbers"),
        (lambda: core.knn_graph([[0.0], [np.nan]]), "row 1, column 0"),
        (lambda: core.knn_graph([[0.0]]), "at least two rows"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
