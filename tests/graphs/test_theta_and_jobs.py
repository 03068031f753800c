"""theta, and the jobs over it."""

import re
from pathlib import Path

import anndata
import networkx as nx
import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from samples import awkward_graphs, blobs, hide
from scipy import sparse
from sklearn.datasets import make_swiss_roll
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, r2_score
from sklearn.utils.estimator_checks import check_estimator

from sparse_clgc import (
    CLGC,
    GraphRegressor,
    InputError,
    MultiLabelCLGC,
    build_graph,
    evaluate,
    load,
    relevance,
    smooth,
    suggest,
    theta,
)
from sparse_clgc.core.solver import reduced

X, Y, TRUTH = blobs(400)
GRAPH = build_graph(X)
B = np.random.default_rng(0).normal(size=(400, 19))
VALUES = np.where(np.arange(400) < 60, X[:, 0] - X[:, 1], np.nan)
TAGS = (X[:, :3] > 2).astype(float)


@pytest.mark.parametrize("solver", ["amg", "cg", "dense"])
@pytest.mark.parametrize("kind", ["normalized", "unnormalized"])
@pytest.mark.parametrize("power", [1, 2, 3, 5])
@pytest.mark.parametrize("sigma", [0.3, 0.1 * (Y >= 0)])
def test_theta_is_the_dense_inverse(solver, kind, power, sigma):
    L = oracles.laplacian(GRAPH.weights, kind, 1.1).toarray()
    np.testing.assert_allclose(GRAPH.laplacian(kind, 1.1).toarray(), L, atol=1e-12)
    exact = np.linalg.solve(np.linalg.matrix_power(L, power) + sigma * np.eye(400), B)
    found = theta(GRAPH, sigma, laplacian=kind, eta=1.1, power=power, solver=solver, tol=1e-7) @ B
    assert np.abs(found - exact).max() < 1e-6 * np.abs(exact).max()


def test_theta_is_an_operator_that_sets_up_once(monkeypatch):
    operator = theta(GRAPH, 0.1)
    monkeypatch.setattr(reduced, "build_levels", None)
    block = operator @ B
    assert (len(operator.residuals), operator.status) == (19, "converged")
    assert operator.residuals.max() <= 1e-6 < operator.iterations
    for found in (
        operator @ B[:, 0],
        operator.matvec(B[:, 0]),
        operator.T @ B[:, 0],
        B[:, 0] @ operator,
    ):
        np.testing.assert_allclose(found, block[:, 0], atol=1e-5)
    np.testing.assert_allclose(operator @ sparse.csr_array(B), block)
    assert not (operator @ np.zeros(400)).any()
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        theta(GRAPH, 0.1, solver="cg", max_iter=2) @ B


