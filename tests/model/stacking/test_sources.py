"""The sources against refits and scikit-learn, and what the stacker makes of them."""

import json
from functools import partial

import numpy as np
import oracles
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import accuracy, blobs, hide
from scipy import sparse
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor

from sparse_clgc import CLGC, GraphRegressor, MultiLabelCLGC, build_graph, load
from sparse_clgc.model.stacking.examples import Examples
from sparse_clgc.model.stacking.losses import class_loss
from sparse_clgc.model.stacking.rows import RowBlock
from sparse_clgc.model.stacking.sources.forest import fit_forest, grow_forest
from sparse_clgc.model.stacking.sources.kernel import KernelRidge
from sparse_clgc.model.stacking.sources.linear import fit_linear
from sparse_clgc.model.stacking.stacker import Source, Weights

X, Y, TRUTH = blobs()


def examples_from(points, targets, sample):
    rows, sample = (
        RowBlock.unrelated(np.ones(len(x)), coordinates=x.astype("f4")) for x in (points, sample)
    )
    return Examples(rows, targets.astype("f4"), np.ones(len(points)), sample)


def test_the_kernel_leaves_a_label_out_in_closed_form():
    rows, targets = np.flatnonzero(Y >= 0), oracles.one_hot(Y)[Y >= 0]
    _, found = KernelRidge(examples_from(X[rows], targets, X), 0.01).fit()
    level = oracles.kernel_ridge(X, X[rows], targets).mean(axis=0)
    for place, row in enumerate(rows):
        scores = oracles.kernel_ridge(X, X[np.delete(rows, place)], np.delete(targets, place, 0))
        assert_allclose(found[place], scores[row] - scores.mean(axis=0) + level, atol=2e-3)


@given(st.integers(0, 2**16), st.integers(5, 25), st.integers(1, 40))
def test_the_linear_source_is_ridge_regression_without_each_label(seed, n_labels, width):
    rng = np.random.default_rng(seed)
    points, targets = rng.normal(size=(n_labels, width)), np.eye(2)[np.arange(n_labels) % 2]
    examples = examples_from(points, targets, points)
    source, ridge = fit_linear(examples, "coordinates"), Ridge(0.3 * points.var(axis=0).sum())
    expected = ridge.fit(points, targets).predict(points)
    assert_allclose(source.model(examples.rows), expected.clip(-0.25, 1.25), atol=1e-3)
    expected = ridge.fit(points[1:], targets[1:]).predict(points[:1])[0]
    assert_allclose(source.held_out[0], expected.clip(-0.25, 1.25), atol=1e-3)


def test_the_forests_arrays_predict_as_scikit_learn_does():
    examples = examples_from(X[:90], X[:90, :1] * X[:90, 1:2], X)
    points, targets = examples.rows.coordinates, examples.targets[:, 0]
    drawn = np.random.default_rng(0).multinomial(90, np.full(90, 1 / 90), 200)
    trees = [DecisionTreeRegressor(max_features=0.5, random_state=seed) for seed in range(200)]
    said = np.array([tree.fit(points, targets, n).predict(X) for tree, n in zip(trees, drawn)])
    source = grow_forest(examples, 90, 200)
    assert_allclose(source.model(examples.sample)[:, 0], said.mean(axis=0), atol=1e-3)
    assert_allclose(source.held_out[:, 0], np.average(said[:, :90], 0, drawn == 0))


def test_a_large_fit_grows_more_trees_only_where_the_forest_leads():
    examples = examples_from(X[:90], X[:90, :1] * X[:90, 1:2], X)
    rivals = Source(None, examples.targets), Source(None, -examples.targets)
    behind, ahead = (len(fit_forest(examples, 10**7, rival).model.roots) for rival in rivals)
    assert (behind, ahead) == (25, 100)


def test_the_stacker_finds_the_weights_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = dict(zip(("graph", "other", "idle"), rng.normal(size=(3, 20_000, 3))))
    offsets = np.array([0.5, 0, -0.5])
    targets = rng.multinomial(1, softmax(2 * scores["graph"] + scores["other"] + offsets, axis=1))
    prior = Weights(dict.fromkeys(scores, 1.0), np.zeros(3))
    found = prior.fit(scores, partial(class_loss, targets, np.ones(20_000)))
    assert_allclose([*found.by_source.values(), *found.offsets], [2, 1, 0, *offsets], atol=0.06)


