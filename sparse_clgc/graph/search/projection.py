"""Fewer coordinates for wide points, where those are enough to find neighbours."""

import numpy as np

from ...system import Array

_WIDE = 256
_SAMPLE = 4096
# The axes must carry this share of the squared distance between true neighbours. The share of
# the variance would mislead: the leading axes may only tell clusters apart.
_KEPT = 0.82


def neighbor_axes(points: Array, rows: Array, neighbors: Array) -> Array | None:
    """The fewest principal axes that keep `rows` and their true `neighbors` apart, as columns.

    None unless that halves the width, and the search is long enough to repay finding them.
    """
    n_rows, width = points.shape
    if width < _WIDE or 20 * n_rows < width**2:
        return None
    sample = points[:: max(1, n_rows // _SAMPLE)].astype(np.float64)
    sample -= sample.mean(axis=0)
    axes = np.linalg.eigh(sample.T @ sample).eigenvectors[:, ::-1].astype(points.dtype)
    steps = (points[neighbors] - points[rows, None])[neighbors >= 0]
    lengths = np.linalg.norm(steps, axis=1)
    carried = np.square((steps[lengths > 0] / lengths[lengths > 0, None]) @ axes).sum(axis=0)
    count = 16 * (np.searchsorted(np.cumsum(carried), _KEPT * carried.sum()) // 16 + 1)
    return axes[:, :count] if 2 * count <= width else None
