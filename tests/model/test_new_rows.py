"""predict, refit and extend."""

import pickle
import tracemalloc

import numpy as np
import pytest
from estimators import every_estimator
from samples import blobs, hide
from scipy import sparse
from scipy.spatial.distance import cdist

from sparse_clgc import CLGC, GFHF, LGC, RMGT, GraphRegressor, build_graph, load
from sparse_clgc.core.graph import build, search
from sparse_clgc.core.graph.search.exact import exact_neighbors
from sparse_clgc.estimators import get_fit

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
    losses = []
    for fold in range(5):  # one fold's accuracy has a standard error of over 0.01
        new = np.arange(len(X)) % 5 == fold
        model = CLGC(neighbors=neighbors).fit(X[~new], hide(truth[~new], 5))
        losses.append(np.mean(model.transduction_ == truth[~new]) - model.score(X[new], truth[new]))
    assert np.mean(losses) < 0.02
    assert np.array_equal(model.predict(X[~new]), model.transduction_)
    index = get_fit(model).problem.index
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
    monkeypatch.setattr(search, "_EXACT_ROWS", 1000)
    model = CLGC(neighbors=asked).fit(X[:600], hide(truth[:600], 5))
    assert model.report_["neighbors"] == "exact"
    assert model.extend(X[600:]).report_["neighbors"] == used
    assert np.mean(model.transduction_ == truth) > 0.88


def documents(n_rows):
    """Signed counts of 12 words from 3,000. The first ten rows are copies of the next ten."""
    rng = np.random.default_rng(0)
    words = (3000 ** rng.random((n_rows, 12))).astype(int)
    entries = rng.normal(1, 1, words.size), (np.repeat(np.arange(n_rows), 12), words.ravel())
    return sparse.csr_array(entries, (n_rows, 3000))[np.r_[:10, : n_rows - 10]]


def some_labels(n_rows):
    return np.append(np.full(n_rows - 30, -1), np.arange(30) % 3)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_sparse_rows_find_their_true_neighbours(metric):
    X = documents(630)
    index = get_fit(CLGC(metric=metric).fit(X[:600], some_labels(600))).problem.index
    distances = cdist(X[600:].toarray(), X[:600].toarray(), metric)
    distances[:, 10:20] = np.inf  # a copy is nobody's neighbour
    found = index.nearest(index.embed(X[600:]))
    expected = np.argsort(distances)[:, :10]
    if metric == "cosine":  # rows that share nothing are never joined
        expected[np.take_along_axis(distances, expected, 1) >= 1] = -1
    assert np.array_equal(found.indices[expected >= 0], expected[expected >= 0])
    assert np.mean(expected >= 0) > 0.9


def test_few_features_find_their_true_neighbours_and_break_ties_as_a_scan_does():
    grid = np.random.default_rng(0).permutation(np.indices([8] * 4).reshape(4, -1).T).astype(float)
    index = get_fit(CLGC(n_neighbors=5).fit(grid, some_labels(4096))).problem.index
    # The centre of a cell is as far from 16 rows, which is more than a tree is asked for.
    queries = np.vstack([grid[:20] % 7 + 0.5, grid[:20] + [0.1, 0.23, 0.37, 0.41]])
    found = index.nearest(index.embed(queries))
    distances = cdist(queries, grid)
    np.testing.assert_allclose(
        np.take_along_axis(distances, found.indices, 1), np.sort(distances)[:, :5]
    )
    scanned, _ = exact_neighbors(index.space, index.embed(grid), index.embed(queries), 5)
    assert np.array_equal(found.indices, scanned)


def allocated_by(call):
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("estimator", [CLGC, GraphRegressor])
def test_one_dense_row_makes_nothing_as_long_as_the_data(estimator):
    X = np.random.default_rng(0).normal(size=(60_001, 2))
    X[1] = X[0]
    y = some_labels(60_000).astype(float)
    model = estimator().fit(X[:-1], np.where(y < 0, np.nan, y))
    assert allocated_by(lambda: model.predict(X[-1:])) < 60_000


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_sparse_row_copies_no_fitted_data_and_leaves_nothing_to_save():
    X = sparse.random_array((1501, 2000), density=0.1, format="csr", rng=0)
    model = CLGC(metric="cosine", feature_weight=0).fit(X[:1500], some_labels(1500))
    size, row = len(pickle.dumps(model)), X[[1500]]
    assert allocated_by(lambda: model.predict(row)) < X.data.nbytes / 5
    assert len(pickle.dumps(model)) < 1.01 * size


@pytest.mark.parametrize(
    ("estimator", "parameters"),
    [
        (CLGC, {}),
        (CLGC, {"affinity": "rbf", "metric": "cosine"}),
        (CLGC, {"affinity": "connectivity", "laplacian": "unnormalized"}),
        (LGC, {}),
        (GFHF, {}),
        (RMGT, {}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*decided by less")
def test_a_chain_of_extends_is_a_fresh_fit(estimator, parameters):
    X, _, truth = blobs(2300)
    X[2205], X[2206], X[2250] = X[7], X[2204], X[2201]
    y = np.append(hide(truth[:2200], 5), [-1] * 100)
    y[2270] = truth[2270]
    grown = estimator(**parameters).fit(X[:2200], y[:2200])
    for rows in np.split(np.arange(2200, 2300), 25):
        grown.extend(X[rows], y[rows])
    fresh = estimator(**parameters, solver="dense").fit(X, y)
    assert abs(grown.graph_.weights - fresh.graph_.weights).max() < 1e-9
    np.testing.assert_allclose(grown.scores_, fresh.scores_, atol=1e-5 * np.ptp(fresh.scores_))
    assert np.mean(grown.transduction_ == fresh.transduction_) > 0.999


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
def test_extending_documents(metric):
    X = sparse.vstack([documents(1030), sparse.csr_array((1, 3000))], format="csr")
    grown = CLGC(metric=metric).fit(X[:1024], some_labels(1024)).extend(X[1024:1027])
    grown.extend(X[1027:])
    assert abs(grown.graph_.weights - build_graph(X, metric=metric).weights).max() < 1e-9
    graph = get_fit(grown).problem.graph
    np.testing.assert_allclose(graph.coordinates, graph.projection(X), atol=1e-6)


def test_extend_and_refit_do_not_depend_on_where_the_model_came_from(tmp_path):
    X, y, _ = blobs(5000, per_class=5)
    model = CLGC().fit(X, y)
    model.save(tmp_path / "model")
    for copy in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.refit(y).n_iter_ == model.n_iter_
    loaded = load(tmp_path / "model").extend(NEW[:2])
    assert np.array_equal(model.extend(NEW[:2]).scores_, loaded.scores_)


@pytest.mark.filterwarnings("ignore:.*unreached")
def test_a_lost_label_leaves_no_trace():
    X, y, _ = blobs(1000, per_class=5)
    X, y = np.vstack([X, NEW + 100]), np.append(y, [0] + [-1] * 59)
    model = CLGC().fit(X, y)
    y[1000] = -1
    assert np.array_equal(model.refit(y).scores_, CLGC().fit(X, y).scores_)
