"""The system as an electrical network: the form in which multigrid coarsens it.

Unless the graph is a `SignedGraph`, every coarser matrix is then made of sums of positive terms, so
nothing cancels, however many decades the weights span.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array, chained, ratio
from ..runtime.errors import InputError
from ..runtime.jit import kernel
from ..runtime.threads import over_rows, over_sparse_rows, serial_blas
from .blocks import arrays, row_sums, scaled, with_entries
from .system import Laplacian

GENERAL_CURE = (
    "Use a general solver: scipy.sparse.linalg.spsolve, or minres if A is singular or large."
)


@dataclass(frozen=True)
class GroundedGraph:
    """The matrix diag(degree + ground) - weights. A pinned row's `ground` is infinite."""

    weights: sparse.csr_array
    ground: Array

    def __len__(self) -> int:
        return len(self.ground)

    @cached_property
    def diagonal(self) -> Array:
        return row_sums(self.weights) + self.ground

    @cached_property
    def magnitude(self) -> Array:
        """The sum of each row's weights, without their signs."""
        return self.diagonal - self.ground

    @cached_property
    def factors(self) -> Array:
        """The scale that gives the matrix a unit diagonal. It is 0 on pinned rows."""
        return ratio(np.ones(1), np.sqrt(self.diagonal))

    @cached_property
    def gap(self) -> float:
        """A lower bound on the eigenvalues at a unit diagonal."""
        with np.errstate(invalid="ignore"):
            return float(
                np.fmin.reduce(self.ground / self.diagonal, initial=1.0)
            )  # skips pinned rows

    @property
    def looped_weights(self) -> sparse.csr_array:
        """The weights whose difference from diag(1 / factors²) is the matrix."""
        return self.weights

    def coupling(self, dtype: DTypeLike) -> sparse.csr_array:
        """Return the C for which the matrix, scaled by the `factors`, is I - C."""
        return scaled(self.looped_weights, self.factors, dtype=dtype)

    def dense_inverse(self) -> Array:
        """Return the inverse of I - `coupling`."""
        # The shift is the size of the rounding, which could otherwise make the matrix indefinite.
        with serial_blas:
            return np.linalg.inv((1 + 1e-14) * np.eye(len(self)) - self.coupling(float).toarray())


@dataclass(frozen=True)
class SignedGraph(GroundedGraph):
    """A positive definite matrix with some negative weights or grounds, as that of a mesh has.

    Jacobi's sweeps would diverge where a row's weights outweigh its diagonal. Such a row gets a
    loop, which adds as much to the diagonal as it takes away, and so only shortens the row's step.
    """

    @cached_property
    def magnitude(self) -> Array:
        return row_sums(with_entries(self.weights, np.abs(self.weights.data)))

    @cached_property
    def _loops(self) -> Array:
        """The least loops under which all eigenvalues of I - `coupling` are at most 2."""
        if (self.diagonal <= 0).any():
            raise not_definite()
        return np.maximum(self.magnitude - self.diagonal, 0) / 2

    @cached_property
    def factors(self) -> Array:
        return 1 / np.sqrt(self._loops + self.diagonal)

    @cached_property
    def gap(self) -> float:
        return 0.0

    @cached_property
    def looped_weights(self) -> sparse.csr_array:
        count = self.weights.nnz + len(self)
        indices, data = np.empty(count, np.int32), np.empty(count)
        over_rows(_append_loops, len(self), indices, data, *arrays(self.weights), self._loops)
        indptr = self.weights.indptr + np.arange(len(self) + 1, dtype=np.int32)
        return sparse.csr_array((data, indices, indptr), self.weights.shape)

    def dense_inverse(self) -> Array:
        inverse = super().dense_inverse()
        try:
            np.linalg.cholesky(inverse + inverse.T)
        except np.linalg.LinAlgError:
            raise not_definite() from None
        return inverse


@kernel
def _append_loops(
    columns: Array, values: Array, indptr: Array, indices: Array, data: Array, loops: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Copy the rows of a matrix, each with one more entry on the diagonal."""
    for i in range(start, stop):
        shift = np.uint64(i)
        for entry in range(indptr[i], indptr[i + 1]):
            columns[np.uint64(entry) + shift] = indices[entry]
            values[np.uint64(entry) + shift] = data[entry]
        columns[indptr[i + 1] + shift], values[indptr[i + 1] + shift] = i, loops[i]


def not_definite() -> InputError:
    """Make the error for a `SignedGraph` that has turned out not to be positive definite."""
    return InputError(
        "A is neither diagonally dominant nor the matrix of Laplace's equation on a mesh: it has a "
        f"negative eigenvalue, or a null vector that is not constant. {GENERAL_CURE}"
    )


def ground_laplacian(laplacian: Laplacian, sigma: Array) -> GroundedGraph:
    """Turn L + Σ into a grounded graph.

    That is V (L + Σ) V, where V has the near-null vector on its diagonal, so its weights are W
    itself.
    """
    mass, eta = laplacian.near_null**2, laplacian.eta
    excess = laplacian.diagonal * ((eta - 1) / eta) + sigma
    ground = np.full(len(mass), np.inf)
    # A row without edges depends on no other, like one that is pinned.
    return GroundedGraph(laplacian.weights, np.multiply(mass, excess, ground, where=mass > 0))


def assemble(
    fine: GroundedGraph, list_kernel: Callable[..., int], bounds: Array, *inputs: Array
) -> GroundedGraph:
    """Assemble the coarse graph whose rows a kernel lists from the `fine` one and the `inputs`.

    `bounds` is like a CSR matrix's `indptr`, but only gives an upper limit to each row's length.
    """
    size, inputs = len(bounds) - 1, (*arrays(fine.weights), fine.ground, *inputs)
    indptr, ground = np.zeros(size + 1, np.int32), np.empty(size)

    def list_rows(start: int, stop: int) -> tuple[Array, Array]:
        most = 1 + bounds[stop] - bounds[start]
        columns, values = np.empty(most, np.int32), np.empty(most)
        scratch = np.zeros(size + 1), np.full(size + 1, -1, np.int32)
        count = list_kernel(indptr[1:], ground, columns, values, *scratch, *inputs, start, stop)
        return columns[:count], values[:count]

    columns, values = map(chained, zip(*over_sparse_rows(list_rows, bounds)))
    np.cumsum(indptr, out=indptr)
    return type(fine)(sparse.csr_array((values, columns, indptr), (size, size)), ground)
