"""Groups of queries against blocks of points: a product in 8-bit codes, and a top-k pass.

Each vector is coded as its step from the block's first point, with a scale of its own. So a squared
distance is off by about 1% of the product of two such steps, at any scale of the data.

The intrinsics are vector instructions, which numba does not find by itself. They address
C-contiguous arrays as if flat.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ...runtime.arrays import Array
from ...runtime.jit import inlined, kernel
from ...solver.lanes import ask_for
from ..neighbors import Lists, empty_lists
from .dot_products import POINTS, QUERIES, choose_instruction, emit_tile, spread

# numba's own target says what it will compile for, which may be less than the processor has.
DOT = choose_instruction(*cpu_target.target_context.codegen().magic_tuple()[1:])
SLOTS = 16  # entries of a list that one vector holds
# Codes are made about this long, and never longer than the root of the largest 16-bit number.
# So every product fits in 16 bits, though the sums may wrap around on the way.
_LENGTH, _MOST_SQUARES = np.float32(165), 2**15 - 1
# One side of the product has no sign, so the queries' codes are raised by this.
_RAISED = 64
# The codes of one step, as a whole number; and a 1 in each of its bytes.
_N_BYTES = DOT.n_bytes
_STEP_TYPE = np.dtype(f"u{_N_BYTES}")
_ONES = int.from_bytes(b"\1" * _N_BYTES)
_FILL_WORD = 0x01010101 // _ONES  # the factor that repeats a step's codes over 32 bits

_BYTE, _INT, _FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()


def _address(context: Any, builder: Any, kind: Any, array: Any, place: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [place]), item.as_pointer())


@intrinsic
def multiply(
    _: Any, tile: Any, words: Any, scales: Any, panels: Any, terms: Any, panel: Any, n_steps: Any
) -> Any:
    """tile = norms - 2 queries @ points, for the points of one panel.

    `words` and `panels` are as `emit_tile` takes them. `terms` are the points' scales and norms.
    """

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        index, floats = args[6].type, ir.VectorType(_FLOAT, DOT.n_lanes)

        def address(array: int, place: Any, item: Any) -> Any:
            return _address(context, builder, signature.args[array], args[array], place, item)

        def load_terms(offset: int) -> Any:
            place = builder.add(builder.mul(args[5], index(2 * POINTS)), index(offset))
            return builder.load(address(4, place, floats), align=4)

        def finish(query: int, first: int, sums: Any) -> None:
            scale = spread(builder, builder.load(address(2, index(query), _FLOAT)), DOT.n_lanes)
            product = builder.fmul(builder.sitofp(sums, floats), load_terms(first))
            scaled = builder.fmul(product, scale, flags=["contract"])
            lengths = builder.fadd(scaled, load_terms(POINTS + first), flags=["contract"])
            builder.store(lengths, address(0, index(query * POINTS + first), floats), align=4)

        size = builder.mul(builder.add(args[6], index(1)), index(POINTS))
        own_panel = address(3, builder.mul(args[5], size), _BYTE)
        emit_tile(builder, DOT, address(1, index(0), _INT), own_panel, args[6], finish)

    return types.none(tile, words, scales, panels, terms, types.intp, types.intp), generate


@intrinsic
def below(_: Any, tile: Any, query: Any, limit: Any) -> Any:
    """Return a number whose bit i says whether tile[query, i] < limit."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place, vector = builder.mul(args[1], args[1].type(POINTS)), ir.VectorType(_FLOAT, POINTS)
        row = builder.load(_address(context, builder, tile, args[0], place, vector), align=4)
        bits = builder.fcmp_ordered("<", row, spread(builder, args[2], POINTS))
        return builder.zext(builder.bitcast(bits, ir.IntType(POINTS)), cgutils.intp_t)

    return types.intp(tile, types.intp, types.float32), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """Return the place of the lowest bit that is set."""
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
            spread(builder, args[4], SLOTS),
        )
        moves = builder.fcmp_ordered(">", lengths, length)
        follows = builder.fcmp_ordered(">", shifted(lengths, length), length)
        left_over = []
        for array, scalar in enumerate(args[3:]):
            slots = address(array, scalar.type)
            old, new = builder.load(slots, align=4), spread(builder, scalar, SLOTS)
            moved = builder.select(follows, shifted(old, new), new)
            builder.store(builder.select(moves, moved, old), slots, align=4)
            last = builder.extract_element(builder.select(moves, old, new), _INT(SLOTS - 1))
            left_over.append(last)
        return context.make_tuple(builder, signature.return_type, left_over)

    pair = types.int32, types.float32
    return types.Tuple(pair)(indices, distances, types.intp, *pair), generate


