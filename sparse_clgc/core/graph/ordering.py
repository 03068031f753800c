"""Order the rows so that neighbours are close in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Matrix, inverse_permutation, take_rows
from ..runtime.errors import InputError
from ..runtime.limits import MAX_EDGES
from ..solver.blocks import arrays
from . import loops

_AXES = 8
_WINDOW = 512
_MOST_COPIED = 1 << 27  # bytes


def leading_axes(sample: Array, count: int = _AXES) -> Array:
    """Return roughly the first principal axes, as columns, by subspace iteration."""
    sample = np.nan_to_num(sample - np.median(sample[:255], axis=0)).astype(np.float64)
    axes = np.random.default_rng(0).normal(size=(sample.shape[1], count))
    for _ in range(3):
        axes, _ = np.linalg.qr(sample.T @ (sample @ axes))
    return axes


def spatial_order(points: Array) -> Array:
    """Return the leaves of a KD-tree on the leading axes, left to right."""
    from scipy.spatial import KDTree

    axes = leading_axes(points[:: max(1, len(points) // 1000)]).astype(points.dtype)
    tree = KDTree(points @ axes, leafsize=64, balanced_tree=False, compact_nodes=False)
    return tree.indices.astype(np.int32)


@contextmanager
def gathered(points: Matrix, rows: Array) -> Iterator[Matrix]:
    """points[rows] for distinct rows. Large dense points are moved in place, and back after."""
    if sparse.issparse(points):
        yield points[rows]
        return
    if points.nbytes <= _MOST_COPIED:
        yield take_rows(points, rows)
        return
    is_left = np.ones(len(points), bool)
    is_left[rows] = False
    order = np.append(rows, np.flatnonzero(is_left)).astype(np.int32)
    loops.permute_rows(points, order)
    try:
        yield points[: len(rows)]
    finally:
        loops.permute_rows(points, inverse_permutation(order))


def permuted(matrix: sparse.csr_array, order: Array) -> sparse.csr_array:
    """Return matrix[order][:, order], with the columns of each row in no particular order."""
    rank = inverse_permutation(order)
    rows = matrix[order]
    return sparse.csr_array(
        (rows.data, take_rows(rank, rows.indices), rows.indptr.astype(np.int32)), rows.shape
    )


def check_edges(count: int) -> None:
    """Refuse a graph with more entries than 32-bit indices can hold."""
    if count > MAX_EDGES:
        raise InputError(
            f"The graph has {count:,} entries, and the limit is {MAX_EDGES:,}. "
            "Use fewer neighbours."
        )


def locality_order(weights: sparse.csr_array) -> Array:
    """Order the rows of any W, so that neighbours are close in memory."""
    check_edges(weights.nnz)
    return by_length(loops.breadth_first_order(*arrays(weights)[:2]), weights)


def by_length(order: Array, weights: sparse.csr_array) -> Array:
    """Sort short runs of `order` in place, so that the processor can predict where a row ends."""
    windows = order[: len(order) // _WINDOW * _WINDOW].reshape(-1, _WINDOW)
    lengths = np.minimum(np.diff(weights.indptr), 255).astype(np.uint8)[windows]
    windows[:] = np.take_along_axis(windows, lengths.argsort(axis=1, kind="stable"), axis=1)
    return order
