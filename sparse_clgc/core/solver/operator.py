"""`LaplacianSolver`: the inverse of a user's own matrix, as a SciPy operator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..options import check_options
from ..runtime.arrays import Array, as_dense
from ..runtime.errors import InputError, as_input_error, warn
from ..runtime.threads import serial_blas, using_threads
from .approximate_inverse import ApproximateInverse
from .blocks import as_block, column_batches, converted, with_entries
from .dominant import DominantMatrix, read_dominant
from .null_space import make_nonsingular
from .refinement import RefinedSolver
from .system import Solution, Status

# Beyond 2 to this power, or its inverse, a matrix is rescaled so that no square overflows.
_LARGEST_EXPONENT = 100
# A right-hand side that was centred in float32 is off by about this share of its norm.
_SINGLE_ROUNDING = 1e-6


class InverseOperator(LinearOperator):
    """A symmetric operator that is applied by solving, and keeps the figures of its last solve."""

    route = "amg"

    def __init__(self, n_rows: int) -> None:
        super().__init__(np.float64, (n_rows, n_rows))
        self.residuals = np.empty(0)
        self.iterations = 0
        self.status: str | None = None

    def dot(self, x: Any) -> Any:
        if isinstance(x, LinearOperator) or np.isscalar(x):
            return super().dot(x)
        return self._matmat(x).reshape(np.shape(x))

    def _record(self, solution: Solution) -> None:
        self.residuals = solution.residuals
        self.iterations = solution.iterations
        self.status = solution.status.name.lower()

    @property
    def report(self) -> dict[str, Any]:
        """The figures of the last solve, as an estimator's `report_` has them."""
        figures = {"iterations": self.iterations, "residuals": self.residuals.tolist()}
        return {"solver": self.route, "status": self.status, **figures}

    def _adjoint(self) -> Self:
        return self

    _transpose = _adjoint


class LaplacianSolver(InverseOperator):
    """The inverse of a sparse, symmetric, diagonally dominant matrix, as a SciPy operator.

    It sets up multigrid once, and then solves for any right-hand sides by conjugate gradients.
    Where the matrix is singular, as a graph's Laplacian is, it applies the pseudo-inverse.

    Parameters
    ----------
    A : sparse matrix of shape (n, n)
        In any SciPy format and of any real type. Entries off the diagonal may have either sign,
        and a row's diagonal may fall short of the others' magnitudes by rounding.
    tol : float, default=1e-8
        The relative residual to reach in each column.
    max_iter : int, default=2000
        The most iterations for one solve.
    n_jobs : int, default=-1
        The number of threads; -1 is all cores.

    Attributes
    ----------
    residuals : ndarray of shape (n_columns,)
        ‖b - A x‖ / ‖b‖ for each column of the last solve. If A is singular, b is the part of the
        right-hand side that has a solution.
    iterations : int
        The iterations that the last solve took.
    status : {"converged", "iteration_limit", "stalled"}
        "stalled" means that rounding keeps a residual above `tol`. A solve that has not
        converged also gives a `ConvergenceWarning`.

    Examples
    --------
    A current of 1 through two resistors of 1 ohm in a row:

    >>> from scipy import sparse
    >>> L = sparse.csr_array([[1, -1, 0], [-1, 2, -1], [0, -1, 1]])
    >>> potentials = LaplacianSolver(L).solve([1, 0, -1])
    >>> round(float(potentials[0] - potentials[2]), 6)
    2.0
    """

    def __init__(
        self, A: Any, *, tol: float = 1e-8, max_iter: int = 2000, n_jobs: int | None = -1
    ) -> None:
        check_options(tol=tol, max_iter=max_iter, n_jobs=n_jobs)
        self._n_jobs = n_jobs
        with using_threads(n_jobs):
            dominant = A if isinstance(A, DominantMatrix) else read_dominant(A)
            dominant, self._exponent = _near_unit_scale(dominant)
            graph, null_space = make_nonsingular(dominant)
            n_rows = dominant.matrix.shape[0]
            rows, scale = np.arange(len(graph), dtype=np.int32), graph.factors.copy()
            rows[n_rows:] -= n_rows  # the second half of a doubled graph holds the negatives
            scale[n_rows:] *= -1
            inverse = ApproximateInverse(graph, rows, scale)
        self._solver = RefinedSolver(dominant.matrix, inverse, null_space, tol, max_iter)
        super().__init__(n_rows)

    def solve(self, B: Any, x0: Any = None) -> Array:
        """Solve A X = B. ``solver @ B`` does the same.

        If A is singular, X is the solution of least norm. If B then has no solution, X is the
        least-squares one, and there is a warning.

        Parameters
        ----------
        B : array-like of shape (n,) or (n, n_columns)
            One block of columns is solved much faster than its columns one by one.
        x0 : array-like of the same shape, optional
            An estimate of X to start from, such as the solution for a similar B.

        Returns
        -------
        X : ndarray of the same shape as B
        """
        block = checked_columns(B, self.shape[0], "B")
        initial = None if x0 is None else checked_columns(x0, self.shape[0], "x0")
        if initial is not None and initial.shape != block.shape:
            raise InputError(f"x0 has the shape {np.shape(x0)}, and must have B's, {np.shape(B)}.")
        if not block.size:
            return np.empty(block.shape)
        with using_threads(self._n_jobs):
            solution = self._solver.solve(self._rescaled(block), initial)
        self._record(solution)
        warn_unless_converged(solution, self._solver.tol)
        if (share := np.max(solution.unsolvable)) > max(self._solver.tol, _SINGLE_ROUNDING):
            warn(
                f"A is singular, and column {np.argmax(solution.unsolvable)} of B has no solution: "
                f"{share:.2g} of its norm lies in A's null space. The result is the least-squares "
                "solution. For a Laplacian, B has an exact one if it sums to 0 on each connected "
                "component."
            )
        return solution.values.reshape(np.shape(B))

    def aspreconditioner(self) -> LinearOperator:
        """Return one multigrid cycle, for the `M` of SciPy's `cg` and `lobpcg`.

        The cycle is a fixed, symmetric linear map. It is positive definite, except on the null
        space of a singular A, which it maps to zero.
        """
        cycle: Callable[[Array], Array] = self._apply_cycle
        return LinearOperator(self.shape, cycle, cycle, cycle, np.float64, cycle)

    def _apply_cycle(self, residual: Array) -> Array:
        columns = self._rescaled(np.asarray(residual, np.float64).reshape(self.shape[0], -1))
        result, null_space = np.empty(columns.shape), self._solver.null_space
        with using_threads(self._n_jobs), serial_blas:
            for batch in column_batches(columns.shape[1]):
                block = converted(as_block(columns[:, batch]), np.float64)
                if null_space:
                    null_space.remove_from(block)
                block = self._solver.inverse.cycle(block)
                if null_space:
                    null_space.remove_from(block)
                result[:, batch] = block[:, : batch.stop - batch.start]
        return result

    def _matmat(self, X: Any) -> Array:
        return self.solve(X)

    def _rescaled(self, block: Array) -> Array:
        """Scale a right-hand side as the matrix was scaled."""
        return np.ldexp(block, -self._exponent) if self._exponent else block


