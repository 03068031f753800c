"""From X to neighbours to the weights W."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..options import GraphOptions, check_options, draw_seed
from ..runtime.arrays import Array, Matrix
from ..runtime.entries import checked_matrix
from ..runtime.errors import InputError
from ..runtime.progress import stage
from ..runtime.threads import using_threads
from .adjacency import refuse_adjacency
from .mistakes import check_radians, warn_if_one_column_decides
from .neighbors import Neighbors, listed_neighbors
from .ordering import by_length, permuted
from .search import find_neighbors
from .search.exact import LIBRARY_METRICS
from .space import Space, shuffle_rows
from .weighted import WeightedGraph
from .weights import given_weights, neighbor_weights

KNN_FOR_DISTANCES = 'use knn_graph(distances, metric="precomputed")'


def knn_graph(
    X: Any,
    n_neighbors: int = 10,
    *,
    metric: str = "auto",
    affinity: str = "local",
    neighbors: str = "auto",
    recall: float | str = "auto",
    n_jobs: int | None = -1,
    random_state: Any = 0,
) -> sparse.csr_array:
    """Join each row of X to its nearest rows, and return the symmetric weights W.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_rows, n_features)
    n_neighbors, metric, affinity, neighbors, recall, n_jobs, random_state
        As for `CLGC`. The paper's weights are ``affinity="rbf"``.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_rows, n_rows)

    Examples
    --------
    >>> knn_graph([[0.0], [1.0], [3.0]], 1, affinity="connectivity").toarray().tolist()
    [[0.0, 1.0, 0.0], [1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    options = GraphOptions(n_neighbors, metric, affinity, neighbors, recall)
    check_options(**vars(options), n_jobs=n_jobs, random_state=random_state)
    with using_threads(n_jobs):
        X = checked_matrix(X)
        if X.shape[0] < 2 or X.shape[1] < 1:
            raise InputError(f"X has the shape {X.shape}. Give at least two rows and one column.")
        return connect(X, options, draw_seed(random_state)).in_user_order()


def connect(
    X: Matrix, options: GraphOptions, seed: int, for_distances: str = KNN_FOR_DISTANCES
) -> WeightedGraph:
    """Build the graph from checked features, distances or weights.

    `for_distances` is the advice to a user whose weights look like distances.
    """
    if options.precomputed:
        check_square(*X.shape)
    elif options.metric == "auto":
        refuse_adjacency(X)
    if options.metric == "auto":
        options = replace(options, metric="euclidean")
    if options.affinity == "precomputed":
        with stage("graph"):
            return WeightedGraph.from_weights(options, None, given_weights(X, for_distances))
    k = min(options.n_neighbors, X.shape[0] - 1)
    if options.metric == "precomputed":
        with stage("neighbors"):
            lists = listed_neighbors(X, k)
        return graph_from_neighbors(lists, options)
    with stage("neighbors"):
        shuffled = shuffle_rows(X)
        space = _space(X, options.metric, shuffled)
        lists = find_neighbors(space, X, k, options, seed, shuffled)
    return replace(graph_from_neighbors(lists, options), shuffled=shuffled)


def graph_from_neighbors(lists: Neighbors, options: GraphOptions) -> WeightedGraph:
    """Weigh the neighbour lists, and make the symmetric graph."""
    with stage("graph"):
        if lists.cells is None:
            return WeightedGraph.from_weights(
                options, lists, neighbor_weights(lists, options.affinity)
            )
        # In the search's order, W is faster to build and to multiply than in a breadth-first one.
        order = np.argsort(lists.cells, kind="stable").astype(np.int32)
        weights = neighbor_weights(lists.permuted(order), options.affinity)
        within = by_length(np.arange(len(order), dtype=np.int32), weights)
        options = replace(options, neighbors=lists.search)
        return WeightedGraph(options, lists, permuted(weights, within), order[within])


def check_square(n_rows: int, n_columns: int) -> None:
    """Refuse a precomputed X that is not square."""
    if n_rows != n_columns:
        raise InputError(
            f"A precomputed X must be square, and this one is {n_rows} × {n_columns}. "
            "For features, leave metric and affinity at their defaults."
        )


def _space(X: Matrix, metric: str, shuffled: Array) -> Space:
    space = Space.fit(X, metric, shuffled)
    if not space.euclidean and metric not in LIBRARY_METRICS:
        from .search.descent import check_metric

        check_metric(metric)
    if metric == "haversine":
        check_radians(X)
    warn_if_one_column_decides(X, space)
    return space
