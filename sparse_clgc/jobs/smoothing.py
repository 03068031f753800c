"""Any values, averaged over the graph."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting.settings import METHODS, Settings
from ..graph.graph import as_graph, unwrap
from ..graph.names import in_row_order
from ..graph.weighted import WeightedGraph
from ..system import Array
from .operator import Theta, checked_values


def smooth(
    graph: Any,
    values: Any,
    *,
    mu: float = 0.1,
    solver: str = Settings.solver,
    tol: float = Settings.tol,
    max_iter: int = Settings.max_iter,
    n_jobs: int | None = Settings.n_jobs,
) -> Array:
    """Each row's `values` become a weighted mean of all rows', by personalised PageRank.

    `values` is a real vector or matrix, or a dict by node. The mean reaches over about 1 / `mu`
    steps of a random walk. Constants stay constant, and probabilities stay probabilities.

    >>> smooth([[0.0], [1.0], [2.0]], [1.0, 1.0, 1.0]).tolist()
    [1.0, 1.0, 1.0]
    """
    settings = Settings.of(
        METHODS["LGC"], mu=mu, solver=solver, tol=tol, max_iter=max_iter, n_jobs=n_jobs
    )
    graph = as_graph(graph, n_jobs)
    values = in_row_order(values, unwrap(graph).names, graph.n_rows, "values")
    block = checked_values(values, graph.n_rows, "values")
    # The solve is then as exact for any offset and scale.
    low, high = block.min(axis=0), block.max(axis=0)
    span = np.where(high > low, high - low, 1.0)
    means = low + span * Averaging(unwrap(graph), settings)((block - low) / span)
    np.clip(means, low, high, out=means)
    if block.size and low.min() >= 0 and np.allclose(block.sum(axis=1), 1):
        means /= means.sum(axis=1, keepdims=True)
    return means.reshape(np.shape(values))


class Averaging:
    """μ (L + μD)⁻¹ D with L = D - W. Its rows are positive and sum to 1."""

    def __init__(self, graph: WeightedGraph, settings: Settings) -> None:
        degree = graph.degree[graph.rank]
        is_lone = degree == 0
        self._hold = np.where(is_lone, 1.0, settings.mu * degree)[:, None]
        with_mu = replace(settings, laplacian="unnormalized", eta=1 + settings.mu, power=1)
        self.theta = Theta(graph, 1.0 * is_lone, with_mu)

    def __call__(self, block: Array) -> Array:
        return self.theta @ (self._hold * block)
