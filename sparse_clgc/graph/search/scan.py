"""Groups of queries against blocks of points: a product in 8-bit codes, and a top-k pass.

Each vector is coded as its step from the block's first point, with a scale of its own. So a squared
distance is off by about 1% of the product of two such steps, at any scale of the data.

The intrinsics are vector instructions, which numba does not find by itself. They address
C-contiguous arrays as if flat.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ...runtime.arrays import Array
from ...runtime.jit import inlined, kernel
from ...solver.lanes import ask_for
from ..neighbors import Lists, empty_lists

_FEATURES = numba.config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
_HAS_AVX2 = "+avx2" in _FEATURES
# A tile of this many queries and points fills eight registers. More would spill.
QUERIES, POINTS, SLOTS = 4, 32, 16
# Codes of this length keep every product within 16 bits. Sums may wrap around on the way.
_LENGTH = np.float32(165)
# One side of the product has no sign, so the queries' codes are raised by this.
_RAISED = 64

_BYTE, _SHORT, _INT, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
_BYTES, _SUMS, _FLOATS = (
    ir.VectorType(_BYTE, 32),
    ir.VectorType(_SHORT, 16),
    ir.VectorType(_FLOAT, 16),
)


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), item.as_pointer())


def _spread(builder: Any, scalar: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


def _pair_products(builder: Any, unsigned: Any, signed: Any) -> Any:
    """Of 32 bytes, added in pairs."""
    if _HAS_AVX2:
        kind = ir.FunctionType(_SUMS, [_BYTES, _BYTES])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.ub.sw")
        return builder.call(function, [unsigned, signed])
    wide = ir.VectorType(_SHORT, 32)
    products = builder.mul(builder.zext(unsigned, wide), builder.sext(signed, wide))
    halves = (ir.VectorType(_INT, 16)([*range(first, 32, 2)]) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))


@intrinsic
def multiply(
    _: Any, tile: Any, queries: Any, scales: Any, panels: Any, terms: Any, panel: Any, n_pairs: Any
) -> Any:
    """tile = norms - 2 queries @ points, for the points of one panel.

    A query has each pair of its codes twice in a word. A panel has a row for each pair of
    features, and a last one with the sums to start from. `terms` are its scales and its norms.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def address(array: int, base: Any, size: int, offset: int, item: Any) -> Any:
            place = builder.add(builder.mul(base, base.type(size)), base.type(offset))
            return _address(context, builder, signature.args[array], args[array], place, item)

        def load(*where: Any) -> Any:
            return builder.load(address(*where), align=1)

        count, zero = args[6], args[6].type(0)
        first = builder.mul(args[5], builder.add(count, count.type(1)))
        starts = [load(3, builder.add(first, count), POINTS, 16 * x, _SUMS) for x in (0, 1)]
        sums = [[cgutils.alloca_once_value(builder, x) for x in starts] for _ in range(QUERIES)]
        with cgutils.for_range(builder, count) as loop:
            rights = [
                load(3, builder.add(first, loop.index), POINTS, 16 * x, _BYTES) for x in (0, 1)
            ]
            for query, totals in enumerate(sums):
                word = load(
                    1, builder.add(builder.mul(count, count.type(query)), loop.index), 1, 0, _INT
                )
                left = builder.bitcast(_spread(builder, word, 8), _BYTES)
                for total, right in zip(totals, rights):
                    builder.store(
                        builder.add(builder.load(total), _pair_products(builder, left, right)),
                        total,
                    )
        for query, totals in enumerate(sums):
            scale = _spread(builder, load(2, zero, 0, query, _FLOAT), 16)
            for half, total in enumerate(totals):
                own, norms = (
                    load(4, args[5], 2 * POINTS, x + 16 * half, _FLOATS) for x in (0, POINTS)
                )
                product = builder.fmul(builder.sitofp(builder.load(total), _FLOATS), own)
                length = builder.fadd(
                    builder.fmul(product, scale, flags=["contract"]), norms, flags=["contract"]
                )
                builder.store(
                    length, address(0, zero, 0, query * POINTS + 16 * half, _FLOATS), align=4
                )

    return types.none(tile, queries, scales, panels, terms, types.intp, types.intp), generate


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
        ask_for(builder, _address(context, builder, array, args[0], args[1], _BYTE))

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
    """Offer each group of visitors the points of its block, at about their squared distances."""
    n_pairs = -(-points.shape[1] // 2)
    n_panels = -(-int((blocks.stops - blocks.starts).max(initial=0)) // POINTS)
    panels = _aligned(n_panels * (n_pairs + 1) * POINTS // 2).view(np.uint16)
    codes = np.zeros(2 * n_pairs, np.uint8)
    scratch = (
        panels.reshape(n_panels, n_pairs + 1, POINTS),
        np.empty((n_panels, 2, POINTS), np.float32),
        np.zeros((QUERIES, n_pairs), np.uint32),
        np.zeros(points.shape[1], np.float32),
        codes,
        codes.view(np.uint16),
        *np.zeros((2, QUERIES), np.float32),
        _aligned(QUERIES * POINTS),
    )
    _scan(*lists, k, queries, points, *_typed(visitors), *_typed(blocks), *scratch)


def _typed(groups: Groups) -> list[Array]:
    """So that the kernel is compiled once."""
    return [np.ascontiguousarray(*pair) for pair in zip(groups, (np.int32, np.intp, np.intp))]


def _aligned(size: int) -> Array:
    """A vector that straddles two cache lines costs two loads."""
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


@inlined
def _encode(codes: Array, step: Array, rows: Array, row: int, origin: Array, limit: float) -> Any:
    """Codes from 128 - `limit` to 128 + `limit`. It returns their unit, and the squared step."""
    squares = fourths = np.float32(1e-30)
    for feature in range(len(step)):
        step[feature] = value = rows[row, feature] - origin[feature]
        squares += value * value
        fourths += (value * value) * (value * value)
    # The fourth powers bound the largest entry, and a sum is faster than a maximum.
    unit, least = np.sqrt(squares) / _LENGTH, np.sqrt(np.sqrt(fourths)) / np.float32(limit)
    unit = unit if unit > least else least
    scale = np.float32(1) / unit
    for feature in range(len(step)):
        codes[feature] = np.int32(step[feature] * scale + np.float32(128.5))
    return unit if unit < np.inf else np.float32(0), squares


@kernel
def _scan(
    indices: Array, squared: Array, k: int, queries: Array, points: Array,
    visitors: Array, arrivals: Array, departures: Array, members: Array, starts: Array,
    stops: Array, panels: Array, terms: Array, words: Array, step: Array,
    codes: Array, pairs: Array, scales: Array, norms: Array, tile: Array,
) -> None:  # fmt: skip
    """|x - y|² = |x|² + |y|² - 2 x·y, from the block's first point so that little cancels."""
    n_features, n_pairs, n_slots = points.shape[1], len(pairs), indices.shape[1]
    for block in range(len(starts)):
        first, size = starts[block], stops[block] - starts[block]
        n_panels = (size + POINTS - 1) // POINTS
        origin = points[members[first]]
        codes[-1] = 128  # where the features are odd in number
        for place in range(n_panels * POINTS):
            panel, lane = place // POINTS, place % POINTS
            unit, norm, total = np.float32(0), np.float32(np.inf), 0
            if place < size:
                unit, norm = _encode(codes, step, points, members[first + place], origin, 127)
                for pair in range(n_pairs):
                    panels[panel, pair, lane] = pairs[pair] ^ 0x8080
                for feature in range(2 * n_pairs):
                    total += codes[feature] - 128
            panels[panel, n_pairs, lane] = -_RAISED * total
            terms[panel, 0, lane], terms[panel, 1, lane] = -2 * unit, norm
        for group in range(arrivals[block], departures[block], QUERIES):
            count = departures[block] - group
            count = count if count < QUERIES else QUERIES
            for query in range(count):
                found = _encode(codes, step, queries, visitors[group + query], origin, _RAISED - 1)
                scales[query], norms[query] = found
                for pair in range(n_pairs):
                    words[query, pair] = np.uint32(pairs[pair] - _RAISED * 0x0101) * np.uint32(
                        0x10001
                    )
            for panel in range(n_panels):
                # The next queries arrive from memory a little at a time, during the products.
                for later in range(group + count + panel, group + 2 * count, n_panels):
                    row = visitors[later if later < departures[block] else group]
                    prefetch_flat(squared, row * n_slots)
                    prefetch_flat(indices, row * n_slots)
                    for feature in range(0, n_features if n_features < 512 else 512, 16):
                        prefetch_flat(queries, row * n_features + feature)
                multiply(tile, words, scales, panels, terms, panel, n_pairs)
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
