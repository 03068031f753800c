"""Block CG over shards. In each iteration they exchange their borders once.

The preconditioner is a multigrid cycle in each shard, y = M r, and then the coarse correction
z = y + Z e with Z'AZ e = Z'(r - A y). A trip to the client is slow, so there is only one an
iteration: the inner products of z follow from those of y, and A z = A y + (AZ) e.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array, ratio, totals
from ..core.solver.batches import worst_history
from ..core.solver.blocks import (
    column_batches,
    combine,
    dot,
    gather,
    like,
    new_block,
    product,
    row_peaks,
    with_entries,
)
from ..core.solver.reduced import converge
from ..core.solver.system import Solution, Status
from .deflation import Deflation, MakeLaplacian, Operator, set_up
from .rounds import Inbox, Round, Step
from .shards import ShardedGraph


@dataclass(frozen=True)
class State:
    """One shard's vectors of the iteration."""

    x: Array
    r: Array  # the residual
    p: Array  # the last direction
    q: Array  # A p
    y: Array  # M r


class Sums(NamedTuple):
    """The inner products over all rows, one a column, with w = A y."""

    rr: Array
    yr: Array
    yq: Array
    yw: Array
    pr: Array
    pq: Array


class ShardedSolver:
    """The counterpart of `IterativeSolver` on a cluster, with rounds in the place of arrays."""

    def __init__(
        self, graph: ShardedGraph, make_laplacian: MakeLaplacian, sigmas: Round, tol: float,
        max_iter: int,
    ) -> None:  # fmt: skip
        self.graph, self.tol, self.max_iter = graph, tol, max_iter
        self.operators, self.deflations, self.coarse = set_up(graph, make_laplacian, sigmas)

    def solve(self, loads: Round, n_columns: int) -> tuple[Round, Solution]:
        """Return each shard's values and noise; and a `Solution` with the rest, and no values."""
        batches, residuals = [], np.empty(n_columns)
        history: list[float] = []
        for columns in column_batches(n_columns):
            run = _Run(self, loads, columns)
            norms, steps = converge(run.steps(), run.refresh, self.tol, self.max_iter)
            residuals[columns] = norms[: columns.stop - columns.start]
            history = worst_history(history, steps)
            batches.append(run.result())
            del run
        solved = batches[0].then(_side_by_side, *batches[1:])
        status = Status.judge(residuals.max(), self.tol, len(history) >= self.max_iter)
        return solved, Solution(np.empty(0), residuals, residuals, len(history), history, status)


class _Run:
    """The iterations for one batch of columns."""

    def __init__(self, solver: ShardedSolver, loads: Round, columns: slice) -> None:
        self.solver, self.loads, self.columns = solver, loads, columns
        self.operators, self.exchange = solver.operators, solver.graph.exchange
        starts = self.operators.then(_start, loads, columns=columns)
        targets = self.operators.then(_target, starts, self.exchange(starts))
        del starts
        self.sizes = np.sqrt(sum(targets.notes))
        self.targets = targets.then(_shrunk, factors=ratio(np.ones(1), self.sizes))
        del targets
        self._measure(self.operators.then(_at_rest, self.targets))

    def _measure(self, states: Round) -> Array:
        """Find the next direction and step from `states`, and return the residuals' norms."""
        solver, self.states = self.solver, states
        self.images = self.operators.then(
            _multiply, solver.deflations, states, self.exchange(states)
        )
        products, restricted = zip(*self.images.notes)
        sums, (Zr, Zw, Zq) = Sums(*totals(list(products))), np.hstack(restricted).astype(float)
        e, eAe = solver.coarse.solve(Zr - Zw)
        zq = sums.yq + dot(e, Zq)
        self.corrections = [e[used] for used in solver.coarse.used]
        self.overlap = ratio(zq, sums.pq)
        slope = sums.yr + dot(e, Zr) - self.overlap * sums.pr
        self.step = ratio(slope, sums.yw + 2 * dot(e, Zw) + eAe - self.overlap * zq)
        return np.sqrt(sums.rr)

    def steps(self) -> Iterator[Array]:
        while True:
            states = self.operators.then(
                _advance, self.solver.deflations, self.states, self.images, self.corrections,
                overlap=self.overlap, step=self.step,
            )  # fmt: skip
            del self.states, self.images  # each shard's old state goes as soon as it has a new one
            yield self._measure(states)

    def refresh(self) -> Array:
        borders = self.exchange(self.operators.then(_share_solution, self.states))
        states = self.operators.then(_refresh, self.targets, self.states, borders)
        del self.states, self.images
        return self._measure(states)

    def result(self) -> Round:
        return self.operators.then(
            _result, self.solver.deflations, self.loads, self.states, self.corrections,
            columns=self.columns, sizes=self.sizes,
        )  # fmt: skip


