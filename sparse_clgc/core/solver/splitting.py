"""Read a user's matrix, and split it into its diagonal and the weights of a graph."""

from dataclasses import dataclass, replace
from functools import reduce
from operator import xor
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, copied
from ..runtime.errors import InputError, as_input_error
from ..runtime.jit import kernel
from ..runtime.limits import MAX_EDGES
from ..runtime.threads import over_sparse_rows
from .blocks import arrays

SINGLE = float(np.finfo(np.float32).eps)
DOUBLE = float(np.finfo(np.float64).eps)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def read_square(A: Any) -> tuple[sparse.csr_array, float]:
    """Return a copy of A in float64 with no repeated entries, and the precision that it came in."""
    if np.iscomplexobj(A):
        raise InputError("A is complex, and only real matrices are solved.")
    with as_input_error("A must be a SciPy sparse matrix or a NumPy array of numbers: "):
        A = A if sparse.issparse(A) else np.asarray(A, getattr(A, "dtype", np.float64))
        if A.ndim != 2 or A.shape[0] != A.shape[1] or not A.shape[0]:
            raise ValueError(f"it has the shape {A.shape}, and must be square.")
        is_single = A.dtype.kind == "f" and A.dtype.itemsize < 8
        given = sparse.csr_array(A.astype(np.float64, copy=False))
    if 2 * given.nnz > MAX_EDGES:
        raise InputError(f"A has {given.nnz:,} entries, and the limit is {MAX_EDGES // 2:,}.")
    indices, indptr = copied(given.indices, np.int32), copied(given.indptr, np.int32)
    matrix = sparse.csr_array((copied(given.data, np.float64), indices, indptr), given.shape)
    matrix.sum_duplicates()
    return matrix, SINGLE if is_single else DOUBLE


class Survey(NamedTuple):
    """What one pass over a square matrix shows. Its edges are its nonzeros off the diagonal."""

    diagonal: Array
    magnitude: Array  # the sum of each row's edges, without their signs
    indptr: Array  # of the matrix of the edges alone
    is_symmetric: bool  # to the last bit
    has_positive: bool  # whether any edge is positive


def survey(matrix: sparse.csr_array) -> Survey:
    """Look over a matrix in float64 that has no repeated entries."""
    n_rows, (*pattern, data) = matrix.shape[0], arrays(matrix)
    indptr, (diagonal, magnitude) = np.zeros(n_rows + 1, np.int32), np.empty((2, n_rows))
    inputs = (*pattern, data, data.view(np.uint64))
    parts = over_sparse_rows(_survey_rows, matrix.indptr, indptr[1:], diagonal, magnitude, *inputs)
    checksums, positives = zip(*parts)
    np.cumsum(indptr, out=indptr)
    return Survey(diagonal, magnitude, indptr, not reduce(xor, checksums), any(positives))


@dataclass(frozen=True)
class SplitMatrix:
    """A matrix as diag(diagonal) - weights."""

    matrix: sparse.csr_array
    weights: sparse.csr_array  # the negatives of the nonzero entries off the diagonal
    diagonal: Array
    magnitude: Array  # the sum of each row's weights, without their signs
    is_symmetric: bool  # to the last bit
    is_signed: bool  # whether any weight is negative

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> Self:
        """Split a matrix, and refuse one that is not finite."""
        diagonal, magnitude, indptr, is_symmetric, is_signed = survey(matrix)
        if not (is_finite := np.isfinite(diagonal - magnitude)).all():
            row = is_finite.argmin()
            raise InputError(
                f"A is not finite: row {row} holds NaN or infinity. Correct that entry."
            )
        indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
        over_sparse_rows(_list_weights, indptr, indptr, indices, data, *arrays(matrix))
        weights = sparse.csr_array((data, indices, indptr), matrix.shape)
        return cls(matrix, weights, diagonal, magnitude, is_symmetric, is_signed)

    def symmetrized(self, names: Array) -> Self:
        """Average each weight with its mirror image, from which only rounding may set it apart.

        `names` are the rows' numbers in the user's matrix.
        """
        if self.is_symmetric:
            return self
        weights, rounding = self.weights, SINGLE * np.maximum(self.diagonal, self.magnitude)
        mean = (weights + weights.T.tocsr()) / 2
        gaps = sparse.coo_array(weights - mean)
        if (
            is_wide := 2 * np.abs(gaps.data) > np.maximum(rounding[gaps.row], rounding[gaps.col])
        ).any():
            i, j = gaps.row[is_wide.argmax()], gaps.col[is_wide.argmax()]
            row, column = names[i], names[j]
            raise InputError(
                f"A is not symmetric: row {row}, column {column} is {0 - weights[i, j]:.9g}, "
                f"and row {column}, column {row} is {0 - weights[j, i]:.9g}. For a directed "
                "graph, make the Laplacian from W + W.T. For the random-walk Laplacian I - D⁻¹W, "
                "solve with D - W and the right-hand side D b. For a mesh's M⁻¹L, solve with L and "
                "the right-hand side M b."
            )
        return replace(self, weights=mean)


@kernel
def _survey_rows(
    lengths: Array, diagonal: Array, magnitude: Array, indptr: Array, indices: Array, data: Array,
    words: Array, start: int, stop: int,
) -> tuple[np.uint64, bool]:  # fmt: skip
    """Count and add up these rows' edges. Returns their checksum, and whether any is positive.

    An edge and its mirror image have one hash, so in a symmetric matrix all hashes cancel.
    `words` are the entries' bits.
    """
    checksum, has_positive = np.uint64(0), False
    for i in range(start, stop):
        count, own, total, row = 0, 0.0, 0.0, np.uint64(i)
        for entry in range(indptr[i], indptr[i + 1]):
            column, value = np.uint64(indices[entry]), data[entry]
            is_edge = (column != row) & (value != 0)
            count += is_edge
            own += value if column == row else 0.0
            total += abs(value) if is_edge else 0.0
            has_positive |= is_edge & (value > 0)
            pair = (min(row, column) << np.uint64(32)) | max(row, column)
            mixed = (pair * _MIXER ^ words[entry] ^ (words[entry] >> np.uint64(32))) * _MIXER
            checksum ^= (mixed ^ (mixed >> np.uint64(29))) * _MIXER * np.uint64(is_edge)
        lengths[i], diagonal[i], magnitude[i] = count, own, total
    return checksum, has_positive


@kernel
def _list_weights(
    starts: Array, columns: Array, weights: Array, indptr: Array, indices: Array, data: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Copy the negatives of these rows' edges."""
    place = np.uint64(starts[start])
    for i in range(start, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            if indices[entry] != i and data[entry] != 0:
                columns[place], weights[place] = indices[entry], -data[entry]
                place += np.uint64(1)
