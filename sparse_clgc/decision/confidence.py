"""The chance that a row's class is right: a general curve, moved by the user's held-out labels."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ..runtime.arrays import Array
from .kernels import top_two
from .table import Part

# Certainties at which the curve is kept: margins from 0.001 to 150, and room for weak influence.
_GRID = np.linspace(-10, 5, 151)


@dataclass(frozen=True)
class Certainty:
    """One number a row, in the order of its chance to be right."""

    usual_strength: float
    graph_weight: float
    weakness: float = 0.4  # the exponent of a row's influence, where that is below the usual,
    weakest: float = 0.02  # down to this part of it
    cut_off: float = 1e-9  # under this part, a row hangs on next to nothing, and is a guess
    most_gain: float = 3.0  # of a margin by smoothing, at the usual influence

    def of_part(self, part: Part) -> Array:
        return self(self.margins(part), part.strength)

    def margins(self, part: Part) -> Array:
        # A cluster that the labels hardly reach is unanimous even when it is wrong.
        gain = np.clip(
            self.most_gain * np.sqrt(part.strength / self.usual_strength), 1, self.most_gain
        )
        return np.minimum(log_margins(part.values), gain * (part.own_margin + 0.1))

    def __call__(self, margins: Array, strength: Array | float) -> Array:
        relative = strength / self.usual_strength
        penalty = self.graph_weight * self.weakness * np.log(np.clip(relative, self.weakest, 1))
        return np.where(relative < self.cut_off, _GRID[0], plain_certainty(margins) + penalty)


@dataclass(frozen=True)
class Calibration:
    """Confidence as a rising function of certainty."""

    certainties: Array
    confidences: Array

    def __call__(self, certainty: Array) -> Array:
        return np.interp(certainty, self.certainties, self.confidences)

    def shifted(self, offset: float) -> "Calibration":
        """For certainties that are higher by `offset`."""
        return replace(self, certainties=self.certainties + offset)


class Tests(NamedTuple):
    """The held-out labels."""

    certainty: Array
    right: Array
    weights: Array


@dataclass(frozen=True)
class Confidence:
    """Chance, plus the rest times (1 - lapse) σ(level + slope × certainty).

    The level and the lapse are averaged over their posterior, given the held-out labels.
    """

    # bench/calibrate.py fits these six.
    level: float = -0.5
    slope: float = 1.5
    per_class_count: float = 0.78  # times log(classes): among many, a lead is seldom an accident
    per_low_margin: float = 1.25  # times log(the margin that a tenth of the rows are under)
    known_shares: float = 0.5
    untested: float = -0.4  # if no label could be held out

    level_spread: float = 0.5  # between data sets; 0 turns off the adaptation of the level
    held_out_loss: float = 0.3  # in log-odds: a held-out row lacks a label and the learnt metric
    # The part of the rows that is wrong however certain, as when a stray label claims a cluster.
    lapses: tuple[float, ...] = (0.0, 0.07, 0.17, 0.3, 0.45, 0.65)
    lapse_prior: tuple[float, ...] = (0.6, 0.15, 0.08, 0.07, 0.05, 0.05)

    def learn(
        self, tests: Tests, n_classes: int, low_margin: float, shares_known: bool
    ) -> Calibration:
        expected = (
            self.level
            + self.per_class_count * np.log(min(n_classes, 40))
            + self.per_low_margin * np.log(np.clip(low_margin, 0.1, 3))
            + self.known_shares * shares_known
            + self.untested * (not tests.weights.any())
        )
        deviations = np.linspace(-4, 4, 9)[:, None]
        levels = (expected + self.level_spread * deviations)[..., None]
        chance = 1 / n_classes
        spans = (1 - chance) * (1 - np.array(self.lapses))[:, None]

        of_tests = chance + spans * expit(
            levels - self.held_out_loss + self.slope * tests.certainty
        )
        likelihoods = np.where(tests.right, of_tests, 1 - of_tests).clip(1e-4)
        log_prior = np.log(self.lapse_prior) - deviations**2 / 2
        posterior = softmax(log_prior + np.log(likelihoods) @ tests.weights)
        curve = chance + np.einsum(
            "ab,abg->g", posterior, spans * expit(levels + self.slope * _GRID)
        )

        # n tests cannot show an error under 1/n. The curve bends to that, so it keeps its order.
        least_error = 1 / max(tests.weights.sum(), 7)
        error = ((1 - curve) ** 8 + least_error**8) ** (1 / 8)
        return Calibration(_GRID, np.maximum(1 - error, guess(n_classes)))


def plain_certainty(margins: Array) -> Array:
    """That of rows which have the usual influence."""
    return np.log(margins + 1e-3)


def guess(n_classes: int) -> float:
    """Just above chance, so that the largest probability still names the class."""
    return (1 + 1e-6) / n_classes


def log_margins(probabilities: Array) -> Array:
    """The log of the ratio between a row's two largest probabilities."""
    _, first, second = top_two(probabilities)
    return np.log(np.maximum(first, 1e-30) / np.maximum(second, 1e-30))


def on_scale_of(values: Array, own: Array, other: Array) -> Array:
    """What has the same rank among `other` as each of the `values` has among `own`."""
    return np.interp(values, np.sort(own), np.sort(other))


def set_confidence(probabilities: Array, confidence: Array) -> None:
    """Mix each row with equal shares, or with its winner, until that has `confidence`."""
    best, first, _ = top_two(probabilities)
    chance = 1 / probabilities.shape[1]
    is_lower = confidence < first
    kept = np.where(
        is_lower,
        (confidence - chance) / np.maximum(first - chance, 1e-300),
        (1 - confidence) / np.maximum(1 - first, 1e-300),
    ).clip(0, 1)
    probabilities *= kept[:, None]
    probabilities += (is_lower * (1 - kept) * chance)[:, None]
    probabilities[np.arange(len(best)), best] = confidence
