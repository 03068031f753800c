"""Θ = (Lᵖ + Σ)⁻¹ as a SciPy operator, and the averages over a graph that are made of it."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .graph.ordering import permuted
from .graph.weighted import WeightedGraph, make_laplacian
from .options import SolveOptions
from .runtime.arrays import Array, unit_rows
from .runtime.errors import InputError
from .runtime.threads import using_threads
from .solver import check_convergence, set_up_solver
from .solver.approximate_inverse import ApproximateInverse
from .solver.blocks import explicit
from .solver.grounded import GroundedGraph, ground_laplacian
from .solver.iterative import unit_scale
from .solver.linear_maps import InverseOperator, checked_columns
from .solver.null_space import find_floating
from .solver.operator import LaplacianSolver
from .solver.refinement import RefinedSolver
from .solver.system import Solver, System
from .solver.user_matrix import MatrixGraph

_BATCHES, _WIDTH = 8, 16  # of the noise that `diffusion_embedding` smooths


class Theta(InverseOperator):
    """The operator Θ. After each application, it holds that solve's figures.

    Attributes
    ----------
    residuals : ndarray of shape (n_columns,)
    iterations : int
    status : "converged", "iteration_limit" or "stalled"
    route : str
    """

    def __init__(
        self,
        graph: WeightedGraph,
        sigma: Array,
        eta: float,
        options: SolveOptions,
        n_jobs: int | None = -1,
        knob: str = "eta",
    ) -> None:
        """Set up the solver.

        `knob` is the parameter by which the user can make the system easier to solve.
        """
        super().__init__(graph.n_rows)
        self._options, self._n_jobs, self._knob = options, n_jobs, knob
        with using_threads(n_jobs):
            laplacian = make_laplacian(graph, options.laplacian, eta)
            self._solver = _set_up(System(laplacian, sigma, options.power), options)
        self.route = self._solver.route

    def _apply(self, columns: Any) -> Array:
        block = checked_values(columns, self.shape[0], "The right-hand side")
        if not block.shape[1]:
            return np.empty(block.shape)
        # Each column is solved at a size near 1. Scaling by a power of two is exact.
        exponents = np.frexp(np.maximum(block.max(axis=0), -block.min(axis=0)))[1]
        with using_threads(self._n_jobs):
            solution = self._solver.solve(np.ldexp(block, -exponents, order="C"))
        self._record(solution)
        check_convergence(solution, self._options, self._knob)
        return np.ldexp(solution.values, exponents, out=solution.values)


def _set_up(system: System, options: SolveOptions) -> Solver:
    """Set up a solver.

    At power 1 it works as `LaplacianSolver` does, until the true residual is small.
    """
    if system.power > 1 or options.solver == "dense":
        return set_up_solver(system, options.solver, options.tol, options.iteration_limit)
    laplacian, multigrid = system.laplacian, options.solver != "cg"
    sigma = system.sigma[laplacian.order]
    matrix = permuted(explicit(laplacian) + sparse.diags_array(sigma), laplacian.rank)
    graph = ground_laplacian(laplacian, sigma)
    # A row without edges has no ground of its own, and any will do.
    graph = GroundedGraph(graph.weights, np.where(np.isinf(graph.ground), 1.0, graph.ground))
    scale = unit_scale(laplacian.diagonal, sigma)
    inverse = ApproximateInverse(graph, laplacian.order, scale, multigrid)
    route = "amg" if multigrid else "cg"
    return RefinedSolver(matrix, inverse, None, options.tol, options.iteration_limit, route=route)


def checked_values(values: Any, n_rows: int, name: str) -> Array:
    """Return values by row as finite float64 columns."""
    cure = "Fill it in. If values are known in some rows only, use GraphRegressor or harmonic."
    return checked_columns(values, n_rows, name, cure)


def refuse_singular(graph: WeightedGraph, sigma: Array, laplacian: str, eta: float) -> None:
    """Refuse a singular system, and name the islands that make it so.

    At η = 1 every island needs some Σ; else only a lone row of the unnormalised L does.
    """
    if sigma.all() or (eta != 1 and laplacian == "normalized"):
        return
    is_lone = graph.degree[graph.rank] == 0
    island, at_risk = np.arange(graph.n_rows), is_lone
    if eta == 1:
        island = connected_components(graph.weights, directed=False)[1][graph.rank]
        at_risk = ~is_lone | (laplacian == "unnormalized")
    loose = np.flatnonzero(at_risk & (np.bincount(island, sigma)[island] == 0))
    if len(loose):
        _, first, sizes = np.unique(island[loose], return_index=True, return_counts=True)
        named = sorted(zip(loose[first].tolist(), sizes.tolist()))[:5]
        islands = ", ".join(f"that of row {row} ({size:,} rows)" for row, size in named)
        raise InputError(
            f"L + Σ is singular, because sigma is 0 on all of {len(sizes):,} islands: {islands}. "
            'Give a row of each some sigma, or use laplacian="normalized" with an eta above 1. For '
            "the solution of least norm, pass the matrix to LaplacianSolver."
        )


class Averaging:
    """The operator μ (L + μD)⁻¹ D with L = D - W. Its rows are positive and sum to 1."""

    def __init__(
        self, graph: WeightedGraph, mu: float, options: SolveOptions, n_jobs: int | None = -1
    ) -> None:
        degree = graph.degree[graph.rank]
        is_lone = degree == 0
        self._hold = np.where(is_lone, 1.0, mu * degree)[:, None]
        options = replace(options, laplacian="unnormalized", power=1)
        self.theta = Theta(graph, 1.0 * is_lone, 1 + mu, options, n_jobs, knob="mu")

    def __call__(self, block: Array) -> Array:
        return self.theta @ (self._hold * block)


def diffusion_embedding(graph: WeightedGraph, eta: float, rows: Array, seed: int) -> Array:
    """Embed some rows by random noise that is smoothed over the graph. Each gets unit length."""
    rng = np.random.default_rng(seed)
    laplacian = make_laplacian(graph, "unnormalized", max(eta, 1 + 1e-6))
    mass = laplacian.diagonal[laplacian.rank]
    solver = set_up_solver(System(laplacian, 1.0 * (mass == 0)), "amg", 1e-2, 100)

    def smoothed_noise() -> Array:
        values = rng.normal(size=(graph.n_rows, _WIDTH))
        for weight in (np.sqrt(mass), mass):
            values = solver.solve(values * weight[:, None]).values
            values -= values.mean(axis=0)
        return values[rows]

    return unit_rows(np.hstack([smoothed_noise() for _ in range(_BATCHES)]))


def interpolate(
    weights: sparse.csr_array, rows: Array, values: Array, **options: Any
) -> tuple[Array, LaplacianSolver | None]:
    """Solve the Dirichlet problem for checked input. Returns the solver too, if one was needed."""
    result = np.full((weights.shape[0], values.shape[1]), np.nan)
    result[rows] = values
    is_given = np.zeros(len(result), bool)
    is_given[rows] = True
    free = np.flatnonzero(~is_given & ~find_floating(weights, is_given))
    if not len(free):
        return result, None
    # An edge to a given row grounds the free one. A sum of such weights is exact where the
    # difference of two degrees would cancel.
    border = weights[np.flatnonzero(is_given)][:, free].T
    graph = GroundedGraph(weights[free][:, free], border @ np.ones(border.shape[1]))
    matrix = sparse.diags_array(graph.diagonal, format="csr") - graph.weights
    solver = LaplacianSolver(
        MatrixGraph(matrix, graph, graph.ground, np.zeros(len(free), bool)), **options
    )
    # Solving for the distance from the least value makes the result as exact for any offset.
    low, high = values.min(axis=0), values.max(axis=0)
    result[free] = np.minimum(low + solver.solve(border @ (result[is_given] - low)).clip(0), high)
    return result, solver
