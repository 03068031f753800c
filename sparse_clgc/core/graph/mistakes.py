"""Input that gives a graph, but hardly the one that the user meant."""

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Matrix, as_dense, squared_norms
from ..runtime.errors import InputError, warn
from .space import Space

# Tables in mixed units reach 10⁴, and may be meant so. Ids and timestamps go far beyond.
_SCALE_RATIO = 1e6
# If more columns than this are near the widest, the narrow ones are only idle, as dead units are.
_FEW_COLUMNS, _NEAR_RATIO = 3, 1e3
_SCALED_METRICS = (
    "euclidean", "cosine", "correlation", "manhattan", "l1", "chebyshev", "sqeuclidean",
    "minkowski",
)  # fmt: skip
_SAMPLED_ROWS = 200
_PROBED_ROWS, _PROBED_EDGES = 64, 12
# Weights look like distances if their correlation with likeness is this far below zero...
_LEAST_CORRELATION = 0.2
# ...and this many standard errors.
_SURPRISE = 4
# Near rows share neighbours. Where few edges' ends do, likeness says little but who is a hub.
_LEAST_IN_TRIANGLES = 0.5
# Weights within this part of the largest are as good as equal, whichever way they are read.
_EVEN_WEIGHTS = 0.01


class ScaleWarning(UserWarning):
    """A class of its own, so that a caller who has said so already can silence it."""


def check_radians(X: Matrix) -> None:
    """Refuse an X that cannot be latitude and longitude in radians."""
    wanted = "The metric haversine takes two columns, latitude and then longitude, in radians"
    if X.shape[1] != 2:
        raise InputError(f"{wanted}, and X has {X.shape[1]:,}. Pass those two alone.")
    if not are_radians(X):
        raise InputError(
            f"{wanted}, and these go beyond ±π/2 or ±2π. Multiply degrees by π / 180, as "
            "np.radians does, and check the columns' order."
        )


def are_radians(X: Matrix) -> bool:
    """Tell whether two columns lie within the ranges of latitude and longitude in radians."""
    return bool((np.abs(as_dense(X)) <= 1.001 * np.array([np.pi / 2, 2 * np.pi])).all())


def warn_if_one_column_decides(X: Matrix, space: Space) -> None:
    """Warn if one column varies so much that the others hardly affect the distances."""
    if space.metric not in _SCALED_METRICS:
        return
    columns, spread = _spreads(X[:: max(1, X.shape[0] // _SAMPLED_ROWS)], space.dense)
    widest, ratio = widest_column(spread)
    if ratio > _SCALE_RATIO and np.sum(spread > spread[widest] / _NEAR_RATIO) <= _FEW_COLUMNS:
        warn(
            f"The columns are on very different scales: column {columns[widest]} varies "
            f"{ratio:.0e} times as much as the typical one, and will decide the distances alone. "
            "Standardise the columns, as StandardScaler does, or leave that one out.",
            ScaleWarning,
        )


def _spreads(sample: Matrix, dense: bool) -> tuple[Array, Array]:
    """Return some columns, and how far each varies. Those left out hold only zeros."""
    if dense:
        # Not the deviation, which one outlier would set.
        values = as_dense(sample).astype(np.float64)
        low, high = np.quantile(values, [0.05, 0.95], axis=0, method="nearest")
        return np.arange(len(low)), high - low
    entries = sparse.coo_array(sample, dtype=np.float64)
    columns, places = np.unique(entries.col, return_inverse=True)
    used = sparse.csc_array((entries.data, (entries.row, places)), (sample.shape[0], len(columns)))
    return columns, (used.max(axis=0) - used.min(axis=0)).toarray()


def widest_column(spread: Array) -> tuple[int, float]:
    """Return the column that varies most, and by what factor over the median of those that vary."""
    varied = np.sort(spread[spread > 0])
    if not len(varied):
        return 0, 1.0
    return int(np.nanargmax(spread)), float(varied[-1]) / float(varied[(len(varied) - 1) // 2])


def look_like_distances(weights: sparse.csr_array) -> bool:
    """Tell whether a row's heavier edges lead to rows less like it, and no triangle is impossible.

    Two rows are alike if their rows of the symmetric `weights` are, by the cosine.
    """
    degrees = np.diff(weights.indptr)
    rows = np.flatnonzero(degrees > 2)
    if not len(rows) or weights.data.min() == weights.data.max():
        return False
    heavier, likelier, in_triangle = [], [], []
    for row in _spaced(rows, _PROBED_ROWS):
        edges = _spaced(np.arange(*weights.indptr[row : row + 2]), _PROBED_EDGES)
        own, others = weights[[row]], weights[weights.indices[edges]]
        unit = max(own.data.max(), others.data.max())  # keeps the squares in range
        lengths, first_legs, others = weights.data[edges] / unit, own.data / unit, others / unit
        second_legs = others[:, own.indices].toarray()
        # By their roots, so that squared and cosine distances pass too.
        detours = np.where(second_legs > 0, np.sqrt(first_legs) + np.sqrt(second_legs), np.inf)
        if (np.sqrt(lengths) > 1.001 * detours.min(axis=1)).any():
            return False
        # Without the edge itself, which would make a heavy edge's rows less alike.
        squares = (squared_norms(others) - lengths**2) * (first_legs @ first_legs - lengths**2)
        heavier.append(_standard_scores(lengths, _EVEN_WEIGHTS))
        likelier.append(_standard_scores(second_legs @ first_legs / np.sqrt(squares.clip(1e-300))))
        in_triangle.append(second_legs.any(axis=1))
    products = np.concatenate(heavier) * np.concatenate(likelier)
    if np.concatenate(in_triangle).mean() < _LEAST_IN_TRIANGLES:
        return False
    return products.mean() < -max(_LEAST_CORRELATION, _SURPRISE / np.sqrt(len(products)))


def _spaced(values: Array, most: int) -> Array:
    return values[:: -(-len(values) // most)]


def _standard_scores(values: Array, even: float = 1e-9) -> Array:
    """Standardise values, or return zeros if their deviation is under `even` times the largest."""
    deviation = values.std()
    return (values - values.mean()) / deviation if deviation > even * values.max() else 0 * values
