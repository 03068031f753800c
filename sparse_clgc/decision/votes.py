"""A row's log-odds for each class: from the graph, and from the features as far as they count."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .feature_model import FeatureModel
from .kernels import top_two
from .rules import DecisionRule
from .table import Part

# Both sides are scaled to this mean lead of the best class over the next, so that they can be
# added. Tripling it moves the mean accuracy by under 0.1 points.
_MEAN_MARGIN = 3.0


class Votes(NamedTuple):
    log_odds: Array
    strength: Array
    undecided: Array


@dataclass(frozen=True)
class Voter:
    rule: DecisionRule
    scale: float
    features: FeatureModel | None = None
    feature_weight: float = 0.0
    offsets: Array | float = 0.0  # that restore known shares after the blend

    def __call__(self, part: Part) -> Votes:
        # In a row that is all error, the margin can exceed the error of any one entry.
        all_error = top_two(np.abs(part.values))[1] <= 2 * part.noise
        evidence = self.rule(part)
        undecided = part.reached & (all_error | (margins(evidence.values) <= evidence.noise))
        log_odds = evidence.values
        log_odds *= self.scale
        if self.features:
            silent = ~part.reached | all_error
            log_odds[silent] = 0.0
            if self.feature_weight > 0:
                weights = np.where(silent, 1.0, self.feature_weight)[:, None]
                log_odds = blend(log_odds, self.features(part.coordinates), weights)
                log_odds += self.offsets
            elif silent.any():
                log_odds[silent] = self.features(part.coordinates[silent])
        return Votes(log_odds, evidence.strength, undecided)

    def in_pieces(self, part: Part) -> Votes:
        """The same for a large part: on all threads, and with small temporaries."""
        return Votes(*map(np.concatenate, zip(*part.map(self))))


def blend(of_graph: Array, of_features: Array, weight: Array | float) -> Array:
    blended = (1 - weight) * of_graph
    blended += weight * of_features
    return blended


def margins(scores: Array) -> Array:
    """Each row's lead of its best class over the next."""
    _, first, second = top_two(scores)
    return first - second


def scale_of(scores: Array) -> float:
    return scale_for(margins(scores))


def scale_for(leads: Array) -> float:
    return _MEAN_MARGIN / max(leads.mean(), 1e-9)


def as_probabilities(log_odds: Array) -> Array:
    odds = log_odds - top_two(log_odds)[1][:, None]
    np.exp(np.maximum(odds, -60, out=odds), out=odds)
    normalise(odds)
    return odds


def normalise(votes: Array) -> None:
    """Make each row sum to 1."""
    votes *= 1 / np.einsum("ij->i", votes)[:, None]
