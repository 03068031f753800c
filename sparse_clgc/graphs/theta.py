"""`theta`: the operator Θ = (Lᵖ + Σ)⁻¹ of a user's graph."""

from typing import Any

import numpy as np

from ..core.graph.weighted import PAPER_ETA
from ..core.operators import Theta, checked_values, refuse_singular
from ..core.runtime.arrays import Array
from ..core.runtime.entries import refuse_entries
from ..core.runtime.errors import InputError
from ..inputs.data_graph import DataGraph
from ..inputs.names import in_row_order
from ..inputs.parameters import DEFAULT_TOL, SOLVER_PARAMETERS, Settings, takes
from .graph import as_graph


class NamedTheta(Theta):
    """Θ for a user's graph. A right-hand side that names its rows is put in their order."""

    def __init__(self, graph: DataGraph, sigma: Array, settings: Settings) -> None:
        super().__init__(graph, sigma, float(settings.eta), settings.solving, settings.n_jobs)
        self._names = graph.names

    def _apply(self, columns: Any) -> Array:
        return super()._apply(in_row_order(columns, self._names, self.shape[0], "B"))


@takes(("laplacian", "eta", "power", *SOLVER_PARAMETERS, "n_jobs"), eta=PAPER_ETA, tol=DEFAULT_TOL)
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
    weighted = as_graph(graph, settings.n_jobs)
    if np.ndim(sigma) == 0:
        sigma = np.full(weighted.n_rows, sigma)
    sigma = in_row_order(sigma, weighted.names, weighted.n_rows, "sigma")
    diagonal = checked_values(sigma, weighted.n_rows, "sigma")
    if diagonal.shape[1] != 1:
        raise InputError("sigma must be a number, or one number a row: the diagonal of Σ.")
    refuse_entries(diagonal, lambda values: values < 0, "sigma is negative", "Use 0 or more.")
    refuse_singular(weighted, diagonal[:, 0], settings.laplacian, settings.eta)
    return NamedTheta(weighted, diagonal[:, 0].copy(), settings)
