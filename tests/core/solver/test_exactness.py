"""Every solver against Eq. 7, solved as one KKT system."""

import numpy as np
import oracles
import pytest
from hypothesis import given, strategies as st
from samples import awkward_graphs, blobs, hide
from sklearn.datasets import make_moons
from sklearn.exceptions import ConvergenceWarning

from sparse_clgc import CLGC, build_graph
from sparse_clgc.core.graph.weighted import make_laplacian
from sparse_clgc.core.solver import set_up_solver
from sparse_clgc.core.solver.system import System
from sparse_clgc.graphs.graph import unwrap

SOLVERS = ["amg", "cg", "dense"]
KINDS = ["normalized", "unnormalized"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("mu_unlabeled", [0.0, 0.02])
@pytest.mark.parametrize("eta", [1.0, 1.01])
def test_scores_solve_eq_7(solver, kind, mu_unlabeled, eta):
    X, y, _ = blobs(450)
    prior, weight = [0.5, 0.3, 0.2], np.random.default_rng(0).uniform(0.2, 5, len(y))
    model = CLGC(
        solver=solver, laplacian=kind, eta=eta, mu=2, mu_unlabeled=mu_unlabeled,
        class_prior=prior, tol=1e-10,
    ).fit(X, y, weight)  # fmt: skip
    exact = oracles.clgc(oracles.knn_weights(X, 10), y, prior, kind, eta, 2, mu_unlabeled, weight)
    assert oracles.score_error(model.scores_, exact) < 1e-6
    assert model.report_["solver"] == solver
    assert max(model.report_["residuals"]) <= 1e-10


@pytest.mark.parametrize("solver", SOLVERS)
@given(awkward_graphs(), st.sampled_from(KINDS), st.sampled_from([1.001, 1.01, 2.0]),
       st.sampled_from([0.01, 1e6]))  # fmt: skip
@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_awkward_graphs(solver, case, kind, eta, mu):
    W, y = case
    model = CLGC(affinity="precomputed", solver=solver, laplacian=kind, eta=eta, mu=mu, tol=1e-10)
    exact = oracles.clgc(W, y, kind=kind, eta=eta, mu=mu)
    assert oracles.score_error(model.fit(W, y).scores_, exact) < 1e-6


@given(awkward_graphs(), st.integers(0, 99))
@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_permuting_rows_and_classes_permutes_the_scores(case, seed):
    W, y = case
    rows, names = (np.random.default_rng(seed).permutation(n) for n in (len(y), y.max() + 1))
    model = CLGC(affinity="precomputed", eta=1.01, tol=1e-10)
    scores = model.fit(W, y).scores_
    moved = model.fit(W[rows][:, rows], np.where(y >= 0, names[y], -1)[rows]).scores_
    assert oracles.score_error(moved[:, names], scores[rows]) < 1e-6


@pytest.mark.parametrize("eta", [1.0, 1.000002, 1.0001, 1.01])
def test_a_deep_hierarchy_is_exact_in_few_iterations(eta):
    X, truth = make_moons(12_000, noise=0.12, random_state=0)
    graph, y = build_graph(X), hide(truth, 20)
    laplacian = make_laplacian(unwrap(graph), "normalized", eta)
    solver = set_up_solver(System(laplacian, 0.1 * (y >= 0)), "amg", 1e-10, 100)
    assert len(solver.reduced.levels) >= 3
    rhs = np.column_stack([oracles.one_hot(y), np.ones(len(y))])
    solution = solver.solve(rhs)
    matrix = oracles.laplacian(graph.weights, eta=eta) + oracles.sparse.diags_array(0.1 * (y >= 0))
    exact = oracles.spsolve(matrix.tocsc(), rhs)
    assert (np.abs(solution.values - exact).max(axis=0) < 1e-7 * exact.max(axis=0)).all()
    assert solution.iterations < 60


@pytest.mark.parametrize("classes", [5, 17])
def test_many_classes_go_in_batches(classes):
    X, y, _ = blobs(5 * classes, classes, spread=4, per_class=2)
    model = CLGC(eta=1.01, tol=1e-10).fit(X, y)
    assert oracles.score_error(model.scores_, oracles.clgc(model.graph_.weights, y)) < 1e-6


@pytest.mark.parametrize("solver", ["amg", "cg"])
@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_missing_tol_warns_with_a_cure(digits, digits_graph, solver):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = CLGC(solver=solver, max_iter=2).fit(digits_graph, hide(digits[1], 5))
    assert model.n_iter_ == 2
    assert max(model.report_["residuals"]) > 1e-3


def test_a_tol_below_rounding_stops_early(digits, digits_graph):
    with pytest.warns(ConvergenceWarning):
        assert CLGC(tol=1e-30).fit(digits_graph, hide(digits[1], 5)).n_iter_ < 300


def test_dense_mode_refuses_before_the_search():
    X = np.random.default_rng(0).normal(size=(200_000, 2))
    with pytest.raises(ValueError, match=r"640\.0 GB"):
        CLGC(solver="dense").fit(X, np.arange(len(X)) % 2)


def test_threads_change_nothing_but_rounding_and_the_global_generator_is_untouched():
    X, truth = make_moons(40_000, noise=0.12, random_state=0)
    y, state = hide(truth, 50), np.random.get_state()[1].copy()  # noqa: NPY002
    one, every, again = (CLGC(n_jobs=jobs, tol=1e-10).fit(X, y).scores_ for jobs in (1, -1, -1))
    assert oracles.score_error(one, every) < 1e-7
    assert np.array_equal(every, again)
    assert np.array_equal(state, np.random.get_state()[1])  # noqa: NPY002
