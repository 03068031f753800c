"""The engine for a problem in this process's memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..core.graph.weighted import by_clusters, hops_to, make_laplacian
from ..core.runtime.arrays import Array, ratio
from ..core.runtime.progress import progress, stage
from ..core.runtime.threads import over_slices, row_slices
from ..core.solver import set_up_solver
from ..core.solver.batches import is_wide, join_solutions
from ..core.solver.iterative import IterativeSolver
from ..core.solver.system import Laplacian, Solution, Solver, Status, System
from ..inputs.data_graph import DataGraph
from ..inputs.labels import Labels
from .classes import Equation
from .kernel_methods import fit_kernel
from .problem import Problem
from .stacking.probabilities import margins
from .stacking.rows import RowBlock, with_keys
from .stacking.sources.network import average_attributes, first_hop, second_hop
from .stacking.top_classes import TopClasses

T = TypeVar("T")
# Up to here the copy is smaller than the solver's blocks, which are freed before it is made.
_MOST_COLUMNS = 32
# A model holds the copy for as long as it lives: at most 128 MB.
_MOST_CELLS = 1 << 25
_WIDE_BATCH = 384  # columns: the fewest of which two threads take whole blocks
_WIDE_BLOCK = 512  # rows that are decided together, among their likeliest classes
# A smaller solution takes a fraction of a second, so a rough solve would save nothing.
_FEWEST_ROUGH_CELLS = 2_000_000
_MOST_UNCLEAR = 0.001  # of the rows, after a rough solve


@dataclass(frozen=True)
class WarmStart:
    """A solution that is kept as the first guess of `refit` and `extend`."""

    # The solution over L's smoothest vector. That hardly moves when a row's degree does.
    smooth: Array
    reached: Array
    labels: Labels

    @staticmethod
    def smoothest(laplacian: Laplacian, n_columns: int) -> Array | None:
        """Return L's smoothest vector, or None if the solution is too large to keep."""
        if n_columns > _MOST_COLUMNS or n_columns * len(laplacian.order) > _MOST_CELLS:
            return None
        return laplacian.near_null[laplacian.rank]

    @classmethod
    def keep(
        cls, solved: Array, smoothest: Array | None, reached: Array, labels: Labels
    ) -> "WarmStart | None":
        if smoothest is None:
            return None
        factors = ratio(np.ones(1), smoothest)
        smooth = np.empty(solved.shape, np.float32)
        with np.errstate(over="ignore"):  # the solver sets such a guess aside
            np.multiply(solved, factors[:, None], out=smooth)
        return cls(smooth, reached, labels.effective)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle as None, since a warm start is not worth a larger pickle."""
        return type(None), ()

    def guess(self, equation: Equation, laplacian: Laplacian, reached: Array) -> Array | None:
        """Guess the solution for the same rows and any new ones.

        A new row starts at the mean of its neighbours.
        """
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
        """Tell whether all old labels still stand. A lost one would leave a trace in the guess."""
        _, among_labels = labels.find(self.labels.rows)
        return np.array_equal(labels.codes[among_labels], self.labels.codes)


def describe_rows(
    graph: DataGraph, labels: Labels | None, reached: Array, weak_scores: Array | None = None
) -> RowBlock:
    """Gather all that the sources read, but for the solve."""
    linked = None
    if labels and graph.lists is None:  # a network, whose edges need not join like rows
        first = first_hop(graph.weights, graph.order, labels)
        linked = second_hop(graph.weights, graph.order, first, labels)[graph.rank]
    return RowBlock.create(
        graph.n_rows,
        keys=np.arange(graph.n_rows, dtype=np.int32),
        random_rank=graph.random_rank,
        originals=graph.originals,
        degree=graph.degree[graph.rank],
        reached=reached,
        coordinates=graph.coordinates,
        linked_labels=linked,
        weak_scores=weak_scores,
        **average_attributes(graph),
    )


class LocalEngine:
    """The engine that holds all rows in one `RowBlock`, in the user's order."""

    keeps_scores = True
    can_solve_later = True
    rows: RowBlock

    def __init__(
        self,
        problem: Problem,
        warm_start: WarmStart | None = None,
        labels: Labels | None = None,
        weak_scores: Array | None = None,
    ) -> None:
        """Take a problem to solve.

        `labels` stand in for the problem's own, if pseudo-labels have joined those.
        """
        self.weak_scores = weak_scores
        self.warm_start = warm_start
        self.problem = problem
        self.graph = problem.graph
        self.labels = problem.labels if labels is None else labels
        self.given_graph = problem.graph.options.precomputed
        self.projection = problem.graph.projection

    def count_hops(self) -> Array:
        hops = hops_to(self.graph, self.labels.effective.rows)
        self.rows = describe_rows(self.graph, self.labels.effective, hops >= 0, self.weak_scores)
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
                system, settings.solver, settings.solving.tol, settings.max_iter, equation.n_columns
            )
        return solver, rhs, laplacian

    def _solve_system(self, equation: Equation) -> tuple[Solution, str]:
        (solver, rhs, laplacian), reached = self._set_up(equation), self.rows.reached
        with stage("solve"):
            if not isinstance(solver, IterativeSolver):
                self.warm_start = None
                return solver.solve(rhs), solver.route
            guess = self.warm_start.guess(equation, laplacian, reached) if self.warm_start else None
            smoothest = WarmStart.smoothest(laplacian, equation.n_columns)
            del laplacian  # the peak of the memory follows
            history = []
            if _may_be_rough(equation, solver, rhs):
                solution = solver.solve_roughly(rhs, guess)
                guess, history = solution.values, solution.history
                leads = _leads(guess[:, : len(equation.prior)])
                self.keeps_scores = not _is_clear(leads, solution, reached)
            if self.keeps_scores:  # it goes on from any rough solution
                solution = solver.solve(rhs, guess)
                history = history + solution.history
                solution = replace(solution, iterations=len(history), history=history)
            route = solver.route
            del solver, guess
            self.warm_start = WarmStart.keep(solution.values, smoothest, reached, equation.labels)
            return replace(solution, values=solution.values.astype(np.float64, copy=False)), route

    def read(self, step: Callable[[RowBlock], T]) -> list[T]:
        return self.rows.map(step)

    def select(self, step: Callable[[RowBlock], T]) -> list[T]:
        return [step(self.rows)]

    def write(self, step: Callable[[RowBlock], T]) -> list[T]:
        return self.rows.map(step)

    def edges(self, keys: Array) -> sparse.csr_array:
        return with_keys(
            self.graph.weights[self.graph.rank[keys]], self.graph.order, self.graph.n_rows
        )

    def unify_copies(self) -> None:
        rows = self.rows
        copies = np.flatnonzero(rows.originals != rows.keys)
        rows.values[copies] = rows.values[rows.originals[copies]]


