"""The engine for a problem in this process's memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..decision import smoothing
from ..decision.examples import rank_in_class
from ..decision.likeliest import Likeliest
from ..decision.rows import Part, with_keys
from ..decision.sources.network import average_attributes, first_hop, second_hop
from ..graph.weighted import WeightedGraph, by_clusters, hops_to, make_laplacian
from ..labels import Labels
from ..runtime.arrays import Array, ratio
from ..runtime.messages import progress, stage
from ..runtime.threads import row_slices
from ..solver import blocks, set_up_solver
from ..solver.batches import is_wide, join_solutions, over_batches
from ..solver.iterative import IterativeSolver
from ..solver.system import Laplacian, Solution, Solver, System
from .classes import Equation
from .kernel_methods import fit_kernel
from .problem import Problem

T = TypeVar("T")
# Up to here the copy is smaller than the solver's blocks, which are freed before it is made.
_MOST_COLUMNS = 32
# A model holds the copy for as long as it lives: at most 128 MB.
_MOST_CELLS = 1 << 25
_WIDE_BATCH = 384  # columns: the fewest of which two threads take whole blocks


@dataclass(frozen=True)
class Restart:
    # The solution over L's smoothest vector. That hardly moves when a row's degree does.
    smooth: Array
    reached: Array
    labels: Labels

    @staticmethod
    def smoothest(laplacian: Laplacian, n_columns: int) -> Array | None:
        """That vector in the user's order, or None if the solution is too large to keep."""
        if n_columns > _MOST_COLUMNS or n_columns * len(laplacian.order) > _MOST_CELLS:
            return None
        return laplacian.near_null[laplacian.rank]

    @classmethod
    def keep(
        cls, solved: Array, smoothest: Array | None, reached: Array, labels: Labels
    ) -> "Restart | None":
        if smoothest is None:
            return None
        factors = ratio(np.ones(1), smoothest)
        smooth = np.empty(solved.shape, np.float32)
        with np.errstate(over="ignore"):  # the solver sets such a guess aside
            np.multiply(solved, factors[:, None], out=smooth)
        return cls(smooth, reached, labels.effective)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is not worth a larger pickle, and comes back as None."""
        return type(None), ()

    def guess(self, equation: Equation, laplacian: Laplacian, reached: Array) -> Array | None:
        """For the same rows and any after them, which start at the mean of their neighbours."""
        n_old, n_columns = self.smooth.shape
        if equation.n_columns != n_columns or not self._keeps_labels(equation.labels.effective):
            return None
        guess = np.zeros((len(reached), n_columns))
        guess[:n_old] = self.smooth
        edges = laplacian.weights[laplacian.rank[n_old:]]
        edges.indices = laplacian.order[edges.indices]
        with np.errstate(invalid="ignore"):
            guess[n_old:] = ratio(edges @ guess, (edges @ (np.arange(len(guess)) < n_old))[:, None])
            guess *= laplacian.near_null[laplacian.rank, None]
        # New rows can cut old ones off. Their values would shrink to the tolerance, and not to 0.
        guess[np.flatnonzero(self.reached & ~reached[:n_old])] = 0.0
        return guess

    def _keeps_labels(self, labels: Labels) -> bool:
        """Or a trace of a lost label would stay on rows that its class no longer reaches."""
        _, among_labels = labels.find(self.labels.rows)
        return np.array_equal(labels.codes[among_labels], self.labels.codes)


def move_among_copies(graph: WeightedGraph, labels: Labels) -> Labels | None:
    """The labels on the last rows of their groups of equal rows; None if they are there.

    A group's first row is its hub in the graph, where a label would reach farther than on a copy.
    So the order of the rows would matter.
    """
    groups = graph.originals[labels.rows]
    members = np.flatnonzero(np.isin(graph.originals, groups))
    members = members[np.argsort(graph.originals[members], kind="stable")]
    ends = np.searchsorted(graph.originals[members], groups, "right")
    # Where copies differ in class, those go in an order that their names do not touch.
    turn = np.bincount(labels.codes, np.sqrt(graph.draws[groups]))
    rows = members[ends - 1 - rank_in_class(groups, turn[labels.codes])]
    if np.array_equal(rows, labels.rows):
        return None
    order, weights = np.argsort(rows), labels.sample_weight
    if weights is not None:
        weights = weights.copy()
        weights[rows] = labels.weights
    return replace(labels, rows=rows[order], shares=labels.shares[order], sample_weight=weights)


def describe_rows(graph: WeightedGraph, labels: Labels | None, reached: Array) -> Part:
    """All that the sources read, but for the solve."""
    linked = None
    if labels and graph.options.precomputed:
        first = first_hop(graph.weights, graph.order, labels)
        linked = second_hop(graph.weights, graph.order, first, labels)[graph.rank]
    return Part.create(
        graph.n_rows,
        keys=np.arange(graph.n_rows, dtype=np.int32),
        draws=graph.draws,
        originals=graph.originals,
        degree=graph.degree[graph.rank],
        reached=reached,
        coordinates=graph.coordinates,
        linked_labels=linked,
        **average_attributes(graph),
    )


class LocalEngine:
    """Its rows are in the user's order, and their keys are their numbers."""

    keeps_scores = True
    rows: Part

    def __init__(
        self, problem: Problem, restart: Restart | None = None, labels: Labels | None = None
    ) -> None:
        """`labels` stand in for the problem's own."""
        self.restart = restart
        self.problem = problem
        self.graph = problem.graph
        self.labels = problem.labels if labels is None else labels
        self.given_graph = problem.graph.options.precomputed
        self.projection = problem.graph.projection

    def count_hops(self) -> Array:
        hops = hops_to(self.graph, self.labels.effective.rows)
        self.rows = describe_rows(self.graph, self.labels.effective, hops >= 0)
        return np.bincount(hops[hops >= 0])

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        scores = None
        if equation.settings.method.learner:
            scores, solution, route = fit_kernel(self.problem, equation)
        else:
            solution, route = self._solve_system(equation)
        rows = self.rows.with_solution(
            equation.split(solution.values, self.rows.degree), solution.noise
        )
        self.rows = rows if scores is None else replace(rows, scores=scores)
        return solution, route

    def _set_up(self, equation: Equation) -> tuple[Solver, sparse.csc_array, Laplacian]:
        settings = equation.settings
        with stage("setup"):
            if is_wide(equation.n_columns):
                self.graph = by_clusters(self.graph)
            laplacian = make_laplacian(self.graph, settings.laplacian, equation.eta)
            sigma, rhs = equation.terms(self.rows.keys, self.rows.reached, laplacian)
            system = System(laplacian, sigma, settings.power)
            solver = set_up_solver(
                system, settings.solver, settings.tol, settings.max_iter, equation.n_columns
            )
        return solver, rhs, laplacian

    def _solve_system(self, equation: Equation) -> tuple[Solution, str]:
        (solver, rhs, laplacian), reached = self._set_up(equation), self.rows.reached
        with stage("solve"):
            if not isinstance(solver, IterativeSolver):
                self.restart = None
                return solver.solve(rhs), solver.route
            guess = self.restart.guess(equation, laplacian, reached) if self.restart else None
            smoothest = Restart.smoothest(laplacian, equation.n_columns)
            del laplacian  # the peak of the memory follows
            solution, route = solver.solve(rhs, guess), solver.route
            del solver, guess
            self.restart = Restart.keep(solution.values, smoothest, reached, self.labels)
            return solution, route

    def read(self, step: Callable[[Part], T]) -> list[T]:
        return self.rows.map(step)

    def write(self, step: Callable[[Part], T]) -> list[T]:
        return self.rows.map(step)

    def edges(self, keys: Array) -> sparse.csr_array:
        return with_keys(
            self.graph.weights[self.graph.rank[keys]], self.graph.order, self.graph.n_rows
        )

    def unify_copies(self) -> None:
        rows = self.rows
        copies = np.flatnonzero(rows.originals != rows.keys)
        rows.values[copies] = rows.values[rows.originals[copies]]

    def smooth(self, pull: float) -> None:
        _smooth(self.rows.values, smoothing.random_walk(self.graph.weights), self.graph.rank, pull)


