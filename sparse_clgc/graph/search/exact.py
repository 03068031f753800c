"""Exact nearest neighbours, in tiles or by a KD-tree."""

from typing import Any

import numpy as np
from scipy import sparse

from ...runtime.errors import as_input_error
from ...runtime.messages import progress
from ...runtime.threads import over_rows, row_slices, thread_count
from ...system import Array, Matrix
from .. import kernels
from ..neighbors import Lists, empty_lists, merged, renumbered, select_nearest
from ..space import Space, as_dense, squared_norms
from .protocol import Corpus

TREE_DIMENSIONS = 6
# Metrics that scikit-learn or SciPy computes as pynndescent does, without its slow import.
LIBRARY_METRICS = (
    "manhattan", "l1", "chebyshev", "sqeuclidean", "minkowski", "canberra", "braycurtis",
    "hamming", "jaccard", "dice", "haversine",
)  # fmt: skip
# Extra candidates, so that rounding in the first pass cannot choose between near ties.
_SPARE = 6
_TILE = (512, 2048)


class ExactSearch:
    name = "exact"
    precision = np.float64

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> tuple[Lists, float]:
        return exact_neighbors(space, points, points, k, np.arange(points.shape[0])), 1.0

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        return nearest_of_rows(corpus.space, corpus.points, corpus.eligible, queries, k)

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        n_old, k = lists[0].shape
        eligible = np.flatnonzero(corpus.space.has_direction(queries))
        back = nearest_of_rows(corpus.space, queries, eligible, corpus.points, k)
        return merged(lists, back, n_old, k), self.query(corpus, queries, k)


def nearest_of_rows(space: Space, points: Matrix, rows: Array, queries: Matrix, k: int) -> Lists:
    """The k nearest to each query among some `rows` of the points."""
    points = points if len(rows) == points.shape[0] else points[rows]
    indices, distances = exact_neighbors(space, points, queries, k)
    aimless = ~space.has_direction(queries)
    indices[aimless] = -1
    distances[aimless] = np.inf
    return renumbered(indices, rows), distances


def exact_neighbors(
    space: Space, points: Matrix, queries: Matrix, k: int, skip: Array | None = None
) -> Lists:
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


def suits_tree(space: Space, points: Matrix) -> bool:
    return space.euclidean and space.dense and points.shape[1] <= TREE_DIMENSIONS


def nearest_among(
    space: Space, points: Matrix, queries: Matrix, candidates: Array, k: int, skip: Array | None
) -> Lists:
    """Measure each candidate by subtraction, which cannot cancel, and keep the k nearest."""
    squared = np.empty(candidates.shape, points.dtype)
    if space.dense:
        over_rows(kernels.measure_pairs, len(squared), squared, queries, points, candidates)
    else:
        for slot, others in enumerate(candidates.T):
            squared[:, slot] = squared_norms(queries - points[others])
    return select_nearest(candidates, space.neighbor_distances(squared), k, skip)


def paired_distances(space: Space, left: Matrix, right: Matrix) -> Array:
    """The distance between each row of `left` and the same row of `right`."""
    if space.euclidean:
        return space.from_squared(squared_norms(left - right))
    rows = range(left.shape[0])
    return np.array([pairwise(space.metric, left[[row]], right[[row]])[0, 0] for row in rows])


def _scan(space: Space, points: Matrix, queries: Matrix, count: int) -> Lists:
    """Compare every query with every point. Euclidean lengths lack the query's own norm."""
    indices, lengths = empty_lists(queries.shape[0], count, points.dtype)
    for columns in row_slices(points.shape[0], 1, _TILE[1]):
        part = points[columns]
        shift = squared_norms(part) if space.euclidean else np.zeros(part.shape[0], points.dtype)
        if space.euclidean:
            part = part.T if space.dense else sparse.csr_array(part.T)
        for rows in row_slices(queries.shape[0], 1, _TILE[0]):
            if space.euclidean:
                tile = as_dense((-2 * queries[rows]) @ part)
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
        shared = as_dense(left @ right.T)
        union = left.sum(axis=1)[:, None] + right.sum(axis=1) - shared
        return (union - shared) / np.maximum(union, 1)
    if metric == "dice":
        left, right = left != 0, right != 0
    if metric in LIBRARY_METRICS:
        with as_input_error(f"metric={metric!r}: "):
            return np.nan_to_num(pairwise_distances(left, right, metric=metric), copy=False)
    from .descent import pairwise_by_name

    return pairwise_by_name(metric, left, right)
