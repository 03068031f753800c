"""The processor's instruction for dot products of bytes, and the loop that the search runs on it.

The loop is written once, in LLVM's language. Only the table of instructions differs between
processors, and every processor gets the same sums.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba.core import cgutils

# The products of so many queries with so many points make a tile.
QUERIES, POINTS = 4, 32

_BYTE, _INT = ir.IntType(8), ir.IntType(32)


class DotInstruction(NamedTuple):
    """An instruction that multiplies bytes, and adds each few products into one lane."""

    intrinsic: str | None  # LLVM's name for it, or None for plain arithmetic
    n_bytes: int  # that make one lane, which is as wide as they are
    n_lanes: int
    n_registers: int = 2  # of points at a time. With more, the sums would not stay in registers
    accumulates: bool = True  # whether it takes the sums so far as an operand
    takes_words: bool = False  # whether its bytes are passed as vectors of 32-bit numbers


# By the feature that a processor must have, the best first.
INSTRUCTIONS = {
    "+avx512vnni": DotInstruction("llvm.x86.avx512.vpdpbusd.512", 4, 16, takes_words=True),
    "+avxvnni": DotInstruction("llvm.x86.avx512.vpdpbusd.256", 4, 8, takes_words=True),
    "+avx2": DotInstruction("llvm.x86.avx2.pmadd.ub.sw", 2, 16, accumulates=False),
    "+dotprod": DotInstruction("llvm.aarch64.neon.sdot.v4i32.v16i8", 4, 4, n_registers=4),
}
PLAIN = DotInstruction(None, 2, 16, accumulates=False)
# LLVM lists no features for some ARM processors, though it knows these by their names.
_WITH_DOTPROD = ("apple-m", "neoverse-")


def choose_instruction(processor: str, features: str) -> DotInstruction:
    """Choose the best instruction for a processor, given LLVM's name and features for it."""
    present = set(features.split(","))
    if processor.startswith(_WITH_DOTPROD) and "-dotprod" not in present:
        present.add("+dotprod")
    if "-avx2" in present:  # which turns off all that builds on it
        return PLAIN
    return next((x for feature, x in INSTRUCTIONS.items() if feature in present), PLAIN)


def spread(builder: Any, scalar: Any, width: int) -> Any:
    """Emit a vector that has `scalar` in every lane."""
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, width)(None))


def emit_tile(
    builder: Any,
    dot: DotInstruction,
    words: Any,
    panel: Any,
    n_steps: Any,
    finish: Callable[[int, int, Any], None],
) -> None:
    """Emit the products of QUERIES queries with the POINTS points of a panel.

    A step covers `dot.n_bytes` features. `words` points at a 32-bit word for each query and step,
    which is filled with that query's codes, from 0 to 127. `panel` points at a lane for each step
    and point, with signed codes, and then at one more row with the sums to start from.
    `finish(query, first_point, sums)` is called to emit the use of each vector of sums.
    """
    lane = ir.IntType(8 * dot.n_bytes)
    sums_type, index = ir.VectorType(lane, dot.n_lanes), n_steps.type
    words = builder.bitcast(words, _INT.as_pointer())
    panel = builder.bitcast(panel, lane.as_pointer())

    def load_points(step: Any, first: int) -> Any:
        place = builder.add(builder.mul(step, index(POINTS)), index(first))
        address = builder.bitcast(builder.gep(panel, [place]), sums_type.as_pointer())
        return builder.load(address, align=1)

    at_once = dot.n_lanes * dot.n_registers
    for start in range(0, POINTS, at_once):
        firsts = range(start, start + at_once, dot.n_lanes)
        sums = {
            (query, first): cgutils.alloca_once_value(builder, load_points(n_steps, first))
            for query in range(QUERIES)
            for first in firsts
        }
        with cgutils.for_range(builder, n_steps) as loop:
            points = {first: load_points(loop.index, first) for first in firsts}
            for query in range(QUERIES):
                place = builder.add(builder.mul(n_steps, index(query)), loop.index)
                word = builder.load(builder.gep(words, [place]), align=4)
                codes = spread(builder, word, dot.n_lanes * dot.n_bytes // 4)
                for first in firsts:
                    total = sums[query, first]
                    added = _add_products(builder, dot, builder.load(total), codes, points[first])
                    builder.store(added, total)
        for (query, first), total in sums.items():
            finish(query, first, builder.load(total))


def _add_products(builder: Any, dot: DotInstruction, sums: Any, left: Any, right: Any) -> Any:
    n_bytes = dot.n_bytes * dot.n_lanes
    # Before LLVM 22, vpdpbusd takes only words. Later versions accept that form too.
    codes = ir.VectorType(_INT, n_bytes // 4) if dot.takes_words else ir.VectorType(_BYTE, n_bytes)
    left, right = builder.bitcast(left, codes), builder.bitcast(right, codes)
    if dot.intrinsic is None:
        wide = ir.VectorType(sums.type.element, n_bytes)
        products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
        for first in range(dot.n_bytes):
            picks = ir.VectorType(_INT, dot.n_lanes)([*range(first, n_bytes, dot.n_bytes)])
            sums = builder.add(sums, builder.shuffle_vector(products, products, picks))
        return sums
    operands = [sums, left, right] if dot.accumulates else [left, right]
    kind = ir.FunctionType(sums.type, [operand.type for operand in operands])
    result = builder.call(
        cgutils.get_or_insert_function(builder.module, kind, dot.intrinsic), operands
    )
    return result if dot.accumulates else builder.add(sums, result)
