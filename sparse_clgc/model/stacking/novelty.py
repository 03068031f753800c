"""How unlike all the labelled classes a row is."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit

from ...core.runtime.arrays import NO_DISTANCE, Array, nearest_squared
from .examples import Examples
from .rows import RowBlock

# With fewer held-out labels than this, the rows themselves set the scale.
_FEWEST_HELD_OUT = 10
# The density of labels finds unseen classes better than distance does, but misses a row that is far
# from all. So distance counts for less, except beyond that of three in four held-out labels.
_DISTANCE_WEIGHT, _FAR = 0.25, np.log(3)
# An island has no labels near it, and may yet be of a known class. So a low density counts for
# at most these log-odds.
_MOST_ISOLATION = 12.0
# Each row is compared with every anchor, so many rows get fewer anchors.
_FEWEST_ANCHORS, _MOST_ANCHORS, _COMPARISONS = 200, 3000, 6e7


def count_anchors(n_rows: int, n_classes: int) -> int:
    """Return the most labelled rows from which to measure a row's distance."""
    return max(int(np.clip(_COMPARISONS / n_rows, _FEWEST_ANCHORS, _MOST_ANCHORS)), 2 * n_classes)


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
    """Estimates the share of the known classes' rows that are less remote from the labels.

    A row is remote if the labels hardly reach it in the graph, and if it is far from the nearest
    label. The held-out labels stand for the known classes' rows.
    """

    anchors: Array | None  # the coordinates of labelled rows
    distance: LogisticScale
    isolation: LogisticScale
    isolation_weight: float  # against the distance
    far_weight: float  # of the distance beyond `_FAR`, against the distance itself
    both: LogisticScale = LogisticScale()

    @classmethod
    def fit(cls, examples: Examples, is_held_out: Array, label_mixing: float) -> "Novelty":
        """Learn the scales. `examples.rows` must be as the other labels see them.

        Where the labelled rows lie apart from the others, so that `label_mixing` is low, every
        other row has a low density of labels, and only its distance says anything.
        """
        anchors = examples.rows.inputs.get("coordinates")
        label_density = examples.rows.inputs["label_density"]
        distances = _log_nearest(examples.rows, anchors, skip_own=True)
        is_usual = is_held_out & ((distances > np.log(NO_DISTANCE)) | (anchors is None))
        distances, label_density = distances[is_usual], label_density[is_usual]
        if is_usual.sum() < _FEWEST_HELD_OUT:
            distances = _log_nearest(examples.sample, anchors)
            label_density = examples.sample.inputs["label_density"]
        # A label that is alone on its island is no measure of the density.
        felt = label_density[label_density > 0] if (label_density > 0).any() else np.ones(1)
        scales = LogisticScale.fit(distances), LogisticScale.fit(-np.log(felt))
        novelty = cls(anchors, *scales, label_mixing**2 / _DISTANCE_WEIGHT, 1 / _DISTANCE_WEIGHT)
        return replace(
            novelty, both=LogisticScale.fit(novelty.remoteness(distances, label_density))
        )

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "Novelty":
        scales: dict[str, Any] = {
            x: LogisticScale(**content[x]) for x in ("distance", "isolation", "both")
        }
        return cls(**content | scales)

    def __call__(self, rows: RowBlock) -> Array:
        """Score some rows from 0 to 1. Rows without a label density count as having the usual."""
        distances = _log_nearest(rows, self.anchors)
        return expit(self.both(self.remoteness(distances, rows.inputs.get("label_density"))))

    def is_near_labels(self, rows: RowBlock) -> Array:
        """Tell which rows are as near to a label as 99 in 100 of the held-out labels are."""
        if self.anchors is None:
            return np.zeros(len(rows), bool)
        return self.distance(_log_nearest(rows, self.anchors)) < np.log(99)

    def remoteness(self, distances: Array, label_density: Array | None) -> Array:
        """Add up the two signs of a novel row, each on the scale of the held-out labels."""
        distance = self.distance(distances)
        distance += self.far_weight * np.maximum(distance - _FAR, 0)
        if label_density is None:
            return distance
        isolation = self.isolation(-np.log(np.maximum(label_density, 1e-290)))
        if self.anchors is None:
            return isolation
        return distance + self.isolation_weight * np.minimum(isolation, _MOST_ISOLATION)


def _log_nearest(rows: RowBlock, anchors: Array | None, skip_own: bool = False) -> Array:
    """Return the log of the squared distance to the nearest anchor, or 0 without features."""
    if anchors is None:
        return np.zeros(len(rows))
    return np.log(np.maximum(nearest_squared(rows.coordinates, anchors, skip_own), NO_DISTANCE))
