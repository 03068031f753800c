import warnings

import numpy as np
import oracles
import pandas as pd
import pytest
from estimators import ALL, ON_GRAPHS, assert_sound
from hypothesis import given, strategies as st
from samples import accuracy, awkward_graphs, blobs, hide
from sklearn.metrics import roc_auc_score

from sparse_clgc import CLGC, LGC, build_graph
from sparse_clgc.cli.scaling import moons
from sparse_clgc.model.stacking.probabilities import top_two

DECISIONS = ["auto", "argmax", "scaled"]


@pytest.fixture(scope="module")
def thinned(digits):
    X, truth = digits
    kept = np.random.default_rng(0).random(len(X)) < np.array([1, 0.5, 0.25, 0.15, 0.15] * 2)[truth]
    return build_graph(X[kept]), truth[kept], np.bincount(truth[kept]) / kept.sum()


@pytest.fixture(scope="module")
def long_moons():
    X, truth = moons(60_000)
    return build_graph(X), hide(truth, 5, seed=1), truth


@given(awkward_graphs(), st.sampled_from(DECISIONS), st.sampled_from(ON_GRAPHS), st.booleans())
def test_probabilities_are_sound_and_labels_are_kept(case, decision, estimator, unequal):
    W, y = case
    model = estimator(
        affinity="precomputed", decision=decision, class_prior="labels" if unequal else "uniform"
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        assert_sound(model.fit(W, y))
    assert np.array_equal(model.transduction_[y >= 0], y[y >= 0])


@pytest.mark.parametrize("estimator", ALL)
def test_scores_do_not_depend_on_the_decision_and_argmax_reads_them(estimator):
    X, y, _ = blobs(spread=5)
    auto, argmax, scaled = (estimator(decision=name).fit(X, y) for name in DECISIONS)
    assert np.array_equal(auto.scores_, argmax.scores_)
    assert np.array_equal(auto.scores_, scaled.scores_)
    assert np.array_equal(argmax.transduction_[y < 0], argmax.scores_.argmax(axis=1)[y < 0])


def test_argmax_is_eq_8_on_islands_too():
    X, y, _ = blobs()
    X, y = np.vstack([X, X[:30] + 100]), np.append(y, [-1] * 30)
    with pytest.warns(UserWarning, match="unreached"):
        model = CLGC(decision="argmax", eta=1.01).fit(X, y)
    exact = oracles.clgc(model.graph_.weights, y)
    assert np.array_equal(model.transduction_[y < 0], exact.argmax(axis=1)[y < 0])


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("decision", ["scaled", "auto"])
def test_unequal_shares_are_met(thinned, decision, power):
    graph, truth, shares = thinned
    model = CLGC(class_prior=shares, decision=decision, power=power).fit(graph, y := hide(truth, 3))
    assert_sound(model)
    got = np.bincount(model.transduction_) / len(y)
    np.testing.assert_allclose(got, shares, atol=0.005 if decision == "scaled" else 0.03)
    np.testing.assert_allclose(model.report_["class_shares"], got)
    assert model.report_["decision"].startswith("scaled")
    assert accuracy(model, y, truth) > 0.88


def test_shares_that_swamp_the_labels_warn(long_moons):
    with pytest.warns(UserWarning, match="swamps the labels"):
        CLGC(class_prior=[0.7, 0.3], decision="argmax").fit(*long_moons[:2])


def test_forms_of_the_prior():
    X, _, truth = blobs()
    y = np.array(["a", "b", "c", None])[hide(truth, [5, 3, 2])]
    mapping = {"c": 0.2, "a": 0.5, "b": 0.3}
    for prior in ("labels", mapping, pd.Series(mapping), [0.5, 0.3, 0.2]):
        model = CLGC(class_prior=prior).fit(X, y)
        np.testing.assert_allclose(model.scores_.mean(axis=0), [0.5, 0.3, 0.2])


@pytest.mark.filterwarnings("ignore:.*solver's own error")
def test_automatic_eta_lets_labels_reach(long_moons):
    graph, _, truth = long_moons
    fits = [(CLGC().fit(graph, y), y) for y in (hide(truth, 5, seed) for seed in range(5))]
    assert all(1 < model.report_["eta"] < 1.001 for model, _ in fits)
    paper = CLGC(eta=1.01, decision="argmax")
    ours = np.mean([accuracy(model, y, truth) for model, y in fits])
    theirs = np.mean([accuracy(paper.fit(graph, y), y, truth) for _, y in fits])
    assert ours > max(0.9, theirs + 0.1)


@pytest.mark.parametrize("model", [CLGC(eta=1.01, decision="argmax"), CLGC(eta=1.5), LGC(mu=5)])
def test_rows_beyond_the_labels_range_warn_and_are_unsure(long_moons, model):
    graph, y, _ = long_moons
    with pytest.warns(UserWarning, match="solver's own error"):
        model.fit(graph, y)
    assert model.report_["undecided"] > 1000
    assert np.sum(model.confidence_ < 0.5001) >= model.report_["undecided"]


def test_confidence_is_calibrated(digits, digits_graph):
    right, confidence = [], []
    for seed in range(5):
        model = CLGC().fit(digits_graph, y := hide(digits[1], 2, seed))
        right += list((model.transduction_ == digits[1])[y < 0])
        confidence += list(model.confidence_[y < 0])
    gaps = np.bincount((np.array(confidence) * 9.999).astype(int), np.subtract(confidence, right))
    assert np.abs(gaps).sum() / len(right) < 0.08


@pytest.mark.parametrize("absent", [0, 4, 8])
def test_a_class_that_nobody_labelled_is_novel_and_less_sure(digits, digits_graph, absent):
    truth = digits[1]
    model = CLGC().fit(digits_graph, np.where(truth == absent, -1, hide(truth, 5)))
    confidence = model.confidence_
    assert roc_auc_score(truth == absent, model.novelty_) > 0.85
    assert confidence[truth == absent].mean() < confidence[truth != absent].mean() - 0.25


@pytest.mark.parametrize("estimator", ALL)
def test_one_hot_shares_are_labels(estimator):
    X, y, _ = blobs()
    soft, hard = estimator().fit(X, oracles.one_hot(y)), estimator().fit(X, y)
    assert np.array_equal(soft.label_distributions_, hard.label_distributions_)


def test_soft_labels_enter_eq_7():
    X, y, _ = blobs()
    shares = oracles.one_hot(y) @ np.array([[0.8, 0.2, 0], [0.1, 0.6, 0.3], [0, 0, 1]])
    model = CLGC(eta=1.01, tol=1e-10).fit(X, pd.DataFrame(shares, columns=["x", "y", "z"]))
    L = oracles.laplacian(model.graph_.weights)
    exact = oracles.constrained_minimum(L, 0.1 * (y >= 0), shares, np.ones(3) / 3)
    assert oracles.score_error(model.scores_, exact) < 1e-6
    assert model.classes_.tolist() == ["x", "y", "z"]
    np.testing.assert_allclose(model.label_distributions_[y >= 0], shares[y >= 0])
    with pytest.raises(ValueError, match="must sum to 1"):
        CLGC().fit(X, 2 * shares)


def test_top_two():
    values = np.random.default_rng(0).integers(9, size=(200, 5)).astype(float)
    expected = values.argmax(axis=1), *np.sort(values).T[:-3:-1]
    assert all(map(np.array_equal, top_two(values), expected))
