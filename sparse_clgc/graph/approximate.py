"""An approximate search that measures its own recall."""

from typing import Any

import numpy as np

from ..runtime.messages import warn
from ..system import Array
from .descent import descend
from .exact import exact_neighbors, select_nearest
from .space import Space

LOW_RECALL = 0.9
_RECALL_ROWS = 300


def approximate_neighbors(
    space: Space, points: Any, k: int, seed: int
) -> tuple[Array, Array, float]:
    """The neighbours of every point, and the share of the true ones that a sample shows."""
    n_rows = points.shape[0]
    sample = np.random.default_rng(seed).choice(n_rows, min(n_rows, _RECALL_ROWS), replace=False)
    _, truth = exact_neighbors(space, points, points[sample], k, sample)
    metric = "euclidean" if space.euclidean else space.metric
    candidates, lengths = descend(points, metric, min(n_rows - 1, k + 1 + max(5, k // 2)), seed)
    if space.euclidean:
        lengths = space.from_squared(lengths**2)
    indices, distances = select_nearest(candidates, lengths, k, np.arange(n_rows))
    recall = recall_of(distances[sample], truth)
    if recall < LOW_RECALL:
        warn(
            f"The approximate search found only {recall:.0%} of the true neighbours (its recall). "
            'Use neighbors="exact", raise n_neighbors, or reduce the features, say by PCA.'
        )
    return indices, distances, recall


def recall_of(found: Array, truth: Array) -> float:
    """By distance and not by index, so that one tied neighbour is as good as another."""
    exists = np.isfinite(truth)
    farthest = np.where(exists, truth, 0).max(axis=1, keepdims=True)
    hits = exists & (found <= farthest * (1 + 1e-5))
    return float(hits.sum() / exists.sum()) if exists.any() else 1.0
