"""A model of the features joins the graph."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .feature_model import FeatureModel, KernelRidge, MetricLearning
from .gate import Gate, Guesses, Setting
from .probe import Probe
from .votes import Voter, blend, scale_of


class Joined(NamedTuple):
    voter: Voter
    # Log-odds in the plain metric, which no guess has shaped: so a held-out label is unseen.
    of_sample: Array
    of_held_out: Array
    held_out_strength: Array


@dataclass(frozen=True)
class FeatureBlend:
    model: KernelRidge = KernelRidge()
    gate: Gate = Gate()
    metric: MetricLearning | None = MetricLearning()

    def join(self, graph: Joined, probe: Probe, asked: float | str, setting: Setting) -> Joined:
        sample = probe.sample
        learner = self.model.tuned(probe.examples, sample.coordinates)
        model, left_out = learner.fit_and_hold_out(probe.examples, sample.coordinates)
        of_features = model(sample.coordinates)
        scale = scale_of(of_features)
        guesses = Guesses(of_features.argmax(axis=1), left_out.argmax(axis=1))
        of_graph = Guesses(graph.of_sample.argmax(axis=1), graph.of_held_out.argmax(axis=1))
        if isinstance(asked, str):
            of_ends = graph.voter(probe.edge_ends).log_odds.argmax(axis=1)
            weight = round(self.gate.weight(probe, guesses, of_graph, of_ends, setting), 2)
        else:
            weight = float(asked)

        weights = np.where(sample.reached, weight, 1.0)[:, None]
        plain = graph.of_sample
        if weights.any():
            plain = blend(plain, scale * of_features, weights)
        blended = plain
        for remaining in range(self.metric.n_rounds(len(left_out)) if self.metric else 0, 0, -1):
            model = self._in_learnt_metric(learner, probe, blended.argmax(axis=1))
            if remaining > 1:
                of_features = model(sample.coordinates)
                blended = blend(graph.of_sample, scale_of(of_features) * of_features, weights)
        factor = np.float32(scale_of(model(sample.coordinates[probe.edge_starts])))
        model = replace(model, coefficients=factor * model.coefficients)
        return Joined(
            replace(graph.voter, features=model, feature_weight=weight),
            plain,
            blend(graph.of_held_out, scale * left_out, weight),
            graph.held_out_strength,
        )

    def _in_learnt_metric(self, learner: KernelRidge, probe: Probe, guesses: Array) -> FeatureModel:
        assert self.metric
        coordinates = probe.sample.coordinates
        metric, examples = self.metric.learn(coordinates, guesses, probe.examples)
        return learner.fit(examples, metric, coordinates)
