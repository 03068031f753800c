"""Hundreds of classes take wider blocks, another order of the rows and other groups."""

import numpy as np
import oracles
import pytest
from hypothesis import given, strategies as st
from scipy import sparse

from sparse_clgc import CLGC, GFHF, build_graph, load, suggest
from sparse_clgc.core.graph.weighted import make_laplacian
from sparse_clgc.core.runtime import limits
from sparse_clgc.core.solver import batches, set_up_solver
from sparse_clgc.core.solver.system import System
from sparse_clgc.estimators import get_fit
from sparse_clgc.graphs.graph import unwrap
from sparse_clgc.model import local, problem
from sparse_clgc.model.stacking import top_classes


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


@pytest.fixture
def keeping_the_likeliest(monkeypatch):
    return lambda: monkeypatch.setattr(top_classes, "_FEWEST_CELLS", 0)


def test_keeping_the_likeliest_classes_changes_little(keeping_the_likeliest, tmp_path):
    X, y, _ = clusters(4000, 400)
    X[-5:] = X[:5]
    full = CLGC().fit(X, y)
    keeping_the_likeliest()
    CLGC().fit(X, y).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert get_fit(model).values.largest.shape == (4000, 32)
    assert np.mean(model.transduction_ == full.transduction_) > 0.995
    assert np.abs(model.confidence_ - full.confidence_).mean() < 0.01
    np.testing.assert_allclose(model.label_distributions_.sum(axis=1), 1)
    np.testing.assert_allclose(model.label_distributions_.max(axis=1), model.confidence_)
    np.testing.assert_allclose(model.scores_, full.scores_)
    assert np.mean(model.predict(X[:300] + 0.01) == full.predict(X[:300] + 0.01)) > 0.99
    assert model.transduction_[suggest(model, 3, seek=7)].tolist() == [7] * 3


@given(st.integers(0, 2**16), st.integers(40, 90))
def test_the_largest_entries_and_the_total_are_kept(seed, n_classes):
    full = np.random.default_rng(seed).random((7, n_classes))
    kept = top_classes.TopClasses.create(*full.shape)
    kept.add_columns(0, full[:, :20])
    kept.add_columns(20, full[:, 20:])
    is_large = full >= np.sort(full)[:, [-32]]
    np.testing.assert_allclose(kept[:][is_large], full[is_large])
    np.testing.assert_allclose(kept[:].sum(axis=1), full.sum(axis=1))
    np.testing.assert_allclose(kept.columns(np.arange(5, 30)), kept[:][:, 5:30])


def test_what_cannot_fit_is_refused_before_the_search(monkeypatch):
    X, y, _ = clusters(200_000, 1000)
    monkeypatch.setattr(limits, "free_bytes", lambda: 2e9)
    monkeypatch.setattr(problem, "connect_rows", None)
    with pytest.raises(ValueError, match="200,000 rows and 1,000 classes needs about"):
        CLGC(decision="argmax").fit(X, y)


@pytest.mark.parametrize(("n_rows", "n_classes"), [(6000, 12), (6000, 150)])
def test_a_rough_solve_gives_the_labels_and_scores_still_meet_tol(n_rows, n_classes, monkeypatch):
    X, y, _ = clusters(n_rows, n_classes)
    graph = build_graph(X + np.random.default_rng(1).normal(size=X.shape) * 6 / n_classes)
    monkeypatch.setattr(top_classes, "_FEWEST_CELLS", 0)
    full = CLGC().fit(graph, y)
    monkeypatch.setattr(local, "_FEWEST_ROUGH_CELLS", 0)
    rough = CLGC().fit(graph, y)
    assert rough.n_iter_ < full.n_iter_
    assert np.mean(rough.transduction_ == full.transduction_) > 0.995
    assert np.abs(rough.confidence_ - full.confidence_).mean() < 0.01
    assert oracles.score_error(rough.scores_, CLGC(tol=1e-10).fit(graph, y).scores_) < 1e-5


def test_a_rough_solve_is_finished_where_its_error_would_matter(monkeypatch):
    monkeypatch.setattr(local, "_FEWEST_ROUGH_CELLS", 0)
    path = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(400, 400))
    y = np.full(400 * 8, -1)
    y[[0, -1]] = 0, 1
    strip = sparse.kron(path, np.ones((8, 8)), "csr")
    model = CLGC(affinity="precomputed", eta=1.0005).fit(strip, y)
    assert model.report_["error"] <= 1e-6
