"""Values averaged over the graph: `smooth` and `relevance`."""

from typing import Any

import numpy as np

from ..core.graph.weighted import automatic_eta, hops_to
from ..core.operators import Averaging, checked_values
from ..core.runtime.arrays import Array, unit_rows
from ..core.runtime.errors import InputError
from ..inputs.coordinates import MANY_FEATURES
from ..inputs.data_graph import DataGraph
from ..inputs.names import find_rows, in_row_order
from ..inputs.parameters import DEFAULT_TOL, SOLVER_PARAMETERS, Settings, takes
from .graph import as_graph

# The direction is smoothed over about three steps, and counts three times: of those tried, the
# best mean over six data sets.
_DIRECTION_MU = 0.3
_DIRECTION_WEIGHT = 3.0


@takes(("mu", *SOLVER_PARAMETERS, "n_jobs"), tol=DEFAULT_TOL)
def smooth(graph: Any, values: Any, **parameters: Any) -> Array:
    """Replace each row's values by a weighted mean of all rows', by personalised PageRank.

    The result is μ (L + μD)⁻¹ D values, with L = D - W. The mean reaches over about 1 / `mu` steps
    of a random walk. Constants stay constant, and probabilities stay probabilities.

    Parameters
    ----------
    graph : Graph, networkx graph, sparse matrix of weights, or features
    values : array-like of shape (n_rows,) or (n_rows, n_columns), or a dict by node

    Returns
    -------
    ndarray of the shape of `values`

    Examples
    --------
    >>> smooth([[0.0], [1.0], [2.0]], [1.0, 1.0, 1.0]).tolist()
    [1.0, 1.0, 1.0]
    """
    settings = Settings.checked(**parameters)
    graph = as_graph(graph, settings.n_jobs)
    values = in_row_order(values, graph.names, graph.n_rows, "values")
    block = checked_values(values, graph.n_rows, "values")
    # The solve is then as exact for any offset and scale.
    low, high = block.min(axis=0), block.max(axis=0)
    span = np.where(high > low, high - low, 1.0)
    average = Averaging(graph, settings.mu, settings.solving, settings.n_jobs)
    means = low + span * average((block - low) / span)
    np.clip(means, low, high, out=means)
    if block.size and low.min() >= 0 and np.allclose(block.sum(axis=1), 1):
        means /= means.sum(axis=1, keepdims=True)
    return means.reshape(np.shape(values))


def relevance(graph_or_X: Any, rows: Any, *, n_jobs: int | None = Settings.n_jobs) -> Array:
    """Score every row by how much it is like some examples.

    Parameters
    ----------
    graph_or_X : Graph, networkx graph, sparse matrix of weights, or features
    rows : array-like
        The examples, as row numbers, a mask, or the nodes of a networkx graph.

    Returns
    -------
    ndarray of shape (n_rows,)
        From 0 to 1, and 1 for the examples. The scores order the rows, and are not probabilities.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> sorted(relevance(X, [0]).argsort()[-3:].tolist())
    [0, 1, 2]
    """
    graph = as_graph(graph_or_X, n_jobs)
    if getattr(rows, "dtype", None) == np.dtype(bool) and len(rows) == graph.n_rows:
        examples = np.flatnonzero(in_row_order(rows, graph.names, graph.n_rows, "rows"))
    else:
        names = [rows] if np.isscalar(rows) else list(rows)
        examples = np.unique(np.array(find_rows(graph.names, graph.n_rows, names), int))
    return rank_by_relevance(graph, examples, Settings.checked(n_jobs=n_jobs))


def rank_by_relevance(graph: DataGraph, examples: Array, settings: Settings) -> Array:
    """Do the work of `relevance`, for checked examples."""
    if not len(examples):
        raise InputError("There are no examples. Give at least one row that is relevant.")
    with settings.applied():
        hops = hops_to(graph, examples)
        eta = automatic_eta(np.bincount(hops[hops >= 0]), len(examples), 1)
        is_example = (hops == 0)[:, None]
        # So that every example spreads the same amount, however many edges it has.
        degree = graph.degree[graph.rank]
        sources = is_example / np.maximum(degree, 1e-3 * (degree.mean() or 1.0))[:, None]
        nearness = Averaging(graph, eta - 1, settings.solving, settings.n_jobs)(sources)[:, 0]
        scores = _standardized(np.log1p(np.maximum(nearness, 0) / nearness.mean()))
        coordinates = graph.coordinates
        if coordinates is not None and coordinates.shape[1] >= MANY_FEATURES:
            direction = unit_rows(coordinates[examples]).mean(axis=0).astype(np.float32)
            cosines = (
                coordinates @ direction / np.maximum(np.linalg.norm(coordinates, axis=1), 1e-30)
            )
            average = Averaging(graph, _DIRECTION_MU, settings.solving, settings.n_jobs)
            smoothed = average(cosines[:, None])
            scores += _DIRECTION_WEIGHT * _standardized(smoothed[:, 0])
    scores = (scores - scores.min()) / (np.ptp(scores) or 1.0)
    scores[examples] = 1.0
    return scores


def _standardized(scores: Array) -> Array:
    return (scores - scores.mean()) / (scores.std() or 1.0)
