"""The RBF kernel between all rows and some landmarks, for LapRLS and LapSVM."""

from typing import Any

import numpy as np
from scipy import sparse

from ..linalg.blocks import column_batches, explicit, like, new_block, product
from ..runtime.threads import row_slices
from ..system import Array, Laplacian
from .search.exact import pairwise
from .space import Space, squared_norms
from .weights import gaussian, paper_bandwidth


def choose_landmarks(n_rows: int, labelled: Array, count: int, seed: int) -> Array:
    """Labelled rows for up to half of them, and the rest at random."""
    if count >= n_rows:
        return np.arange(n_rows)
    rng = np.random.default_rng(seed)
    priority = rng.random(n_rows)
    priority[rng.permutation(labelled)[: count // 2]] = -1
    return np.sort(np.argpartition(priority, count)[:count])


def kernel_columns(X: Any, metric: str, landmarks: Array, k: int) -> Array:
    """K[:, landmarks], at the paper's bandwidth if every row is a landmark.

    That bandwidth is a third of the distance to the k-th neighbour. With fewer landmarks it is
    measured among them, or most rows would be out of every landmark's range.
    """
    space = Space.of(X, metric)
    anchors = space.embed(X[landmarks], np.float64)
    columns = np.empty((X.shape[0], len(landmarks)))
    slices = list(row_slices(X.shape[0], len(landmarks), 1 << 21))
    for rows in slices:
        columns[rows] = _distances(space, space.embed(X[rows], np.float64), anchors)
    columns[landmarks, np.arange(len(landmarks))] = 0.0
    k = min(k, len(landmarks) - 1)
    radius = np.partition(columns[landmarks], k, axis=1)[:, k]
    # One far outlier must not set the mean.
    bandwidth = paper_bandwidth(np.minimum(radius, 30 * np.median(radius) or np.inf))
    for rows in slices:
        # Far enough is zero: products of smaller numbers would be slow denormals.
        columns[rows] = gaussian(np.minimum(columns[rows], 20 * bandwidth), bandwidth)
    return columns


def _distances(space: Space, points: Any, anchors: Any) -> Array:
    if not space.euclidean:
        return pairwise(space.metric, points, anchors)
    inner = points @ anchors.T
    inner = inner.toarray() if sparse.issparse(inner) else inner
    squared = np.maximum(squared_norms(points)[:, None] - 2 * inner + squared_norms(anchors), 0)
    return space.from_squared(squared)


def roughness(columns: Array, laplacian: Laplacian, power: int) -> Array:
    """C' L^power C."""
    matrix, (n_rows, count) = explicit(laplacian), columns.shape
    result = np.empty((count, count))
    # Wide slabs for BLAS, narrow blocks for the sparse product.
    for slab in column_batches(count, 128):
        rough = columns[:, slab].copy()
        for batch in column_batches(rough.shape[1]):
            width = batch.stop - batch.start
            block = new_block(n_rows, width)
            block[:, :width], spare = rough[laplacian.order, batch], like(block)
            for _ in range(power):
                product(spare, 1.0, matrix, block)
                block, spare = spare, block
            rough[laplacian.order, batch] = block[:, :width]
        result[:, slab] = columns.T @ rough
    return result