@intrinsic
def prefetch_flat(_: Any, array: Any, place: Any) -> Any:
    """Ask the processor for an entry that will be read soon."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        ask_for(builder, _address(context, builder, array, args[0], args[1], _BYTE))

    return types.none(array, types.intp), generate


class Groups(NamedTuple):
    """Some groups of rows. Group g is rows[starts[g]:stops[g]]."""

    rows: Array
    starts: Array
    stops: Array

    @classmethod
    def between(cls, rows: Array, bounds: Array) -> "Groups":
        return cls(rows, bounds[:-1], bounds[1:])

    def some(self, groups: Array | slice) -> "Groups":
        return Groups(self.rows, self.starts[groups], self.stops[groups])


def scan_lists(n_rows: int, k: int) -> Lists:
    """Make empty lists for `scan`. The slots after the first k hold near misses."""
    return empty_lists(n_rows, -(-k // SLOTS) * SLOTS, np.float32)


def scan(
    lists: Lists, k: int, queries: Array, visitors: Groups, points: Array, blocks: Groups
) -> None:
    """Offer each group of visitors the points of its block, at about their squared distances."""
    n_steps = -(-points.shape[1] // _N_BYTES)
    n_panels = -(-int((blocks.stops - blocks.starts).max(initial=0)) // POINTS)
    panels = _aligned(n_panels * (n_steps + 1) * POINTS * _N_BYTES // 4).view(_STEP_TYPE)
    codes = np.full(_N_BYTES * n_steps, 128, np.uint8)  # the padding stays at this code for zero
    scratch = (
        panels.reshape(n_panels, n_steps + 1, POINTS),
        np.empty((n_panels, 2, POINTS), np.float32),
        np.zeros((QUERIES, n_steps), np.uint32),
        np.zeros(points.shape[1], np.float32),
        codes,
        codes.view(_STEP_TYPE),
        *np.zeros((2, QUERIES), np.float32),
        _aligned(QUERIES * POINTS),
    )
    _scan(*lists, k, queries, points, *_typed(visitors), *_typed(blocks), *scratch)


def _typed(groups: Groups) -> list[Array]:
    """Give the groups' arrays fixed types, so that the kernel is compiled only once."""
    return [np.ascontiguousarray(*pair) for pair in zip(groups, (np.int32, np.intp, np.intp))]


def _aligned(size: int) -> Array:
    """Allocate on a cache line, since a vector that straddles two lines costs two loads."""
    spare = np.empty(size + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][:size]


@inlined
def _encode(codes: Array, step: Array, rows: Array, row: int, origin: Array, limit: float) -> Any:
    """Code a row's step from `origin`, within `limit` of 128. Returns the unit, and |step|²."""
    squares = fourths = np.float32(1e-30)
    for feature in range(len(step)):
        step[feature] = value = rows[row, feature] - origin[feature]
        squares += value * value
        fourths += (value * value) * (value * value)
    # The fourth powers bound the largest entry, and a sum is faster than a maximum.
    unit, least = np.sqrt(squares) / _LENGTH, np.sqrt(np.sqrt(fourths)) / np.float32(limit)
    unit = unit if unit > least else least
    scale = np.float32(1) / unit
    while True:
        coded = np.int32(0)
        for feature in range(len(step)):
            codes[feature] = code = np.int32(step[feature] * scale + np.float32(128.5))
            coded += np.int32(np.int32(code - 128) * np.int32(code - 128))
        # Many equal entries all round up, and can make the codes too long.
        if coded <= _MOST_SQUARES or not unit < np.inf:
            break
        scale *= np.float32(0.9)
    # In this unit the codes are exactly as long as the step, whichever way they were rounded.
    is_sound = coded > 0 and unit < np.inf
    return np.sqrt(squares / np.float32(coded)) if is_sound else np.float32(0), squares


@kernel
def _scan(
    indices: Array, squared: Array, k: int, queries: Array, points: Array,
    visitors: Array, arrivals: Array, departures: Array, members: Array, starts: Array,
    stops: Array, panels: Array, terms: Array, words: Array, step: Array,
    codes: Array, packed: Array, scales: Array, norms: Array, tile: Array,
) -> None:  # fmt: skip
    """Offer each block's points to its visitors.

    |x - y|² = |x|² + |y|² - 2 x·y, from the block's first point so that little cancels.
    """
    n_features, n_steps, n_slots = points.shape[1], len(packed), indices.shape[1]
    for block in range(len(starts)):
        first, size = starts[block], stops[block] - starts[block]
        n_panels = (size + POINTS - 1) // POINTS
        origin = points[members[first]]
        for place in range(n_panels * POINTS):
            panel, lane = place // POINTS, place % POINTS
            unit, norm, total = np.float32(0), np.float32(np.inf), 0
            if place < size:
                unit, norm = _encode(codes, step, points, members[first + place], origin, 127)
                for at in range(n_steps):
                    panels[panel, at, lane] = packed[at] ^ (128 * _ONES)
                for feature in range(n_features):
                    total += codes[feature] - 128
            panels[panel, n_steps, lane] = -_RAISED * total
            terms[panel, 0, lane], terms[panel, 1, lane] = -2 * unit, norm
        for group in range(arrivals[block], departures[block], QUERIES):
            count = departures[block] - group
            count = count if count < QUERIES else QUERIES
            for query in range(count):
                found = _encode(codes, step, queries, visitors[group + query], origin, _RAISED - 1)
                scales[query], norms[query] = found
                for at in range(n_steps):
                    words[query, at] = (packed[at] - _RAISED * _ONES) * _FILL_WORD
            for panel in range(n_panels):
                # The next queries arrive from memory a little at a time, during the products.
                for later in range(group + count + panel, group + 2 * count, n_panels):
                    row = visitors[later if later < departures[block] else group]
                    prefetch_flat(squared, row * n_slots)
                    prefetch_flat(indices, row * n_slots)
                    for feature in range(0, n_features if n_features < 512 else 512, 16):
                        prefetch_flat(queries, row * n_features + feature)
                multiply(tile, words, scales, panels, terms, panel, n_steps)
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
