"""The sparse solver at power 1: CG, preconditioned by multigrid or by the diagonal."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.limits import forget
from ..runtime.threads import serial_blas
from .batches import solve_in_batches
from .blocks import combine, converted, dot, like, product, row_peaks, scaled, write_residual
from .grounded import ground_laplacian
from .reduced import ReducedSolver
from .system import Solution, Status, System

ROUGH_TOLS = 1e-2, 1e-4  # for a first try in float32, and for a second
_ROUNDING = 1e-14
_SINGLE_RANGE = 1e6  # within this factor of 1, no product of a rough solve leaves float32's range

_Outcome = tuple[Array, Array, list[float], Array]  # x, its true residuals, their history, noise


def unit_scale(diagonal: Array, sigma: Array) -> Array:
    """Return the S that gives S (L + Σ) S a unit diagonal. It is 0 on pinned rows."""
    return 1 / np.sqrt(diagonal + sigma)


class IterativeSolver:
    """Solves the system of a fit, in which rows may be pinned, and estimates each row's error.

    `multigrid` and `many_columns` are as for `ReducedSolver`, which does the iterations.
    """

    def __init__(
        self, system: System, multigrid: bool, tol: float, max_iter: int, many_columns: bool = False
    ) -> None:
        self.tol, self.max_iter = tol, max_iter
        self.route = "amg" if multigrid else "cg"
        laplacian = system.laplacian
        self.rank = laplacian.rank
        sigma = system.sigma[laplacian.order]
        self.pinned = np.flatnonzero(np.isinf(sigma))
        self.scale = unit_scale(laplacian.diagonal, sigma)
        self.graph = graph = ground_laplacian(laplacian, sigma)
        self.from_pinned = None
        if len(self.pinned):
            edges = scaled(graph.weights[self.pinned], laplacian.scale[self.pinned], graph.factors)
            self.from_pinned = edges.T.tocsr()
        # A pinned row has left the coupling. With scale 1 it passes through unchanged.
        self.scale[self.pinned] = 1.0
        self.reduced = ReducedSolver(graph, multigrid, many_columns)
        forget(graph, "diagonal")  # the iterations set the peak memory, and do not read it

    def solve(self, rhs: Array | sparse.sparray, initial: Array | None = None) -> Solution:
        """Solve to the tolerance, perhaps from an `initial` estimate, which is overwritten."""
        # Without multigrid, the estimate of the noise counts on iterations from nothing.
        initial = initial if len(self.reduced.levels) > 1 else None
        with serial_blas:
            return solve_in_batches(self.solve_scaled, rhs, self.rank, self.scale, initial)

    def suits_single_precision(self, rhs: sparse.csc_array) -> bool:
        """Tell whether `solve_roughly` can take this system and these right-hand sides."""
        sizes = np.abs([self.scale.min(), self.scale.max(), rhs.data.max(initial=0)])
        is_in_range = bool((sizes > 1 / _SINGLE_RANGE).all() and (sizes < _SINGLE_RANGE).all())
        return is_in_range and len(self.reduced.levels) > 1 and self.reduced.dtype is np.float32

    def solve_roughly(
        self, rhs: sparse.csc_array, tol: float = ROUGH_TOLS[0], initial: Array | None = None
    ) -> Solution:
        """Solve in float32, by default in about a third of the time. `initial` is as in `solve`."""
        solve = partial(self.solve_scaled, tol=tol)
        with serial_blas:
            return solve_in_batches(solve, rhs, self.rank, self.scale, initial, np.float32)

    def solve_scaled(
        self,
        load: Callable[[], Array],
        load_initial: Callable[[], Array] | None = None,
        tol: float | None = None,
    ) -> Solution:
        """Solve for the block that `load` makes.

        The block is its own starting point, and residuals are relative to what that leaves.
        Relative to the block itself, a large μ would make any estimate look good.
        """
        start, tol = load(), tol or self.tol
        target = like(start)
        norms = write_residual(target, self.graph.weights, self.graph.factors, start, start)
        if self.from_pinned is not None:
            product(target, 1.0, self.from_pinned, start[self.pinned], 1.0)
            norms = np.sqrt(dot(target, target))
        shrink = ratio(np.ones(1), norms)
        combine(target, shrink, target, 0.0, target)
        initial = load_initial() if load_initial else None
        if initial is not None:
            combine(initial, shrink, initial, -shrink, start)
            initial[self.pinned] = 0.0
        del start
        solve = (
            self._solve_reduced if self.reduced.elimination is None else self._solve_by_elimination
        )
        x, residuals, history, noise = solve(target, initial, norms, tol)
        del target
        combine(x, 1.0, load(), norms, x)
        status = Status.judge(residuals.max(), tol, len(history) >= self.max_iter)
        return Solution(x, residuals, residuals, len(history), history, status, noise)

    def _solve_by_elimination(
        self, target: Array, initial: Array | None, sizes: Array, tol: float
    ) -> _Outcome:
        assert self.reduced.elimination
        x, elimination = converted(target, target.dtype), self.reduced.elimination
        initial = None if initial is None else elimination.restrict(initial)
        solved, _, history, noise = self._solve_reduced(elimination.reduce(x), initial, sizes, tol)
        elimination.substitute(x, solved)
        residuals = write_residual(target, self.graph.weights, self.graph.factors, x, target)
        noise = elimination.substitute(np.zeros((len(x), 1)), noise[:, None])[:, 0]
        return x, residuals, history, noise + row_peaks(x, _ROUNDING * sizes)

    def _solve_reduced(
        self, target: Array, initial: Array | None, sizes: Array, tol: float
    ) -> _Outcome:
        """Solve on the core. `sizes` are the columns' norms before they were scaled to `target`."""
        solved = self.reduced.solve(target, initial, tol, self.max_iter)
        # Multigrid turns a residual into an error. Without it, the error is larger than the
        # residual by about the distance that the iterations have carried it.
        reach = float(len(solved.history))
        if len(self.reduced.levels) > 1:
            # That error is from before the last step, which shrank it as it did the residual.
            *_, before, after = solved.start, *solved.history
            reach = min(1.0, after / before) if after > 0 else 1.0
        noise = row_peaks(solved.error, sizes * reach)
        return solved.values, solved.residuals, solved.history, noise