def test_a_singular_system_is_refused_with_its_islands():
    W = sparse.block_diag([np.ones((3, 3)) - np.eye(3)] * 2 + [[[0]]])
    graph, sigma = build_graph(W, affinity="precomputed"), np.eye(7)[0]
    with pytest.raises(InputError, match=r"1 islands: that of row 3 \(3 rows\)"):
        theta(graph, sigma, eta=1)
    with pytest.raises(InputError, match=r"row 6 \(1 rows\)"):
        theta(graph, sigma, laplacian="unnormalized")
    assert np.isfinite(theta(graph, sigma) @ np.ones(7)).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: theta(GRAPH, -1), "sigma is negative"),
        (lambda: theta(GRAPH, [1, 2]), r"shape \(2,\), and the graph has 400"),
        (lambda: theta(GRAPH, 1) @ B.T, "has 400 rows"),
        (lambda: theta(GRAPH, 1) @ VALUES, "NaN or infinity: row 60"),
        (lambda: smooth(GRAPH, VALUES), "use GraphRegressor"),
        (lambda: relevance(GRAPH, []), "no examples"),
        (lambda: relevance(GRAPH, [400]), "not a row number"),
        (lambda: GraphRegressor().fit(X, ["a"] * 400), "use CLGC"),
        (lambda: GraphRegressor().fit(X, VALUES[1:]), "lengths must match"),
        (lambda: MultiLabelCLGC().fit(X, 2 * TAGS), "holds 2 in row"),
        (lambda: MultiLabelCLGC().fit(X, TRUTH), "use CLGC"),
        (lambda: CLGC().fit(X, np.minimum(Y, 0)), "use relevance"),
        (lambda: CLGC().fit(anndata.AnnData(X), Y), "Use annotate"),
        (lambda: evaluate(CLGC(), anndata.AnnData(X), "kind"), "Use annotate"),
        (lambda: CLGC().fit(nx.path_graph(3), {0: "a", 7: "b"}), "7 is not a node"),
    ],
)
def test_bad_input(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_likely_slips_warn():
    with pytest.warns(UserWarning, match="use smooth"):
        CLGC().fit(X, 0.7 * oracles.one_hot(TRUTH) + 0.1)
    for W in (GRAPH.weights, GRAPH.weights.toarray()):
        with pytest.raises(InputError, match="adjacency"):
            build_graph(W)
        assert build_graph(W, metric="l2").n_neighbors == 10
        assert build_graph(W, metric="euclidean").n_neighbors == 10


@given(awkward_graphs(40), st.sampled_from([0.01, 1.0]), st.sampled_from([0, 1e6]))
def test_smooth_is_personalised_pagerank(case, mu, offset):
    W = case[0].toarray()
    graph, degree = build_graph(W, affinity="precomputed"), np.diag(W.sum(axis=1))
    chances = np.random.default_rng(0).dirichlet([0.3] * 3, len(W))
    exact = np.linalg.solve((1 + mu) * degree - W, mu * degree @ chances)
    found = smooth(graph, chances + offset, mu=mu, tol=1e-10)
    np.testing.assert_allclose(found - offset, exact, atol=1e-5)
    assert found.min() >= 0


def test_smoothing_a_classifier(digits, digits_graph):
    (X, truth), y = digits, hide(digits[1], 5)
    chances = LogisticRegression(max_iter=500).fit(X[y >= 0], y[y >= 0]).predict_proba(X)
    smoothed = smooth(digits_graph, chances)
    np.testing.assert_allclose(smoothed.sum(axis=1), 1, atol=1e-12)
    assert (
        np.mean(smoothed.argmax(axis=1) == truth) > np.mean(chances.argmax(axis=1) == truth) + 0.05
    )


def test_relevance(digits, digits_graph):
    threes = np.flatnonzero(digits[1] == 3)
    scores = relevance(digits_graph, threes[:5])
    assert average_precision_score(digits[1] == 3, scores) > 0.9
    assert np.array_equal(scores, relevance(digits[0], np.isin(np.arange(1797), threes[:5])))


def test_regression_on_a_curved_sheet():
    X, truth = make_swiss_roll(4000, noise=0.1, random_state=0)
    model = GraphRegressor().fit(X[:3500], np.where(np.arange(3500) < 40, truth[:3500], np.nan))
    assert r2_score(truth[:3500], model.transduction_) > 0.97
    assert model.score(X[3500:], truth[3500:]) > 0.97


def test_without_features_regression_is_the_harmonic_solution():
    L, known = oracles.laplacian(GRAPH.weights, "unnormalized", 1).toarray(), ~np.isnan(VALUES)
    exact = np.linalg.solve(L[~known][:, ~known], -L[~known][:, known] @ VALUES[known])
    found = GraphRegressor(feature_weight=0, tol=1e-9).fit_predict(X, VALUES)
    np.testing.assert_allclose(found, np.append(VALUES[known], exact), atol=1e-6)


@pytest.mark.parametrize(("scale", "offset"), [(0, 3.7), (-2, 0), (1e-9, 0), (1e30, 0), (1, 1e6)])
def test_regression_follows_scale_and_offset(scale, offset):
    plain, moved = (GraphRegressor().fit(X, y) for y in (VALUES, scale * VALUES + offset))
    for rows in (X, X + 0.1):
        np.testing.assert_allclose(
            moved.predict(rows) - offset, scale * plain.predict(rows), atol=1e-4 * abs(scale)
        )


def test_features_carry_a_regression_to_an_island():
    far = X[:30] / 3 + [25, 0, 0, 0]
    with pytest.warns(UserWarning, match="30 of 430 rows are unreached"):
        model = GraphRegressor().fit(np.vstack([X, far]), np.append(VALUES, [np.nan] * 30))
    assert model.transduction_[400:].min() > np.nanmean(VALUES) + 2


def test_none_unknown_and_partly_annotated_rows_differ():
    y = np.where(np.arange(400)[:, None] < 120, TAGS, np.nan)
    model = MultiLabelCLGC().fit(X, y)
    assert average_precision_score(TAGS[120:], model.label_distributions_[120:]) > 0.95
    assert abs(model.label_distributions_[120:].mean() - TAGS[120:].mean()) < 0.04
    rows, chances = 120 + np.flatnonzero(TAGS[120:, 0])[:60], []
    others = np.setdiff1d(120 + np.flatnonzero(TAGS[120:, 0]), rows)
    for entry in ([np.nan] * 3, [np.nan, 1, np.nan], [0, 0, 0]):
        y[rows] = entry
        chances.append(MultiLabelCLGC().fit(X, y).label_distributions_[others].mean(axis=0))
    unknown, partly, none = chances
    assert abs(partly[0] - unknown[0]) < 0.08
    assert partly[1] > unknown[1] + 0.2
    assert none[0] < unknown[0] - 0.2


def test_sets_and_frames_are_the_matrix():
    names, y = np.array([*"abc"]), np.where(np.arange(400)[:, None] < 80, TAGS, np.nan)
    y[80] = 1, np.nan, 0
    sets = [set(names[row > 0]) for row in y[:80]] + [{"a": 1, "c": 0}] + [None] * 319
    expected = MultiLabelCLGC().fit(X, y).label_distributions_
    for labels in (sets, pd.Series(sets), pd.DataFrame(y, columns=names)):
        model = MultiLabelCLGC().fit(X, labels)
        assert model.classes_.tolist() == [*"abc"]
        np.testing.assert_allclose(model.label_distributions_, expected)
    assert model.score(X, sets) == 1


@pytest.mark.parametrize(
    ("estimator", "y"), [(GraphRegressor, VALUES), (MultiLabelCLGC, TAGS + 0 * VALUES[:, None])]
)
def test_the_estimators_save_and_load(estimator, y, tmp_path):
    model = estimator(n_neighbors=8).fit(X, y)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert (repr(loaded), loaded.report_) == (repr(model), model.report_)
    assert np.array_equal(loaded.predict(X + 0.1), model.predict(X + 0.1))
    assert np.array_equal(loaded.predict(X), model.transduction_)


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    check_estimator(
        GraphRegressor(), expected_failed_checks={"check_supervised_y_no_nan": "unknown"}
    )


def test_a_networkx_graph_goes_by_node():
    graph = nx.Graph()
    graph.add_nodes_from("fbdaec")
    graph.add_weighted_edges_from(zip("abcde", "bcdef", [1, 1, 1, 0.1, 1]))
    model = CLGC().fit(graph, {"a": "x", "f": "y"})
    assert "".join(model.transduction_) == "yxxxyx" == "".join(model.predict(graph))
    assert "".join(model.refit({"a": "y", "f": "x"}).transduction_) == "xyyyxy"
    values = GraphRegressor().fit_predict(graph, {"a": 0, "f": 14})
    np.testing.assert_allclose(values, [14, 1, 3, 0, 13, 2], atol=1e-4)
    assert "".join(np.array(graph)[np.argsort(-relevance(graph, ["a"]))]) == "abcdef"
    assert smooth(graph, dict.fromkeys(graph, 2.0)).tolist() == [2.0] * 6
    assert sorted(suggest(graph, 6)) == list(range(6))


def test_the_docs_version_of_eq_8():
    page = (Path(__file__).parents[2] / "docs/solver.md").read_text(encoding="utf-8")
    exec(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[-1], names := {})
    expected = CLGC(eta=1.01).fit(names["graph"], names["y"]).scores_
    assert oracles.score_error(names["F"], expected) < 1e-4
