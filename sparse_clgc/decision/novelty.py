"""How unlike all the classes a row is."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..runtime.threads import row_slices
from ..system import Array
from .feature_model import squared_distances
from .probe import Probe
from .rules import strength_of
from .table import Part

# With fewer held-out labels than this, the rows themselves are the yardstick.
_FEWEST = 10


@dataclass(frozen=True)
class Novelty:
    """About the part of the known classes' rows that lie nearer to a label than this one does.

    Held-out labels stand for those rows. Without features, weak influence stands for distance.
    """

    anchors: Array | None  # the coordinates of labelled rows
    median: float  # of the remoteness
    spread: float

    @classmethod
    def of(cls, probe: Probe) -> "Novelty":
        anchors = probe.labelled.coordinates if probe.labelled.coordinates.shape[1] else None
        unscaled = cls(anchors, 0.0, 1.0)
        if anchors is None:
            usual = unscaled.remoteness(probe.held_out)
        else:
            usual = _log_nearest(anchors, anchors, skip_own=True)
        codes = probe.labels.codes
        has_peer = probe.held_out_weights > 0 if anchors is None else np.bincount(codes)[codes] > 1
        usual = usual[has_peer & (usual > _log(0.0)) & (usual < -_log(0.0))]
        if len(usual) < _FEWEST:
            usual = unscaled.remoteness(probe.edge_ends)
        median, upper = np.quantile(usual, [0.5, 0.9])
        return cls(anchors, float(median), float(max(upper - median, 1e-3) / np.log(9)))

    def remoteness(self, part: Part) -> Array:
        if self.anchors is None:
            return -_log(strength_of(part.values))
        return _log_nearest(part.coordinates, self.anchors)

    def __call__(self, part: Part) -> Array:
        return self._ranked(self.remoteness(part))

    def of_coordinates(self, coordinates: Array) -> Array:
        assert self.anchors is not None
        return self._ranked(_log_nearest(coordinates, self.anchors))

    def _ranked(self, remoteness: Array) -> Array:
        return expit((remoteness - self.median) / self.spread)


def _log_nearest(points: Array, anchors: Array, skip_own: bool = False) -> Array:
    nearest = np.empty(len(points))
    for rows in row_slices(len(points), len(anchors), 1 << 20):
        # NumPy finds the least of long rows much faster than that of short ones.
        squared = squared_distances(anchors, points[rows])
        if skip_own:
            np.fill_diagonal(squared[rows], np.inf)
        nearest[rows] = squared.min(axis=0)
    # Under this, float32 cannot tell a distance from none.
    return _log(np.where(nearest > 1e-6, nearest, 0.0))


def _log(values: Array | float) -> Array:
    return np.log(np.maximum(values, 1e-200))
