"""Cut space into one cell a shard, with margins in which rows belong to several."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import sparse

from ..graph.ordering import leading_axes
from ..graph.search.exact import exact_neighbors
from ..graph.space import Space
from ..system import Array
from .steps import bounds_of

_LANDMARKS = 128
# The share of true neighbours that should meet in some shard...
_COVERAGE = 0.995
# ...unless rows would be searched more often than this, on average.
_MOST_COPIES = 4.0
# A few probes say little about a thin margin, and this much costs next to nothing.
_LEAST_COPIES = 1.05


@dataclass(frozen=True)
class Cut:
    """A plane. On each side is another cut, or the number of a shard."""

    axis: Array
    at: float
    low: "Cut | int"
    high: "Cut | int"


def grow(sample: Array, n_cells: int, numbers: Iterator[int] | None = None) -> Cut | int:
    """Cells with equal shares of `sample`. There are fewer if it has too few distinct points."""
    numbers = numbers or count()
    if n_cells == 1:
        return next(numbers)
    # Directions alone, or one far outlier would choose the axis.
    offsets = sample - np.median(sample, axis=0).astype(np.float64)
    offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-300)
    axes = leading_axes(offsets)
    axis = axes @ np.linalg.svd(offsets @ axes, full_matrices=False).Vh[0]
    heights = _heights(sample, axis)
    levels, below = np.unique(heights), n_cells // 2
    if len(levels) == 1:
        return next(numbers)
    place = max(1, len(levels) * below // n_cells)
    at = float(levels[place - 1] / 2 + levels[place] / 2)
    low = grow(sample[heights < at], below, numbers)
    return Cut(axis, at, low, grow(sample[heights >= at], n_cells - below, numbers))


def _heights(points: Array, axis: Array) -> Array:
    """Not by BLAS, whose rounding depends on where a row is: equal rows must stay together."""
    return np.einsum("ij,j->i", points, axis, dtype=np.float64)


def count_cells(tree: Cut | int) -> int:
    return count_cells(tree.high) if isinstance(tree, Cut) else tree + 1


def cells_of(tree: Cut | int, points: Array, margins: Array, rows: Array) -> dict[int, Array]:
    """For each cell, those of `rows` that are in it or within their margin of it."""
    if not len(rows):
        return {}
    if not isinstance(tree, Cut):
        return {tree: rows}
    above = _heights(points if len(rows) == len(points) else points[rows], tree.axis) - tree.at
    low, high = rows[above < margins[rows]], rows[above >= -margins[rows]]
    return cells_of(tree.low, points, margins, low) | cells_of(tree.high, points, margins, high)


@dataclass(frozen=True)
class Overlap:
    """A row's margin is `factor` times a measure of how thinly rows lie around it."""

    landmarks: Array
    factor: float

    def margins(self, points: Array) -> Array:
        plain = Space("euclidean", True, 0.0, 1.0)
        nearest = exact_neighbors(plain, self.landmarks, points, min(3, len(self.landmarks)))[1]
        return self.factor * nearest[:, -1]


def calibrate(tree: Cut | int, sample: Array, left: Array, right: Array) -> Overlap:
    """The least overlap at which the neighbours `left[i]` and `right[i]` mostly share a cell."""
    n_cells, landmarks = count_cells(tree), sample[-_LANDMARKS:]
    groups = [(points, Overlap(landmarks, 1.0).margins(points)) for points in (sample, left, right)]

    def membership(points: Array, margins: Array) -> sparse.csc_array:
        cells = cells_of(tree, points, margins, np.arange(len(points)))
        rows = [cells.get(cell, np.empty(0, int)) for cell in range(n_cells)]
        indptr = bounds_of(map(len, rows))
        entries = (np.ones(indptr[-1]), np.concatenate(rows), indptr)
        return sparse.csc_array(entries, (len(points), n_cells))

    chosen = 0.0
    for factor in np.geomspace(1e-4, 2, 60).tolist():
        everywhere, first, second = (membership(points, factor * unit) for points, unit in groups)
        copies = everywhere.nnz / len(sample)
        if copies > min(_MOST_COPIES, 0.8 * n_cells):
            break
        chosen, met = factor, np.count_nonzero((first * second).sum(axis=1))
        if met >= _COVERAGE * len(left) and copies >= _LEAST_COPIES:
            break
    return Overlap(landmarks, chosen)
