"""How far a model of the features should count beside the graph."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit

from ..runtime.arrays import Array
from .feature_model import Scatter
from .probe import Probe


class Guesses(NamedTuple):
    """The classes that one side gives."""

    of_sample: Array
    of_held_out: Array


class Setting(NamedTuple):
    shares_known: bool
    given_graph: bool


@dataclass(frozen=True)
class Gate:
    """The log-odds of `feature_weight`: each field is the factor of one sign.

    They were fitted for accuracy on 55 data sets, and rounded. docs/accuracy.md has the method.
    """

    intercept: float = 0.7
    held_out: float = 1.7  # the odds that the features win where just one side gets a label right
    cut: float = 1.3  # a graph is poor if its own classes cut many of its edges
    compactness: float = 3.0  # a graph that strays leaves its classes less compact
    labels_per_class: float = 0.45  # a model of the features needs more labels than a graph,
    n_classes: float = 0.8  # and learns its metric the better, the more classes there are
    shares_known: float = -1.0  # they keep a class from spreading too far over the graph
    least: float = 0.05  # a lower weight is not worth a pass of the model over all rows

    def weight(
        self,
        probe: Probe,
        features: Guesses,
        graph: Guesses,
        graph_of_ends: Array,
        setting: Setting,
    ) -> float:
        codes, weights = probe.labels.codes, probe.held_out_weights
        features_right, graph_right = features.of_held_out == codes, graph.of_held_out == codes
        wins = weights @ (features_right & ~graph_right)
        losses = weights @ (graph_right & ~features_right)
        if setting.given_graph:
            # The other signs presume a graph of the features. Two separate sources both count.
            return float((wins + 25) / (wins + losses + 50))
        cut = np.mean(graph.of_sample[probe.edge_starts] != graph_of_ends)
        n_classes = len(probe.labels.classes)
        coordinates = probe.sample.coordinates[probe.edge_starts]
        of_graph, of_features = (
            _code_length(coordinates, side.of_sample[probe.edge_starts], n_classes)
            for side in (graph, features)
        )
        # Each sign is 0 for a middling case: 7% of edges cut, 5 classes, 5 labels each.
        log_odds = (
            self.intercept
            + self.held_out * np.log((wins + 2) / (losses + 2))
            + self.cut * np.log((cut + 0.01) / 0.08)
            + self.compactness * np.clip(of_graph - of_features, -1, 1)
            + self.labels_per_class * np.log(probe.labels.tally.sum() / n_classes / 5)
            + self.n_classes * np.log(n_classes / 5)
            + self.shares_known * setting.shares_known
        )
        weight = float(expit(log_odds))
        return weight if weight >= self.least else 0.0


def _code_length(coordinates: Array, guesses: Array, n_classes: int) -> float:
    """Of a row under Gaussian classes that share one covariance, in nats and up to a constant."""
    scatter = Scatter.of(coordinates, guesses, n_classes)
    floor = 0.1 * max(np.mean(np.diag(scatter.within + scatter.between)), 1e-6)
    _, log_volume = np.linalg.slogdet(scatter.within + floor * np.eye(len(scatter.within)))
    return float(log_volume / 2 + entr(scatter.sizes / len(guesses)).sum())
