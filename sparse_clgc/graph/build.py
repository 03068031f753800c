"""`build_graph`: X to neighbours to W."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from ..runtime.messages import recording, stage
from ..runtime.parameters import check_parameters
from ..runtime.threads import using_threads
from .exact import LIBRARY_METRICS
from .features import check_matrix
from .graph import Graph
from .neighbors import Neighbors, find_neighbors, listed_neighbors
from .space import Space
from .weights import given_weights, neighbor_weights


def build_graph(
    X: Any,
    *,
    n_neighbors: int = 10,
    metric: str = "euclidean",
    affinity: str = "local",
    neighbors: str = "auto",
    n_jobs: int | None = -1,
    random_state: Any = 0,
    verbose: int = 0,
) -> Graph:
    """Join each row to its nearest rows, once, for any number of fits.

    X is dense or sparse, n_rows × n_features; or n_rows × n_rows if `metric` or `affinity`
    is "precomputed". The parameters are those of `CLGC`.

    >>> build_graph([[0.0], [1.0], [3.0], [7.0]], n_neighbors=1)
    Graph(4 rows, 3 edges, affinity='local')
    """
    check_parameters(
        n_neighbors=n_neighbors, metric=metric, affinity=affinity, neighbors=neighbors,
        n_jobs=n_jobs, verbose=verbose,
    )  # fmt: skip
    with using_threads(n_jobs), recording(verbose):
        return graph_of(check_matrix(X), n_neighbors, metric, affinity, neighbors, random_state)


def graph_of(X: Any, k: int, metric: str, affinity: str, search: str, random_state: Any) -> Graph:
    """`build_graph` for an X that has been checked."""
    if "precomputed" in (metric, affinity):
        check_square(*X.shape)
    if affinity == "precomputed":
        with stage("graph"):
            return Graph._from_weights(k, metric, affinity, None, given_weights(X))
    with stage("neighbors"):
        kept = min(k, X.shape[0] - 1)
        if metric == "precomputed":
            found = listed_neighbors(X, kept)
        else:
            found = find_neighbors(_space(X, metric), X, kept, search, seed_of(random_state))
    return graph_from_neighbors(found, k, metric, affinity)


def check_square(n_rows: int, n_columns: int) -> None:
    if n_rows != n_columns:
        raise ValueError(
            f"A precomputed X must be square, and this one is {n_rows} × {n_columns}. "
            "For features, leave metric and affinity at their defaults."
        )


def graph_from_neighbors(found: Neighbors, k: int, metric: str, affinity: str) -> Graph:
    with stage("graph"):
        return Graph._from_weights(k, metric, affinity, found, neighbor_weights(found, affinity))


def seed_of(random_state: Any) -> int:
    return int(check_random_state(random_state).randint(np.iinfo(np.int32).max))


def _space(X: Any, metric: str) -> Space:
    space = Space.of(X, metric)
    if not space.euclidean and metric not in LIBRARY_METRICS:
        from .descent import distance_function

        distance_function(metric)
    return space