def _scaled_load(operator: Operator, load: sparse.csc_array, columns: slice) -> Array:
    return gather(load, columns, np.arange(load.shape[0], dtype=np.int32), operator.scale)


def _start(operator: Operator, load: sparse.csc_array, columns: slice) -> Step:
    """Load the right-hand side, which is its own starting point.

    The iterations solve for what it leaves.
    """
    start = _scaled_load(operator, load, columns)
    return Step(start, operator.border.pack(start))


def _target(operator: Operator, start: Array, inbox: Inbox) -> Step:
    target = like(start)
    operator.couple(target, start, inbox)
    return Step(target, note=dot(target, target))


def _shrunk(target: Array, factors: Array) -> Step:
    return Step(_sum(factors, target, 0.0, target))


def _sum(a: Array | float, x: Array, b: Array | float, y: Array) -> Array:
    out = like(x)
    combine(out, a, x, b, y)
    return out


def _at_rest(operator: Operator, target: Array) -> Step:
    """Make the first state.

    With y = 0, the first step is the coarse correction alone, as this preconditioner needs.
    """
    r, zero = (like(target, operator.coupling.dtype) for _ in range(2))
    combine(r, 1.0, target, 0.0, target)
    return Step(State(like(target), r, zero, zero, zero), operator.border.pack(zero))


def _preconditioned(operator: Operator, state: State) -> Step:
    y = operator.precondition(state.r)
    return Step(replace(state, y=y), operator.border.pack(y))


def _multiply(operator: Operator, deflation: Deflation, state: State, inbox: Inbox) -> Step:
    r, p, q, y, w = state.r, state.p, state.q, state.y, like(state.y)
    outer = with_entries(operator.outer, operator.outer.data.astype(y.dtype))
    product(w, -1.0, operator.coupling, y, 1.0, y)
    yw = product(w, -1.0, outer, operator.border.ghosts(inbox, y), 1.0, w, 0.0, y)
    restricted = [new_block(deflation.restrict.shape[0], y.shape[1], y.dtype) for _ in range(3)]
    for out, block in zip(restricted, (r, w, q)):
        product(out, 1.0, deflation.restrict, block)
    sums = dot(r, r), dot(y, r), dot(y, q), yw, dot(p, r), dot(p, q)
    return Step(w, note=(sums, np.array(restricted)))


def _advance(
    operator: Operator, deflation: Deflation, state: State, w: Array, e: Array,
    overlap: Array, step: Array,
) -> Step:  # fmt: skip
    e = e.astype(w.dtype)
    p, q = _sum(1.0, state.y, -overlap, state.p), _sum(1.0, w, -overlap, state.q)
    product(p, 1.0, deflation.prolong, e, 1.0)
    product(q, 1.0, deflation.image, e, 1.0)
    x, r = _sum(1.0, state.x, step, p), _sum(1.0, state.r, -step, q)
    return _preconditioned(operator, State(x, r, p, q, state.y))


def _share_solution(operator: Operator, state: State) -> Step:
    return Step(messages=operator.border.pack(state.x))


def _refresh(operator: Operator, target: Array, state: State, inbox: Inbox) -> Step:
    exact, r = like(target), like(state.r)
    operator.couple(exact, state.x, inbox, -1.0, state.x, 1.0, target)
    combine(r, 1.0, exact, 0.0, exact)
    del exact
    return _preconditioned(operator, replace(state, r=r))


def _result(
    operator: Operator, deflation: Deflation, load: sparse.csc_array, state: State, e: Array,
    columns: slice, sizes: Array,
) -> Step:  # fmt: skip
    values, error = _scaled_load(operator, load, columns), like(state.y)
    combine(values, 1.0, values, sizes, state.x)
    product(error, 1.0, deflation.prolong, e.astype(error.dtype), 1.0, state.y)
    values = values[:, : columns.stop - columns.start] * operator.scale[:, None]
    return Step((values, operator.scale * row_peaks(error, sizes)))


def _side_by_side(*batches: tuple[Array, Array]) -> Step:
    values, noise = zip(*batches)
    return Step((np.hstack(values), np.max(noise, axis=0)))
