"""Multigrid: levels of aggregation and exact elimination in turn, and the cycle through them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.threads import serial_blas
from .aggregation import aggregate, contract, membership
from .blocks import combine, dot, like, new_block, product
from .cg import Multiply
from .elimination import Elimination, eliminate
from .grounded import GroundedGraph

# A dense inverse of this size costs less than one more level.
COARSEST = 300
# Jacobi's weight. The levels' eigenvalues are below 2, so any weight below 1 is stable.
DAMPING = 0.85
# The visits double only where the work has fallen this much since they last did.
_KRYLOV_DROP = 4
# Below a level this small, more visits would be mostly Python's time.
_KRYLOV_ROWS = 5000
# Groups of this many rows, as high dimensions give, make a coarse level cheap and one cycle poor.
_LARGE_GROUP = 7
# But on a coarse block of fewer entries than this, the visits cost more than they save.
_KRYLOV_CELLS = 200_000
# For eigenvalues from 0.3 to 1.3. Two such steps keep every eigenvalue between 0 and 1.3, so the
# cycle stays positive definite on any number of levels.
_CHEBYSHEV_STEPS = 1 / (0.8 + 0.5 * np.sqrt(0.5) * np.array([1, -1]))


@dataclass(frozen=True)
class Level:
    """The matrix I - coupling, with the way to the next level or else its inverse."""

    coupling: sparse.csr_array
    restrict: sparse.csr_array | None = None
    prolong: sparse.csr_array | None = None
    elimination: Elimination | None = None  # from the groups to the next level
    inverse: Array | None = None
    swept: sparse.csr_array | None = None  # `prolong` after one Jacobi sweep


def build_levels(graph: GroundedGraph, dtype: DTypeLike, thorough: bool = False) -> list[Level]:
    """Coarsen until the graph is small, or until nothing is left to join.

    The prolongation is not smoothed: on high-dimensional graphs that fills in without limit.
    """
    levels: list[Level] = []
    while len(graph) > COARSEST:
        coupling, group = graph.coupling(dtype), aggregate(graph, thorough)
        if group.max() < 0:
            return [*levels, Level(coupling)]
        coarse = contract(graph, group)
        prolong = membership(group, ratio(coarse.factors[group], graph.factors).astype(dtype))
        elimination, graph = eliminate(coarse, COARSEST)
        levels.append(Level(coupling, prolong.T.tocsr(), prolong, elimination))
    return [*levels, Level(graph.coupling(dtype), inverse=graph.dense_inverse())]


def unit_multiply(coupling: sparse.csr_array) -> Multiply:
    """Return a function that multiplies by I - coupling.

    It works in the coupling's precision, since the terms cancel.
    """
    return lambda out, x: product(out, -1.0, coupling, x, 1.0, x, dtype=coupling.dtype)


def with_swept(level: Level) -> Level:
    """Return the level with `swept`, a product with which stands for two that cost more.

    Forming it takes as long as a few products.
    """
    if level.prolong is None:
        return level
    swept = DAMPING * (level.coupling @ level.prolong) + (1 - DAMPING) * level.prolong
    return replace(level, swept=swept)


def _work(level: Level) -> int:
    """Estimate the work of a visit, in entries. A row's passes over the vectors cost about four."""
    return level.coupling.nnz + 4 * level.coupling.shape[0]


class Cycle:
    """A V-cycle with one Jacobi sweep each way, and the buffers for blocks of one shape.

    With `krylov`, a coarse problem gets two steps of CG instead of one cycle (a K-cycle).
    That keeps the iterations flat on deep hierarchies, where plain aggregation loses accuracy.
    A coarse problem of large groups gets them in any case.
    """

    def __init__(
        self,
        levels: list[Level],
        width: int,
        krylov: bool,
        dtype: DTypeLike | None = None,
        work_above: int = 0,
    ) -> None:
        self.level, *below = levels
        dtype = dtype or self.level.coupling.dtype
        self.out = new_block(self.level.coupling.shape[0], width, dtype)
        self.work = like(self.out)
        self.coarser = None
        if self.level.prolong is None:
            return
        self.coarse = new_block(self.level.prolong.shape[1], width, dtype)
        is_steep = len(self.out) >= _LARGE_GROUP * len(self.coarse)
        wanted = krylov or (is_steep and self.coarse.size >= _KRYLOV_CELLS)
        work_above = work_above or _work(self.level)
        is_cheap = _KRYLOV_DROP * _work(below[0]) < work_above
        self.krylov = wanted and is_cheap and len(self.out) > _KRYLOV_ROWS and len(below) > 1
        self.coarser = type(self)(below, width, krylov, dtype, 0 if self.krylov else work_above)

    def __call__(self, residual: Array) -> Array:
        """Return an approximate solution for `residual`, valid until the next call."""
        level, work = self.level, self.work
        if level.inverse is not None:
            with serial_blas:
                self.out[:] = level.inverse @ residual
            return self.out
        if self.coarser is None:
            return residual
        # The first sweep starts from zero, so its result is DAMPING * residual.
        product(work, DAMPING, level.coupling, residual, 1 - DAMPING, residual)
        product(self.coarse, 1.0, level.restrict, work)
        solve = self.coarser.two_steps if self.krylov else self.coarser
        if level.elimination is None:
            correction = solve(self.coarse)
        else:
            solved = solve(level.elimination.reduce(self.coarse))
            correction = level.elimination.substitute(self.coarse, solved)
        if level.swept is not None:
            product(self.out, 1.0, level.swept, correction, DAMPING, work, DAMPING, residual)
            return self.out
        product(work, 1.0, level.prolong, correction, DAMPING, residual)
        product(self.out, DAMPING, level.coupling, work, 1 - DAMPING, work, DAMPING, residual)
        return self.out

    def two_steps(self, residual: Array) -> Array:
        """Return the best combination of two cycles, as two steps of CG would (Notay 2010).

        This form passes over the vectors half as often as `conjugate_gradients` does.
        """
        (first, image), multiply = self._spare, unit_multiply(self.level.coupling)
        slope = combine(first, 1.0, self(residual), 0.0, self.out, residual)
        curvature = multiply(image, first)
        step = ratio(slope, curvature)
        combine(residual, 1.0, residual, -step, image)
        second = self(residual)
        overlap = ratio(dot(second, image), curvature)
        second_step = ratio(dot(second, residual), multiply(image, second) - overlap**2 * curvature)
        combine(first, step - overlap * second_step, first, second_step, second)
        return first

    @cached_property
    def _spare(self) -> tuple[Array, Array]:
        return like(self.out), like(self.out)


class FixedCycle(Cycle):
    """A `Cycle` that is a linear map, as a preconditioner of plain CG must be.

    The lengths of a coarse problem's two steps do not depend on the residual. They are those of
    Chebyshev's iteration, as in the AMLI cycle (Axelsson and Vassilevski 1989).
    """

    def two_steps(self, residual: Array) -> Array:
        x, (first, second) = like(residual), _CHEBYSHEV_STEPS
        combine(x, first, self(residual), 0.0, x)
        product(residual, 1.0, self.level.coupling, x, -1.0, x, 1.0, residual)
        combine(x, 1.0, x, second, self(residual))
        return x