@pytest.mark.parametrize("weight", [0, 0.3, 1])
@pytest.mark.parametrize("estimator", [CLGC, GraphRegressor, MultiLabelCLGC])
def test_feature_weight_is_the_part_of_the_other_sources(estimator, weight):
    y = [None if code < 0 else {code} if estimator is MultiLabelCLGC else code for code in Y]
    report = estimator(feature_weight=weight).fit(X, y).report_
    assert report["feature_weight"] == pytest.approx(weight)
    assert report["sources"]["graph"]["weight"] == pytest.approx(1 - weight)
    assert sum(source["weight"] for source in report["sources"].values()) == pytest.approx(1)


def test_trees_answer_on_a_table_with_idle_columns(tmp_path):
    rng = np.random.default_rng(0)
    table = rng.exponential(size=(2000, 25))
    truth = 1 * ((table[:, 0] > 0.7) ^ (table[:, 1] > 0.4))
    y = np.where(np.arange(1500) < 600, truth[:1500], -1)
    CLGC().fit(table[:1500], y).save(tmp_path / "model")
    model, rival = load(tmp_path / "model"), RandomForestClassifier(random_state=0)
    rival.fit(table[:600], truth[:600])
    assert accuracy(model, y, truth[:1500]) > rival.score(table[600:1500], truth[600:1500]) - 0.02
    assert model.score(table[1500:], truth[1500:]) > rival.score(table[1500:], truth[1500:]) - 0.03
    assert model.report_["sources"]["forest"]["weight"] > 0.6


def network(links_to, n_lone=0):
    """Nodes of class c link to class `links_to[c]`. The last few have no edge."""
    rng, truth = np.random.default_rng(0), np.arange(900 + n_lone) % 3
    starts = np.repeat(np.arange(900), 4)
    ends = 3 * rng.integers(300, size=3600) + np.array(links_to)[truth[starts]]
    ends = np.where(rng.random(3600) < 0.1, rng.integers(900, size=3600), ends)
    W = sparse.csr_array((1.0 * (starts != ends), (starts, ends)), (len(truth),) * 2)
    attributes = 1.5 * np.eye(3, 6)[truth] + rng.normal(size=(len(truth), 6))
    return W + W.T, attributes, np.where(np.arange(len(truth)) < 300, truth, -1), truth


def test_linked_nodes_may_differ():
    W, _, y, truth = network([1, 0, 2])
    model = CLGC(affinity="precomputed").fit(W, y)
    assert accuracy(model, y, truth) > 0.95
    assert model.report_["sources"]["links"]["weight"] > 0.5


def test_labels_that_mean_nothing_earn_no_confidence():
    W, attributes, y, _ = network([0, 1, 2])
    y[:300] = np.random.default_rng(1).integers(3, size=300)
    model = CLGC().fit(attributes, y, graph=build_graph(W, affinity="precomputed"))
    assert model.confidence_[300:].mean() < 0.42


def test_attributes_answer_for_nodes_without_edges():
    W, attributes, y, truth = network([0, 1, 2], 600)
    model = CLGC().fit(attributes, y, graph=build_graph(W, affinity="precomputed"))
    right = np.mean(model.transduction_[900:] == truth[900:])
    assert not model.reached_[900:].any()
    assert right > 0.7
    assert model.confidence_[900:].mean() == pytest.approx(right, abs=0.06)


