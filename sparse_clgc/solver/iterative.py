"""The sparse solver at power 1: CG, preconditioned by multigrid or by the diagonal."""

from collections import deque
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.messages import progress
from ..runtime.threads import serial_blas
from .batches import solve_in_batches
from .blocks import combine, converted, dot, like, product, row_peaks, scaled, write_residual
from .cg import conjugate_gradients
from .elimination import eliminate
from .grounded import ground_laplacian
from .multigrid import COARSEST, Cycle, Level, build_levels, unit_multiply, with_swept
from .system import Solution, Status, System

# Below this gap, float32 cannot hold the smallest eigenvalues of the system.
_SINGLE_PRECISION_GAP = 1e-6
# Below this gap, the coarse levels do most of the work and deserve a K-cycle.
_KRYLOV_GAP = 1.5e-3
# The updated residual drifts from the true one: replace it each time it has shrunk this much.
_REFRESH = 3e-4
# Levels on which so many steps gain less than this are built again, thoroughly.
_TRIAL, _FAIR_GAIN = 8, 20
_ROUNDING = 1e-14

_Outcome = tuple[Array, Array, list[float], Array]  # x, its true residuals, their history, noise


def unit_scale(diagonal: Array, sigma: Array) -> Array:
    """The S that gives S (L + Σ) S a unit diagonal. It is 0 on pinned rows."""
    return 1 / np.sqrt(diagonal + sigma)


def step_precision(gap: float) -> type:
    return np.float32 if gap >= _SINGLE_PRECISION_GAP else np.float64


def needs_krylov(gap: float) -> bool:
    return gap < _KRYLOV_GAP


def converge(
    steps: Iterator[Array], refresh: Callable[[], Array], tol: float, max_iter: int
) -> tuple[Array, list[float]]:
    """Take `steps` until the true residuals meet `tol` or stall: those, and their history.

    `refresh` puts the true residual in place of the updated one, and returns its norms.
    """
    history: list[float] = []
    checked, stalls = 1.0, 0
    for norms in steps:
        last = len(history) + 1 >= max_iter or not np.isfinite(norms).all()
        if last or norms.max() <= max(tol, _REFRESH * checked):
            norms = refresh()
            stalls += norms.max() > checked / 2
            checked = norms.max()
            last = last or checked <= tol or stalls > 3
        history.append(float(norms.max()))
        progress(f"iteration {len(history)}, residual {history[-1]:.1e}")
        if last:
            break
    return norms, history


