"""`LaplacianSolver`: the inverse of a user's own matrix, as a SciPy operator."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..options import check_options
from ..runtime.arrays import Array
from ..runtime.errors import InputError
from ..runtime.threads import using_threads
from .boundary import Boundary
from .linear_maps import InverseOperator, LinearMap, checked_columns
from .splitting import SplitMatrix, read_square
from .symmetric import SymmetricSolver
from .system import Solution, Status
from .user_matrix import MatrixGraph, as_matrix_graph


class LaplacianSolver(InverseOperator):
    """The inverse of the Laplacian of a graph or a mesh, as a SciPy operator.

    It sets up multigrid once, and then solves for any right-hand sides by conjugate gradients.
    Where the matrix is singular, as a graph's Laplacian is, it applies the pseudo-inverse.

    Parameters
    ----------
    A : sparse matrix of shape (n, n)
        In any SciPy format and of any real type. It is symmetric, and either diagonally dominant
        or the positive semidefinite matrix of Laplace's equation on a mesh, with or without a mass
        matrix. A boundary may be held by a penalty, or by rows of the identity. A is copied.
    fixed : array-like, optional
        Row numbers, or a mask. These rows are held at the values that the right-hand side has
        there, and the others are solved for.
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
        right-hand side that has a solution. If rows are held, these are the residuals of the
        others, with the held values moved into b.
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
        self,
        A: Any,
        *,
        fixed: Any = None,
        tol: float = 1e-8,
        max_iter: int = 2000,
        n_jobs: int | None = -1,
    ) -> None:
        check_options(tol=tol, max_iter=max_iter, n_jobs=n_jobs)
        self._n_jobs = n_jobs
        with using_threads(n_jobs):
            given, self._boundary = (A, None) if isinstance(A, MatrixGraph) else _read(A, fixed)
            self._solver = SymmetricSolver(given, tol, max_iter) if given else None
        n_held = len(self._boundary.held) if self._boundary else 0
        super().__init__(n_held + (given.matrix.shape[0] if given else 0))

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
        if (boundary := self._boundary) is None:
            return self._solve_free(block, initial).reshape(np.shape(B))
        initial = None if initial is None else initial[boundary.free]
        free_values = self._solve_free(boundary.free_rhs(block), initial)
        return boundary.join(free_values, boundary.held_values(block)).reshape(np.shape(B))

    def aspreconditioner(self) -> LinearOperator:
        """Return one multigrid cycle, for the `M` of SciPy's `cg` and `lobpcg`.

        The cycle is a fixed, symmetric linear map. It is positive definite, except on the null
        space of a singular A, which it maps to zero.
        """
        return LinearMap(self.shape[0], self._apply_cycle)

    def _apply(self, columns: Any) -> Array:
        return self.solve(columns)

    def _solve_free(self, rhs: Array, initial: Array | None = None) -> Array:
        """Solve the system of the rows that are not held, and keep its figures."""
        none = np.zeros(rhs.shape[1])
        solution = Solution(rhs, none, none, 0, [], Status.CONVERGED)
        if self._solver:
            with using_threads(self._n_jobs):
                solution = self._solver.solve(rhs, initial)
        self._record(solution)
        return solution.values

    def _apply_cycle(self, residual: Array) -> Array:
        boundary = self._boundary
        free = residual[boundary.free] if boundary else residual
        with using_threads(self._n_jobs):
            free = self._solver.cycle(free) if self._solver else free
        return boundary.join(free, boundary.held_values(residual)) if boundary else free

    def _adjoint(self) -> LinearOperator:
        if (boundary := self._boundary) is None:
            return self

        def transposed(rhs: Array) -> Array:
            free_values = self._solve_free(rhs[boundary.free])
            held_rhs = rhs[boundary.held] - boundary.border.T @ free_values
            return boundary.join(free_values, held_rhs / boundary.diagonal[:, None])

        return LinearMap(self.shape[0], transposed, self)


def _read(A: Any, fixed: Any) -> tuple[MatrixGraph | None, Boundary | None]:
    """Check a user's matrix. Returns that of its free rows, if it has any, and its held rows."""
    matrix, precision = read_square(A)
    split = SplitMatrix.of(matrix)
    if (boundary := Boundary.find(split, fixed)) is None:
        return as_matrix_graph(split, precision, np.arange(matrix.shape[0])), None
    if not len(free := boundary.free):
        return None, boundary
    return as_matrix_graph(SplitMatrix.of(matrix[free][:, free]), precision, free), boundary
