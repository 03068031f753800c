"""Other libraries' objects where a Graph or X goes. None of those libraries is imported."""

import sys
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.errors import InputError, as_input_error
from ..system import Matrix
from .space import as_dense

_CORNER = 300


def is_networkx(X: Any) -> bool:
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(X, networkx.Graph)


def networkx_matrix(graph: Any, are_distances: bool) -> sparse.csr_array:
    """The edges' "weight", or else 1, in the graph's node order.

    As in an edge list, parallel edges count once: at their largest weight, or least distance.
    """
    if len(graph) < 2:
        raise InputError("The networkx graph has fewer than two nodes.")
    row_of = {node: row for row, node in enumerate(graph)}
    edges = list(graph.edges(data="weight", default=1.0))
    ends = np.array([(row_of[a], row_of[b]) for a, b, _ in edges], np.int64).reshape(-1, 2)
    with as_input_error('The networkx graph\'s "weight" must hold numbers: '):
        values = np.array([value for *_, value in edges], np.float64)
    if not graph.is_directed():
        ends, values = np.vstack([ends, ends[:, ::-1]]), np.tile(values, 2)
    order = np.argsort(values if are_distances else -values)
    kept = order[np.unique((ends @ [len(graph), 1])[order], return_index=True)[1]]
    return sparse.csr_array((values[kept], tuple(ends[kept].T)), (len(graph), len(graph)))


def refuse_anndata(X: Any) -> None:
    if hasattr(X, "obsm") and hasattr(X, "obs"):
        raise InputError(
            "X is an AnnData. Use annotate(adata, label_key), or pass one of its matrices, such "
            'as adata.obsm["X_pca"], with a column of adata.obs as y.'
        )


def in_memory(X: Any) -> Any:
    """The sparse matrix of a backed AnnData, which NumPy would read a row at a time."""
    return X.to_memory() if hasattr(X, "to_memory") else X


def refuse_adjacency(X: Matrix) -> None:
    """Features are hardly ever square, and symmetric with a constant diagonal."""
    if X.shape[0] != X.shape[1] or X.shape[0] < 5 or np.ptp(X.diagonal().astype(float)):
        return
    rows, columns = as_dense(X[:_CORNER]), as_dense(X[:, :_CORNER])
    if rows.min() >= 0 and np.count_nonzero(rows) > len(rows) and np.allclose(rows, columns.T):
        raise InputError(
            "X is square and symmetric, like a graph's adjacency matrix. If it holds weights, pass "
            'affinity="precomputed"; if distances, metric="precomputed"; if features, metric="l2".'
        )
