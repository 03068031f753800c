"""Other libraries' objects where a Graph or X goes. None of those libraries is imported."""

import sys
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.errors import InputError, as_input_error
from ..runtime.messages import warn
from ..system import Matrix
from .space import as_dense

Nodes = tuple[Hashable, ...]
_CORNER = 300


def is_networkx(X: Any) -> bool:
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(X, networkx.Graph)


def networkx_weights(graph: Any) -> tuple[sparse.csr_array, Nodes]:
    """W in the graph's node order, from the edges' "weight" or else 1."""
    if len(graph) < 2:
        raise InputError("The networkx graph has fewer than two nodes.")
    with as_input_error('The networkx graph\'s "weight" must hold numbers: '):
        weights = sys.modules["networkx"].to_scipy_sparse_array(graph, dtype=np.float64)
    return weights, tuple(graph)


def positions_of(nodes: Nodes | None, n_rows: int, names: Any) -> list[int]:
    """The rows of some nodes. A graph that has no names for its nodes goes by row number."""
    if nodes is None:
        row_of: Any = {name: name for name in names if _is_row(name, n_rows)}
    else:
        row_of = {node: row for row, node in enumerate(nodes)}
    if strays := [name for name in names if name not in row_of]:
        wanted = (
            f"a row number from 0 to {n_rows - 1:,}" if nodes is None else "a node of the graph"
        )
        raise InputError(f"{strays[0]!r} is not {wanted}, nor are {len(strays) - 1:,} more.")
    return [row_of[name] for name in names]


def in_row_order(values: Any, nodes: Nodes | None, n_rows: int) -> Any:
    """A dict by node as a list, with None for the nodes that it leaves out."""
    if not isinstance(values, Mapping):
        return values
    listed: list[Any] = [None] * n_rows
    for row, value in zip(positions_of(nodes, n_rows, values), values.values()):
        listed[row] = value
    return listed


def refuse_anndata(X: Any) -> None:
    if hasattr(X, "obsm") and hasattr(X, "obs"):
        raise InputError(
            "X is an AnnData. Use annotate(adata, label_key), or pass one of its matrices, such "
            'as adata.obsm["X_pca"], with a column of adata.obs as y.'
        )


def in_memory(X: Any) -> Any:
    """The sparse matrix of a backed AnnData, which NumPy would read a row at a time."""
    return X.to_memory() if hasattr(X, "to_memory") else X


def warn_if_adjacency(X: Matrix) -> None:
    """Features are hardly ever square, and symmetric with a constant diagonal."""
    if X.shape[0] != X.shape[1] or X.shape[0] < 5 or np.ptp(X.diagonal().astype(float)):
        return
    rows, columns = as_dense(X[:_CORNER]), as_dense(X[:, :_CORNER])
    if rows.min() >= 0 and np.count_nonzero(rows) > len(rows) and np.allclose(rows, columns.T):
        warn(
            "X is square and symmetric, like a graph's adjacency matrix, but is read as features. "
            'If it holds weights, pass affinity="precomputed"; if distances, metric="precomputed".'
        )


def _is_row(name: Any, n_rows: int) -> bool:
    return (
        isinstance(name, int | np.integer)
        and not isinstance(name, bool)
        and 0 <= int(name) < n_rows
    )
