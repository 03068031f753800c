"""Groups of queries against blocks of points: a matrix product and a top-k pass in one kernel.

Its steps are vector instructions, which numba does not find by itself. They address C-contiguous
arrays as if flat.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...runtime.arrays import Array
from ...runtime.jit import kernel
from ...solver.lanes import ask_for
from ..neighbors import Lists, empty_lists

_FEATURES = numba.config.CPU_FEATURES


if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
# A tile of this many queries and points fills twelve vector registers.
QUERIES, POINTS = 6, 32 if "+avx512f" in _FEATURES else 16
SLOTS = 16

_INT, _FLOAT = ir.IntType(32), ir.FloatType()


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), item.as_pointer())


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


@intrinsic
def multiply(_: Any, tile: Any, queries: Any, panels: Any, panel: Any, width: Any) -> Any:
    """tile = queries @ panels[panel], in the shapes (QUERIES, width) and (width, POINTS)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector, count = ir.VectorType(_FLOAT, POINTS), args[4]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in range(QUERIES)]
        with cgutils.for_range(builder, count) as loop:
            row = builder.add(builder.mul(args[3], count), loop.index)
            place = builder.mul(row, row.type(POINTS))
            right = builder.load(
                _address(context, builder, panels, args[2], place, vector), align=4
            )
            for query, total in enumerate(sums):
                place = builder.add(builder.mul(count, count.type(query)), loop.index)
                left = builder.load(_address(context, builder, queries, args[1], place, _FLOAT))
                product = builder.fmul(_spread(builder, left, POINTS), right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for query, total in enumerate(sums):
            out = _address(context, builder, tile, args[0], count.type(query * POINTS), vector)
            builder.store(builder.load(total), out, align=4)

    return types.none(tile, queries, panels, types.intp, types.intp), generate


@intrinsic
def below(_: Any, tile: Any, query: Any, limit: Any) -> Any:
    """Bit i says whether tile[query, i] < limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place, vector = builder.mul(args[1], args[1].type(POINTS)), ir.VectorType(_FLOAT, POINTS)
        row = builder.load(_address(context, builder, tile, args[0], place, vector), align=4)
        bits = builder.fcmp_ordered("<", row, _spread(builder, args[2], POINTS))
        return builder.zext(builder.bitcast(bits, ir.IntType(POINTS)), cgutils.intp_t)

    return types.intp(tile, types.intp, types.float32), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    return bits(bits), lambda _, builder, __, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def insert(_: Any, indices: Any, distances: Any, place: Any, index: Any, distance: Any) -> Any:
    """Put a candidate into the SLOTS ascending entries from `place`. Returns the one left over."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(array: int, item: Any) -> Any:
            kind, vector = signature.args[array], ir.VectorType(item, SLOTS)
            return _address(context, builder, kind, args[array], args[2], vector)

        def shifted(vector: Any, first: Any) -> Any:
            picks = ir.VectorType(_INT, SLOTS)([SLOTS, *range(SLOTS - 1)])
            return builder.shuffle_vector(vector, first, picks)

        lengths, length = (
            builder.load(address(1, _FLOAT), align=4),
            _spread(builder, args[4], SLOTS),
        )
        moves = builder.fcmp_ordered(">", lengths, length)
        follows = builder.fcmp_ordered(">", shifted(lengths, length), length)
        left_over = []
        for array, scalar in enumerate(args[3:]):
            slots = address(array, scalar.type)
            old, new = builder.load(slots, align=4), _spread(builder, scalar, SLOTS)
            moved = builder.select(follows, shifted(old, new), new)
            builder.store(builder.select(moves, moved, old), slots, align=4)
            last = builder.extract_element(builder.select(moves, old, new), _INT(SLOTS - 1))
            left_over.append(last)
        return context.make_tuple(builder, signature.return_type, left_over)

    pair = types.int32, types.float32
    return types.Tuple(pair)(indices, distances, types.intp, *pair), generate


@intrinsic
def prefetch_flat(_: Any, array: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ask_for(builder, _address(context, builder, array, args[0], args[1], ir.IntType(8)))

    return types.none(array, types.intp), generate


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
                prefetch_flat(squared, row * n_slots)
                for feature in range(0, n_features if n_features < 64 else 64, 16):
                    prefetch_flat(queries, row * n_features + feature)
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
