"""The linear system that every method solves, and what a solver hands back."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, inverse_permutation


@dataclass(frozen=True)
class Laplacian:
    """The Laplacian L = diag(diagonal) - S W S, with S = diag(scale).

    It is kept in factors, so that W is shared.

    Rows are in the graph's locality order: row i here is the user's row ``order[i]``.
    """

    weights: sparse.csr_array
    scale: Array
    diagonal: Array
    near_null: Array
    order: Array
    eta: float

    @cached_property
    def rank(self) -> Array:
        """The inverse of ``order``: where each of the user's rows is kept."""
        return inverse_permutation(self.order)

    @cached_property
    def spectrum(self) -> tuple[float, float]:
        """Bounds on the eigenvalues of L."""
        mass = self.diagonal / self.eta
        return (self.eta - 1) * mass.min(), (self.eta + 1) * (mass.max() or 1.0)


@dataclass(frozen=True)
class System:
    """The system (L^power + diag(sigma)) X = B, with sigma, X and B in the user's row order.

    A row whose sigma is infinite is *pinned*: its equation is X = B.
    """

    laplacian: Laplacian
    sigma: Array
    power: int = 1


class Status(IntEnum):
    """The reason why a solve ended. Of several batches of columns, the greatest counts."""

    CONVERGED = 0
    ITERATION_LIMIT = 1  # more iterations would help
    STALLED = 2  # they would not: rounding has taken over

    @classmethod
    def judge(cls, error: float, tol: float, at_limit: bool = False) -> "Status":
        if error <= tol:
            return cls.CONVERGED
        return cls.ITERATION_LIMIT if at_limit and np.isfinite(error) else cls.STALLED


@dataclass(frozen=True)
class Solution:
    """The solution X, and for each column what the solver measured after it had finished.

    ``residuals`` are true relative residuals. ``errors`` are what ``tol`` is held against:
    the residuals for CG at power 1, and elsewhere the largest error over the largest entry.
    ``noise`` estimates the error in each row. ``unsolvable`` is the share of each column's
    norm that lay in the null space of a singular matrix.
    """

    values: Array
    residuals: Array
    errors: Array
    iterations: int
    history: list[float]
    status: Status
    noise: Array | None = None
    unsolvable: Array | float = 0.0


class Solver(Protocol):
    """A system made ready to be solved for any right-hand sides."""

    route: str

    def solve(self, rhs: Array | sparse.sparray) -> Solution: ...
