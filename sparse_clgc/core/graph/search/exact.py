"""Exact nearest neighbours, in tiles or by a KD-tree."""

from typing import Any

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, Matrix, as_dense, inverse_permutation, squared_norms
from ...runtime.errors import as_input_error
from ...runtime.progress import progress
from ...runtime.threads import over_rows, over_slices, row_slices, thread_count
from .. import loops
from ..neighbors import Lists, empty_lists, merged, select_nearest
from ..space import Space
from .protocol import Corpus, Found, Targets

TREE_DIMENSIONS = 6
# Metrics that scikit-learn or SciPy computes as pynndescent does, without its slow import.
LIBRARY_METRICS = (
    "manhattan", "l1", "chebyshev", "sqeuclidean", "minkowski", "canberra", "braycurtis",
    "hamming", "jaccard", "dice", "haversine",
)  # fmt: skip
# Extra candidates, so that rounding in the first pass cannot choose between near ties.
_SPARE = 6
_TILE = (512, 2048)
_TILE_CELLS = _TILE[0] * _TILE[1]
# A squared distance from norms and products is off by less than this part of the norms.
_ROUNDING = 1e-10


class ExactSearch:
    """The search that compares all pairs, or uses a KD-tree where there are few features."""

    name = "exact"
    precision = np.float64

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        rows = np.arange(points.shape[0])
        if not (suits_tree(space, points) and len(rows) > _TILE[0]):
            return Found(exact_neighbors(space, points, points, k, rows), 1.0)
        # In the order of the tree's leaves, one query finds in the cache what the last one read.
        tree = Targets.select(points, rows).tree
        order = tree.indices.astype(np.int32)
        rank, queries = inverse_permutation(order), points[order]
        candidates = _tree_candidates(tree, queries, k)
        indices, distances = nearest_among(space, points, queries, candidates, k, order)
        return Found((indices.take(rank, 0), distances.take(rank, 0)), 1.0, rank)

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        space, targets = corpus.space, corpus.targets
        is_few = queries.shape[0] <= _TILE[0]
        if is_few and suits_tree(space, queries) and len(targets.rows) > k + _TILE[1]:
            return _nearest_in_tree(space, targets, queries, k)
        return nearest_targets(space, targets, queries, k)

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        space = corpus.space
        n_old, k = lists[0].shape
        rows = _within_reach(space, corpus.points, lists[1][:, -1], queries)
        joining = Targets.select(queries, np.flatnonzero(space.has_direction(queries)))
        indices, distances = lists[0].copy(), lists[1].copy()
        if len(rows):
            back = nearest_targets(space, joining, Targets.select(corpus.points, rows).points, k)
            own = indices[rows], distances[rows]
            indices[rows], distances[rows] = merged(own, back, n_old, k)
        # Not by `query`: its tree would serve this one call.
        return (indices, distances), nearest_targets(space, corpus.targets, queries, k)


def _within_reach(space: Space, points: Matrix, reach: Array, queries: Matrix) -> Array:
    """List at least all the rows that have a query within their `reach`."""
    if not space.euclidean or queries.shape[0] > _TILE[0]:
        return np.arange(len(reach))
    shift = (1 - _ROUNDING) * squared_norms(queries)[:, None]

    def least_squared(rows: slice) -> Array:
        part = points[rows]
        tile = as_dense((-2 * queries) @ part.T)
        tile += shift
        return tile.min(axis=0) + (1 - _ROUNDING) * squared_norms(part)

    parts = row_slices(len(reach), len(shift), _TILE_CELLS)
    squared = np.concatenate([least_squared(rows) for rows in parts])
    return np.flatnonzero(space.from_squared(squared.clip(0)) <= reach)


def nearest_targets(space: Space, targets: Targets, queries: Matrix, k: int) -> Lists:
    """Return the k nearest of the targets' rows to each query."""
    if space.euclidean and not space.dense:
        candidates = _scan_inverted(targets, queries, k + 1 + _SPARE)
        found = nearest_among(space, targets.points, queries, candidates, k, None)
    else:
        found = exact_neighbors(space, targets.points, queries, k)
    return as_rows(space, targets, queries, found)


