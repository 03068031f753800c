import dataclasses

import numpy as np
import oracles
import pytest
from samples import accuracy, blobs, hide
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsTransformer

from sparse_clgc import CLGC, build_graph


def points(n=300, features=12):
    return np.random.default_rng(0).normal(size=(n, features))


@pytest.mark.parametrize("affinity", ["local", "rbf", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "chebyshev", "canberra"])
@pytest.mark.parametrize("shape", [(300, 12), (2500, 3)])
def test_weights_follow_their_definition(affinity, metric, shape):
    X = points(*shape)
    graph = build_graph(X, n_neighbors=7, metric=metric, affinity=affinity)
    assert (graph.neighbors, graph.recall) == ("exact", 1.0)
    np.testing.assert_allclose(
        graph.weights.toarray(), oracles.knn_weights(X, 7, metric, affinity), atol=1e-7
    )


@pytest.mark.parametrize(
    ("metric", "name"), [("euclidean",) * 2, ("cosine",) * 2, ("manhattan", "cityblock")]
)
@pytest.mark.parametrize("features", [60, 2000])
def test_sparse_features(metric, name, features):
    X = sparse.random_array((200, features), density=0.25, rng=0, format="coo")
    expected = oracles.knn_weights(X.toarray(), 10, name)
    np.testing.assert_allclose(build_graph(X, metric=metric).weights.toarray(), expected, atol=1e-9)


def test_a_metric_that_only_pynndescent_has():
    X = np.random.default_rng(0).dirichlet(np.ones(5), 100)
    expected = oracles.knn_weights(np.sqrt(X), 10)  # Hellinger is this, up to a factor
    np.testing.assert_allclose(
        build_graph(X, metric="hellinger").weights.toarray(), expected, atol=1e-4
    )
    with pytest.raises(ValueError, match="metric=.cosin. is not known"):
        build_graph(X, metric="cosin")


def test_precomputed_distances():
    X = points()
    for distances in (cdist(X, X), KNeighborsTransformer(n_neighbors=15).fit_transform(X)):
        weights = build_graph(distances, metric="precomputed").weights.toarray()
        np.testing.assert_allclose(weights, oracles.knn_weights(X, 10), atol=1e-9)


@pytest.mark.parametrize(
    ("metric", "scale", "offset"),
    [("euclidean", 1, 0), ("euclidean", 1e-25, 0), ("euclidean", 1, 1e8), ("cosine", 1e30, 0)],
)
def test_approximate_search_and_its_recall(digits, metric, scale, offset):
    X, truth = digits
    X = X + np.random.default_rng(0).normal(size=X.shape) / 100
    model = CLGC(neighbors="approximate", metric=metric).fit(
        X * scale + offset, y := hide(truth, 5)
    )
    edges = oracles.knn_weights(X, 10, metric) > 0
    found = (model.graph_.weights.toarray() > 0)[edges].mean()
    assert found > 0.98
    assert model.report_["recall"] == pytest.approx(found, abs=0.01)
    assert accuracy(model, y, truth) > 0.9


def test_low_recall_warns():
    with pytest.warns(UserWarning, match="recall"):
        graph = build_graph(points(20_000, 200), neighbors="approximate", recall=0.98)
    assert graph.recall < 0.9


def test_a_graph_goes_wherever_x_goes_and_is_immutable():
    X, y, _ = blobs()
    graph = build_graph(X, n_neighbors=15)
    graph.weights.data[:] = 0
    with pytest.raises(dataclasses.FrozenInstanceError):
        graph.n_neighbors = 3
    expected = CLGC(n_neighbors=15).fit(X, y).scores_
    for model in (CLGC(), CLGC(n_neighbors=15)):
        assert np.array_equal(model.fit(graph, y).scores_, expected)
    with pytest.raises(ValueError, match="n_neighbors=5 differs from the 15"):
        CLGC(n_neighbors=5).fit(graph, y)
