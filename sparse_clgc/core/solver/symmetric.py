"""The solver of a user's symmetric matrix, once any held rows have been taken out."""

from dataclasses import replace

import numpy as np

from ..options import MAX_ITER
from ..runtime.arrays import Array
from ..runtime.errors import warn
from ..runtime.threads import serial_blas
from .approximate_inverse import ApproximateInverse
from .blocks import as_block, column_batches, converted, with_entries
from .grounded import GENERAL_CURE, not_definite
from .null_space import make_nonsingular
from .refinement import RefinedSolver, weigh_down_penalties
from .system import Solution, Status
from .user_matrix import MatrixGraph

# Beyond 2 to this power, or its inverse, a matrix is rescaled so that no square overflows.
_LARGEST_EXPONENT = 100
# A right-hand side that was centred in float32 is off by about this share of its norm.
_SINGLE_ROUNDING = 1e-6
# A random vector has about n^-½ of its norm along any null vector, which is far more than this.
_PROBE_TOL = 1e-5


class SymmetricSolver:
    """Applies the pseudo-inverse of a checked matrix, or one multigrid cycle."""

    def __init__(self, given: MatrixGraph, tol: float, max_iter: int) -> None:
        given, self._exponent = _near_unit_scale(given)
        self._is_dominant, n_rows = given.is_dominant, given.matrix.shape[0]
        diagonal = given.graph.diagonal[:n_rows]
        row_weights = weigh_down_penalties(diagonal, given.graph.magnitude[:n_rows])
        given, null_space = make_nonsingular(given)
        rows, scale = np.arange(len(given.graph), dtype=np.int32), given.graph.factors.copy()
        rows[n_rows:] -= n_rows  # the second half of a doubled graph holds the negatives
        scale[n_rows:] *= -1
        inverse = ApproximateInverse(given.graph, rows, scale)
        self._solver = RefinedSolver(given.matrix, inverse, null_space, tol, max_iter, row_weights)
        if not given.is_dominant and (null_space or not given.is_like_a_mesh):
            self._refuse_other_null_vectors(np.sqrt(diagonal))

    def solve(self, rhs: Array, initial: Array | None) -> Solution:
        """Solve for some columns, and warn if they miss the tolerance or have no solution."""
        solution = self._solver.solve(self._rescaled(rhs), initial)
        if solution.status is not Status.CONVERGED:
            self._warn_of_miss(solution)
        if (share := np.max(solution.unsolvable)) > max(self._solver.tol, _SINGLE_ROUNDING):
            warn(
                f"A is singular, and column {np.argmax(solution.unsolvable)} of B has no solution: "
                f"{share:.2g} of its norm lies in A's null space. The result is the least-squares "
                "solution. For a Laplacian, B has an exact one if it sums to 0 on each connected "
                "component."
            )
        return solution

    def cycle(self, residual: Array) -> Array:
        """Apply one multigrid cycle to some columns."""
        columns, null_space = self._rescaled(residual), self._solver.null_space
        result = np.empty(columns.shape)
        with serial_blas:
            for batch in column_batches(columns.shape[1]):
                block = converted(as_block(columns[:, batch]), np.float64)
                if null_space:
                    null_space.remove_from(block)
                block = self._solver.inverse.cycle(block)
                if null_space:
                    null_space.remove_from(block)
                result[:, batch] = block[:, : batch.stop - batch.start]
        return result

    def _rescaled(self, block: Array) -> Array:
        """Scale a right-hand side as the matrix was scaled."""
        return np.ldexp(block, -self._exponent) if self._exponent else block

    def _refuse_other_null_vectors(self, sizes: Array) -> None:
        """Solve for a random right-hand side, which fails if a null vector is not yet known.

        Only a dominant matrix shows all its null vectors in its pattern. An unknown one would be
        left in the solution, which would then not be that of least norm.
        """
        rhs = sizes * np.random.default_rng(0).standard_normal(len(sizes))
        probe = replace(self._solver, tol=_PROBE_TOL, max_iter=MAX_ITER)
        if probe.solve(rhs[:, None]).status is not Status.CONVERGED:
            raise not_definite()

    def _warn_of_miss(self, solution: Solution) -> None:
        from sklearn.exceptions import ConvergenceWarning

        found = (
            f"a relative residual of {solution.errors.max():.1e}, above the tol of "
            f"{self._solver.tol:g}"
        )
        if solution.status is Status.ITERATION_LIMIT:
            message = f"The solve stopped at max_iter with {found}. Pass a larger max_iter or tol."
        else:
            message = f"The solve stalled at {found}: float64 can do no better. Pass a larger tol."
        if not self._is_dominant:
            message += f" If that does not help, A is not positive semidefinite. {GENERAL_CURE}"
        warn(message, ConvergenceWarning)


def _near_unit_scale(given: MatrixGraph) -> tuple[MatrixGraph, int]:
    """Divide a huge or tiny matrix by a power of two, which is exact. Returns that power too."""
    exponent = int(np.frexp(given.graph.diagonal.max())[1])
    if abs(exponent) <= _LARGEST_EXPONENT:
        return given, 0
    matrix, weights = (
        with_entries(x, np.ldexp(x.data, -exponent)) for x in (given.matrix, given.graph.weights)
    )
    graph = replace(given.graph, weights=weights, ground=np.ldexp(given.graph.ground, -exponent))
    excess = np.ldexp(given.excess, -exponent)
    return replace(given, matrix=matrix, graph=graph, excess=excess), exponent
