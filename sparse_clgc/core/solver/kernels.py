"""The compiled loops of the solvers. Each works on rows [start, stop); `blocks` calls them.

None allocates: an array made inside a kernel would double the time to compile it.
"""

from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import kernel
from .lanes import load, prefetch, prefetch_entry, store, widen, zeros

Csr = tuple[Array, Array, Array]
# Entries between asking for a row and using it: about one trip to memory.
_AHEAD = np.uint64(64)
_ONE = np.uint64(1)  # a signed 1 would turn an unsigned index into a float
_ROWS_AHEAD = 8


@kernel
def product(
    out: Array, a: float, indptr: Array, indices: Array, data: Array, x: Array, b: float, y: Array,
    c: float, z: Array, lanes: Any, sums: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """out = a (matrix x) + b y + c z, and the column sums of out * z."""
    running, final = widen(zeros(lanes)), np.uint64(len(indices) - 1)
    entry = np.uint64(indptr[start])
    for i in range(np.uint64(start), np.uint64(stop)):
        even = odd = zeros(lanes)
        end = np.uint64(indptr[i + _ONE])
        # Two sums do not wait for each other. On short rows this beats LLVM's own unrolling.
        while entry < end:
            prefetch(x, indices[min(entry + _AHEAD, final)], lanes)
            even += data[entry] * load(x, indices[entry], lanes)
            entry += _ONE
            if entry == end:
                break
            prefetch(x, indices[min(entry + _AHEAD, final)], lanes)
            odd += data[entry] * load(x, indices[entry], lanes)
            entry += _ONE
        last = load(z, i, lanes)
        row = a * (even + odd) + b * load(y, i, lanes) + c * last
        store(out, i, row)
        running += widen(row) * widen(last)
    store(sums, 0, running)


@kernel
def residual(
    out: Array, indptr: Array, indices: Array, data: Array, scale: Array, x: Array, rhs: Array,
    lanes: Any, sums: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """out = rhs - x + S matrix S x with S = diag(scale), and the column sums of its squares."""
    running, final = zeros(lanes), np.uint64(len(indices) - 1)
    for i in range(start, stop):
        total = zeros(lanes)
        for entry in range(indptr[i], indptr[i + 1]):
            prefetch(x, indices[min(np.uint64(entry) + _AHEAD, final)], lanes)
            column = indices[entry]
            total += data[entry] * scale[column] * load(x, column, lanes)
        row = load(rhs, i, lanes) - load(x, i, lanes) + scale[i] * total
        store(out, i, row)
        running += row * row
    store(sums, 0, running)


@kernel
def combine(
    out: Array, a: Array, x: Array, b: Array, y: Array, z: Array, lanes: Any, sums: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """out = a x + b y, with a factor for each column, and the column sums of out * z."""
    first, second = load(a, 0, lanes), load(b, 0, lanes)
    running = widen(zeros(lanes))
    for i in range(start, stop):
        row = first * load(x, i, lanes) + second * load(y, i, lanes)
        store(out, i, row)
        running += widen(row) * widen(load(z, i, lanes))
    store(sums, 0, running)


@kernel
def dot(x: Array, y: Array, lanes: Any, sums: Array, start: int, stop: int) -> None:
    """Write the column sums of x * y."""
    running = widen(zeros(lanes))
    for i in range(start, stop):
        running += widen(load(x, i, lanes)) * widen(load(y, i, lanes))
    store(sums, 0, running)


@kernel
def scale_entries(
    out: Array, indptr: Array, indices: Array, data: Array, left: Array, right: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """out = the entries of diag(left) matrix diag(right)."""
    for i in range(start, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            out[entry] = left[i] * data[entry] * right[indices[entry]]


@kernel
def row_sums(out: Array, indptr: Array, data: Array, start: int, stop: int) -> None:
    """out = the sum of each row's entries."""
    for i in range(start, stop):
        out[i] = 0.0
        for entry in range(indptr[i], indptr[i + 1]):
            out[i] += data[entry]


@kernel
def gather(block: Array, source: Array, rank: Array, scale: Array, start: int, stop: int) -> None:
    """block[rank] = scale[rank] * source, in the block's first columns."""
    for i in range(start, stop):
        soon = min(i + _ROWS_AHEAD, stop - 1)
        for column in range(0, source.shape[1], 8):
            prefetch_entry(source, soon, column)
            prefetch_entry(block, rank[soon], column)
        row = rank[i]
        factor = scale[row]
        for column in range(source.shape[1]):
            block[row, column] = factor * source[i, column]


@kernel
def scatter(out: Array, block: Array, rank: Array, scale: Array, start: int, stop: int) -> None:
    """out = scale[rank] * block[rank], from the block's first columns."""
    for i in range(start, stop):
        soon = min(i + _ROWS_AHEAD, stop - 1)
        for column in range(0, out.shape[1], 8):
            prefetch_entry(out, soon, column)
            prefetch_entry(block, rank[soon], column)
        row = rank[i]
        factor = scale[row]
        for column in range(out.shape[1]):
            out[i, column] = factor * block[row, column]


@kernel
def row_peaks(out: Array, block: Array, factors: Array, start: int, stop: int) -> None:
    """out = the largest of |block * factors| in each row."""
    for i in range(start, stop):
        peak = 0.0
        for column in range(len(factors)):
            peak = max(peak, abs(block[i, column] * factors[column]))
        out[i] = peak


@kernel
def largest(block: Array, peaks: Array, start: int, stop: int) -> None:
    """Write the largest magnitude in each column."""
    for i in range(start, stop):
        for column in range(len(peaks)):
            peaks[column] = np.maximum(peaks[column], abs(block[i, column]))