class WideEngine(LocalEngine):
    """For many classes. It keeps each row's `Likeliest`, and no scores."""

    keeps_scores = False

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        solver, rhs, _ = self._set_up(equation)
        n_classes, self.restart = len(equation.prior), None
        influence = Likeliest.create(len(self.rows), n_classes)
        with stage("solve"):
            solution = solver.solve(rhs[:, n_classes - 1 :])
            others = solution.values[:, 1:]
            for columns in row_slices(n_classes, 1, _WIDE_BATCH):
                progress(f"class {columns.start:,} of {n_classes:,}")
                part = solver.solve(rhs[:, columns])
                influence.add_columns(columns.start, part.values)
                solution = join_solutions(solution, part)
        # The classes' columns came last, and one of them twice.
        residuals = np.append(solution.residuals[-n_classes:], solution.residuals[1:-n_classes])
        self.rows = self.rows.with_solution(
            (influence, *equation.split_rest(others, self.rows.degree)), solution.noise
        )
        return replace(solution, residuals=residuals), solver.route

    def write(self, step: Callable[[Part], T]) -> list[T]:
        def and_keep(piece: Part) -> T:
            result = step(piece)
            self.rows.values[piece.keys] = piece.values
            return result

        return self.rows.map(and_keep)

    def unify_copies(self) -> None:
        kept = self.rows.values
        for column in (kept.codes, kept.largest, kept.total):
            column[:] = column[self.rows.originals]

    def smooth(self, pull: float) -> None:
        votes, walk = self.rows.values, smoothing.random_walk(self.graph.weights)
        smoothed = Likeliest.create(*votes.shape)
        for columns in row_slices(votes.n_classes, 1, _WIDE_BATCH):
            block = votes.columns(columns)
            _smooth(block, walk, self.graph.rank, pull)
            smoothed.add_columns(columns.start, block)
        self.rows = replace(self.rows, values=smoothed)


def _smooth(values: Array, walk: sparse.csr_array, rank: Array, pull: float) -> None:
    ones = np.ones(len(rank))

    def smooth_batch(columns: slice) -> None:
        now = start = blocks.gather(values, columns, rank, ones, np.float32)
        buffers = blocks.like(start), blocks.like(start)
        for turn in range(smoothing.N_STEPS):
            smoothing.step(buffers[turn % 2], walk, pull, now, start)
            now = buffers[turn % 2]
        blocks.scatter(values, columns, rank, ones, now)

    list(over_batches(smooth_batch, *values.shape))
