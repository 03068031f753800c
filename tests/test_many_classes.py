"""Hundreds of classes take wider blocks, another order of the rows and other groups."""

import numpy as np
import oracles
import pytest
from scipy import sparse

from sparse_clgc import CLGC, GFHF, build_graph
from sparse_clgc.graph.build import unwrap
from sparse_clgc.graph.weighted import make_laplacian
from sparse_clgc.solver import batches, set_up_solver
from sparse_clgc.solver.system import System


def clusters(n_rows, n_classes):
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_classes, 16))[truth] + rng.normal(size=(n_rows, 16)) / 2
    return X, np.where(np.arange(n_rows) < 2 * n_classes, truth, -1), truth


@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("estimator", [CLGC, GFHF])
def test_scores_and_answers_are_those_of_the_dense_solver(estimator, kind):
    X, y, _ = clusters(2400, 400)
    graph = build_graph(X)
    exact = estimator(solver="dense", laplacian=kind).fit(graph, y)
    for n_jobs in (1, 2):
        model = estimator(laplacian=kind, tol=1e-10, n_jobs=n_jobs).fit(graph, y)
        assert oracles.score_error(model.scores_, exact.scores_) < 1e-6
        np.testing.assert_allclose(
            model.label_distributions_, exact.label_distributions_, atol=1e-4
        )


@pytest.mark.filterwarnings("ignore")
def test_rows_without_edges_and_islands():
    X, y, _ = clusters(1200, 200)
    W = sparse.block_diag([build_graph(X).weights, np.zeros((3, 3)), 1 - np.eye(4)], "csr")
    y = np.append(y, [-1] * 7)
    model, exact = (
        CLGC(affinity="precomputed", solver=solver, tol=1e-10).fit(W, y)
        for solver in ("amg", "dense")
    )
    assert oracles.score_error(model.scores_, exact.scores_) < 1e-6
    assert np.array_equal(model.reached_, np.arange(1207) < 1200)


def test_the_longer_set_up_saves_iterations():
    X, y, _ = clusters(20_000, 100)
    system = System(make_laplacian(unwrap(build_graph(X)), "normalized", 1.01), 0.1 * (y >= 0))
    rhs = oracles.one_hot(y)[:, :32]
    plain, thorough = (
        set_up_solver(system, "amg", 1e-6, 100, count).solve(rhs) for count in (1, 1000)
    )
    assert thorough.iterations < plain.iterations
    np.testing.assert_allclose(thorough.values, plain.values, atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 20, 200])
def test_the_narrow_blocks_of_millions_of_rows_change_no_answer(n_classes, monkeypatch):
    monkeypatch.setattr(batches, "_TALL_ROWS", 0)
    X, y, _ = clusters(1200, n_classes)
    model = CLGC(tol=1e-10).fit(X, y)
    monkeypatch.undo()
    exact = CLGC(solver="dense").fit(X, y)
    assert oracles.score_error(model.scores_, exact.scores_) < 1e-6
    np.testing.assert_allclose(model.label_distributions_, exact.label_distributions_, atol=1e-4)
