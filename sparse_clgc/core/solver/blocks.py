"""The handful of threaded operations on n × width blocks that the solvers are written in."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.threads import over_rows, over_slices, over_sparse_rows
from . import kernels
from .system import Laplacian

WIDTHS = (1, 4, 8, 16, 32)
USUAL_WIDTH = 16  # in float32, one cache line
_CACHE_LINE = 64
_GRAIN_CELLS = 1 << 17  # the fewest entries of a block that repay waking a thread
_LONG_COLUMN, _FOLDED_WIDTH = 20_000, 16


def new_block(n_rows: int, n_columns: int, dtype: DTypeLike = np.float64) -> Array:
    """Make a block of zeros.

    It is padded to a width that is compiled, and its rows start on cache lines.
    """
    width = next(width for width in WIDTHS if width >= n_columns)
    size = n_rows * width * np.dtype(dtype).itemsize
    # Not `np.zeros`: it may touch the memory before NumPy has asked for huge pages.
    raw = np.empty(size + _CACHE_LINE, np.uint8)
    offset = -raw.ctypes.data % _CACHE_LINE
    aligned = raw[offset : offset + size]
    over_rows(lambda start, stop: aligned[start:stop].fill(0), size, grain=1 << 20)
    return aligned.view(dtype).reshape(n_rows, width)


def like(block: Array, dtype: DTypeLike | None = None) -> Array:
    """Make a block of zeros in the shape of another."""
    return new_block(len(block), block.shape[1], dtype or block.dtype)


def as_block(columns: Array) -> Array:
    """Return some float64 columns as a block: the array itself if it is one, and else a copy."""
    if columns.shape[1] in WIDTHS and columns.flags.c_contiguous and columns.flags.writeable:
        return columns
    block = new_block(*columns.shape)
    block[:, : columns.shape[1]] = columns
    return block


def column_batches(n_columns: int, width: int = USUAL_WIDTH) -> Iterator[slice]:
    """Yield slices of at most `width` columns."""
    return (slice(first, min(first + width, n_columns)) for first in range(0, n_columns, width))


def gather(
    rhs: Any, columns: slice, rank: Array, scale: Array, dtype: DTypeLike = np.float64
) -> Array:
    """Copy some columns of a dense or CSC matrix into a block.

    Row i goes to `rank[i]`, and is scaled.
    """
    width = columns.stop - columns.start
    block = new_block(len(rank), width, dtype)

    def fill_lane(lane: int, first: int, start: int, stop: int) -> None:
        entries = slice(first + start, first + stop)
        places = rank[rhs.indices[entries]]
        block[places, lane] = scale[places] * rhs.data[entries]

    if not sparse.issparse(rhs):
        over_rows(kernels.gather, len(rank), block, rhs[:, columns], rank, scale)
        return block
    for lane, column in enumerate(range(columns.start, columns.stop)):
        first, last = map(int, rhs.indptr[column : column + 2])
        over_rows(fill_lane, last - first, lane, first, grain=16384)
    return block


def scatter(out: Array, columns: slice, rank: Array, scale: Array, block: Array) -> None:
    """Copy a block back into some columns of `out`, which undoes `gather`."""
    over_rows(kernels.scatter, len(rank), out[:, columns], block, rank, scale)


def arrays(matrix: sparse.csr_array) -> kernels.Csr:
    """Return a CSR matrix's arrays for a kernel.

    Unsigned indices spare numba its test for negative ones.
    """
    indptr, indices = (
        part.astype(np.int32, copy=False).view(np.uint32)
        for part in (matrix.indptr, matrix.indices)
    )
    return indptr, indices, matrix.data


def with_entries(matrix: sparse.csr_array, data: Array) -> sparse.csr_array:
    """Return the matrix of the same pattern with other values."""
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def scaled(
    matrix: sparse.csr_array, left: Array, right: Array | None = None, dtype: DTypeLike = np.float64
) -> sparse.csr_array:
    """Return diag(left) matrix diag(right), on the same index arrays.

    `right` defaults to `left`.
    """
    data, right = np.empty(len(matrix.data), dtype), left if right is None else right
    over_sparse_rows(kernels.scale_entries, matrix.indptr, data, *arrays(matrix), left, right)
    return with_entries(matrix, data)


def row_sums(matrix: sparse.csr_array) -> Array:
    """Return the sum of each row of a matrix."""
    sums, (indptr, _, data) = np.empty(matrix.shape[0]), arrays(matrix)
    over_sparse_rows(kernels.row_sums, indptr, sums, indptr, data, grain=_GRAIN_CELLS)
    return sums


def lanes_for(block: Array, dtype: DTypeLike | None = None) -> tuple[Any, ...]:
    """Return the tuple by which a kernel is compiled for this block's width and precision."""
    return (np.dtype(dtype or block.dtype).type(0),) * block.shape[1]


