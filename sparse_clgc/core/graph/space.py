"""Features turned into points that are safe to search."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array, Matrix, as_dense, over_entries, scramble, spaced, squared_norms
from ..runtime.threads import over_rows, over_slices
from . import loops

# These are searched as euclidean distances between unit rows, d²/2. pynndescent's own cosine
# is capped at 1, which is also what it gives for padding and for zero rows.
ANGULAR = ("cosine", "correlation")
# pynndescent's "dot" and "direct_cosine" are the cosine, for rows that it has normalised.
_SYNONYMS = {"l2": "euclidean", "dot": "cosine", "direct_cosine": "cosine"}
_SAMPLE = 1024
_MOST_QUANTISED, _LEVELS = 4_000_000, 10_000 * np.pi
# Unit rows that differ by less than this part of their entries are nearly parallel.
_PARALLEL = 1e-3
# A float32 square overflows soon after this, and a point so far away has no neighbours anyway.
_FARTHEST = 1e15


@dataclass(frozen=True)
class Space:
    """The map from rows of X to points.

    Searches run in float32, where an offset of 1e8 or a scale of 1e-25 makes every
    distance zero. So euclidean data is centred and brought to a spread near 1. So are unit
    rows, if they are nearly parallel.
    """

    metric: str
    dense: bool
    center: Array | float
    unit: float

    @classmethod
    def fit(cls, X: Any, metric: str, shuffled: Array | None = None) -> "Space":
        """Learn the centre and the unit from a sample of X. The sample follows the order
        `shuffled`, if that is given.
        """
        if shuffled is not None:
            X = X[
                spaced(
                    shuffled,
                    _SAMPLE if sparse.issparse(X) else min(_SAMPLE, 32 + (1 << 21) // X.shape[1]),
                )
            ]
        metric = _SYNONYMS.get(metric, metric)
        n_rows, n_columns = X.shape
        dense = not sparse.issparse(X) or (n_columns <= 1024 and X.nnz >= 0.02 * n_rows * n_columns)
        dense = dense or metric not in ("euclidean", "cosine", "manhattan", "l1", "jaccard")
        plain = cls(metric, dense, 0.0, 1.0)
        if metric == "euclidean" and not dense:
            sizes = np.abs(X.data[:: max(1, X.nnz // _SAMPLE)].astype(np.float64))
            return replace(plain, unit=_usual(sizes))
        if not (plain.euclidean and dense):
            return plain
        sample = plain._normalized(_densify(X[:: max(1, n_rows // _SAMPLE)]))
        if metric == "euclidean":
            return cls(metric, dense, *_center_and_unit(sample))
        if not sample.any():
            return plain
        center, unit = _center_and_unit(sample[sample.any(axis=1)])
        if unit >= _PARALLEL * np.abs(center).max():
            return plain
        # With a smaller unit, rows in other directions would be clipped.
        return cls(metric, dense, center, max(unit, 10 / _FARTHEST))

    @property
    def euclidean(self) -> bool:
        """Whether the nearest points are those at the least euclidean distance."""
        return self.metric == "euclidean" or self.metric in ANGULAR

    def embed(self, X: Any, dtype: DTypeLike) -> Any:
        if not self.dense:
            parts = over_entries(partial(self._embed_sparse, dtype=dtype), X)
            points = sparse.vstack(parts, "csr")
            points.indices, points.indptr = sparse.safely_cast_index_arrays(points)
            return points
        points = np.empty(X.shape, dtype)

        def fill(rows: slice) -> None:
            part = X[rows]
            if self.metric != "euclidean":
                is_single = X.dtype == dtype == np.float32
                part = self._normalized(_densify(part), is_single)
            if np.ndim(self.center):
                moved = np.subtract(as_dense(part), self.center, dtype=np.float64)
                moved *= 1 / self.unit
                np.clip(moved, -_FARTHEST, _FARTHEST, out=points[rows])
            else:
                points[rows] = as_dense(part)

        over_slices(fill, *X.shape)
        return points

    def _normalized(self, rows: Array, is_single: bool = False) -> Array:
        """Scale rows to unit length under an angular metric. Rows from float32 cannot overflow."""
        if self.metric == "correlation":
            rows -= rows.mean(axis=1, keepdims=True)
        if self.metric in ANGULAR:
            for measure in (_length,) if is_single else (_largest, _length):
                sizes = measure(rows)
                rows /= np.where(sizes > 0, sizes, 1.0)[:, None]
        return rows

    def _embed_sparse(self, X: sparse.csr_array, dtype: DTypeLike) -> sparse.csr_array:
        points = sparse.csr_array(X, dtype=np.float64, copy=True)
        points.eliminate_zeros()
        points.data /= self.unit
        if self.metric in ANGULAR:
            counts = np.diff(points.indptr)
            largest = np.maximum.reduceat(np.abs(points.data), points.indptr[:-1][counts > 0])
            points.data /= np.repeat(largest, counts[counts > 0])
            points.data /= np.repeat(np.sqrt(squared_norms(points)), counts)
        return points.astype(dtype, copy=False)

    def has_direction(self, points: Any) -> Array:
        """Tell which rows can be placed. Under an angular metric, an empty document cannot."""
        if self.metric not in ANGULAR:
            return np.ones(points.shape[0], bool)
        squared = squared_norms(points)
        if np.ndim(self.center):  # the row's length before it was moved, which is 0 or 1
            center = np.asarray(self.center, points.dtype)
            squared = self.unit**2 * squared + 2 * self.unit * (points @ center) + center @ center
        return squared > 0.5

    def from_squared(self, squared: Array) -> Array:
        """Turn squared euclidean distances into the metric's own, in place."""
        if self.metric in ANGULAR:
            return np.divide(squared, 2, out=squared)
        return np.sqrt(squared, out=squared)

    def neighbor_distances(self, squared: Array) -> Array:
        """Do as `from_squared` does, with infinity for pairs that must not be neighbours."""
        distances = self.from_squared(squared)
        if self.metric in ANGULAR:
            # Rows that share nothing are all equally far, so any choice would be invented.
            distances[np.abs(distances * self.unit**2 - 1) < 1e-6] = np.inf
        return distances


