"""The engine for a problem in this process's memory."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np
from scipy import sparse

from ..decision import smoothing
from ..decision.sample import draw_partners
from ..decision.table import Part
from ..graph.laplacian import hops_to, make_laplacian
from ..graph.weighted import by_clusters
from ..linalg import blocks
from ..linalg.batching import is_wide, over_batches
from ..runtime.messages import stage
from ..solvers import prepare
from ..solvers.iterative import IterativeSolver
from ..system import Array, Solution, System
from .equation import Equation
from .kernel_methods import fit_kernel
from .problem import Problem
from .restart import Restart

T = TypeVar("T")


class LocalEngine:
    """Its rows are in the user's order, and their keys are their numbers."""

    reached: Array
    rows: Part

    def __init__(self, problem: Problem, restart: Restart | None = None) -> None:
        self.restart = restart
        self.problem = problem
        self.graph = problem.graph
        self.labels = problem.labels
        self.given_graph = problem.graph.options.precomputed
        self.walks: dict[int, sparse.csr_array] = {}  # by exponent

    def count_hops(self) -> Array:
        hops = hops_to(self.graph, self.labels.effective.rows)
        self.reached = hops >= 0
        return np.bincount(hops[self.reached])

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        keys = np.arange(self.graph.n_rows, dtype=np.int32)
        scores = None
        if equation.settings.method.learner:
            self.problem = self.problem.with_coordinates()
            scores, solution, route = fit_kernel(self.problem, equation)
        else:
            solution, route = self._solve_system(equation, keys)
            self.problem = self.problem.with_coordinates()
        graph, coordinates = self.graph, self.problem.graph.coordinates
        solved = equation.split(solution.values, graph.degree[graph.rank])
        rows = Part.of(keys, graph.originals, coordinates, self.reached, solved, solution.noise)
        self.rows = rows if scores is None else replace(rows, scores=scores)
        return solution, route

    def _solve_system(self, equation: Equation, keys: Array) -> tuple[Solution, str]:
        settings = equation.settings
        with stage("setup"):
            if is_wide(equation.n_columns):
                self.graph = by_clusters(self.graph)
            laplacian = make_laplacian(self.graph, settings.laplacian, equation.eta)
            sigma, rhs = equation.terms(keys, self.reached, laplacian)
            system = System(laplacian, sigma, settings.power)
            solver = prepare(
                system, settings.solver, settings.tol, settings.max_iter, equation.n_columns
            )
        with stage("solve"):
            if not isinstance(solver, IterativeSolver):
                self.restart = None
                return solver.solve(rhs), solver.route
            guess = self.restart.guess(equation, laplacian, self.reached) if self.restart else None
            smoothest = Restart.smoothest(laplacian, equation.n_columns)
            del laplacian, system, sigma  # the peak of the memory follows
            solution, route = solver.solve(rhs, guess), solver.route
            del solver, guess
            self.restart = Restart.of(solution.values, smoothest, self.reached, self.labels)
            return solution, route

    def read(self, step: Callable[[Part], T]) -> list[T]:
        return self.rows.map(step)

    write = read

    def partners(self, keys: Array) -> Array:
        graph = self.graph
        return draw_partners(graph.weights[graph.rank[keys]], keys, graph.order)

    def unify_copies(self) -> None:
        rows = self.rows
        copies = np.flatnonzero(rows.originals != rows.keys)
        rows.values[copies] = rows.values[rows.originals[copies]]

    def smooth(self, n_steps: int, pull: float, exponent: int) -> None:
        graph, values = self.graph, self.rows.values
        ones = np.ones(graph.n_rows)
        if exponent not in self.walks:
            self.walks[exponent] = smoothing.random_walk(graph.weights, exponent)
        walk = self.walks[exponent]

        def smooth_batch(columns: slice) -> None:
            now = start = blocks.gather(values, columns, graph.rank, ones, np.float32)
            buffers = blocks.like(start), blocks.like(start)
            for turn in range(n_steps):
                smoothing.step(buffers[turn % 2], walk, pull, now, start)
                now = buffers[turn % 2]
            blocks.scatter(values, columns, graph.rank, ones, now)

        list(over_batches(smooth_batch, *values.shape))
