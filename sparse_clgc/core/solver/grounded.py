"""The system as an electrical network: the form in which multigrid coarsens it.

Every coarser matrix is then made of sums of positive terms, so nothing cancels, however many
decades the weights span.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.threads import over_rows
from .blocks import scaled
from .system import Laplacian


@dataclass(frozen=True)
class GroundedGraph:
    """The matrix diag(degree + ground) - weights. A pinned row's `ground` is infinite."""

    weights: sparse.csr_array
    ground: Array

    def __len__(self) -> int:
        return len(self.ground)

    @cached_property
    def diagonal(self) -> Array:
        return self.weights @ np.ones(self.weights.shape[1]) + self.ground

    @cached_property
    def factors(self) -> Array:
        """The scale that gives the matrix a unit diagonal. It is 0 on pinned rows."""
        return ratio(np.ones(1), np.sqrt(self.diagonal))

    @cached_property
    def gap(self) -> float:
        """A lower bound on the eigenvalues at a unit diagonal."""
        is_free = self.factors > 0
        return float(np.min(self.ground[is_free] / self.diagonal[is_free], initial=1.0))

    def coupling(self, dtype: DTypeLike) -> sparse.csr_array:
        """Return the off-diagonal part C of the matrix at a unit diagonal, which is I - C."""
        return scaled(self.weights, self.factors, dtype=dtype)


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


def assemble(kernel: Callable[..., int], bounds: Array, *inputs: Array) -> GroundedGraph:
    """Assemble the coarse graph whose rows `kernel` lists.

    They end within `bounds`, as within `indptr`.
    """
    size = len(bounds) - 1
    indptr, ground = np.zeros(size + 1, np.int32), np.empty(size)

    def list_rows(start: int, stop: int) -> tuple[Array, Array]:
        most = 1 + bounds[stop] - bounds[start]
        columns, values = np.empty(most, np.int32), np.empty(most)
        scratch = np.zeros(size + 1), np.full(size + 1, -1, np.int32)
        count = kernel(indptr[1:], ground, columns, values, *scratch, *inputs, start, stop)
        return columns[:count], values[:count]

    parts = over_rows(list_rows, size, grain=2048)
    columns, values = map(np.concatenate, zip(*parts)) if parts[1:] else parts[0]
    np.cumsum(indptr, out=indptr)
    return GroundedGraph(sparse.csr_array((values, columns, indptr), (size, size)), ground)
