"""Check a user's symmetric, diagonally dominant matrix, and turn it into a grounded graph."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.errors import InputError, as_input_error
from ..runtime.jit import kernel
from ..runtime.limits import MAX_EDGES
from .blocks import arrays, with_entries
from .grounded import GroundedGraph

_SINGLE = float(np.finfo(np.float32).eps)
_DOUBLE = float(np.finfo(np.float64).eps)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class DominantMatrix:
    """A matrix A, with a graph whose system is as good as A's.

    If A has positive entries off its diagonal, the graph has two rows for each of A's (Gremban
    1996). Its solution for the right-hand side (b, -b) is then (x, -x), where A x = b.
    """

    matrix: sparse.csr_array
    graph: GroundedGraph
    is_balanced: Array  # for each of the graph's rows, whether its ground may be mere rounding


def read_dominant(A: Any) -> DominantMatrix:
    """Take the user's matrix, which is not changed. An error names a row that shows its fault."""
    matrix, precision = _as_csr(A)
    n_rows = matrix.shape[0]
    indptr, indices = np.zeros(n_rows + 1, np.int32), np.empty(matrix.nnz + 1, np.int32)
    entries, (diagonal, degree) = np.empty(matrix.nnz + 1), np.empty((2, n_rows))
    words = matrix.data.view(np.uint64)
    skew, has_positive = _split(indptr, indices, entries, diagonal, degree, *arrays(matrix), words)
    weights = sparse.csr_array((entries[: indptr[-1]], indices[: indptr[-1]], indptr), matrix.shape)
    excess = diagonal - degree
    if not np.isfinite(excess).all():
        row = np.isfinite(excess).argmin()
        raise InputError(f"A is not finite: row {row} holds NaN or infinity. Correct that entry.")
    # A sum of k terms is rounded k - 1 times, each time by up to half the precision.
    rounding = degree * (1 + np.diff(indptr) / 2)
    if precision == _DOUBLE and (excess < -_DOUBLE * rounding).any():
        precision = _SINGLE  # it may have been summed in float32, and converted since
    rounding *= precision
    if skew:
        weights = _symmetrized(weights, _SINGLE * np.maximum(diagonal, degree))
    if (excess < -rounding).any():
        raise _not_dominant(diagonal, degree, (excess + rounding).argmin())
    ground, is_balanced = np.maximum(excess, 0), excess <= rounding
    if not has_positive:
        return DominantMatrix(matrix, GroundedGraph(weights, ground), is_balanced)
    doubled = GroundedGraph(_doubled(weights), np.tile(ground, 2))
    return DominantMatrix(matrix, doubled, np.tile(is_balanced, 2))


def _as_csr(A: Any) -> tuple[sparse.csr_array, float]:
    """Return A in float64 with no repeated entries, and the precision that it came in."""
    if np.iscomplexobj(A):
        raise InputError("A is complex, and only real matrices are solved.")
    with as_input_error("A must be a SciPy sparse matrix or a NumPy array of numbers: "):
        A = A if sparse.issparse(A) else np.asarray(A, getattr(A, "dtype", np.float64))
        if A.ndim != 2 or A.shape[0] != A.shape[1] or not A.shape[0]:
            raise ValueError(f"it has the shape {A.shape}, and must be square.")
        is_single = A.dtype.kind == "f" and A.dtype.itemsize < 8
        matrix = sparse.csr_array(A.astype(np.float64, copy=False))
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    if 2 * matrix.nnz > MAX_EDGES:
        raise InputError(f"A has {matrix.nnz:,} entries, and the limit is {MAX_EDGES // 2:,}.")
    indptr, indices, data = arrays(matrix)
    parts = (np.ascontiguousarray(data), indices.view(np.int32), indptr.view(np.int32))
    return sparse.csr_array(parts, matrix.shape), _SINGLE if is_single else _DOUBLE


@kernel
def _split(
    starts: Array, columns: Array, weights: Array, diagonal: Array, degree: Array, indptr: Array,
    indices: Array, data: Array, words: Array,
) -> tuple[bool, bool]:  # fmt: skip
    """Split the matrix into its diagonal and the negatives of its other nonzero entries.

    Also tell whether it differs from its transpose, and whether any of those entries is positive.
    An entry and its mirror image have one hash, so in a symmetric matrix all hashes cancel.
    `words` are the entries' bits.
    """
    count, checksum, has_positive = 0, np.uint64(0), False
    for i in range(len(diagonal)):
        own, total, row = 0.0, 0.0, np.uint64(i)
        for entry in range(indptr[i], indptr[i + 1]):
            column, value = np.uint64(indices[entry]), data[entry]
            is_edge = (column != row) & (value != 0)
            columns[count], weights[count] = column, -value
            count += is_edge
            own += value if column == row else 0.0
            total += abs(value) if is_edge else 0.0
            has_positive |= is_edge & (value > 0)
            pair = (min(row, column) << np.uint64(32)) | max(row, column)
            mixed = (pair * _MIXER ^ words[entry] ^ (words[entry] >> np.uint64(32))) * _MIXER
            checksum ^= (mixed ^ (mixed >> np.uint64(29))) * _MIXER * np.uint64(is_edge)
        starts[i + 1], diagonal[i], degree[i] = count, own, total
    return checksum != 0, has_positive


def _symmetrized(weights: sparse.csr_array, rounding: Array) -> sparse.csr_array:
    """Average each weight with its mirror image, from which only rounding may set it apart."""
    gaps = sparse.coo_array(abs(weights - weights.T))
    if (is_wide := gaps.data > np.maximum(rounding[gaps.row], rounding[gaps.col])).any():
        row, column = gaps.row[is_wide.argmax()], gaps.col[is_wide.argmax()]
        raise InputError(
            f"A is not symmetric: row {row}, column {column} is {0 - weights[row, column]:.9g}, "
            f"and row {column}, column {row} is {0 - weights[column, row]:.9g}. For a directed "
            "graph, make the Laplacian from W + W.T. For the random-walk Laplacian I - D⁻¹W, "
            "solve with D - W and the right-hand side D b."
        )
    return sparse.csr_array((weights + weights.T) / 2)


def _not_dominant(diagonal: Array, degree: Array, row: int) -> InputError:
    filled = diagonal[degree > 0]
    if filled.max() == 0:
        cure = "If A is a graph's adjacency matrix W, pass scipy.sparse.csgraph.laplacian(W)."
    elif filled.max() < 0:
        cure = "Its diagonal is negative, so solve with -A and -b."
    else:
        cure = (
            "If A is a normalised Laplacian, such as cI - D^-½ W D^-½, solve with cD - W instead: "
            "with s = sqrt(degrees), the solution is s * (LaplacianSolver(c * D - W) @ (s * b)). "
            "Other matrices need a general solver, such as pyamg."
        )
    return InputError(
        f"A is not diagonally dominant: row {row} has {diagonal[row]:.9g} on the diagonal, and "
        f"the magnitudes of its other entries add up to {degree[row]:.9g}. {cure}"
    )


def _doubled(weights: sparse.csr_array) -> sparse.csr_array:
    """Make two copies of the graph, in which each negative edge crosses to the other copy."""
    within, across = (with_entries(weights, np.maximum(sign * weights.data, 0)) for sign in (1, -1))
    doubled = sparse.block_array([[within, across], [across, within]], format="csr")
    doubled.eliminate_zeros()
    return doubled
