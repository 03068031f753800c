"""Approximate solves with a matrix, by way of a grounded graph that stands for it."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from .blocks import combine, dot, like, new_block, product, write_residual
from .grounded import GroundedGraph
from .multigrid import FixedCycle, Level, build_levels
from .reduced import ReducedSolver

_MOST_SLACK = 10


class ApproximateInverse:
    """Applies A⁻¹ ≈ lower (I - coupling)⁻¹ lift, where I - coupling is the scaled graph.

    `lift` takes a block from A's rows to the graph's: row i of the graph is `scale[i]` times row
    `rows[i]` of A. `lower` is the way back, and averages the copies of a row.
    """

    def __init__(
        self, graph: GroundedGraph, rows: Array, scale: Array, multigrid: bool = True
    ) -> None:
        n_rows = int(rows.max()) + 1
        indptr = np.arange(len(rows) + 1, dtype=np.int32)
        self._lift = sparse.csr_array((scale, rows, indptr), (len(rows), n_rows))
        is_in_order = len(rows) == n_rows and np.array_equal(rows, indptr[:-1])
        self._lower = self._lift if is_in_order else self._lift.T.tocsr()
        self._share = n_rows / len(rows)
        self._reduced = ReducedSolver(graph, multigrid)

    def improve(self, x: Array, residual: Array, gain: float, max_iter: int) -> list[float]:
        """Add to x a correction that shrinks its residual by `gain`. Returns the steps' gains."""
        history: list[float] = []
        reduced = self._reduced.graph

        def solve_reduced(target: Array) -> Array:
            # The target is its own starting point. If that leaves very little, the gain counts from
            # there: otherwise a few firmly grounded rows would make any solution look good.
            left = like(target)
            sizes = write_residual(left, reduced.looped_weights, reduced.factors, target, target)
            sizes = np.minimum(np.sqrt(dot(target, target)), _MOST_SLACK * sizes)
            combine(left, ratio(np.ones(1), sizes), left, 0.0, left)
            solved = self._reduced.solve(left, None, gain, max_iter)
            history.extend(solved.history)
            combine(target, 1.0, target, sizes, solved.values)
            return target

        self._add_solution(x, residual, solve_reduced)
        return history

    def cycle(self, residual: Array) -> Array:
        """Apply one multigrid cycle, which is a fixed, symmetric and positive definite map."""
        x = like(residual)
        self._add_solution(x, residual, FixedCycle(self._double_levels, residual.shape[1], True))
        return x

    def _add_solution(self, x: Array, rhs: Array, solve_reduced: Callable[[Array], Array]) -> None:
        block, elimination = new_block(self._lift.shape[0], rhs.shape[1]), self._reduced.elimination
        product(block, 1.0, self._lift, rhs)
        if elimination is None:
            block = solve_reduced(block)
        else:
            elimination.substitute(block, solve_reduced(elimination.reduce(block)))
        product(x, self._share, self._lower, block, 1.0)

    @cached_property
    def _double_levels(self) -> list[Level]:
        """The levels in float64, since the rounding of float32 would not be linear."""
        if self._reduced.dtype is np.float64:
            return self._reduced.levels
        return build_levels(self._reduced.graph, np.float64, self._reduced.is_thorough)