class IterativeSolver:
    """Solves the system scaled to a unit diagonal, I - coupling.

    Rows of low degree are eliminated, and CG runs on the core that is left. Its steps are in
    float32 where that is safe. The solution and the residual that decides when to stop are always
    float64, so the precision costs iterations and never accuracy.
    `many_columns` repay a longer set-up.
    """

    def __init__(
        self, system: System, multigrid: bool, tol: float, max_iter: int, many_columns: bool = False
    ) -> None:
        self.tol, self.max_iter = tol, max_iter
        self.multigrid, self.route = multigrid, "amg" if multigrid else "cg"
        laplacian = system.laplacian
        self.rank = laplacian.rank
        sigma = system.sigma[laplacian.order]
        self.pinned = np.flatnonzero(np.isinf(sigma))
        self.scale = unit_scale(laplacian.diagonal, sigma)
        self.graph = graph = ground_laplacian(laplacian, sigma)
        self.pull = None
        if len(self.pinned):
            edges = scaled(graph.weights[self.pinned], laplacian.scale[self.pinned], graph.factors)
            self.pull = edges.T.tocsr()
        # A pinned row has left the coupling. With scale 1 it passes through unchanged.
        self.scale[self.pinned] = 1.0

        self.elimination, self.core = eliminate(graph, COARSEST) if multigrid else (None, graph)
        self.dtype, self.is_thorough = step_precision(self.core.gap), many_columns
        if multigrid:
            self.levels = build_levels(self.core, self.dtype, many_columns)
            if many_columns:
                self.levels[0] = with_swept(self.levels[0])
        else:
            self.levels = [Level(graph.coupling(self.dtype))]

    def solve(self, rhs: Array | sparse.sparray, guess: Array | None = None) -> Solution:
        # Without multigrid, the estimate of the noise counts on iterations from nothing.
        guess = guess if len(self.levels) > 1 else None
        with serial_blas:
            return solve_in_batches(self.solve_scaled, rhs, self.rank, self.scale, guess)

    def solve_scaled(
        self, load: Callable[[], Array], load_guess: Callable[[], Array] | None = None
    ) -> Solution:
        """Solve for the block that `load` makes.

        The block is its own first guess, and residuals are relative to what that guess leaves.
        Relative to the block itself, a large μ would make any guess look good.
        """
        start = load()
        target = like(start)
        norms = write_residual(target, self.graph.weights, self.graph.factors, start, start)
        if self.pull is not None:
            product(target, 1.0, self.pull, start[self.pinned], 1.0)
            norms = np.sqrt(dot(target, target))
        shrink = ratio(np.ones(1), norms)
        combine(target, shrink, target, 0.0, target)
        guess = load_guess() if load_guess else None
        if guess is not None:
            combine(guess, shrink, guess, -shrink, start)
            guess[self.pinned] = 0.0
        del start
        solve = self._solve_core if self.elimination is None else self._solve_through_core
        x, residuals, history, noise = solve(target, guess, norms)
        del target
        combine(x, 1.0, load(), norms, x)
        status = Status.judge(residuals.max(), self.tol, len(history) >= self.max_iter)
        return Solution(x, residuals, residuals, len(history), history, status, noise)

    def _solve_through_core(self, target: Array, guess: Array | None, sizes: Array) -> _Outcome:
        assert self.elimination
        x, elimination = converted(target, target.dtype), self.elimination
        guess = None if guess is None else elimination.restrict(guess)
        solved, _, history, noise = self._solve_core(elimination.reduce(x), guess, sizes)
        elimination.substitute(x, solved)
        residuals = write_residual(target, self.graph.weights, self.graph.factors, x, target)
        noise = elimination.substitute(np.zeros((len(x), 1)), noise[:, None])[:, 0]
        return x, residuals, history, noise + row_peaks(x, _ROUNDING * sizes)

    def _solve_core(self, target: Array, guess: Array | None, sizes: Array) -> _Outcome:
        """`sizes` are those of the columns, before they were scaled to `target`."""
        x, residual = like(target) if guess is None else guess, converted(target, self.dtype)
        refresh = partial(write_residual, residual, self.core.weights, self.core.factors, x, target)
        if guess is not None and not refresh().max() < np.sqrt(dot(target, target).max()):
            x[:] = 0.0  # it is no better than none
            residual[:] = target
        multiply, krylov = unit_multiply(self.levels[0].coupling), needs_krylov(self.core.gap)
        cycle = Cycle(self.levels, target.shape[1], krylov)

        def steps() -> Iterator[Array]:
            nonlocal cycle
            if self.multigrid and not self.is_thorough:
                yield from _until_slow(conjugate_gradients(multiply, cycle, x, residual), self.tol)
                self.levels, self.is_thorough = build_levels(self.core, self.dtype, True), True
                cycle = Cycle(self.levels, target.shape[1], krylov)
            yield from conjugate_gradients(multiply, cycle, x, residual)

        norms, history = converge(steps(), refresh, self.tol, self.max_iter)
        # Multigrid turns a residual into an error. Without it, the error is larger than the
        # residual by about the distance that the iterations have carried it.
        error, reach = (cycle.out, 1) if len(self.levels) > 1 else (residual, len(history))
        return x, norms, history, row_peaks(error, sizes * reach)


def _until_slow(steps: Iterator[Array], tol: float) -> Iterator[Array]:
    """End where the levels have shown themselves poor, while much is still to do."""
    recent: deque[float] = deque(maxlen=_TRIAL + 1)
    for norms in steps:
        yield norms
        recent.append(norms.max())
        if len(recent) > _TRIAL and recent[-1] > max(recent[0] / _FAIR_GAIN, _FAIR_GAIN * tol):
            return
