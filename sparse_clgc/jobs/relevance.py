"""A ranking of all rows from positive examples alone."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting.settings import METHODS, Settings
from ..graph.coordinates import MANY_FEATURES
from ..graph.embedding import unit_rows
from ..graph.graph import as_graph, unwrap
from ..graph.laplacian import automatic_eta, hops_to
from ..graph.names import find_rows, in_row_order
from ..graph.weighted import WeightedGraph
from ..runtime.errors import InputError
from ..system import Array
from .smoothing import Averaging

# The direction is smoothed over about three steps, and counts three times: of those tried, the
# best mean over six data sets.
_DIRECTION_MU = 0.3
_DIRECTION_WEIGHT = 3.0


def relevance(graph_or_X: Any, rows: Any, *, n_jobs: int | None = Settings.n_jobs) -> Array:
    """A score for every row, from 0 to 1: the higher, the more it is like the examples.

    `rows` are the examples' row numbers, a mask, or the nodes of a networkx graph. They get 1.
    The scores order the rows, and are not probabilities.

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
    return relevance_of(graph, examples, Settings.of(METHODS["LGC"], n_jobs=n_jobs))


def relevance_of(graph: WeightedGraph, examples: Array, settings: Settings) -> Array:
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
