"""How unlike all the classes a row is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ..runtime.arrays import Array
from ..runtime.threads import row_slices
from .feature_model import squared_distances
from .probe import Probe

# With fewer held-out labels than this, the rows themselves are the yardstick.
_FEWEST = 10
# Beside the distance, weak influence counts half: on six data sets, the best of 0, ½ and 1.
_WEAKNESS = 0.5
# An island has no influence at all, and may yet be of a known class.
_MOST_WEAKNESS = 8.0
# Under this, float32 cannot tell a squared distance from none.
_NO_DISTANCE = 1e-6


@dataclass(frozen=True)
class Yardstick:
    """Turns a value into the log-odds that a usual row has less."""

    median: float = 0.0
    spread: float = 1.0

    @classmethod
    def of(cls, usual: Array) -> "Yardstick":
        median, upper = np.quantile(usual, [0.5, 0.9])
        return cls(float(median), float(max(upper - median, 1e-3) / np.log(9)))

    def __call__(self, values: Array) -> Array:
        return (values - self.median) / self.spread


@dataclass(frozen=True)
class Novelty:
    """About the part of the known classes' rows that are less remote from the labels.

    A row is remote if it is far from the nearest label, and if the labels' influence on it is
    weak. Held-out labels stand for the known classes' rows.
    """

    anchors: Array | None  # the coordinates of labelled rows
    distance: Yardstick
    weakness: Yardstick
    both: Yardstick = Yardstick()

    @classmethod
    def of(cls, probe: Probe, held_out_strength: Array, sample_strength: Array) -> "Novelty":
        anchors = probe.labelled.coordinates if probe.labelled.coordinates.shape[1] else None
        distances = _log_nearest(probe.labelled.coordinates, anchors, skip_own=True)
        # A labelled copy, or a label alone on its island, is no measure.
        usual = (probe.held_out_weights > 0) & (held_out_strength > 1e-200)
        usual &= distances > np.log(_NO_DISTANCE)
        distances, strength = distances[usual], held_out_strength[usual]
        if usual.sum() < _FEWEST:
            distances = _log_nearest(probe.sample.coordinates[probe.edge_starts], anchors)
            strength = sample_strength[probe.edge_starts]
        novelty = cls(anchors, Yardstick.of(distances), Yardstick.of(-np.log(strength)))
        return replace(novelty, both=Yardstick.of(novelty.remoteness(distances, strength)))

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Novelty":
        yardsticks = (Yardstick(**content[name]) for name in ("distance", "weakness", "both"))
        return cls(content["anchors"], *yardsticks)

    def __call__(self, coordinates: Array, strength: Array | None) -> Array:
        """A row with no `strength` is taken to have the usual."""
        distances = _log_nearest(coordinates, self.anchors)
        return expit(self.both(self.remoteness(distances, strength)))

    def remoteness(self, distances: Array, strength: Array | None) -> Array:
        if strength is None:
            return self.distance(distances)
        weakness = self.weakness(-np.log(np.maximum(strength, 1e-290)))
        if self.anchors is None:
            return weakness
        return self.distance(distances) + _WEAKNESS * np.minimum(weakness, _MOST_WEAKNESS)


def _log_nearest(points: Array, anchors: Array | None, skip_own: bool = False) -> Array:
    """The log of the squared distance to the nearest anchor; 0 if there are no features."""
    if anchors is None:
        return np.zeros(len(points))
    nearest = np.empty(len(points))
    for rows in row_slices(len(points), len(anchors), 1 << 20):
        # NumPy finds the least of long rows much faster than that of short ones.
        squared = squared_distances(anchors, points[rows])
        if skip_own:
            np.fill_diagonal(squared[rows], np.inf)
        nearest[rows] = squared.min(axis=0)
    return np.log(np.maximum(nearest, _NO_DISTANCE))
