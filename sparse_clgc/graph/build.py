"""`build_graph`: from X to neighbours to W, and the `Graph` that users see."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..inputs.adjacency import (
    is_square_sparse,
    refuse_adjacency,
    refuse_laplacian,
    refuse_square_array,
)
from ..inputs.intake import Features, is_networkx, networkx_matrix
from ..inputs.label_errors import check_nodes_named
from ..inputs.names import RowNames
from ..runtime.archive import PathLike, write_archive
from ..runtime.arrays import Array, Matrix
from ..runtime.messages import InputError, stage
from ..runtime.parameters import GRAPH_PARAMETERS, GraphOptions, Settings, check_parameters, takes
from ..solver.blocks import explicit
from .mistakes import check_radians, warn_if_one_column_decides
from .neighbors import Neighbors, listed_neighbors
from .ordering import by_length, permuted
from .search import find_neighbors
from .search.exact import LIBRARY_METRICS
from .space import Space, shuffle_rows
from .weighted import PAPER_ETA, WeightedGraph, make_laplacian
from .weights import given_weights, neighbor_weights


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Neighbours and weights, built once by `build_graph`. It goes wherever X goes.

    Attributes
    ----------
    weights : scipy.sparse.csr_array of shape (n_rows, n_rows)
        A copy of the symmetric W, in the user's row order.
    n_rows : int
    n_neighbors, metric, affinity, neighbors
        What it was built with. "auto" has become "exact", "blocks" or "approximate".
    recall : float or None
        The share of true neighbours found, estimated on a sample; None if none were searched.
    """

    _inner: WeightedGraph

    def laplacian(self, kind: str = "normalized", eta: float = PAPER_ETA) -> sparse.csr_array:
        """Return the Laplacian, in your own row order.

        It is ηI - D^-½ W D^-½, or ηD - W if `kind` is "unnormalized".
        """
        check_parameters(laplacian=kind, eta=eta)
        if isinstance(eta, str):
            raise InputError('eta="auto" goes by labels, and a Graph has none. Give a number.')
        matrix = permuted(explicit(make_laplacian(self._inner, kind, eta)), self._inner.rank)
        matrix.sort_indices()
        return matrix

    def save(self, path: PathLike) -> None:
        """Write the graph to one .npz file that `load` reads."""
        write_archive(path, {"kind": "Graph", "graph": self._inner.content()})

    @property
    def weights(self) -> sparse.csr_array:
        return self._inner.in_user_order()

    @property
    def n_rows(self) -> int:
        return self._inner.n_rows

    @property
    def n_neighbors(self) -> int:
        return self._inner.options.n_neighbors

    @property
    def metric(self) -> str:
        return self._inner.options.metric

    @property
    def affinity(self) -> str:
        return self._inner.options.affinity

    @property
    def neighbors(self) -> str:
        return self._inner.options.neighbors

    @property
    def recall(self) -> float | None:
        return self._inner.recall

    def __repr__(self) -> str:
        edges = self._inner.weights.nnz // 2
        return f"Graph({self.n_rows:,} rows, {edges:,} edges, affinity={self.affinity!r})"


def unwrap(graph: Graph) -> WeightedGraph:
    """Return the record behind a user's `Graph`."""
    return graph._inner  # noqa: SLF001


def as_graph(graph_or_X: Any, n_jobs: int | None = -1) -> Graph:
    """Take the graph of a function that has no `affinity`: a square sparse matrix is W."""
    if isinstance(graph_or_X, Graph):
        return graph_or_X
    if is_square_sparse(graph_or_X):
        refuse_laplacian(graph_or_X)
        return build_graph(graph_or_X, affinity="precomputed", n_jobs=n_jobs)
    if isinstance(graph_or_X, np.ndarray) and graph_or_X.dtype.kind in "biuf":
        refuse_square_array(graph_or_X)
    return build_graph(graph_or_X, n_jobs=n_jobs)


@takes(GRAPH_PARAMETERS)
def build_graph(X: Any, **parameters: Any) -> Graph:
    """Join each row to its nearest rows, once, for any number of fits.

    Parameters
    ----------
    X : frame, array-like, sparse matrix or networkx graph
        Features, or an n_rows × n_rows matrix if `metric` or `affinity` is "precomputed".
        A networkx graph's weights are taken for distances if `metric` is "precomputed".
    **parameters
        Those of `CLGC` that make the graph.

    Returns
    -------
    Graph

    Examples
    --------
    >>> build_graph([[0.0], [1.0], [3.0], [7.0]], n_neighbors=1)
    Graph(4 rows, 3 edges, affinity='local')
    """
    settings, nodes = Settings.checked(**parameters), None
    if is_networkx(X):
        if settings.metric != "precomputed":
            settings = replace(settings, affinity="precomputed")
        check_nodes_named(list(X))
        X, nodes = networkx_matrix(X, settings.affinity != "precomputed"), RowNames(tuple(X), True)
    with settings.applied():
        features = Features.prepare(X, settings, settings.graph.precomputed)
        options = features.graph_options(settings)
        graph = connect_rows(features.matrix, options, settings.draw_seed())
    return Graph(replace(graph, names=nodes or features.row_names))


def connect_rows(X: Matrix, options: GraphOptions, seed: int) -> WeightedGraph:
    """Build the graph from checked features, distances or weights."""
    if options.precomputed:
        check_square(*X.shape)
    elif options.metric == Settings.metric:
        refuse_adjacency(X)
    if options.affinity == "precomputed":
        with stage("graph"):
            return WeightedGraph.from_weights(options, None, given_weights(X))
    k = min(options.n_neighbors, X.shape[0] - 1)
    if options.metric == "precomputed":
        with stage("neighbors"):
            lists = listed_neighbors(X, k)
        return graph_from_neighbors(lists, options)
    with stage("neighbors"):
        shuffled = shuffle_rows(X)
        space = _space(X, options.metric, shuffled)
        lists = find_neighbors(space, X, k, options, seed, shuffled)
    return graph_from_neighbors(lists, options).with_features(X, shuffled)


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