def _near_unit_scale(dominant: DominantMatrix) -> tuple[DominantMatrix, int]:
    """Divide a huge or tiny matrix by a power of two, which is exact. Returns that power too."""
    matrix, graph = dominant.matrix, dominant.graph
    exponent = int(np.frexp(graph.diagonal.max())[1])
    if abs(exponent) <= _LARGEST_EXPONENT:
        return dominant, 0
    matrix, weights = (
        with_entries(x, np.ldexp(x.data, -exponent)) for x in (matrix, graph.weights)
    )
    graph = replace(graph, weights=weights, ground=np.ldexp(graph.ground, -exponent))
    return replace(dominant, matrix=matrix, graph=graph), exponent


def checked_columns(values: Any, n_rows: int, name: str, cure: str = "Correct it.") -> Array:
    """Return a vector or a matrix as finite float64 columns. `cure` is the advice for a NaN."""
    if np.iscomplexobj(values):
        raise InputError(f"{name} is complex. Pass its real and imaginary parts as columns.")
    with as_input_error(f"{name} must hold numbers: "):
        block = np.asarray(as_dense(values), np.float64)
    if block.ndim not in (1, 2) or len(block) != n_rows:
        raise InputError(
            f"{name} has the shape {block.shape}, and the graph has {n_rows:,} rows. Give one "
            "value a row, or one row of values a row."
        )
    block = block[:, None] if block.ndim == 1 else block
    if not (is_finite := np.isfinite(block)).all():
        row, column = np.argwhere(~is_finite)[0]
        place = f"row {row}, column {column}"
        raise InputError(f"{name} has NaN or infinity: {place} is {block[row, column]}. {cure}")
    return block


def warn_unless_converged(solution: Solution, tol: float) -> None:
    """Warn if a solve of the user's own system missed its tolerance."""
    if solution.status is Status.CONVERGED:
        return
    from sklearn.exceptions import ConvergenceWarning

    found = f"a relative residual of {solution.residuals.max():.1e}, above the tol of {tol:g}"
    if solution.status is Status.ITERATION_LIMIT:
        message = f"The solve stopped at max_iter with {found}. Pass a larger max_iter or tol."
    else:
        message = f"The solve stalled at {found}: float64 can do no better. Pass a larger tol."
    warn(message, ConvergenceWarning)
