"""The sparse solver at power 1: CG, preconditioned by multigrid or by the diagonal."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy import sparse

from ..linalg.blocks import (
    combine,
    converted,
    dot,
    like,
    product,
    ratio,
    residual_of,
    row_peaks,
    scaled,
)
from ..runtime.messages import progress
from ..runtime.threads import serial_blas
from ..system import Array, Solution, Status, System
from .batches import solve_in_batches
from .cg import conjugate_gradients
from .cycle import Cycle, unit_multiply, with_swept
from .hierarchy import Level, build_levels

# Below this η - 1, float32 cannot hold the smallest eigenvalues of the system.
_SINGLE_PRECISION_GAP = 1e-6
# Below this η - 1, the coarse levels do most of the work and deserve a K-cycle.
_KRYLOV_GAP = 1.5e-3
# The updated residual drifts from the true one: replace it each time it has shrunk this much.
_REFRESH = 3e-4


def unit_scale(diagonal: Array, sigma: Array) -> Array:
    """The S that gives S (L + Σ) S a unit diagonal. It is 0 on pinned rows."""
    return 1 / np.sqrt(diagonal + sigma)


def step_precision(eta: float) -> type:
    return np.float32 if eta - 1 >= _SINGLE_PRECISION_GAP else np.float64


def needs_krylov(eta: float) -> bool:
    return eta - 1 < _KRYLOV_GAP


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

    The steps run in float32 where that is safe. The solution and the residual that decides
    when to stop are always float64, so the precision costs iterations and never accuracy.
    `many_columns` repay a longer set-up.
    """

    def __init__(
        self, system: System, multigrid: bool, tol: float, max_iter: int, many_columns: bool = False
    ) -> None:
        self.tol, self.max_iter = tol, max_iter
        self.route = "amg" if multigrid else "cg"
        laplacian = system.laplacian
        self.weights, self.rank = laplacian.weights, laplacian.rank
        sigma = system.sigma[laplacian.order]
        self.pinned = np.flatnonzero(np.isinf(sigma))
        self.scale = unit_scale(laplacian.diagonal, sigma)
        # The coupling is W between these factors. In float64 it is never stored.
        self.factors = laplacian.scale * self.scale
        self.pull = None
        if len(self.pinned):
            edges = scaled(self.weights[self.pinned], laplacian.scale[self.pinned], self.factors)
            self.pull = edges.T.tocsr()
        # A pinned row has left the coupling. With scale 1 it passes through unchanged.
        self.scale[self.pinned] = 1.0

        self.krylov, dtype = needs_krylov(laplacian.eta), step_precision(laplacian.eta)
        coupling = scaled(self.weights, self.factors, dtype=dtype)
        if multigrid:
            near_null = laplacian.near_null / self.scale
            self.levels = build_levels(coupling, near_null, dtype, thorough=many_columns)
            if many_columns:
                self.levels[0] = with_swept(self.levels[0])
        else:
            self.levels = [Level(coupling)]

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
        norms = residual_of(target, self.weights, self.factors, start, start)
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
        x, residuals, history, correction = self._iterate(target, guess)
        del target
        combine(x, 1.0, load(), norms, x)
        # Multigrid turns a residual into an error. Without it, the error is larger than the
        # residual by about the distance that the iterations have carried it.
        noise = row_peaks(correction, norms * (1 if len(self.levels) > 1 else len(history)))
        status = Status.of(residuals.max(), self.tol, len(history) >= self.max_iter)
        return Solution(x, residuals, residuals, len(history), history, status, noise)

    def _iterate(
        self, target: Array, guess: Array | None
    ) -> tuple[Array, Array, list[float], Array]:
        """The solution, its true residuals, their history, and the last correction."""
        fine = self.levels[0].coupling
        x, residual = like(target) if guess is None else guess, converted(target, fine.dtype)
        refresh = partial(residual_of, residual, self.weights, self.factors, x, target)
        if guess is not None and not refresh().max() < 1:  # it is no better than none
            x[:] = 0.0
            residual[:] = target
        cycle = Cycle(self.levels, target.shape[1], self.krylov)
        steps = conjugate_gradients(unit_multiply(fine), cycle, x, residual)
        norms, history = converge(steps, refresh, self.tol, self.max_iter)
        return x, norms, history, cycle.out if len(self.levels) > 1 else residual
