"""The sparse solver above power 1.

L^p + Σ has a condition number near 200^p, so a small residual says nothing about the labels.
Each route here is a preconditioner M with a known θ such that L^p + Σ ≥ θ M⁻¹.
Then M r / θ measures the error itself, and CG runs until that meets `tol`.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.progress import progress
from .batches import solve_in_batches
from .blocks import combine, dot, explicit, largest, like, product, row_peaks
from .cg import conjugate_gradients
from .inverses import (
    PolynomialInverse,
    RepeatedInverse,
    Woodbury,
    fit_polynomial,
    smallest_eigenvalue,
)
from .system import Solution, Status, System

# By power, the labels up to which Woodbury is the faster route. Its time grows with them and
# the shifted route's does not, but from power 4 the shifted route seldom converges.
_WOODBURY_ROWS = {2: 120, 3: 1200, 4: 15_000, 5: 15_000}


class PowerSolver:
    """Solves (Lᵖ + Σ) X = B for p above 1, by CG under a preconditioner of known quality."""

    def __init__(self, system: System, tol: float, max_iter: int) -> None:
        self.system, self.tol, self.max_iter = system, tol, max_iter
        self.matrix = explicit(system.laplacian)
        sigma = system.sigma[system.laplacian.order]
        self.pinned = np.flatnonzero(np.isinf(sigma))
        self.held = np.flatnonzero(np.isfinite(sigma) & (sigma > 0))
        self.hold = sigma[self.held, None]
        self._choose_route(sigma)

    def _choose_route(self, sigma: Array) -> None:
        laplacian, power = self.system.laplacian, self.system.power
        low, high = laplacian.spectrum
        if low > 0 and np.ptp(laplacian.diagonal) > 0:
            low = max(low, smallest_eigenvalue(laplacian, np.zeros(len(sigma))))
        capped = np.minimum(sigma, high**power)
        shift = float(np.median(capped))
        rows = np.flatnonzero(sigma > 4 * shift)
        # Stiff labels slow the shifted route down, and not Woodbury.
        stiffness = np.sqrt(max(1.0, 10 * capped[rows].sum() / max(1, len(rows))))
        few = len(rows) <= min(_WOODBURY_ROWS[power] * stiffness, _WOODBURY_ROWS[5])

        floor = low**power + capped.min()  # under the eigenvalues of the whole system
        if not few or low == 0 or shift > capped.min():
            # By Jensen's inequality, from the same system at power 1.
            lowest = smallest_eigenvalue(laplacian, capped ** (1 / power))
            floor = max(floor, 2 * (lowest / 2) ** power)
        if not few:
            shift = max(shift, floor**0.25 * capped.mean() ** 0.75)
        elif low == 0:
            shift = max(shift, floor)
        self.theta = floor / (floor + max(0.0, shift - capped.min()))

        # With many labels, a rough polynomial and more steps of CG cost less than a fine one.
        error = np.clip(2e-4 * (len(rows) / 64) ** 2.5, 2e-4, 0.3) if few else 0.3
        inverse: PolynomialInverse | RepeatedInverse
        if (series := fit_polynomial((low, high), power, shift, error)) is not None:
            inverse = PolynomialInverse(laplacian, (low, high), series)
            self.theta *= 1 - error
        else:
            inverse = RepeatedInverse(laplacian, power, shift ** (1 / power))
            self.theta /= 2 ** (power - 1) if shift else 1
        self.route = f"{'woodbury' if few else 'shifted'}-{inverse.name}"
        self.precondition: Callable[[Array], Array] = inverse
        if few and len(rows):
            self.precondition = Woodbury(inverse, len(sigma), rows, sigma[rows] - shift)

    def solve(self, rhs: Array | sparse.sparray) -> Solution:
        laplacian, ones = self.system.laplacian, np.ones(len(self.system.sigma))
        return solve_in_batches(self._solve_block, rhs, laplacian.rank, ones)

    def _multiply(self, out: Array, x: Array) -> Array:
        buffers, source = (out, like(x)), x
        for remaining in range(self.system.power - 1, -1, -1):
            product(buffers[remaining % 2], 1.0, self.matrix, source, 0.0, x)
            source = buffers[remaining % 2]
        out[self.held] += self.hold * x[self.held]
        out[self.pinned] = 0.0
        return dot(out, x)

    def _solve_block(self, load: Callable[[], Array]) -> Solution:
        rhs = load()
        x, residual = like(rhs), like(rhs)
        x[self.pinned], rhs[self.pinned] = rhs[self.pinned], 0.0
        correction = residual
        steps = conjugate_gradients(self._multiply, lambda _: correction, x, residual)

        def refresh() -> Array:
            self._multiply(residual, x)
            return np.sqrt(combine(residual, 1.0, rhs, -1.0, residual))

        first, before = refresh(), np.zeros(x.shape[1])
        history: list[float] = []
        while True:
            correction = self.precondition(residual)
            correction[self.pinned] = 0.0
            next(steps)
            norms, size = refresh(), largest(correction)
            # The correction measured the error before the step, which has since shrunk it:
            # by what θ promises or by what the last step achieved, whichever is less.
            achieved = ratio(size, before) if history else np.ones_like(size)
            shrinkage = np.maximum(1 - self.theta, achieved)
            errors = ratio(size / self.theta * np.minimum(1, 2 * shrinkage), largest(x))
            errors[~np.isfinite(norms + size)] = np.inf
            before = size
            history.append(float(errors.max()))
            progress(f"iteration {len(history)}, error {history[-1]:.1e}")
            stalled = len(history) - np.argmin(history) > min(5 / np.sqrt(self.theta), 500)
            if history[-1] <= self.tol or len(history) >= self.max_iter or stalled:
                noise = row_peaks(correction, np.minimum(1, 2 * shrinkage) / self.theta)
                status = Status.judge(history[-1], self.tol, not stalled)
                residuals = ratio(norms, first)
                return Solution(x, residuals, errors, len(history), history, status, noise)
