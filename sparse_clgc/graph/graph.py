"""`Graph` and `build_graph`: what users see of a graph."""

from dataclasses import dataclass, replace
from typing import Any

from scipy import sparse

from ..linalg.blocks import explicit
from ..runtime.archive import PathLike, write_archive
from ..runtime.errors import InputError
from ..runtime.messages import recording
from ..runtime.parameters import check_parameters, seed_of
from ..runtime.threads import using_threads
from .build import graph_of
from .features import check_matrix
from .foreign import is_networkx, networkx_matrix
from .laplacian import PAPER_ETA, make_laplacian
from .names import RowNames, index_names
from .ordering import permuted
from .weighted import GraphOptions, WeightedGraph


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
        """L = ηI - D^-½ W D^-½, or ηD - W if `kind` is "unnormalized", in your own row order."""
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
    return graph._inner  # noqa: SLF001


def as_graph(graph_or_X: Any, n_jobs: int | None = -1) -> Graph:
    return graph_or_X if isinstance(graph_or_X, Graph) else build_graph(graph_or_X, n_jobs=n_jobs)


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
    is "precomputed"; or a networkx graph, whose weights are distances under
    `metric="precomputed"`. The parameters are those of `CLGC`.

    >>> build_graph([[0.0], [1.0], [3.0], [7.0]], n_neighbors=1)
    Graph(4 rows, 3 edges, affinity='local')
    """
    names = index_names(X)
    if is_networkx(X):
        affinity = affinity if metric == "precomputed" else "precomputed"
        X, names = networkx_matrix(X, affinity != "precomputed"), RowNames(tuple(X), True)
    options = GraphOptions(n_neighbors, metric, affinity, neighbors)
    check_parameters(**vars(options), n_jobs=n_jobs, random_state=random_state, verbose=verbose)
    with using_threads(n_jobs), recording(verbose):
        graph = graph_of(check_matrix(X), options, seed_of(random_state))
    return Graph(replace(graph, names=names))
