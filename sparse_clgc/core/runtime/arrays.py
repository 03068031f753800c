"""Small operations on NumPy and SciPy arrays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy import sparse

from .threads import over_items, over_slices, row_slices

T = TypeVar("T")
Array = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array  # a checked X
# Under this, float32 cannot tell a squared distance from none.
NO_DISTANCE = 1e-6


def inverse_permutation(order: Array) -> Array:
    """Return the place of each number in `order`."""
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=order.dtype)
    return rank


def take_rows(array: Array, rows: Any) -> Array:
    """Return ``array[rows]`` for row numbers, on all threads."""
    taken = np.empty((len(rows), *array.shape[1:]), array.dtype)

    def fill(some: slice) -> None:
        taken[some] = array[rows[some]]

    over_slices(fill, len(rows), taken[:1].size)
    return taken


def copied(array: Array, dtype: DTypeLike) -> Array:
    """Copy an array into another type, on all threads."""
    copy = np.empty(array.shape, dtype)

    def fill(rows: slice) -> None:
        copy[rows] = array[rows]

    over_slices(fill, len(array), array[:1].size, 1 << 19)
    return copy


def chained(parts: Sequence[Array]) -> Array:
    """Put vectors end to end, on all threads. A single one is not copied."""
    if len(parts) == 1:
        return parts[0]
    ends = np.cumsum([len(part) for part in parts])
    whole = np.empty(ends[-1], parts[0].dtype)
    over_items(lambda pair: np.copyto(*pair), list(zip(np.split(whole, ends[:-1]), parts)))
    return whole


def as_dense(rows: Any) -> Array:
    """Return a sparse matrix as an array, and an array as it is."""
    return rows.toarray() if sparse.issparse(rows) else rows


def over_entries(task: Callable[[sparse.csr_array], T], matrix: Any) -> list[T]:
    """Call `task` on runs of a sparse matrix's rows that fit in the cache, on all threads."""
    matrix = sparse.csr_array(matrix)
    runs = list(row_slices(matrix.shape[0], matrix.nnz // max(matrix.shape[0], 1)))
    return over_items(lambda rows: task(matrix[rows]), runs) if len(runs) > 1 else [task(matrix)]


def squared_norms(points: Any) -> Array:
    """Return the squared length of each row, dense or sparse."""
    if sparse.issparse(points):
        return np.concatenate(over_entries(lambda part: part.power(2).sum(axis=1), points))
    return np.einsum("ij,ij->i", points, points)


def unit_rows(points: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays so."""
    points = points.astype(np.float64, copy=False)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)


def ratio(top: Array, bottom: Array) -> Array:
    """Divide, with 0 where `bottom` is not positive."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def totals(results: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Add up the tuples that the parts returned, place by place."""
    return [sum(values) for values in zip(*results)]


def scramble(keys: Array) -> Array:
    """Hash whole numbers to 64 bits, by the finaliser of SplitMix64 (Steele et al., 2014)."""
    mixed = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


def spaced(rows: Array, count: int) -> Array:
    """Take at most `count` of the rows, at even steps."""
    return rows[:: max(1, -(-len(rows) // count))]


def squared_distances(points: Array, anchors: Array) -> Array:
    """Return the squared distance from each point to each anchor."""
    squared = _expanded_squares(points, anchors)
    return np.abs(squared, out=squared)  # rounding can make a tiny one negative


def nearest_squared(points: Array, anchors: Array, skip_own: bool = False) -> Array:
    """Return each point's squared distance to its nearest anchor, or to the nearest other one."""
    nearest = np.empty(len(points))
    for rows in row_slices(len(points), len(anchors), 1 << 19):
        # NumPy finds the least of long rows much faster than that of short ones.
        squared = _expanded_squares(anchors, points[rows])
        if skip_own:
            np.fill_diagonal(squared[rows], np.inf)
        nearest[rows] = squared.min(axis=0)
    return nearest.clip(0)


def _expanded_squares(points: Array, anchors: Array) -> Array:
    """Return |x|² - 2 x·y + |y|². The norms ride in the product, which saves two passes."""
    left = np.column_stack([points, squared_norms(points), np.ones(len(points), points.dtype)])
    right = np.column_stack(
        [-2 * anchors, np.ones(len(anchors), anchors.dtype), squared_norms(anchors)]
    )
    return left @ right.T
