"""Ways to apply roughly (L^p + Σ)⁻¹ to a block, without forming L^p."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy import linalg

from ..runtime.arrays import Array
from ..runtime.limits import ensure_memory
from ..runtime.progress import progress
from .blocks import column_batches, explicit, largest, like, new_block, product
from .iterative import IterativeSolver
from .system import Laplacian, System

# A polynomial's rounding error is 1e-16 of its largest value, and must stay below its smallest.
MAX_RANGE = 2e13
_MAX_DEGREE = 600


def fit_polynomial(
    bounds: tuple[float, float], power: int, shift: float, error: float
) -> Array | None:
    """Return the shortest Chebyshev series within a *relative* `error` of 1 / (λ^power + shift).

    A preconditioner needs no more, and this takes half the terms of a truncated series.
    None if there is no such series that float64 can evaluate in good time.
    """
    low, high = bounds
    smallest = low**power + shift
    if high**power > MAX_RANGE * smallest:
        return None
    decay = 2 * np.sqrt(smallest ** (1 / power) / high)
    terms = int(min(_MAX_DEGREE, 8 + (4 * power - np.log(error)) / decay))
    nodes = chebpts1(3 * terms)
    values = (low + (high - low) * (nodes + 1) / 2) ** power + shift
    basis, triangle = linalg.qr(chebvander(nodes, terms) * values[:, None], mode="economic")
    weights = basis.sum(axis=0)
    good = np.abs(np.cumsum(basis * weights, axis=1) - 1).max(axis=0) <= error
    if not good.any():
        return None
    count = good.argmax() + 1
    return linalg.solve_triangular(triangle[:count, :count], weights[:count])


class PolynomialInverse:
    """An approximate inverse of Lᵖ + shift, as a Chebyshev series in L."""

    name = "chebyshev"

    def __init__(self, laplacian: Laplacian, bounds: tuple[float, float], series: Array) -> None:
        low, high = bounds
        self.series, self.radius = series, (high - low) / 2
        # For the normalised Laplacian the centre is the diagonal, which then need not be stored.
        centre = (high + low) / 2
        uniform = np.allclose(laplacian.diagonal, centre, rtol=1e-14, atol=0)
        self.matrix = explicit(laplacian, laplacian.diagonal[0] if uniform else centre)

    def __call__(self, block: Array) -> Array:
        """Apply the series by Clenshaw's recurrence, with one pass over the graph for each term."""
        newer, older = like(block), like(block)
        for degree in range(len(self.series) - 1, -1, -1):
            factor = (2 if degree else 1) / self.radius
            product(older, factor, self.matrix, newer, -1.0, older, self.series[degree], block)
            newer, older = older, newer
        return newer


class RepeatedInverse:
    """The inverse (L + root)^-p by p multigrid solves, for spectra too wide for a polynomial."""

    name = "amg"

    def __init__(self, laplacian: Laplacian, power: int, root: float) -> None:
        self.power = power
        # Each solve's error is multiplied by all the solves after it.
        self.solver = _ordered_solver(laplacian, np.full(len(laplacian.order), root), 1e-12)

    def __call__(self, block: Array) -> Array:
        scale = self.solver.scale[:, None]
        for _ in range(self.power):
            block = scale * self.solver.solve_scaled(partial(np.multiply, scale, block)).values
        return block


def smallest_eigenvalue(laplacian: Laplacian, diagonal: Array) -> float:
    """Return a lower bound on the eigenvalues of L + diag(diagonal).

    Its inverse is non-negative, and so has no eigenvalue above its largest row sum.
    """
    solver = _ordered_solver(laplacian, diagonal, 1e-4)
    return 0.99 / solver.solve(np.isfinite(diagonal)[:, None] * 1.0).values.max(initial=1e-300)


def _ordered_solver(laplacian: Laplacian, diagonal: Array, tol: float) -> IterativeSolver:
    in_place = replace(laplacian, order=np.arange(len(diagonal), dtype=np.int32))
    return IterativeSolver(System(in_place, diagonal), True, tol, 500)


class Woodbury:
    """The inverse (G⁻¹ + diag(weights on rows))⁻¹, for G = `inverse`. A weight may be infinite.

    Only G's block on `rows` is kept: memory is that of one batch plus len(rows)².
    """

    def __init__(
        self, inverse: Callable[[Array], Array], n_rows: int, rows: Array, weights: Array
    ) -> None:
        self.inverse, self.rows, self.slack = inverse, rows, 1 / weights[:, None]
        ensure_memory(
            8 * len(rows) ** 2, f"A power above 1 with {len(rows):,} labels", "Use power 1."
        )
        block = np.empty((len(rows), len(rows)), order="F")
        for batch in column_batches(len(rows)):
            width = batch.stop - batch.start
            units = new_block(n_rows, width)
            units[rows[batch], np.arange(width)] = 1.0
            block[:, batch] = inverse(units)[rows, :width]
            progress(f"label {batch.stop:,} of {len(rows):,}")
        block[np.diag_indices_from(block)] += self.slack[:, 0]
        # LU, because rounding may have left the block slightly indefinite.
        self.factor = linalg.lu_factor(block, overwrite_a=True)

    def __call__(self, residual: Array) -> Array:
        # The load on the rows goes straight into the small system: through G it would cancel.
        load = new_block(*residual.shape)
        load[:] = residual
        load[self.rows] = 0.0
        gap = self.slack * residual[self.rows]
        # At first only the column of ones has a load anywhere else.
        if len(loaded := np.flatnonzero(largest(load))):
            narrow = new_block(len(load), len(loaded))
            narrow[:, : len(loaded)] = load[:, loaded]
            gap[:, loaded] -= self.inverse(narrow)[self.rows, : len(loaded)]
        load[self.rows] = linalg.lu_solve(self.factor, gap, check_finite=False)
        return self.inverse(load)
