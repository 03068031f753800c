"""The rows in at most a few hundred coordinates, on which a model of the features works."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from ..core.graph.space import Space
from ..core.runtime.arrays import Array, Matrix, as_dense, spaced, squared_norms
from ..core.runtime.progress import stage
from ..core.runtime.threads import over_slices, serial_blas
from .gaps import Gaps

# Among fewer coordinates than this, a direction from the centre says little.
MANY_FEATURES = 10
_MOST_AXES = 256
_MANY_ROWS = 500_000  # which get half as many, or the coordinates would set the peak memory
_KEPT_VARIANCE = 0.95
_SAMPLE_CELLS = 3_000_000
# Of wider data, the axes are found by random projection and not from the covariance.
_MOST_EXACT = 1024
# Of sparse data, only the most used columns count. Their axes take 1 kB each.
_MOST_COLUMNS = 30_000
# A row farther out than this many times the usual length is drawn in, or it would set the axes.
_FARTHEST = 30.0
# A row farther out than this many times the usual length sets no centre and no scale.
FAR = 6.0
# This share of the rows lies within the usual length. A median would be set by a tight majority.
_USUAL = 0.9


@dataclass(frozen=True)
class Projection:
    """A map from the points of a `Space` to centred coordinates, whose usual length is 1."""

    space: Space
    columns: Array | None
    axes: Array | None  # the leading principal axes, or None to keep every column
    center: Array
    length: float
    gaps: Gaps | None = None

    @classmethod
    def fit(cls, X: Matrix, metric: str, shuffled: Array) -> "Projection":
        space = Space.fit(X, metric, shuffled)
        if not space.euclidean:
            space = Space.fit(X, "euclidean", shuffled)
        n_sampled = max(1000, _SAMPLE_CELLS // X.shape[1]) if space.dense else 12_000
        rows = spaced(shuffled, min(n_sampled, 12_000))
        most = _MOST_AXES // 2 if X.shape[0] > _MANY_ROWS else _MOST_AXES
        return cls.fit_points(space.embed(X[rows], np.float32), space, most)

    @classmethod
    def fit_points(cls, sample: Matrix, space: Space, most_axes: int = _MOST_AXES) -> "Projection":
        columns = axes = gaps = None
        if sparse.issparse(sample):
            used, counts = np.unique_counts(sparse.csr_array(sample).indices)
            columns = np.sort(used[np.argsort(-counts, kind="stable")[:_MOST_COLUMNS]])
            columns = columns if len(columns) else np.zeros(1, int)
            sample = sample[:, columns]
        else:
            gaps = Gaps.find(sample)
            sample = gaps.close(sample)
        if sample.shape[1] > _MOST_AXES and not _is_table(sample):
            usual = _usual_length(sample)
            # A power of two keeps the products in float32's range and changes no digit.
            axes = _principal_axes(_drawn_in(sample, usual) * 2.0 ** -int(np.frexp(usual)[1]))
            axes = np.ascontiguousarray(axes[:, :most_axes])
        reduced = as_dense(sample if axes is None else sample @ axes).astype(np.float32)
        offsets = reduced - np.median(reduced, axis=0)
        center = reduced[squared_norms(offsets) <= (FAR * _usual_length(offsets)) ** 2].mean(axis=0)
        return cls(space, columns, axes, center, _usual_length(reduced - center), gaps)

    def __call__(self, X: Matrix) -> Array:
        coordinates = np.empty((X.shape[0], len(self.center)), np.float32)
        width = X.shape[1] if self.space.dense else _MOST_AXES

        def fill(rows: slice) -> None:
            coordinates[rows] = self.project_points(self.space.embed(X[rows], np.float32))

        with serial_blas:
            over_slices(fill, X.shape[0], width, 1 << 19)
        return coordinates

    @property
    def n_features(self) -> int:
        """The number of X's features. Sparse rows may have more than the projection reads."""
        return (
            np.size(self.space.center)
            if np.ndim(self.space.center)
            else len(self.center if self.axes is None else self.axes)
        )

    def project_points(self, points: Matrix) -> Array:
        if self.columns is not None:
            points = points[:, self.columns]
        if self.gaps:
            points = self.gaps.close(points)
        reduced = as_dense(points if self.axes is None else points @ self.axes) - self.center
        reduced /= self.length
        return _drawn_in(reduced, 1.0).astype(np.float32, copy=False)

    def content(self) -> dict:
        return {**vars(self), "space": vars(self.space), "gaps": self.gaps and vars(self.gaps)}

    @classmethod
    def from_content(cls, content: dict) -> "Projection":
        gaps = content["gaps"] and Gaps(**content["gaps"])
        return replace(cls(**content), space=Space(**content["space"]), gaps=gaps)


class LazyCoordinates:
    """The coordinates of X, which need no memory until someone asks for the `whole` of them.

    They can be as large as all the solver's blocks, and only a few are read before the solve.
    """

    def __init__(self, projection: Projection, X: Matrix) -> None:
        self._projection, self._features = projection, X
        self.shape = X.shape[0], len(projection.center)

    def __getitem__(self, rows: Array) -> Array:
        return self._projection(self._features[rows])

    @cached_property
    def whole(self) -> Array:
        with stage("features"):
            return self._projection(self._features)


def has_columns(projection: Projection | None) -> bool:
    """Tell whether the coordinates are X's own columns, and no mixtures of them."""
    return projection is not None and projection.axes is None


def _is_table(sample: Matrix) -> bool:
    """Tell whether most columns stand for categories. Trees need those as they are."""
    if sparse.issparse(sample) or sample.shape[1] > _MOST_EXACT:
        return False
    is_extreme = (sample == sample.min(axis=0)) | (sample == sample.max(axis=0))
    return bool(is_extreme.all(axis=0).mean() > 0.5)


def _usual_length(points: Matrix) -> float:
    lengths = np.sqrt(squared_norms(points))
    return float(np.quantile(lengths[lengths > 0], _USUAL)) if lengths.any() else 1.0


def _drawn_in(points: Matrix, usual: float) -> Matrix:
    excess = np.sqrt(squared_norms(points)) / (_FARTHEST * usual)
    if excess.max(initial=0) <= 1:
        return points
    return sparse.diags_array(1 / np.maximum(excess, 1)) @ points


def _principal_axes(sample: Matrix) -> Array:
    """Return the leading principal axes of a sample. A dense sample is centred in place."""
    if not sparse.issparse(sample):
        sample -= sample.mean(axis=0)
    if sample.shape[1] <= _MOST_EXACT:
        variances, axes = np.linalg.eigh(as_dense(sample.T @ sample))
        # A far island would otherwise count for most of the variance.
        carried = np.cumsum(np.minimum(variances, 2 * variances[-2])[::-1])
        count = 1 + np.searchsorted(carried, _KEPT_VARIANCE * carried[-1])
        # A few large columns may hold the variance, and the small ones tell the classes apart.
        return axes[:, ::-1][:, : np.clip(count, _MOST_AXES // 2, _MOST_AXES)].astype(np.float32)
    from sklearn.utils.extmath import randomized_svd

    _, _, axes = randomized_svd(sample, _MOST_AXES, n_iter=2, random_state=0)
    return np.ascontiguousarray(axes.T, np.float32)
