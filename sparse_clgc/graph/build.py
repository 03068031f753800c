"""From a checked X to neighbours to W."""

from dataclasses import replace

import numpy as np

from ..runtime.errors import InputError
from ..runtime.messages import stage
from ..system import Matrix
from .foreign import refuse_adjacency
from .mistakes import check_radians, warn_if_one_column_decides
from .neighbors import Neighbors, listed_neighbors
from .ordering import by_length, permuted
from .search import find_neighbors
from .search.exact import LIBRARY_METRICS
from .space import Space
from .weighted import GraphOptions, WeightedGraph
from .weights import given_weights, neighbor_weights


def graph_of(X: Matrix, options: GraphOptions, seed: int) -> WeightedGraph:
    graph = bare_graph_of(X, options, seed)
    return graph if options.precomputed else graph.with_features(X)


def bare_graph_of(X: Matrix, options: GraphOptions, seed: int) -> WeightedGraph:
    """Without coordinates."""
    if options.precomputed:
        check_square(*X.shape)
    elif options.metric == GraphOptions.metric:
        refuse_adjacency(X)
    if options.affinity == "precomputed":
        with stage("graph"):
            return WeightedGraph.of(options, None, given_weights(X))
    with stage("neighbors"):
        k = min(options.n_neighbors, X.shape[0] - 1)
        if options.metric == "precomputed":
            lists = listed_neighbors(X, k)
        else:
            lists = find_neighbors(_space(X, options.metric), X, k, options.neighbors, seed)
    return graph_from_neighbors(lists, options)


def graph_from_neighbors(lists: Neighbors, options: GraphOptions) -> WeightedGraph:
    with stage("graph"):
        if lists.places is None:
            return WeightedGraph.of(options, lists, neighbor_weights(lists, options.affinity))
        # In the search's order, W is faster to build and to multiply than in a breadth-first one.
        order = np.argsort(lists.places, kind="stable").astype(np.int32)
        weights = neighbor_weights(lists.permuted(order), options.affinity)
        within = by_length(np.arange(len(order), dtype=np.int32), weights)
        options, lists = replace(options, neighbors=lists.search), replace(lists, places=None)
        return WeightedGraph(options, lists, permuted(weights, within), order[within])


def check_square(n_rows: int, n_columns: int) -> None:
    if n_rows != n_columns:
        raise InputError(
            f"A precomputed X must be square, and this one is {n_rows} × {n_columns}. "
            "For features, leave metric and affinity at their defaults."
        )


def _space(X: Matrix, metric: str) -> Space:
    space = Space.of(X, metric)
    if not space.euclidean and metric not in LIBRARY_METRICS:
        from .search.descent import check_metric

        check_metric(metric)
    if metric == "haversine":
        check_radians(X)
    warn_if_one_column_decides(X, space)
    return space