def test_a_network_by_the_command(run):
    W, attributes, y, truth = network([0, 1, 2], 30)
    names, kinds = np.array([f"n{row}" for row in range(930)]), np.array(["a", "b", "c", ""])
    nodes = pd.DataFrame(attributes).add_prefix("x").assign(id=names, kind=kinds[y])
    nodes.assign(size=np.where(attributes[:, 0] > 0, "big", "small"))[::-1].to_csv(
        "nodes.csv", index=False
    )
    pd.DataFrame(dict(zip(("source", "target"), names[np.array(W.nonzero())]))).to_csv(
        "e.csv", index=False
    )
    common = "--label-column", "kind", "--links", "e.csv", "-o", "out.csv"
    status, figures, err = run("label", "nodes.csv", *common, "--save", "m.npz", "--json", "-")
    out = pd.read_csv("out.csv")[::-1]
    assert status == 0, err
    assert {"graph", "neighbours"} <= set(json.loads(figures)["report"]["sources"])
    assert set(out.status[300:]) == {"inferred"}
    assert np.mean(out.label == kinds[truth]) > 0.97
    assert run("predict", "m.npz", "nodes.csv")[0] == 0
    nodes[["id", "kind"]].to_csv("bare.csv", index=False)
    assert "30 unreached" in run("label", "bare.csv", *common)[2]
    nodes.drop(columns="id").to_csv("nameless.csv", index=False)
    assert "Name the id column" in run("label", "nameless.csv", *common)[2]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("n_labels", [12, 150])
@pytest.mark.parametrize("n_columns", [4, 7])
def test_the_order_of_rows_and_the_names_of_classes_change_nothing(n_labels, n_columns):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.choice([*"aaaabbcd"], (2000, n_columns))).add_prefix("x")
    truth = ((table.x0 == "a") * 1 + (table.x1 == "b") + rng.normal(size=2000) / 2).round()
    y = np.where(np.arange(2000) < n_labels, truth.clip(0, 2), -1).astype(int)
    expected, order = CLGC().fit_predict(table, y), rng.permutation(2000)
    shuffled = CLGC().fit_predict(table.iloc[order].reset_index(drop=True), y[order])
    assert np.mean(shuffled != expected[order]) < 0.005
    names = np.array([2, 0, 1, -1])
    assert_array_equal(CLGC().fit_predict(table, names[y]), names[expected])


@pytest.mark.filterwarnings("ignore:.*unreached")
def test_a_far_island_costs_under_a_point(digits):
    (X, truth), y = digits, hide(digits[1], 5)
    island = 500 + 5 * np.random.default_rng(0).normal(size=(900, 64))
    found = CLGC().fit_predict(np.vstack([X, island]), np.append(y, [-1] * 900))[: len(y)]
    assert np.mean(found == truth) > np.mean(CLGC().fit_predict(X, y) == truth) - 0.01


@pytest.mark.filterwarnings("ignore:.*barely touch")
@pytest.mark.parametrize("noise", [0, 0.01])
def test_copies_of_labelled_rows_add_no_confidence(noise):
    X, y, _ = blobs(900, features=10, spread=7, per_class=10)
    rows = np.tile(np.flatnonzero(y >= 0), 8)
    copies = X[rows] + noise * np.random.default_rng(0).normal(size=(240, 10))
    plain, model = CLGC().fit(X, y), CLGC().fit(np.vstack([X, copies]), np.append(y, y[rows]))
    assert model.report_["held_out"] == plain.report_["held_out"] == 30
    assert model.confidence_[:900][y < 0].mean() < plain.confidence_[y < 0].mean() + 0.05


def test_a_class_that_was_just_found_gets_most_of_its_rows(digits, digits_graph):
    truth, rng, shares = digits[1], np.random.default_rng(0), []
    for new in range(0, 10, 2):
        rows = [
            *rng.choice(np.flatnonzero(truth != new), 400, False),
            rng.choice(np.flatnonzero(truth == new)),
        ]
        found = CLGC().fit_predict(
            digits_graph, np.where(np.isin(np.arange(1797), rows), truth, -1)
        )
        shares.append(np.mean(found[truth == new] == new))
    assert np.mean(shares) > 0.7


def test_a_class_that_is_truly_rare_is_not_inflated():
    rng, truth = np.random.default_rng(0), 1 * (np.arange(4000) < 15)
    X = rng.normal(size=(4000, 8)) + 2 * truth[:, None]
    y = np.where((np.arange(4000) >= 14) & (np.arange(4000) < 300), truth, -1)
    assert CLGC().fit_predict(X, y).sum() < 45
