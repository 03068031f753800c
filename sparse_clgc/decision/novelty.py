"""How unlike all the classes a row is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ..runtime.arrays import NO_DISTANCE, Array, nearest_squared
from .examples import Examples

# With fewer held-out labels than this, the rows themselves set the scale.
_FEWEST = 10
# Beside the distance, weak influence counts half: on six data sets, the best of 0, ½ and 1.
_WEAKNESS = 0.5
# An island has no influence at all, and may yet be of a known class.
_MOST_WEAKNESS = 8.0


@dataclass(frozen=True)
class LogisticScale:
    """Turns a value into the log-odds that a usual row has less."""

    median: float = 0.0
    spread: float = 1.0

    @classmethod
    def fit(cls, usual: Array) -> "LogisticScale":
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
    distance: LogisticScale
    weakness: LogisticScale
    both: LogisticScale = LogisticScale()

    @classmethod
    def fit(cls, examples: Examples, held_out: Array, is_test: Array, sampled: Array) -> "Novelty":
        """`held_out` and `sampled` are the strengths at the examples and at their sample."""
        points = examples.rows.coordinates
        anchors = points if points.shape[1] else None
        distances = _log_nearest(points, anchors, skip_own=True)
        # A label alone on its island is no measure.
        usual = (
            is_test & (held_out > 1e-200) & ((distances > np.log(NO_DISTANCE)) | (anchors is None))
        )
        distances, strength = distances[usual], held_out[usual]
        if usual.sum() < _FEWEST:
            distances = _log_nearest(examples.sample.coordinates[:3000], anchors)
            strength = sampled[:3000]
        novelty = cls(anchors, LogisticScale.fit(distances), LogisticScale.fit(-np.log(strength)))
        return replace(novelty, both=LogisticScale.fit(novelty.remoteness(distances, strength)))

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Novelty":
        scales = (LogisticScale(**content[name]) for name in ("distance", "weakness", "both"))
        return cls(content["anchors"], *scales)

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
    return np.log(np.maximum(nearest_squared(points, anchors, skip_own), NO_DISTANCE))
