"""Conjugate gradients under multigrid, on the core of a graph that exact elimination leaves."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from ..runtime.progress import progress
from .blocks import converted, dot, like, write_residual
from .cg import conjugate_gradients
from .elimination import eliminate
from .grounded import GroundedGraph, SignedGraph
from .multigrid import COARSEST, Cycle, Level, build_levels, unit_multiply, with_swept

# Below this gap, float32 cannot hold the smallest eigenvalues of the system.
_SINGLE_PRECISION_GAP = 1e-6
# Below this gap, the coarse levels do most of the work and deserve a K-cycle.
_KRYLOV_GAP = 1.5e-3
# The updated residual drifts from the true one: replace it each time it has shrunk this much.
_REFRESH = 3e-4
# Levels on which so many steps gain less than this are built again, thoroughly.
_TRIAL, _FAIR_GAIN = 8, 20
# Thin triangles slow the steps down too, and no grouping of the rows helps with those.
_FAIR_GAIN_ON_A_MESH = 4
# If the next level has this many times fewer entries, `with_swept` pays even on one column.
# On a mesh it does not, because its short rows make the product with `swept` no cheaper.
_STEEP = 6


def step_precision(gap: float) -> type:
    """Return the type for the iteration's steps, given a lower bound on the eigenvalues."""
    return np.float32 if gap >= _SINGLE_PRECISION_GAP else np.float64


def needs_krylov(gap: float) -> bool:
    """Tell whether a system with this least eigenvalue needs a K-cycle."""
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


@dataclass(frozen=True)
class ReducedSolution:
    """A block of solutions, with what the iteration measured."""

    values: Array
    residuals: Array  # the norm of each column's true residual
    start: float  # the largest of those norms before the first step
    history: list[float]  # and after each step
    error: Array  # the last residual, which multigrid has turned into an estimate of the error


class ReducedSolver:
    """Solves a graph's system scaled to a unit diagonal, I - coupling, on the graph's core.

    The caller uses `elimination` to get from the whole graph to the core and back. The steps are
    in float32 where that is safe. The solution and the residual that decides when to stop are
    always float64, so the precision costs iterations and never accuracy.

    Without `multigrid`, nothing is eliminated and only the diagonal preconditions the steps.
    `many_columns` repay a longer set-up.
    """

    def __init__(self, graph: GroundedGraph, multigrid: bool, many_columns: bool = False) -> None:
        self.multigrid, self.is_thorough = multigrid, many_columns
        self.elimination, self.graph = eliminate(graph, COARSEST) if multigrid else (None, graph)
        self.dtype = step_precision(self.graph.gap)
        self.many_columns, self.is_mesh = many_columns, isinstance(graph, SignedGraph)
        self.levels = self._build_levels() if multigrid else [Level(graph.coupling(self.dtype))]

    def _build_levels(self) -> list[Level]:
        top, *below = build_levels(self.graph, self.dtype, self.is_thorough)
        is_steep = below and _STEEP * below[0].coupling.nnz < top.coupling.nnz
        return [
            with_swept(top) if self.many_columns or (is_steep and not self.is_mesh) else top,
            *below,
        ]

    def solve(
        self, target: Array, initial: Array | None, tol: float, max_iter: int
    ) -> ReducedSolution:
        """Solve for a block whose columns have norms of about 1. `initial` is overwritten."""
        graph, width = self.graph, target.shape[1]
        # Wide blocks are bound by memory. To store them in float32 only perturbs the directions
        # of the steps, so that is tried whatever the gap.
        dtype = np.float32 if self.multigrid and width > 1 else self.dtype
        x, residual = like(target) if initial is None else initial, converted(target, dtype)

        def refresh() -> Array:
            return write_residual(residual, graph.looped_weights, graph.factors, x, target)

        start = 1.0 if initial is None else float(refresh().max())
        if initial is not None and not start < np.sqrt(dot(target, target).max()):
            x[:], start = 0.0, 1.0  # it is no better than none
            residual[:] = target
        multiply, krylov = unit_multiply(self.levels[0].coupling), needs_krylov(graph.gap)
        cycle = Cycle(self.levels, width, krylov, dtype)

        def steps() -> Iterator[Array]:
            """Where the steps gain little, try better levels, and then the full precision."""
            nonlocal cycle, residual
            fair = _FAIR_GAIN_ON_A_MESH if self.is_mesh else _FAIR_GAIN
            if self.multigrid and not self.is_thorough:
                yield from _until_slow(conjugate_gradients(multiply, cycle, x, residual), tol, fair)
                self.is_thorough = True
                self.levels = self._build_levels()
                cycle = Cycle(self.levels, width, krylov, dtype)
            if dtype is not self.dtype:
                yield from _until_slow(conjugate_gradients(multiply, cycle, x, residual), tol, fair)
                cycle, residual = Cycle(self.levels, width, krylov), converted(residual, self.dtype)
            yield from conjugate_gradients(multiply, cycle, x, residual)

        norms, history = converge(steps(), refresh, tol, max_iter)
        error = cycle.out if len(self.levels) > 1 else residual
        return ReducedSolution(x, norms, start, history, error)


def _until_slow(steps: Iterator[Array], tol: float, fair: float) -> Iterator[Array]:
    """End where the levels have shown themselves poor, while much is still to do."""
    recent: deque[float] = deque(maxlen=_TRIAL + 1)
    for norms in steps:
        yield norms
        recent.append(norms.max())
        if len(recent) > _TRIAL and recent[-1] > max(recent[0] / fair, fair * tol):
            return
