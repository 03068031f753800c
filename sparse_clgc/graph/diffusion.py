"""Values averaged over the graph: `smooth`, `relevance`, and coordinates made of smoothed noise."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..inputs.names import find_rows, in_row_order
from ..runtime.arrays import Array, unit_rows
from ..runtime.messages import InputError
from ..runtime.parameters import SOLVER_PARAMETERS, Settings, takes
from ..solver import set_up_solver
from ..solver.system import System
from .build import as_graph, unwrap
from .coordinates import MANY_FEATURES
from .theta import Theta, checked_values
from .weighted import WeightedGraph, automatic_eta, hops_to, make_laplacian

# The direction is smoothed over about three steps, and counts three times: of those tried, the
# best mean over six data sets.
_DIRECTION_MU = 0.3
_DIRECTION_WEIGHT = 3.0
_BATCHES, _WIDTH = 8, 16


@takes(("mu", *SOLVER_PARAMETERS, "n_jobs"))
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
    """The operator μ (L + μD)⁻¹ D with L = D - W. Its rows are positive and sum to 1."""

    def __init__(self, graph: WeightedGraph, settings: Settings) -> None:
        degree = graph.degree[graph.rank]
        is_lone = degree == 0
        self._hold = np.where(is_lone, 1.0, settings.mu * degree)[:, None]
        with_mu = replace(settings, laplacian="unnormalized", eta=1 + settings.mu, power=1)
        self.theta = Theta(graph, 1.0 * is_lone, with_mu, knob="mu")

    def __call__(self, block: Array) -> Array:
        return self.theta @ (self._hold * block)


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
    graph = unwrap(as_graph(graph_or_X, n_jobs))
    if getattr(rows, "dtype", None) == np.dtype(bool) and len(rows) == graph.n_rows:
        examples = np.flatnonzero(in_row_order(rows, graph.names, graph.n_rows, "rows"))
    else:
        names = [rows] if np.isscalar(rows) else list(rows)
        examples = np.unique(np.array(find_rows(graph.names, graph.n_rows, names), int))
    return rank_by_relevance(graph, examples, Settings.checked(n_jobs=n_jobs))


def rank_by_relevance(graph: WeightedGraph, examples: Array, settings: Settings) -> Array:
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
        nearness = Averaging(graph, replace(settings, mu=eta - 1))(sources)[:, 0]
        scores = _standardized(np.log1p(np.maximum(nearness, 0) / nearness.mean()))
        coordinates = graph.coordinates
        if coordinates is not None and coordinates.shape[1] >= MANY_FEATURES:
            direction = unit_rows(coordinates[examples]).mean(axis=0).astype(np.float32)
            cosines = (
                coordinates @ direction / np.maximum(np.linalg.norm(coordinates, axis=1), 1e-30)
            )
            smoothed = Averaging(graph, replace(settings, mu=_DIRECTION_MU))(cosines[:, None])
            scores += _DIRECTION_WEIGHT * _standardized(smoothed[:, 0])
    scores = (scores - scores.min()) / (np.ptp(scores) or 1.0)
    scores[examples] = 1.0
    return scores


def _standardized(scores: Array) -> Array:
    return (scores - scores.mean()) / (scores.std() or 1.0)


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