def _nearest_in_tree(space: Space, targets: Targets, queries: Array, k: int) -> Lists:
    """Do as `nearest_targets` does by the KD-tree, except for queries whose ties it would break."""
    lengths, candidates = targets.tree.query(queries, k + 1 + _SPARE)
    found = nearest_among(space, targets.points, queries, candidates.astype(np.int32), k, None)
    indices, distances = as_rows(space, targets, queries, found)
    gaps = np.square(lengths[:, -1]) - (1 + 1e-6) * np.square(lengths[:, k - 1])
    if len(tied := np.flatnonzero(gaps <= _ROUNDING * squared_norms(queries))):
        indices[tied], distances[tied] = nearest_targets(space, targets, queries[tied], k)
    return indices, distances


def as_rows(space: Space, targets: Targets, queries: Matrix, found: Lists) -> Lists:
    """Turn places among the targets into rows. A query without a direction gets no neighbours."""
    indices, distances = found
    listed = (indices >= 0) & space.has_direction(queries)[:, None]
    indices[listed] = targets.rows[indices[listed]]
    indices[~listed] = -1
    distances[~listed] = np.inf
    return indices, distances


def _scan_inverted(targets: Targets, queries: sparse.csr_array, count: int) -> Array:
    """Return the candidates of `_scan`, from only the features that the queries have."""
    n_targets = len(targets.rows)
    indices, lengths = empty_lists(queries.shape[0], min(count, n_targets), queries.dtype)
    inverted, shift = targets.inverted_index, targets.squared_norms

    def fill(rows: slice) -> None:
        tile = as_dense((-2 * queries[rows]) @ inverted)
        loops.keep_nearest(indices[rows], lengths[rows], tile, shift, 0, 0, len(tile))

    if n_targets:
        over_slices(fill, len(indices), n_targets, _TILE_CELLS)
    return indices


def exact_neighbors(
    space: Space, points: Matrix, queries: Matrix, k: int, skip: Array | None = None
) -> Lists:
    """Return the k nearest points to each query, leaving out point `skip[query]`."""
    count = min(k + 1 + _SPARE, points.shape[0])
    if suits_tree(space, points) and queries.shape[0] > _TILE[0]:
        tree = Targets.select(points, np.arange(len(points))).tree
        return nearest_among(space, points, queries, _tree_candidates(tree, queries, k), k, skip)
    candidates, lengths = _scan(space, points, queries, count)
    if space.euclidean:
        return nearest_among(space, points, queries, candidates, k, skip)
    return select_nearest(candidates, lengths, k, skip)


def _tree_candidates(tree: Any, queries: Array, k: int) -> Array:
    places = list(range(1, min(k + 3, tree.n) + 1))
    return tree.query(queries, places, workers=thread_count())[1].astype(np.int32)


def suits_tree(space: Space, points: Matrix) -> bool:
    """Tell whether the points are dense and have few enough features for a KD-tree."""
    return space.euclidean and space.dense and points.shape[1] <= TREE_DIMENSIONS


def nearest_among(
    space: Space, points: Matrix, queries: Matrix, candidates: Array, k: int, skip: Array | None
) -> Lists:
    """Measure each candidate by subtraction, which cannot cancel, and keep the k nearest."""
    squared = np.empty(candidates.shape, points.dtype)
    if space.dense:
        over_rows(loops.measure_pairs, len(squared), squared, queries, points, candidates)
    else:
        width = candidates.shape[1]
        for rows in row_slices(len(squared), width, 4096):
            own = np.repeat(np.arange(rows.start, rows.stop), width)
            steps = queries[own] - points[candidates[rows].ravel()]
            squared[rows] = squared_norms(steps).reshape(squared[rows].shape)
    return select_nearest(candidates, space.neighbor_distances(squared), k, skip)


def paired_distances(space: Space, left: Matrix, right: Matrix) -> Array:
    """Return the distance between each row of `left` and the same row of `right`."""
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
            loops.keep_nearest(
                indices[rows], lengths[rows], tile, shift, columns.start, 0, len(tile)
            )
        progress(f"{columns.stop / points.shape[0]:.0%}")
    return indices, lengths


def pairwise(metric: str, left: Any, right: Any) -> Array:
    """Return all distances between two small sets of points, for a metric that is not euclidean."""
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
