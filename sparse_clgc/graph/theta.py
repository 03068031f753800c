"""Θ = (Lᵖ + Σ)⁻¹ as a SciPy operator."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator

from ..runtime.arrays import Array, as_dense
from ..runtime.messages import InputError, as_input_error
from ..runtime.parameters import SOLVER_PARAMETERS, Settings, takes
from ..runtime.threads import using_threads
from ..solver import check_convergence, set_up_solver
from ..solver.system import System
from .build import as_graph, unwrap
from .intake import refuse_entries
from .names import in_row_order
from .weighted import PAPER_ETA, WeightedGraph, make_laplacian


class Theta(LinearOperator):
    """What `theta` returns. After each application, it holds that solve's figures.

    Attributes
    ----------
    residuals : ndarray of shape (n_columns,)
    iterations : int
    status : "converged", "iteration_limit" or "stalled"
    route : str
    """

    def __init__(self, graph: WeightedGraph, sigma: Array, settings: Settings) -> None:
        super().__init__(np.float64, (graph.n_rows, graph.n_rows))
        self._settings, self._names = settings, graph.names
        with using_threads(settings.n_jobs):
            laplacian = make_laplacian(graph, settings.laplacian, float(settings.eta))
            system = System(laplacian, sigma, settings.power)
            self._solver = set_up_solver(system, settings.solver, settings.tol, settings.max_iter)
        self.route = self._solver.route
        self.residuals = np.empty(0)
        self.iterations = 0
        self.status: str | None = None

    def dot(self, x: Any) -> Any:
        if isinstance(x, LinearOperator) or np.isscalar(x):
            return super().dot(x)
        return self._matmat(x).reshape(np.shape(x))

    def _matmat(self, X: Any) -> Array:
        X = in_row_order(X, self._names, self.shape[0], "B")
        block = checked_values(X, self.shape[0], "The right-hand side")
        if not block.shape[1]:
            return np.empty(block.shape)
        with using_threads(self._settings.n_jobs):
            solution = self._solver.solve(block)
        self.residuals = solution.residuals
        self.iterations = solution.iterations
        self.status = solution.status.name.lower()
        check_convergence(solution, self._settings)
        return solution.values

    @property
    def report(self) -> dict[str, Any]:
        """Its last solve, as `report_` has it."""
        figures = {"iterations": self.iterations, "residuals": self.residuals.tolist()}
        return {"solver": self.route, "status": self.status, **figures}

    def _adjoint(self) -> "Theta":
        return self

    _transpose = _adjoint


@takes(("laplacian", "eta", "power", *SOLVER_PARAMETERS, "n_jobs"), eta=PAPER_ETA)
def theta(graph: Any, sigma: Any, **parameters: Any) -> Theta:
    """Θ = (Lᵖ + Σ)⁻¹ as a `scipy.sparse.linalg.LinearOperator`, set up once.

    `graph` is a `Graph`, a networkx graph or features. `sigma` is Σ's diagonal: one number, or
    one a row. The other parameters are those of `CLGC`. ``theta(...) @ B`` takes a vector or a
    block of columns, in your own row order.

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
    """A vector or a matrix, as finite float64 columns."""
    if np.iscomplexobj(values):
        raise InputError(f"{name} is complex. Pass its real and imaginary parts as columns.")
    with as_input_error(f"{name} must hold numbers: "):
        block = np.asarray(as_dense(values), np.float64)
    if block.ndim not in (1, 2) or len(block) != n_rows:
        raise InputError(
            f"{name} has the shape {block.shape}, and the graph has {n_rows:,} rows. Give one "
            "value a row, or one row of values a row."
        )
    block = np.ascontiguousarray(block.reshape(n_rows, -1) if block.ndim == 1 else block)
    cure = "Fill it in; for values that are known in some rows only, use GraphRegressor."
    refuse_entries(block, lambda some: ~np.isfinite(some), f"{name} has NaN or infinity", cure)
    return block


def _refuse_singular(graph: WeightedGraph, sigma: Array, settings: Settings) -> None:
    """At η = 1 every island needs some Σ; else only a lone row of the unnormalised L does."""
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
            'Give a row of each some sigma, or use laplacian="normalized" with an eta above 1.'
        )
