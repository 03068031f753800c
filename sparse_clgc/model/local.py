"""The engine for a problem in this process's memory."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..core.graph.weighted import by_clusters, hops_to, make_laplacian
from ..core.runtime.arrays import Array, copied, take_rows
from ..core.runtime.limits import forget
from ..core.runtime.progress import progress, stage
from ..core.runtime.threads import over_slices, row_slices
from ..core.solver import set_up_solver
from ..core.solver.batches import is_wide, join_solutions
from ..core.solver.iterative import ROUGH_TOLS, IterativeSolver
from ..core.solver.system import Solution, Solver, Status, System
from ..inputs.labels import Labels
from .classes import Equation
from .kernel_methods import fit_kernel
from .problem import Problem
from .stacking.probabilities import margins
from .stacking.rows import Answers, RowBlock, SolvedBlock
from .stacking.sources.network import average_attributes, first_hop, second_hop
from .stacking.store import with_keys
from .stacking.top_classes import TopClasses

T = TypeVar("T")
_MOST_COLUMNS = 4096  # that a linear model can take in a few seconds
_WIDE_BATCH = 384  # columns: the fewest of which two threads take whole blocks
_WIDE_BLOCK = 512  # rows that are decided together, among their likeliest classes
# A smaller solution takes a fraction of a second, so a rough solve would save nothing.
_FEWEST_ROUGH_CELLS = 2_000_000
_MOST_UNCLEAR = 0.001  # of the rows, after a rough solve


def describe_rows(
    problem: Problem,
    labels: Labels | None,
    reached: Array,
    weak_scores: Array | None = None,
    lazily: bool = False,
) -> RowBlock:
    """Gather all that the sources read, but for the solve.

    With `lazily`, the coordinates may still be `LazyCoordinates`.
    """
    graph, linked = problem.graph, None
    if labels and graph.lists is None:  # a network, whose edges need not join like rows
        first = first_hop(graph.weights, graph.order, labels)
        linked = take_rows(second_hop(graph.weights, graph.order, first, labels), graph.rank)
    coordinates: Any = graph.points if lazily else graph.coordinates
    rows = RowBlock(
        keys=np.arange(graph.n_rows, dtype=np.int32),
        random_rank=graph.random_rank,
        originals=graph.originals,
        degree=graph.degree[graph.rank],
        reached=reached,
        inputs=average_attributes(graph),
    )
    return rows.with_inputs(
        coordinates=coordinates,
        features=_all_columns(problem),
        linked_labels=linked,
        weak_scores=weak_scores,
    )


def _all_columns(problem: Problem) -> Array | None:
    """Return the features, if there are more labels than the principal axes could make use of.

    So many labels can find a column that varies too little to be among those axes.
    """
    X, projection = problem.features, problem.graph.projection
    if not isinstance(X, np.ndarray) or projection is None or projection.axes is None:
        return None
    return X if len(problem.labels.rows) > X.shape[1] and X.shape[1] <= _MOST_COLUMNS else None


class LocalEngine:
    """The engine that holds all rows in one `RowBlock`, in the user's order."""

    keeps_scores = True
    can_solve_later = True
    rows: Any  # a `RowBlock`, and after the solve a `SolvedBlock`
    answers: Answers

    def __init__(
        self,
        problem: Problem,
        labels: Labels | None = None,
        weak_scores: Array | None = None,
    ) -> None:
        """Take a problem to solve.

        `labels` stand in for the problem's own, if pseudo-labels have joined those.
        """
        self.weak_scores = weak_scores
        self.problem = problem
        self.graph = problem.graph
        self.labels = problem.labels if labels is None else labels
        self.given_graph = problem.graph.options.precomputed
        self.projection = problem.graph.projection

    def count_hops(self) -> Array:
        labels = self.labels.effective
        hops = hops_to(self.graph, labels.rows)
        self.rows = describe_rows(self.problem, labels, hops >= 0, self.weak_scores, lazily=True)
        return np.bincount(hops[hops >= 0])

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        scores = None
        if equation.settings.method.learner:
            scores, solution, route = fit_kernel(self.problem, equation)
        else:
            solution, route = self._solve_system(equation)
        self._keep(equation.split(solution.values, self.rows.degree), solution.noise, scores)
        return solution, route

    def _keep(
        self, solved: tuple[Any, Array, Array], noise: Array | None, scores: Array | None = None
    ) -> None:
        """Add the solution to the rows, and all that has waited for the solver's memory."""
        rows = self.rows.with_inputs(coordinates=self.graph.coordinates)
        self.rows = SolvedBlock.of(rows, solved, noise)
        self.answers = Answers.make_room(self.rows, scores)

    def _set_up(self, equation: Equation) -> tuple[Solver, sparse.csc_array]:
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
        forget(self.graph, "degree", "rank")  # the rows and the solver have their own
        return solver, rhs

    def _solve_system(self, equation: Equation) -> tuple[Solution, str]:
        solver, rhs = self._set_up(equation)
        route = solver.route
        with stage("solve"):
            if not (isinstance(solver, IterativeSolver) and _may_be_rough(equation, solver, rhs)):
                return solver.solve(rhs), route
            solution = self._solve_until_clear(solver, rhs, len(equation.prior))
            del solver  # its memory makes room for the copy in float64
            if not self.keeps_scores:
                solution = replace(solution, values=copied(solution.values, np.float64))
            return solution, route

    def _solve_until_clear(
        self, solver: IterativeSolver, rhs: sparse.csc_array, n_classes: int
    ) -> Solution:
        """Solve ever more precisely, until the error is too small to change the labels."""
        values: Any = None
        history: list[float] = []
        for tol in ROUGH_TOLS:
            solution = solver.solve_roughly(rhs, tol, values)
            values, history = solution.values, history + solution.history
            if _is_clear(_leads(values[:, :n_classes]), solution, self.rows.reached):
                self.keeps_scores = False
                break
            del solution
        else:
            values = copied(values, np.float64)
            solution = solver.solve(rhs, values)
            history += solution.history
        return replace(solution, iterations=len(history), history=history)

    def read(self, step: Callable[[Any], T]) -> list[T]:
        return self.rows.map(step)

    def select(self, step: Callable[[Any], T]) -> list[T]:
        return [step(self.rows)]

    def write(self, step: Callable[[SolvedBlock, Answers], T]) -> list[T]:
        return self.rows.over_pieces(lambda piece: step(self.rows[piece], self.answers[piece]))

    def edges(self, keys: Array) -> sparse.csr_array:
        return with_keys(
            self.graph.weights[self.graph.rank[keys]], self.graph.order, self.graph.n_rows
        )

    def unify_copies(self) -> None:
        originals, probabilities = self.rows.originals, self.answers.probabilities
        copies = np.flatnonzero(originals != self.rows.keys)
        probabilities[copies] = probabilities[originals[copies]]


class WideEngine(LocalEngine):
    """The engine for many classes. It keeps each row's `TopClasses`, and no scores."""

    keeps_scores = False

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        solver, rhs = self._set_up(equation)
        n_classes = len(equation.prior)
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
        route = solver.route
        del solver, solve
        self._keep((influence, *rest), solution.noise)
        return solution, route

    def write(self, step: Callable[[SolvedBlock, Answers], T]) -> list[T]:
        """Run a step on blocks of rows that have the same likeliest classes, as `TopClasses`."""
        rows = self.rows
        order = np.argsort(np.where(rows.reached, rows.influence.codes[:, 0], -1), kind="stable")

        def run(some: slice) -> T:
            answers = self.answers.take(keys := np.sort(order[some]))
            result = step(rows.take(keys), answers)
            self.answers[keys] = answers
            return result

        return over_slices(run, len(rows), 1, _WIDE_BLOCK)

    def unify_copies(self) -> None:
        probabilities = self.answers.probabilities
        probabilities[:] = probabilities.take(self.rows.originals)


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
