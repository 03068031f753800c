"""Iterative refinement: correct a solution until its residual in the user's system is small."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.limits import make_room
from ..runtime.threads import serial_blas
from .approximate_inverse import ApproximateInverse
from .batches import over_batches, worst_history
from .blocks import as_block, converted, dot, largest, like, product
from .null_space import NullSpace
from .system import Solution, Status

# Between these norms, no square or product of two entries overflows or underflows.
_SAFE_NORMS = 1e-60, 1e60
# A projection leaves this much of a null vector, by rounding.
_ROUNDING = 1e-14
# A row is held by a penalty if its diagonal is over this many times the rest of the row.
_PENALTY = 10


def weigh_down_penalties(diagonal: Array, magnitude: Array) -> Array | None:
    """Return weights under which no row's diagonal swamps the others, or None if none does.

    `magnitude` is the sum of each row's other entries, without their signs.
    """
    if not (diagonal > _PENALTY * magnitude).any():
        return None
    return np.minimum(ratio(_PENALTY * magnitude, diagonal), 1.0)


@dataclass
class RefinedSolver:
    """Solves `matrix` X = B. If the matrix is singular, X is the least-norm least-squares one.

    The residual must meet `tol` as it is, and also under any `row_weights`. Otherwise the huge
    right-hand side of a penalty would make any solution of the other rows look good.
    """

    matrix: sparse.csr_array
    inverse: ApproximateInverse
    null_space: NullSpace | None
    tol: float
    max_iter: int
    row_weights: Array | None = None
    route: str = "amg"

    def solve(self, rhs: Any, initial: Array | None = None) -> Solution:
        """Solve for the columns of a dense float64 matrix, starting from `initial` if given."""
        make_room(rhs.nbytes)

        def solve_batch(columns: slice) -> tuple[slice, Solution]:
            start = (
                None if initial is None else converted(as_block(initial[:, columns]), np.float64)
            )
            return columns, self._solve_block(as_block(rhs[:, columns]), start)

        values, history, status = np.empty(rhs.shape), [], Status.CONVERGED  # type: ignore[var-annotated]
        residuals, errors, unsolvable = np.empty((3, rhs.shape[1]))
        with serial_blas:
            for columns, part in over_batches(solve_batch, *rhs.shape):
                width = columns.stop - columns.start
                if part.values.shape == rhs.shape and width == rhs.shape[1]:
                    return part
                values[:, columns] = part.values[:, :width]
                residuals[columns], errors[columns] = part.residuals[:width], part.errors[:width]
                unsolvable[columns] = np.broadcast_to(part.unsolvable, part.residuals.shape)[:width]
                history, status = worst_history(history, part.history), max(status, part.status)
        return Solution(
            values, residuals, errors, len(history), history, status, unsolvable=unsolvable
        )

    def _solve_block(self, rhs: Array, initial: Array | None) -> Solution:
        """Solve for one block, which is not changed."""
        sizes, exponents = _norms(rhs), np.zeros(rhs.shape[1], int)
        if not ((sizes > _SAFE_NORMS[0]) & (sizes < _SAFE_NORMS[1])).all():
            # Scaling by a power of two is exact.
            exponents = np.frexp(largest(rhs))[1]
            rhs = as_block(np.ldexp(rhs, -exponents))
            initial = None if initial is None else as_block(np.ldexp(initial, -exponents))
            sizes = _norms(rhs)
        unsolvable = np.zeros(len(sizes))
        if self.null_space:
            rhs = converted(rhs, np.float64)
            unsolvable = ratio(self.null_space.remove_from(rhs), sizes)
            self.null_space.remove_from(rhs)  # what rounding left of a large null part
            rhs[:, _norms(rhs) < _ROUNDING * sizes] = 0.0
            sizes = _norms(rhs)
        x, (residuals, errors), history = self._refine(rhs, sizes, initial)
        if np.any(exponents):
            with np.errstate(over="ignore"):
                x = np.ldexp(x, exponents)
            # A solution that float64 cannot hold must not pass for a good one.
            back = as_block(np.ldexp(x, -exponents))
            residuals, errors = self._measure(like(rhs), back, rhs, sizes)
        status = Status.judge(errors.max(), self.tol, len(history) >= self.max_iter)
        return Solution(x, residuals, errors, len(history), history, status, unsolvable=unsolvable)

    def _refine(
        self, rhs: Array, sizes: Array, initial: Array | None
    ) -> tuple[Array, tuple[Array, Array], list[float]]:
        """Return the solution, what `_measure` says of it, and the history of the iterations."""
        x, residual, errors = like(rhs), rhs, 1.0 * (sizes > 0)
        residuals = errors
        if initial is not None:
            initial[:, sizes == 0] = 0.0
            x, residual = initial, like(rhs)
            residuals, errors = self._measure(residual, x, rhs, sizes)
        history: list[float] = []
        while errors.max() > self.tol and len(history) < self.max_iter:
            before = errors.max()
            # A later round aims lower, so that it is not followed by another.
            gain = self.tol / before / (2 if history else 1)
            steps = self.inverse.improve(x, residual, gain, self.max_iter - len(history))
            is_first, history = not history, history + [before * step for step in steps]
            residual = like(rhs) if residual is rhs else residual
            residuals, errors = self._measure(residual, x, rhs, sizes)
            if not is_first and not errors.max() < before / 2:
                break  # rounding has taken over
        return x, (residuals, errors), history

    def _measure(self, residual: Array, x: Array, rhs: Array, sizes: Array) -> tuple[Array, Array]:
        """Write the part of x's residual that can be mended.

        Returns the columns' relative residuals, and the errors that `tol` is held against.
        """
        if self.null_space:
            self.null_space.remove_from(x)
        product(residual, -1.0, self.matrix, x, 1.0, rhs)
        residuals = errors = _norms(residual) / np.where(sizes > 0, sizes, 1.0)
        if self.row_weights is not None:
            left, whole = (_norms(self.row_weights[:, None] * block) for block in (residual, rhs))
            errors = np.maximum(residuals, ratio(left, whole))
        if self.null_space:
            self.null_space.remove_from(residual)
        return residuals, errors


def _norms(block: Array) -> Array:
    return np.sqrt(dot(block, block))
