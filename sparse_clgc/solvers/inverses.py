"""Two ways to apply roughly (L^p + shift)⁻¹ to a block, without forming L^p."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander
from scipy import linalg

from ..linalg.blocks import explicit, like, product
from ..system import Array, Laplacian, System
from .iterative import IterativeSolver

# A polynomial's rounding error is 1e-16 of its largest value, and must stay below its smallest.
MAX_RANGE = 2e13
_MAX_DEGREE = 600


def fit_polynomial(
    bounds: tuple[float, float], power: int, shift: float, error: float
) -> Array | None:
    """The shortest Chebyshev series within a *relative* `error` of 1 / (λ^power + shift).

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
    name = "chebyshev"

    def __init__(self, laplacian: Laplacian, bounds: tuple[float, float], series: Array) -> None:
        low, high = bounds
        self.series, self.radius = series, (high - low) / 2
        # For the normalised Laplacian the centre is the diagonal, which then need not be stored.
        centre = (high + low) / 2
        uniform = np.allclose(laplacian.diagonal, centre, rtol=1e-14, atol=0)
        self.matrix = explicit(laplacian, laplacian.diagonal[0] if uniform else centre)

    def __call__(self, block: Array) -> Array:
        """Clenshaw's recurrence: one pass over the graph for each term."""
        newer, older = like(block), like(block)
        for degree in range(len(self.series) - 1, -1, -1):
            factor = (2 if degree else 1) / self.radius
            product(older, factor, self.matrix, newer, -1.0, older, self.series[degree], block)
            newer, older = older, newer
        return newer


class RepeatedInverse:
    """(L + root)^-p by p multigrid solves, for spectra too wide for a polynomial."""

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
    """A lower bound for L + diag(diagonal): its inverse is non-negative, so has no eigenvalue
    above its largest row sum."""
    solver = _ordered_solver(laplacian, diagonal, 1e-4)
    return 0.99 / solver.solve(np.isfinite(diagonal)[:, None] * 1.0).values.max(initial=1e-300)


def _ordered_solver(laplacian: Laplacian, diagonal: Array, tol: float) -> IterativeSolver:
    in_place = replace(laplacian, order=np.arange(len(diagonal), dtype=np.int32))
    return IterativeSolver(System(in_place, diagonal), True, tol, 500)
