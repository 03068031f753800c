"""Exact nearest neighbours, in tiles or by a KD-tree."""

from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.messages import progress
from ..runtime.threads import over_rows, row_slices, thread_count
from ..system import Array
from . import kernels
from .space import Space, squared_norms

TREE_DIMENSIONS = 6
# Metrics that scikit-learn or SciPy computes as pynndescent does, without its slow import.
LIBRARY_METRICS = (
    "manhattan", "l1", "chebyshev", "sqeuclidean", "minkowski", "canberra", "braycurtis",
    "hamming", "jaccard", "dice", "haversine",
)  # fmt: skip
# Extra candidates, so that rounding in the first pass cannot choose between near ties.
_SPARE = 6
_TILE = (512, 2048)


def empty_lists(n_rows: int, k: int, dtype: Any) -> tuple[Array, Array]:
    """Neighbour lists with every slot empty: index -1 at an infinite distance."""
    return np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), np.inf, dtype)


def exact_neighbors(
    space: Space, points: Any, queries: Any, k: int, skip: Array | None = None
) -> tuple[Array, Array]:
    """The k nearest points to each query, leaving out point `skip[query]`."""
    count = min(k + 1 + _SPARE, points.shape[0])
    if suits_tree(space, points) and queries.shape[0] > _TILE[0]:
        from scipy.spatial import KDTree

        tree = KDTree(points, balanced_tree=False)
        _, found = tree.query(
            queries, list(range(1, min(k + 3, count) + 1)), workers=thread_count()
        )
        return nearest_among(space, points, queries, found.astype(np.int32), k, skip)
    candidates, lengths = _scan(space, points, queries, count)
    if space.euclidean:
        return nearest_among(space, points, queries, candidates, k, skip)
    return select_nearest(candidates, lengths, k, skip)


def suits_tree(space: Space, points: Any) -> bool:
    return space.euclidean and space.dense and points.shape[1] <= TREE_DIMENSIONS


def nearest_among(
    space: Space, points: Any, queries: Any, candidates: Array, k: int, skip: Array | None
) -> tuple[Array, Array]:
    """Measure each candidate by subtraction, which cannot cancel, and keep the k nearest."""
    squared = np.empty(candidates.shape, points.dtype)
    if space.dense:
        over_rows(kernels.measure_pairs, len(squared), squared, queries, points, candidates)
    else:
        for slot, others in enumerate(candidates.T):
            squared[:, slot] = squared_norms(queries - points[others])
    return select_nearest(candidates, space.neighbor_distances(squared), k, skip)


def select_nearest(
    candidates: Array, lengths: Array, k: int, skip: Array | None
) -> tuple[Array, Array]:
    lists = empty_lists(len(candidates), k, lengths.dtype)
    skip = np.full(len(candidates), -1, np.int32) if skip is None else skip.astype(np.int32)
    over_rows(kernels.select_nearest, len(candidates), *lists, candidates, lengths, skip)
    return lists


def _scan(space: Space, points: Any, queries: Any, count: int) -> tuple[Array, Array]:
    """Compare every query with every point. Euclidean lengths lack the query's own norm."""
    indices, lengths = empty_lists(queries.shape[0], count, points.dtype)
    for columns in row_slices(points.shape[0], 1, _TILE[1]):
        part = points[columns]
        shift = squared_norms(part) if space.euclidean else np.zeros(part.shape[0], points.dtype)
        if space.euclidean:
            part = part.T if space.dense else part.T.tocsr()
        for rows in row_slices(queries.shape[0], 1, _TILE[0]):
            if space.euclidean:
                tile = (-2 * queries[rows]) @ part
                tile = tile.toarray() if sparse.issparse(tile) else tile
            else:
                tile = pairwise(space.metric, queries[rows], part).astype(points.dtype)
            kernels.keep_nearest(
                indices[rows], lengths[rows], tile, shift, columns.start, 0, len(tile)
            )
        progress(f"{columns.stop / points.shape[0]:.0%}")
    return indices, lengths


def pairwise(metric: str, left: Any, right: Any) -> Array:
    """All distances between two small sets of points, for a metric that is not euclidean."""
    from sklearn.metrics import pairwise_distances

    if metric == "jaccard":
        left, right = ((side != 0).astype(np.float64) for side in (left, right))
        shared = left @ right.T
        shared = shared.toarray() if sparse.issparse(shared) else shared
        union = left.sum(axis=1)[:, None] + right.sum(axis=1) - shared
        return (union - shared) / np.maximum(union, 1)
    if metric == "dice":
        left, right = left != 0, right != 0
    if metric in LIBRARY_METRICS:
        return np.nan_to_num(pairwise_distances(left, right, metric=metric), copy=False)
    from .descent import pairwise_by_name

    return pairwise_by_name(metric, left, right)