class WideEngine(LocalEngine):
    """The engine for many classes. It keeps each row's `TopClasses`, and no scores."""

    keeps_scores = False

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        solver, rhs, _ = self._set_up(equation)
        n_classes, self.warm_start = len(equation.prior), None
        with stage("solve"):
            is_solved = False
            if isinstance(solver, IterativeSolver) and _may_be_rough(equation, solver, rhs):
                solve: Callable[[sparse.csc_array], Solution] = solver.solve_roughly
                influence, solution = _keep_top_classes(solve, rhs[:, :n_classes])
                leads = influence.largest[:, 0] - influence.largest[:, 1]
                is_solved = _is_clear(leads, solution, self.rows.reached)
            if not is_solved:
                solve = solver.solve
                influence, solution = _keep_top_classes(solve, rhs[:, :n_classes])
            # The last class comes along, so that there is a column even without v and the folds.
            others = solve(rhs[:, n_classes - 1 :])
        rest = equation.split_rest(others.values[:, 1:].astype(np.float64), self.rows.degree)
        solution = join_solutions(solution, replace(others, residuals=others.residuals[1:]))
        self.rows = self.rows.with_solution((influence, *rest), solution.noise)
        return solution, solver.route

    def write(self, step: Callable[[RowBlock], T]) -> list[T]:
        """Run a step on blocks of rows that have the same likeliest classes, as `TopClasses`."""
        rows = self.rows
        order = np.argsort(np.where(rows.reached, rows.values.codes[:, 0], -1), kind="stable")

        def run(some: slice) -> T:
            block = rows.copy_rows(keys := np.sort(order[some]))
            result = step(block)
            rows.write_back(keys, block)
            return result

        return over_slices(run, len(rows), 1, _WIDE_BLOCK)

    def unify_copies(self) -> None:
        self.rows.values[:] = self.rows.values.take(self.rows.originals)


def _may_be_rough(equation: Equation, solver: IterativeSolver, rhs: sparse.csc_array) -> bool:
    """Tell whether to try a rough solve for the labels. `scores_` then takes a solve of its own."""
    settings, is_large = equation.settings, np.prod(rhs.shape) >= _FEWEST_ROUGH_CELLS
    is_left_to_us = settings.decision == "auto" and settings.tol == "auto"
    return bool(is_large) and is_left_to_us and solver.suits_single_precision(rhs)


def _leads(influence: Array) -> Array:
    return np.concatenate(over_slices(lambda rows: margins(influence[rows]), *influence.shape))


def _is_clear(leads: Array, solution: Solution, reached: Array) -> bool:
    """Tell whether a solution's error is less than its best class's lead in nearly every row."""
    is_unclear = reached & ~(leads > solution.noise)
    return solution.status is Status.CONVERGED and float(np.mean(is_unclear)) <= _MOST_UNCLEAR


def _keep_top_classes(
    solve: Callable[[sparse.csc_array], Solution], rhs: sparse.csc_array
) -> tuple[TopClasses, Solution]:
    """Solve for a few hundred classes at a time, and keep each row's largest entries."""
    influence, parts = TopClasses.create(*rhs.shape), []
    for columns in row_slices(rhs.shape[1], 1, _WIDE_BATCH):
        progress(f"class {columns.start:,} of {rhs.shape[1]:,}")
        part = solve(rhs[:, columns])
        influence.add_columns(columns.start, part.values)
        parts.append(replace(part, values=np.empty(0)))
        del part
    return influence, reduce(join_solutions, parts)
