"""An approximate search that measures its own recall."""

from typing import Any

import numpy as np

from ..runtime.memory import free_bytes
from ..runtime.messages import warn
from ..system import Array, inverse_permutation
from . import kernels
from .descent import descend
from .exact import exact_neighbors, nearest_among, select_nearest
from .ordering import spatial_order
from .projection import neighbor_axes
from .space import Space

GOOD_RECALL = 0.98
_LOW_RECALL = 0.9
_RECALL_ROWS = 256


def approximate_neighbors(
    space: Space, points: Any, k: int, seed: int, good_recall: float
) -> tuple[Array, Array, float]:
    """The neighbours of every point, and the share of the true ones that a sample shows.

    Under `good_recall` it searches again. Dense points are shuffled in place.
    """
    n_rows = points.shape[0]
    order = np.arange(n_rows, dtype=np.int32)
    if space.dense:
        order = spatial_order(points)
        kernels.permute_rows(points, order)
    sample = np.random.default_rng(seed).choice(n_rows, min(n_rows, _RECALL_ROWS), replace=False)
    nearest, truth = exact_neighbors(space, points, points[sample], k, sample)
    quick, thorough = _efforts(n_rows, k)
    axes = neighbor_axes(points, sample, nearest) if space.dense and space.euclidean else None
    if axes is None:
        indices, distances = _search(space, points, k, seed, quick)
    else:
        indices, distances = _projected_search(space, points, axes, k, seed, quick)
    # NN-descent holds 16 bytes for each candidate and 25 for each neighbour.
    needed = n_rows * (16 * thorough["max_candidates"] + 25 * thorough["n_neighbors"])
    if recall_of(distances[sample], truth) < good_recall and needed < free_bytes():
        indices, distances = _search(space, points, k, seed, thorough)
    recall = recall_of(distances[sample], truth)
    rank = inverse_permutation(order)
    return np.append(order, np.int32(-1))[indices][rank], distances[rank], recall


def _efforts(n_rows: int, k: int) -> list[dict[str, Any]]:
    """A quick search, and a thorough one for when that falls short.

    Many candidates for a short list buy recall more cheaply than a long list does.
    """
    k, trees = max(k, 8), 4 if n_rows < 2_000_000 else 6
    return [
        {
            "n_neighbors": k + 2,
            "max_candidates": min(60, 2 * k + 4),
            "n_trees": trees,
            "delta": 0.4 / trees,
        },
        {"n_neighbors": k + 10, "max_candidates": 50, "n_trees": 8, "delta": 0.01},
    ]


def _search(
    space: Space, points: Any, k: int, seed: int, effort: dict[str, Any]
) -> tuple[Array, Array]:
    candidates, lengths = descend(
        points, "euclidean" if space.euclidean else space.metric, seed, effort
    )
    if space.euclidean:
        lengths = space.neighbor_distances(np.square(lengths, out=lengths))
    return select_nearest(candidates, lengths, k, np.arange(len(candidates)))


def _projected_search(
    space: Space, points: Array, axes: Array, k: int, seed: int, effort: dict[str, Any]
) -> tuple[Array, Array]:
    """Longer lists on the axes, measured again in full."""
    longer = {"n_neighbors": effort["n_neighbors"] * 3 // 2, "max_candidates": min(60, k + 10)}
    candidates, _ = descend(points @ axes, "euclidean", seed, effort | longer)
    return nearest_among(space, points, points, candidates, k, np.arange(len(points)))


def warn_if_low(recall: float, cure: str) -> None:
    if recall < _LOW_RECALL:
        warn(
            f"The approximate search found only {recall:.0%} of the true neighbours (its recall). "
            f"{cure}, raise n_neighbors, or reduce the features, say by PCA."
        )


def recall_of(found: Array, truth: Array) -> float:
    """By distance and not by index, so that one tied neighbour is as good as another."""
    exists = np.isfinite(truth)
    farthest = np.where(exists, truth, 0).max(axis=1, keepdims=True)
    hits = exists & (found <= farthest * (1 + 1e-5))
    return float(hits.sum() / exists.sum()) if exists.any() else 1.0
