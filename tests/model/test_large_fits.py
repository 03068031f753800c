"""What a large fit does to save time and memory changes none of its answers."""

import numpy as np
import pytest
from samples import hide
from scipy.sparse.csgraph import laplacian
from sklearn.datasets import make_blobs

from sparse_clgc import CLGC, LaplacianSolver, build_graph
from sparse_clgc.core.solver.iterative import IterativeSolver
from sparse_clgc.estimators import get_fit
from sparse_clgc.model import local

X, TRUTH = make_blobs(40_000, 4, centers=4, cluster_std=3, random_state=0)
Y = hide(TRUTH, 20)


@pytest.fixture(scope="module")
def graph():
    return build_graph(X)


@pytest.mark.parametrize("n_unclear", [0, 1, 2])
def test_each_rung_of_the_rough_solve_bounds_its_error(graph, n_unclear, monkeypatch):
    """The solve is told so many times that its labels are not clear yet."""
    verdicts, rungs = iter([False] * n_unclear + [True]), []
    solve_roughly = IterativeSolver.solve_roughly

    def compared(solver, rhs, *others):
        solution = solve_roughly(solver, rhs, *others)
        errors = np.abs(solution.values - solver.solve(rhs).values).max(axis=1)
        rungs.append(np.median(errors))
        assert 0.1 < np.median(solution.noise / errors) < 100
        return solution

    monkeypatch.setattr(local, "_FEWEST_ROUGH_CELLS", 0)
    monkeypatch.setattr(local, "_is_clear", lambda *_: next(verdicts))
    monkeypatch.setattr(IterativeSolver, "solve_roughly", compared)
    model, exact = (CLGC(tol=tol).fit(graph, Y) for tol in ("auto", 1e-8))
    assert len(rungs) == min(n_unclear + 1, 2)
    assert n_unclear == 0 or rungs[1] < rungs[0] / 10
    assert np.mean(model.transduction_ == exact.transduction_) > (0.99, 0.999, 0.9999)[n_unclear]
    np.testing.assert_allclose(model.scores_, exact.scores_, atol=1e-5)


def test_late_coordinates_are_those_of_x_as_it_was_fitted(graph):
    features = X.copy()
    late = CLGC().fit(features, Y)
    features[:] = 0
    found, expected = (get_fit(x).problem.graph.coordinates for x in (late, CLGC().fit(graph, Y)))
    np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("is_network", [False, True])
def test_threads_change_a_fit_only_by_rounding(graph, is_network):
    data, affinity = (graph.weights, {"affinity": "precomputed"}) if is_network else (X, {})
    one, two = (CLGC(n_jobs=n, **affinity).fit(data, Y) for n in (1, 2))
    np.testing.assert_allclose(one.label_distributions_, two.label_distributions_, atol=1e-4)


def test_threads_change_a_singular_solve_only_by_rounding(graph):
    L = laplacian(graph.weights)
    b = L @ X[:, 0]
    one, two = (LaplacianSolver(L, n_jobs=n) @ b for n in (1, 2))
    np.testing.assert_allclose(one, two, atol=1e-6)
    np.testing.assert_allclose(L @ two, b, atol=1e-5)
