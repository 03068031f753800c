"""The chance that a row's class is right."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from ..system import Array

# The log-odds of being right for a better reason than chance, as weights on `Setting.features`.
# bench/calibrate.py fits them.
WEIGHTS = np.array([0.87, 0.89, 1.31, -0.47, 0.91, 0.32, 0.66])


@dataclass(frozen=True)
class Setting:
    """What the confidence of every row depends on alike."""

    n_classes: int
    labels_per_class: float
    shares_known: bool
    usual_strength: float
    low_margin: float  # a tenth of the rows have less: it is small where classes overlap

    def features(self, margin: Array, strength: Array) -> list[Array | float]:
        """None of them depends on the number of rows."""
        return [
            1.0,
            np.log(margin + 1e-3),
            np.log(np.clip(strength / self.usual_strength, 0.02, 1)),
            1 / max(1.0, self.labels_per_class),
            np.log(np.clip(self.low_margin, 0.2, 3)),
            np.log(min(self.n_classes, 40)),
            float(self.shares_known),
        ]

    def confidence(self, margin: Array, strength: Array) -> Array:
        log_odds = sum(map(np.multiply, WEIGHTS, self.features(margin, strength)))
        return 1 / self.n_classes + (1 - 1 / self.n_classes) * expit(log_odds)


def margins(first: Array, second: Array) -> Array:
    """The log of the ratio between a row's two largest votes."""
    return np.log(np.maximum(first, 1e-30) / np.maximum(second, 1e-30))


def with_confidence(votes: Array, best: Array, first: Array, confidence: Array) -> None:
    """Mix each row with equal shares, or with its winner, until that has `confidence`."""
    chance = 1 / votes.shape[1]
    lower = confidence < first
    kept = np.where(
        lower,
        (confidence - chance) / np.maximum(first - chance, 1e-300),
        (1 - confidence) / np.maximum(1 - first, 1e-300),
    ).clip(0, 1)
    votes *= kept[:, None]
    votes += (lower * (1 - kept) * chance)[:, None]
    votes[np.arange(len(votes)), best] = confidence
