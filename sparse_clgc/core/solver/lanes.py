"""One row of a block as one SIMD value, for numba.

numba does not keep a short row in registers by itself. With this type a kernel reads
``total += weight * load(x, j, lanes)`` and compiles to one multiply-add. `lanes` is a tuple of
zeros, whose length and dtype are the row's width and precision at compile time.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

_INT32 = ir.IntType(32)


class Lanes(types.Type):
    """The numba type of a SIMD vector."""

    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Lanes({dtype} x {width})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    """How numba represents `Lanes` in LLVM."""

    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        # One lane is a plain number, so that LLVM can vectorise a loop across the rows.
        vector = element if lanes.width == 1 else ir.VectorType(element, lanes.width)
        super().__init__(manager, lanes, vector)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Lanes) -> Any:
    """Spread a scalar over the lanes, or convert lanes to another precision."""
    vector = context.get_value_type(target)
    if not isinstance(source, Lanes):
        scalar = context.cast(builder, value, source, target.dtype)
        if target.width == 1:
            return scalar
        first = builder.insert_element(vector(None), scalar, _INT32(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT32, target.width)(None))
    if source == target:
        return value
    resize = builder.fpext if target.dtype.bitwidth > source.dtype.bitwidth else builder.fptrunc
    return resize(value, vector)


def _row_address(context: Any, builder: Any, signature: Any, args: Any, row_type: Lanes) -> Any:
    block = context.make_array(signature.args[0])(context, builder, args[0])
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    first = builder.gep(block.data, [builder.mul(row, cgutils.intp_t(row_type.width))])
    return builder.bitcast(first, context.get_value_type(row_type).as_pointer())


def ask_for(builder: Any, address: Any, offset: int = 0) -> None:
    """Prefetch the cache line `offset` bytes after `address`."""
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INT32] * 3])
    hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    line = builder.gep(builder.bitcast(address, cgutils.voidptr_t), [_INT32(offset)])
    builder.call(hint, [line, *map(_INT32, (0, 3, 1))])


@intrinsic
def zeros(_: Any, lanes: Any) -> Any:
    """Return a vector of zeros, of the type and width of `lanes`."""
    result = Lanes(lanes.dtype, lanes.count)
    return result(lanes), lambda context, *_: context.get_value_type(result)(None)


@intrinsic
def load(_: Any, block: Any, row: Any, lanes: Any) -> Any:
    """Load row `row` of a C-ordered block that is exactly as wide as `lanes`."""
    stored, result = Lanes(block.dtype, lanes.count), Lanes(lanes.dtype, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _row_address(context, builder, signature, args, stored)
        return _convert(context, builder, builder.load(address, align=4), stored, result)

    return result(block, row, lanes), generate


@intrinsic
def store(_: Any, block: Any, row: Any, value: Any) -> Any:
    """Write a vector into one row of a block."""
    stored = Lanes(block.dtype, value.width)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _row_address(context, builder, signature, args, stored)
        builder.store(_convert(context, builder, args[2], value, stored), address, align=4)

    return types.none(block, row, value), generate


@intrinsic
def prefetch_entry(_: Any, array: Any, row: Any, column: Any) -> Any:
    """Ask the processor for one entry of a matrix of any layout."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        matrix = context.make_array(array)(context, builder, args[0])
        place = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
        ask_for(builder, cgutils.get_item_pointer(context, builder, array, matrix, place))

    return types.none(array, row, column), generate


@intrinsic
def prefetch(_: Any, block: Any, row: Any, lanes: Any) -> Any:
    """Ask the processor for a row that will be loaded soon. For one column, that does not pay."""
    stored = Lanes(block.dtype, lanes.count)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _row_address(context, builder, signature, args, stored)
        size = stored.width * stored.dtype.bitwidth // 8
        for line in range(0, size if stored.width > 1 else 0, 64):
            ask_for(builder, address, line)

    return types.none(block, row, lanes), generate


@intrinsic
def widen(_: Any, value: Any) -> Any:
    """Return the same lanes in float64, for long sums."""
    result = Lanes(types.float64, value.width)
    return result(value), lambda context, builder, _, args: _convert(
        context, builder, args[0], value, result
    )


def _define(instruction: str, *operators: Any) -> None:
    """Define an operator with lanes or a scalar on its left.

    The lanes on its right set the precision.
    """

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            first = _convert(context, builder, args[0], left, right)
            flags = ["contract", "reassoc"] if right.width == 1 else ["contract"]
            return getattr(builder, instruction)(first, args[1], flags=flags)

        return right(left, right), generate

    def select(left, right):  # type: ignore[no-untyped-def]  # numba compares the signatures
        return (lambda left, right: apply(left, right)) if isinstance(right, Lanes) else None

    for symbol in operators:
        overload(symbol)(select)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
