"""Θ = (Lᵖ + Σ)⁻¹ as a SciPy operator."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..inputs.intake import refuse_entries
from ..inputs.names import in_row_order
from ..runtime.arrays import Array
from ..runtime.messages import InputError
from ..runtime.parameters import SOLVER_PARAMETERS, Settings, takes
from ..runtime.threads import using_threads
from ..solver import check_convergence, set_up_solver
from ..solver.approximate_inverse import ApproximateInverse
from ..solver.blocks import explicit
from ..solver.grounded import GroundedGraph, ground_laplacian
from ..solver.iterative import unit_scale
from ..solver.operator import InverseOperator, checked_columns
from ..solver.refinement import RefinedSolver
from ..solver.system import Solver, System
from .build import as_graph, unwrap
from .ordering import permuted
from .weighted import PAPER_ETA, WeightedGraph, make_laplacian


class Theta(InverseOperator):
    """What `theta` returns. After each application, it holds that solve's figures.

    Attributes
    ----------
    residuals : ndarray of shape (n_columns,)
    iterations : int
    status : "converged", "iteration_limit" or "stalled"
    route : str
    """

    def __init__(
        self, graph: WeightedGraph, sigma: Array, settings: Settings, knob: str = "eta"
    ) -> None:
        """Set up the solver.

        `knob` is the parameter by which the user can make the system easier to solve.
        """
        super().__init__(graph.n_rows)
        self._settings, self._names, self._knob = settings, graph.names, knob
        with using_threads(settings.n_jobs):
            laplacian = make_laplacian(graph, settings.laplacian, float(settings.eta))
            self._solver = _set_up(System(laplacian, sigma, settings.power), settings)
        self.route = self._solver.route

    def _matmat(self, X: Any) -> Array:
        X = in_row_order(X, self._names, self.shape[0], "B")
        block = checked_values(X, self.shape[0], "The right-hand side")
        if not block.shape[1]:
            return np.empty(block.shape)
        # Each column is solved at a size near 1. Scaling by a power of two is exact.
        exponents = np.frexp(np.maximum(block.max(axis=0), -block.min(axis=0)))[1]
        with using_threads(self._settings.n_jobs):
            solution = self._solver.solve(np.ldexp(block, -exponents, order="C"))
        self._record(solution)
        check_convergence(solution, self._settings, self._knob)
        return np.ldexp(solution.values, exponents, out=solution.values)


def _set_up(system: System, settings: Settings) -> Solver:
    """Set up a solver.

    At power 1 it works as `LaplacianSolver` does, until the true residual is small.
    """
    if system.power > 1 or settings.solver == "dense":
        return set_up_solver(system, settings.solver, settings.tol, settings.max_iter)
    laplacian, multigrid = system.laplacian, settings.solver != "cg"
    sigma = system.sigma[laplacian.order]
    matrix = permuted(explicit(laplacian) + sparse.diags_array(sigma), laplacian.rank)
    graph = ground_laplacian(laplacian, sigma)
    # A row without edges has no ground of its own, and any will do.
    graph = GroundedGraph(graph.weights, np.where(np.isinf(graph.ground), 1.0, graph.ground))
    scale = unit_scale(laplacian.diagonal, sigma)
    inverse = ApproximateInverse(graph, laplacian.order, scale, multigrid)
    route = "amg" if multigrid else "cg"
    return RefinedSolver(matrix, inverse, None, settings.tol, settings.max_iter, route)


@takes(("laplacian", "eta", "power", *SOLVER_PARAMETERS, "n_jobs"), eta=PAPER_ETA)
def theta(graph: Any, sigma: Any, **parameters: Any) -> Theta:
    """Set up Θ = (Lᵖ + Σ)⁻¹ for a graph, as a SciPy operator.

    For a matrix of your own, such as a Laplacian, use `LaplacianSolver`.

    Parameters
    ----------
    graph : Graph, networkx graph, sparse matrix of weights, or features
    sigma : float or array-like of shape (n_rows,)
        The diagonal of Σ.
    **parameters
        Those of `CLGC` that make and solve the system.

    Returns
    -------
    scipy.sparse.linalg.LinearOperator
        ``operator @ B`` takes a vector or a block of columns, in your own row order. Afterwards the
        operator has that solve's `residuals`, `iterations`, `status` and `route`.

    Examples
    --------
    >>> operator = theta([[0.0], [1.0], [3.0]], 0.5, laplacian="unnormalized", eta=1)
    >>> (operator @ [1, 1, 1]).round(3).tolist()
    [2.0, 2.0, 2.0]
    """
    settings = Settings.checked(**parameters)
    if isinstance(settings.eta, str):
        raise InputError('eta="auto" goes by labels, and theta has none. Give a number from 1.')
    weighted = unwrap(as_graph(graph, settings.n_jobs))
    if np.ndim(sigma) == 0:
        sigma = np.full(weighted.n_rows, sigma)
    sigma = in_row_order(sigma, weighted.names, weighted.n_rows, "sigma")
    diagonal = checked_values(sigma, weighted.n_rows, "sigma")
    if diagonal.shape[1] != 1:
        raise InputError("sigma must be a number, or one number a row: the diagonal of Σ.")
    refuse_entries(diagonal, lambda values: values < 0, "sigma is negative", "Use 0 or more.")
    _refuse_singular(weighted, diagonal[:, 0], settings)
    return Theta(weighted, diagonal[:, 0].copy(), settings)


def checked_values(values: Any, n_rows: int, name: str) -> Array:
    """Return values by row as finite float64 columns."""
    cure = "Fill it in. If values are known in some rows only, use GraphRegressor or harmonic."
    return checked_columns(values, n_rows, name, cure)


def _refuse_singular(graph: WeightedGraph, sigma: Array, settings: Settings) -> None:
    """Refuse a singular system, and name the islands that make it so.

    At η = 1 every island needs some Σ; else only a lone row of the unnormalised L does.
    """
    if sigma.all() or (settings.eta != 1 and settings.laplacian == "normalized"):
        return
    is_lone = graph.degree[graph.rank] == 0
    island, at_risk = np.arange(graph.n_rows), is_lone
    if settings.eta == 1:
        island = connected_components(graph.weights, directed=False)[1][graph.rank]
        at_risk = ~is_lone | (settings.laplacian == "unnormalized")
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
