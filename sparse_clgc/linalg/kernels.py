"""The compiled loops of the solvers. Each works on rows [start, stop); `blocks` calls them."""

from typing import Any

import numpy as np

from ..runtime.jit import kernel
from ..system import Array
from .lanes import load, prefetch, store, widen, zeros

Csr = tuple[Array, Array, Array]
# Entries between asking for a row and using it: about one trip to memory.
_AHEAD = np.uint64(64)


@kernel
def _as_array(value: Any, width: int) -> Array:
    out = np.empty(width)
    store(out, 0, value)
    return out


@kernel
def product(
    out: Array, a: float, matrix: Csr, x: Array, b: float, y: Array, c: float, z: Array,
    lanes: Any, start: int, stop: int,
) -> Array:  # fmt: skip
    """out = a (matrix x) + b y + c z. Returns the column sums of out * z."""
    indptr, indices, data = matrix
    sums, final = widen(zeros(lanes)), np.uint64(len(indices) - 1)
    for i in range(start, stop):
        total = zeros(lanes)
        for entry in range(indptr[i], indptr[i + 1]):
            prefetch(x, indices[min(np.uint64(entry) + _AHEAD, final)], lanes)
            total += data[entry] * load(x, indices[entry], lanes)
        last = load(z, i, lanes)
        row = a * total + b * load(y, i, lanes) + c * last
        store(out, i, row)
        sums += widen(row) * widen(last)
    return _as_array(sums, len(lanes))


@kernel
def combine(
    out: Array, a: Array, x: Array, b: Array, y: Array, z: Array, lanes: Any, start: int, stop: int
) -> Array:
    """out = a x + b y, with a factor for each column. Returns the column sums of out * z."""
    first, second = load(a, 0, lanes), load(b, 0, lanes)
    sums = widen(zeros(lanes))
    for i in range(start, stop):
        row = first * load(x, i, lanes) + second * load(y, i, lanes)
        store(out, i, row)
        sums += widen(row) * widen(load(z, i, lanes))
    return _as_array(sums, len(lanes))


@kernel
def dot(x: Array, y: Array, lanes: Any, start: int, stop: int) -> Array:
    """The column sums of x * y."""
    sums = widen(zeros(lanes))
    for i in range(start, stop):
        sums += widen(load(x, i, lanes)) * widen(load(y, i, lanes))
    return _as_array(sums, len(lanes))


@kernel
def scale_entries(
    out: Array, matrix: Csr, left: Array, right: Array, start: int, stop: int
) -> None:
    """out = the entries of diag(left) matrix diag(right)."""
    indptr, indices, data = matrix
    for i in range(start, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            out[entry] = left[i] * data[entry] * right[indices[entry]]


@kernel
def gather(
    block: Array, source: Array, first_column: int, width: int, rank: Array, scale: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """The way back from `scatter`."""
    for i in range(start, stop):
        for column in range(width):
            block[rank[i], column] = scale[rank[i]] * source[i, first_column + column]


@kernel
def gather_entries(
    block: Array, column: int, rows: Array, values: Array, rank: Array, scale: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """`gather` for the stored entries [start, stop) of one sparse column."""
    for entry in range(start, stop):
        row = rank[rows[entry]]
        block[row, column] = scale[row] * values[entry]


@kernel
def row_peaks(out: Array, block: Array, factors: Array, start: int, stop: int) -> None:
    """out = the largest of |block * factors| in each row."""
    for i in range(start, stop):
        peak = 0.0
        for column in range(len(factors)):
            peak = max(peak, abs(block[i, column] * factors[column]))
        out[i] = peak


@kernel
def scatter(
    out: Array, first_column: int, width: int, order: Array, scale: Array, block: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """out[order, first_column : first_column + width] = scale * block[:, :width]."""
    for i in range(start, stop):
        for column in range(width):
            out[order[i], first_column + column] = scale[i] * block[i, column]


@kernel
def strong_entries(matrix: Csr, share: float) -> tuple[Array, Array]:
    """The CSR pattern of the entries that exceed `share` of the largest in their row."""
    indptr, indices, data = matrix
    starts, columns = np.zeros(len(indptr), np.int32), np.empty(len(indices) + 1, np.int32)
    count = 0
    for i in range(len(indptr) - 1):
        largest = 0.0
        for entry in range(indptr[i], indptr[i + 1]):
            largest = max(largest, data[entry])
        for entry in range(indptr[i], indptr[i + 1]):
            columns[count] = indices[entry]
            count += data[entry] > share * largest
        starts[i + 1] = count
    return starts, columns[:count]


@kernel
def largest(block: Array, start: int, stop: int) -> Array:
    out = np.zeros(block.shape[1])
    for i in range(start, stop):
        for column in range(len(out)):
            out[column] = np.maximum(out[column], abs(block[i, column]))
    return out


@kernel
def galerkin(
    matrix: Csr, restrict: Csr, group: Array, weight: Array, start: int, stop: int
) -> tuple[Array, Array, Array, Array]:
    """Rows of P' matrix P, where row i of P has `weight[i]` in column `group[i]` alone.

    Returns each row's length, columns and values without the diagonal, and the diagonal.
    """
    indptr, indices, data = matrix
    firsts, members, _ = restrict
    bound = 0
    for i in members[firsts[start] : firsts[stop]]:
        bound += indptr[i + 1] - indptr[i]
    lengths, diagonal = np.empty(stop - start, np.int32), np.empty(stop - start)
    columns, values = np.empty(bound + 1, np.int32), np.empty(bound)
    sums, last_seen = np.zeros(len(firsts) - 1), np.full(len(firsts) - 1, -1, np.int32)
    count = 0
    for row in range(start, stop):
        first, last_seen[row] = count, row
        for i in members[firsts[row] : firsts[row + 1]]:
            for entry in range(indptr[i], indptr[i + 1]):
                column = group[indices[entry]]
                sums[column] += weight[i] * data[entry] * weight[indices[entry]]
                columns[count] = column
                count += last_seen[column] != row
                last_seen[column] = row
        for place in range(first, count):
            values[place], sums[columns[place]] = sums[columns[place]], 0.0
        lengths[row - start], diagonal[row - start], sums[row] = count - first, sums[row], 0.0
    return lengths, columns[:count], values[:count], diagonal