def _by_columns(
    kernel: Callable[..., None], block: Array, *args: Any, matrix: sparse.csr_array | None = None
) -> Array:
    """Run a kernel over the rows of `block`. Each range of them yields one number a column.

    If the kernel multiplies by a `matrix`, its entries set the ranges.
    """
    width = block.shape[1]

    def run(start: int, stop: int) -> Array:
        results = np.zeros(width)
        kernel(*args, results, start, stop)
        return results

    if matrix is None:
        return np.array(over_rows(run, len(block), grain=_GRAIN_CELLS // width))
    # Beyond the first few, columns cost little: they share the reading of an entry.
    return np.array(over_sparse_rows(run, matrix.indptr, grain=_GRAIN_CELLS // min(width, 3)))


def product(
    out: Array, a: float, matrix: sparse.csr_array, x: Array,
    b: float = 0.0, y: Array | None = None, c: float = 0.0, z: Array | None = None,
    dtype: DTypeLike | None = None,
) -> Array:  # fmt: skip
    """out = a (matrix x) + b y + c z. Returns the column sums of out * z.

    It computes in `dtype`, or else in the precision of x.
    z defaults to y, and y to `out`. Only x may not be `out` itself.
    """
    y = out if y is None else y
    z = y if z is None else z
    args = (out, float(a), *arrays(matrix), x, float(b), y, float(c), z, lanes_for(x, dtype))
    return _by_columns(kernels.product, out, *args, matrix=matrix).sum(axis=0)


def write_residual(
    out: Array, matrix: sparse.csr_array, scale: Array, x: Array, rhs: Array
) -> Array:
    """out = rhs - (I - S matrix S) x, with S = diag(scale). Returns the columns' norms."""
    args = (out, *arrays(matrix), scale, x, rhs, lanes_for(x))
    return np.sqrt(_by_columns(kernels.residual, out, *args, matrix=matrix).sum(axis=0))


def combine(out: Array, a: Any, x: Array, b: Any, y: Array, z: Array | None = None) -> Array:
    """out = a x + b y, for scalars or a factor a column. Returns the column sums of out * z."""
    z = out if z is None else z
    if out.shape[1] == 1 and len(out) > _LONG_COLUMN:
        # Folded into a block, one long column fills the lanes too.
        whole = len(out) - len(out) % _FOLDED_WIDTH
        folded = [column[:whole].reshape(-1, _FOLDED_WIDTH) for column in (out, x, y, z)]
        total = combine(folded[0], a, folded[1], b, *folded[2:]).sum()
        return total + combine(out[whole:], a, x[whole:], b, y[whole:], z[whole:])
    a, b = (np.full(out.shape[1], factor, np.float64) for factor in (a, b))
    args = (out, a, x, b, y, z, lanes_for(out))
    return _by_columns(kernels.combine, out, *args).sum(axis=0)


def dot(x: Array, y: Array) -> Array:
    """Return the inner product of each column of x with the same column of y."""
    return _by_columns(kernels.dot, x, x, y, lanes_for(x)).sum(axis=0)


def converted(block: Array, dtype: DTypeLike) -> Array:
    """Copy a block into another precision."""
    out = like(block, dtype)
    over_slices(lambda rows: np.copyto(out[rows], block[rows]), *block.shape)
    return out


def largest(block: Array) -> Array:
    """Return the largest magnitude in each column."""
    return _by_columns(kernels.largest, block, block).max(axis=0)


def row_peaks(block: Array, factors: Array) -> Array:
    """Return the largest magnitude in each row, after a factor for each column."""
    peaks = np.empty(len(block))
    over_rows(kernels.row_peaks, len(block), peaks, block, factors, grain=16384)
    return peaks


def explicit(laplacian: Laplacian, shift: float = 0.0) -> sparse.csr_array:
    """Return L - shift I as one matrix."""
    diagonal = sparse.diags_array(laplacian.diagonal - shift, format="csr")
    return diagonal - scaled(laplacian.weights, laplacian.scale)
