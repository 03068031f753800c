"""`build_graph`, and the `Graph` that users see."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.adjacency import is_square_sparse, refuse_laplacian, refuse_square_array
from ..core.graph.ordering import permuted
from ..core.graph.weighted import PAPER_ETA, make_laplacian
from ..core.runtime.errors import InputError
from ..core.solver.blocks import explicit
from ..inputs.data_graph import DataGraph, graph_of
from ..inputs.parameters import GRAPH_PARAMETERS, Settings, check_parameters, takes
from ..saving.archive import PathLike, write_archive


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Neighbours and weights, built once by `build_graph`. It goes wherever X goes.

    Attributes
    ----------
    weights : scipy.sparse.csr_array of shape (n_rows, n_rows)
        A copy of the symmetric W, in the user's row order.
    n_rows : int
    n_neighbors, metric, affinity, neighbors
        What it was built with. "auto" has become the name of the search that it chose.
    recall : float or None
        The share of true neighbours found, estimated on a sample; None if none were searched.
    """

    _inner: DataGraph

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


def unwrap(given: Any) -> Any:
    """Return the record behind a user's `Graph`, and anything else as it is."""
    return given._inner if isinstance(given, Graph) else given  # noqa: SLF001


def as_graph(graph_or_X: Any, n_jobs: int | None = -1) -> DataGraph:
    """Take the graph of a function that has no `affinity`: a square sparse matrix is W."""
    if isinstance(graph_or_X, Graph):
        return unwrap(graph_or_X)
    if is_square_sparse(graph_or_X):
        refuse_laplacian(graph_or_X)
        return graph_of(graph_or_X, Settings.checked(affinity="precomputed", n_jobs=n_jobs))
    if isinstance(graph_or_X, np.ndarray) and graph_or_X.dtype.kind in "biuf":
        refuse_square_array(graph_or_X)
    return graph_of(graph_or_X, Settings.checked(n_jobs=n_jobs))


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
    return Graph(graph_of(X, Settings.checked(**parameters)))
