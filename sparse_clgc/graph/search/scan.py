"""Groups of queries against blocks of points: a matrix product and a top-k pass in one kernel."""

from typing import NamedTuple

import numpy as np

from ...runtime.jit import kernel
from ...system import Array
from ..neighbors import Lists, empty_lists
from .simd import POINTS, QUERIES, SLOTS, below, insert, lowest_bit, multiply, prefetch


class Groups(NamedTuple):
    """Group g is rows[starts[g]:stops[g]]."""

    rows: Array
    starts: Array
    stops: Array

    @classmethod
    def between(cls, rows: Array, bounds: Array) -> "Groups":
        return cls(rows, bounds[:-1], bounds[1:])

    def some(self, groups: Array | slice) -> "Groups":
        return Groups(self.rows, self.starts[groups], self.stops[groups])


def scan_lists(n_rows: int, k: int) -> Lists:
    """Empty lists for `scan`. The slots after the first k hold near misses."""
    return empty_lists(n_rows, -(-k // SLOTS) * SLOTS, np.float32)


def scan(
    lists: Lists, k: int, queries: Array, visitors: Groups, points: Array, blocks: Groups
) -> None:
    """Offer each group of visitors the points of its block, at their squared distances."""
    width, longest = points.shape[1] + 1, int((blocks.stops - blocks.starts).max(initial=0))
    panels = _aligned(-(-longest // POINTS) * width * POINTS).reshape(-1, width, POINTS)
    scratch = (
        panels,
        np.ones((QUERIES, width), np.float32),
        _aligned(QUERIES * POINTS),
        _aligned(QUERIES),
    )
    _scan(*lists, k, queries, points, *_typed(visitors), *_typed(blocks), *scratch)


def _typed(groups: Groups) -> list[Array]:
    """So that the kernel is compiled once."""
    return [np.ascontiguousarray(*pair) for pair in zip(groups, (np.int32, np.intp, np.intp))]


def _aligned(size: int) -> Array:
    """A vector that straddles two cache lines costs two loads."""
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


@kernel
def _scan(
    indices: Array, squared: Array, k: int, queries: Array, points: Array,
    visitors: Array, arrivals: Array, departures: Array, members: Array, starts: Array,
    stops: Array, panels: Array, moved: Array, tile: Array, norms: Array,
) -> None:  # fmt: skip
    """|x - y|² = |x|² + (x, 1)·(-2y, |y|²), from the block's first point so that little cancels."""
    n_features, n_slots = points.shape[1], indices.shape[1]
    for block in range(len(starts)):
        first, size = starts[block], stops[block] - starts[block]
        origin, n_panels = members[first], (size + POINTS - 1) // POINTS
        for place in range(n_panels * POINTS):
            point = members[first + place] if place < size else origin
            panel, lane, norm = place // POINTS, place % POINTS, np.float32(0)
            for feature in range(n_features):
                step = points[point, feature] - points[origin, feature]
                panels[panel, feature, lane] = -(step + step)
                norm += step * step
            panels[panel, n_features, lane] = norm if place < size else np.inf
        for group in range(arrivals[block], departures[block], QUERIES):
            count = departures[block] - group
            count = count if count < QUERIES else QUERIES
            for query in range(count):
                row, norm = visitors[group + query], np.float32(0)
                for feature in range(n_features):
                    step = queries[row, feature] - points[origin, feature]
                    moved[query, feature] = step
                    norm += step * step
                norms[query] = norm
            for later in range(group + count, group + 2 * count):
                row = visitors[later if later < departures[block] else group]
                prefetch(squared, row * n_slots)
                for feature in range(0, n_features if n_features < 64 else 64, 16):
                    prefetch(queries, row * n_features + feature)
            for panel in range(n_panels):
                multiply(tile, moved, panels, panel, n_features + 1)
                for query in range(count):
                    row = visitors[group + query]
                    bits = below(tile, query, squared[row, k - 1] - norms[query])
                    while bits:
                        lane = lowest_bit(bits)
                        bits &= bits - 1
                        index = members[first + panel * POINTS + lane]
                        length = tile[query * POINTS + lane] + norms[query]
                        for slot in range(row * n_slots, (row + 1) * n_slots, SLOTS):
                            index, length = insert(indices, squared, slot, index, length)