def _largest(rows: Array) -> Array:
    return np.maximum(rows.max(axis=1), -rows.min(axis=1))


def _length(rows: Array) -> Array:
    return np.sqrt(squared_norms(rows))


def _center_and_unit(sample: Array) -> tuple[Array, float]:
    center = np.partition(sample, len(sample) // 2, axis=0)[len(sample) // 2]
    return center, _usual(np.abs(sample - center).max(axis=1))


def _usual(sizes: Array) -> float:
    return float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0


def _densify(rows: Any) -> Array:
    return np.array(as_dense(rows), np.float64)


def fingerprints(points: Any) -> Array:
    """Hash each point to 64 bits. Equal points have equal hashes, be they sparse or dense."""
    if sparse.issparse(points):
        return np.concatenate(over_entries(_sparse_fingerprints, points))
    words = points.view(np.uint32)
    out = np.empty(len(points), np.uint64)
    over_rows(loops.hash_rows, len(points), out, words, _salts(np.arange(words.shape[1])))
    return out


def _sparse_fingerprints(points: sparse.csr_array) -> Array:
    width = points.dtype.itemsize // 4
    salts = _salts((width * points.indices[:, None] + np.arange(width)).ravel())
    mixed = np.ascontiguousarray(points.data).view(np.uint32) * salts
    running = np.cumsum((mixed ^ (mixed >> np.uint64(29))) * salts)
    return np.diff(np.append(np.uint64(0), running)[width * points.indptr.astype(np.int64)])


def _salts(columns: Array) -> Array:
    return scramble(columns) | np.uint64(1)


def shuffle_rows(X: Matrix) -> Array:
    """Return the rows in a random order that goes by their content, and not by where they stand."""
    extremes = column_extremes(X) if is_quantised(*X.shape) else None
    return np.argsort(hash_content(X, extremes), kind="stable").astype(np.int32)


def is_quantised(n_rows: int, n_columns: int) -> bool:
    """Tell whether data is so small that its rows are hashed on a grid."""
    return n_rows * n_columns <= _MOST_QUANTISED


def column_extremes(X: Matrix) -> Array:
    """Return each column's least value and its greatest, as two rows."""
    X = as_dense(X)
    return np.array([X.min(axis=0), X.max(axis=0)], np.float64)


def hash_content(X: Matrix, extremes: Array | None) -> Array:
    """Hash each row. On a grid between `extremes`, the hashes ignore X's scale and offset."""
    if extremes is not None:
        low, high = extremes
        X = np.floor((_densify(X) - low) / np.where(high > low, high - low, 1) * _LEVELS)

    def hash_some(rows: slice) -> Array:
        with np.errstate(over="ignore"):
            some = X[rows].astype(np.float32)
        return fingerprints(some if sparse.issparse(some) else np.ascontiguousarray(some))

    width = 100 if sparse.issparse(X) else X.shape[1]
    return np.concatenate(over_slices(hash_some, X.shape[0], width, 1 << 19))
