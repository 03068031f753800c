"""predict, refit and extend."""

import numpy as np
import pytest
from samples import blobs, hide
from scipy import sparse
from scipy.spatial.distance import cdist
from test_inputs import every_estimator

from sparse_clgc import CLGC, build_graph
from sparse_clgc.estimators.base import fit_of
from sparse_clgc.graph import build, search

X, Y, TRUTH = blobs(spread=2.6)
NEW, _, NEW_TRUTH = blobs(60, spread=2.6, seed=1)
SEARCHES = pytest.mark.parametrize("neighbors", ["exact", "approximate"])


@every_estimator
def test_predict(estimator):
    model = estimator().fit(X, Y)
    assert model.score(NEW, NEW_TRUTH) > 0.93
    assert np.array_equal(model.predict(X), model.transduction_)
    assert np.array_equal(model.predict_proba(X[::-7]), model.label_distributions_[::-7])
    np.testing.assert_allclose(model.predict_proba(sparse.csc_array(NEW)), model.predict_proba(NEW))
    assert model.score(X, Y) == 1


@SEARCHES
def test_held_out_digits(digits, neighbors):
    X, truth = digits
    new = np.arange(len(X)) % 5 == 0
    model = CLGC(neighbors=neighbors).fit(X[~new], hide(truth[~new], 5))
    assert model.score(X[new], truth[new]) > np.mean(model.transduction_ == truth[~new]) - 0.02
    assert np.array_equal(model.predict(X[~new]), model.transduction_)
    index = fit_of(model).problem.index
    found = index.nearest(index.embed(X[new]))
    tenth = np.sort(cdist(X[new], X[~new]))[:, 9:10]
    assert np.mean(np.take_along_axis(cdist(X[new], X[~new]), found.indices, 1) <= tenth) > 0.99


@every_estimator
@pytest.mark.parametrize("distance", [100, 1e300])
def test_a_far_row_is_unsure(estimator, distance):
    model = estimator().fit(X, Y)
    with pytest.warns(UserWarning, match="1 of 1 rows are unreached"):
        np.testing.assert_allclose(model.predict_proba([[distance, 0, 0, 0]]), 1 / 3, atol=0.01)


def test_precomputed_models_take_distances_or_weights_to_the_fitted_rows():
    model = CLGC(metric="precomputed").fit(cdist(X, X), Y)
    expected = CLGC(feature_weight=0).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(model.predict_proba(cdist(NEW, X)), expected, atol=1e-4)
    model = CLGC(affinity="precomputed").fit(W := model.graph_.weights, Y)
    assert np.array_equal(model.predict(W), model.transduction_)
    assert model.score(np.exp(-(cdist(NEW, X) ** 2)), NEW_TRUTH) > 0.93
    with pytest.raises(ValueError, match="needs the weights from each new row"):
        model.predict(NEW)


def test_a_bare_graph_says_what_it_needs():
    model = CLGC().fit(graph := build_graph(X), Y)
    for action in (model.predict, model.extend):
        with pytest.raises(ValueError, match="needs features"):
            action(NEW)
    assert model.fit(X, Y, graph=graph).score(NEW, NEW_TRUTH) > 0.93
    with pytest.raises(ValueError, match="not built from this X"):
        model.fit(X[:, :2], Y, graph=graph)


@every_estimator
def test_refit_is_a_fresh_fit_without_a_search(estimator, monkeypatch):
    fresh, model = estimator().fit(X, Y), estimator().fit(X, np.where(Y == 2, -1, Y))
    monkeypatch.setattr(build, "find_neighbors", None)
    assert np.array_equal(model.refit(Y).label_distributions_, fresh.label_distributions_)
    assert np.array_equal(model.predict(NEW), fresh.predict(NEW))
    with pytest.raises(ValueError, match="no labels"):
        model.refit(0 * Y - 1)
    assert np.array_equal(model.transduction_, fresh.transduction_)


@every_estimator
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("count", [1, 40])
def test_extending_an_exact_graph_is_a_fresh_fit(estimator, form, count):
    names = np.array(["b", "c", "d", None], object)[Y]
    more = np.array(["a"] + [None] * (count - 1))
    grown = estimator().fit(form(X), names).extend(form(NEW[:count]), more)
    fresh = estimator().fit(np.vstack([X, NEW[:count]]), np.append(names, more))
    assert abs(grown.graph_.weights - fresh.graph_.weights).max() < 1e-9
    assert grown.classes_.tolist() == ["a", "b", "c", "d"]
    assert np.array_equal(grown.transduction_, fresh.transduction_)


def test_extending_an_approximate_graph(digits):
    X, truth = digits
    y = hide(truth[:1600], 5)
    grown = CLGC(neighbors="approximate").fit(X[:1600], y).extend(X[1600:1700]).extend(X[1700:])
    fresh = CLGC().fit(X, np.append(y, [-1] * 197))
    assert np.mean(grown.graph_.weights[fresh.graph_.weights.nonzero()] > 0) > 0.98
    assert np.mean(grown.transduction_ == fresh.transduction_) > 0.99


@SEARCHES
def test_extending_fewer_rows_than_neighbours(neighbors):
    y = [0, 1] + [-1] * 4
    grown = CLGC(neighbors=neighbors).fit(X[:6], y).extend(X[6:40])
    assert abs(grown.graph_.weights - build_graph(X[:40]).weights).max() < 1e-5


@pytest.mark.parametrize(("asked", "used"), [("auto", "blocks"), ("exact", "exact")])
def test_extend_outgrows_an_automatic_exact_search(digits, monkeypatch, asked, used):
    X, truth = digits
    monkeypatch.setattr(search, "_EXACT_BUDGET", 1e8)
    model = CLGC(neighbors=asked).fit(X[:600], hide(truth[:600], 5))
    assert model.report_["neighbors"] == "exact"
    assert model.extend(X[600:]).report_["neighbors"] == used
    assert np.mean(model.transduction_ == truth) > 0.88
