"""Small operations on NumPy and SciPy arrays."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array = NDArray[Any]
Matrix: TypeAlias = Array | sparse.csr_array  # a checked X


def inverse_permutation(order: Array) -> Array:
    rank = np.empty_like(order)
    rank[order] = np.arange(len(order), dtype=order.dtype)
    return rank


def as_dense(rows: Any) -> Array:
    return rows.toarray() if sparse.issparse(rows) else rows


def squared_norms(points: Any) -> Array:
    if sparse.issparse(points):
        return np.asarray(points.multiply(points).sum(axis=1))
    return np.einsum("ij,ij->i", points, points)


def unit_rows(points: Array) -> Array:
    points = points.astype(np.float64, copy=False)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)


def ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, and 0 where bottom is not positive: padding, or a column that is finished."""
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0)


def totals(results: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Add up the tuples that the parts returned, place by place."""
    return [sum(values) for values in zip(*results)]
