"""From the solve to probabilities: a short list of stages, learnt on a sample, applied to all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..labels import Labels, Prior
from ..runtime.arrays import Array, totals
from ..runtime.messages import InputError, option
from ..solver.formulas import Scores
from .balance import Background, LabelCap, ShareMatching
from .conclusion import Conclusion
from .confidence import (
    Calibration,
    Certainty,
    Confidence,
    Tests,
    log_margins,
    on_scale_of,
    plain_certainty,
    set_confidence,
)
from .feature_model import FeatureModel
from .features import FeatureBlend, Joined
from .gate import Setting
from .held_out import Folds
from .novelty import Novelty
from .probe import Probe
from .rules import Argmax, Balanced, DecisionRule, Scaled, log_influence, strength_of
from .sample import Sampling, fetch
from .smoothing import Sharpening, Smoothing
from .table import Part, Rows
from .votes import Voter, as_probabilities, margins, scale_for


@dataclass(frozen=True)
class Stages:
    """In their order. bench/ablation.py drops in turn each one that may be None."""

    sampling: Sampling = Sampling()
    label_cap: LabelCap | None = LabelCap()
    background: Background | None = Background()
    share_matching: ShareMatching | None = ShareMatching()
    features: FeatureBlend | None = FeatureBlend()
    sharpening: Sharpening | None = Sharpening()
    smoothing: Smoothing | None = Smoothing()
    confidence: Confidence = Confidence()


@dataclass(frozen=True)
class Learnt:
    """What of a decision serves new rows."""

    novelty: Novelty | None
    features: FeatureModel | None
    calibration: Calibration | None  # of `features` alone

    def probabilities(self, coordinates: Any) -> Array:
        """By the features alone."""
        if not (self.features and self.calibration):
            raise InputError(
                "This model's graph is your own and its features played no part, so predict needs "
                "the weights from each new row to the fitted rows. Or fit with "
                f"{option('feature_weight', 'auto')}."
            )
        probabilities = as_probabilities(self.features(coordinates))
        set_confidence(probabilities, self.calibration(plain_certainty(log_margins(probabilities))))
        return probabilities


class _Census(NamedTuple):
    """Sums over the reached rows."""

    n_reached: int
    influence: Array  # U'1
    strength: float
    response: float  # v'1
    n_touched: Array  # for each class, the rows on which its labels have any influence


@dataclass(frozen=True)
class Plan:
    """What a decision has learnt from its sample. With many classes that is too large to keep."""

    census: _Census
    factors: Array  # of `LabelCap`
    voter: Voter
    novelty: Novelty
    watched: Array  # the keys of some sampled rows,
    watched_margins: Array  # and their margins before any smoothing
    held_out_margins: Array
    held_out_strength: Array
    held_out_right: Array
    held_out_weights: Array
    contact: float


@dataclass(frozen=True)
class Decision:
    name: str  # the user's `decision`
    feature_weight: float | str
    stages: Stages
    labels: Labels
    prior: Prior
    scores: Callable[[Part], Scores]
    folds: Folds | None
    pinned: bool
    given_graph: bool  # the user's own, and not built from the features

    def learn(self, table: Rows) -> Plan:
        """It leaves the table as it is."""
        stages, labels = self.stages, self.labels.effective
        census = _Census(*totals(table.read(_count)))
        sample = stages.sampling.rows(table, labels.n_rows, census.n_reached, len(labels.classes))
        reached = sample if sample.reached.all() else sample[np.flatnonzero(sample.reached)]
        factors = self._label_factors(reached, census)
        drawn = stages.sampling.labels(labels, factors)
        probe = Probe.of(table, stages.sampling, sample, drawn, self.prior, self.folds, self.pinned)

        rule = self._rule(reached, census, factors)
        leads = np.concatenate(reached.map(lambda part: margins(rule(part).values)))
        strength = np.concatenate(sample.map(lambda part: rule(part).strength))
        joined = self._join_features(Voter(rule, scale_for(leads)), probe)
        return Plan(
            census=census,
            factors=factors,
            voter=joined.voter,
            novelty=Novelty.of(probe, joined.held_out_strength, strength),
            watched=sample.keys[probe.edge_starts],
            watched_margins=margins(joined.of_sample[probe.edge_starts]),
            held_out_margins=margins(joined.of_held_out),
            held_out_strength=joined.held_out_strength,
            held_out_right=joined.of_held_out.argmax(axis=1) == probe.labels.codes,
            held_out_weights=probe.held_out_weights,
            contact=probe.contact(labels),
        )

    def apply(self, table: Rows, plan: Plan) -> tuple[dict[str, Any], Learnt]:
        """Leave probabilities in the table's `values`. It also returns a report."""
        stages, voter = self.stages, plan.voter
        table.write(partial(_vote, voter, plan.novelty))

        steps = [self._rule_name, "with features"] if voter.feature_weight else [self._rule_name]
        was_tried = voter.features and self.feature_weight == "auto" and not self.given_graph
        if stages.sharpening and was_tried and voter.feature_weight <= 0.5:
            stages.sharpening.apply(table, self.labels.effective, plan.factors)
            steps.append("smoothed and sharpened")
        elif stages.smoothing and self.name == "auto":
            stages.smoothing.apply(table, voter.feature_weight)
            steps.append("smoothed")

        voted = fetch(table, plan.watched)
        certainty = Certainty(float(np.median(voted.strength)), 1 - voter.feature_weight)
        calibration = self._calibration(plan, voted, certainty)
        default = self._default(voter, voted)
        ending = Conclusion.of(table, self.labels, certainty, calibration, default)
        undecided, counts = ending.apply(table)

        report = {
            "decision": ", ".join(steps),
            "feature_weight": voter.feature_weight,
            "features_answer": voter.features is not None,
            "held_out": int(np.count_nonzero(plan.held_out_weights)),
            "contact": plan.contact,
            "class_reach": plan.census.n_touched.tolist(),
            "class_prior": self.prior.shares.tolist(),
            "class_shares": (counts / counts.sum()).tolist(),
            "undecided": undecided,
        }
        of_features = None
        if voter.features:
            alone = np.median(margins(voter.features(voted.coordinates)))
            usual = np.median(certainty.margins(voted))
            of_features = calibration.shifted(
                float(plain_certainty(alone) - plain_certainty(usual))
            )
        return report, Learnt(plan.novelty, voter.features, of_features)

    @property
    def _rule_name(self) -> str:
        if self.name != "auto":
            return self.name
        return "balanced" if self.prior.is_even or not self.stages.share_matching else "scaled"

    @property
    def _shares_known(self) -> bool:
        return self._rule_name == "scaled" and self.prior.is_known

    def _label_factors(self, sample: Part, census: _Census) -> Array:
        if not self.stages.label_cap:
            return np.ones(len(census.influence))
        return self.stages.label_cap.factors(sample.values, census.influence, self.labels.tally)

    def _rule(self, sample: Part, census: _Census, factors: Array) -> DecisionRule:
        if self._rule_name == "argmax":
            return Argmax(self.scores, census.strength / census.n_reached)
        if self._rule_name == "scaled":
            return Scaled(self._share_offsets(log_influence(sample.values), sample.keys))
        level = census.influence / (census.response or 1.0)
        return Balanced(factors, level, self.stages.background)

    def _share_offsets(self, logs: Array, keys: Array) -> Array:
        assert self.stages.share_matching
        labels = self.labels.effective
        here, among_labels = labels.find(keys)
        # A labelled row counts for its own class under any offsets.
        logs[here, labels.codes[among_labels]] = 100.0
        return self.stages.share_matching.offsets(logs, self.prior.shares)

    def _join_features(self, graph: Voter, probe: Probe) -> Joined:
        sample, stage = probe.sample, self.stages.features
        held_out = graph(probe.held_out)
        alone = Joined(
            graph, graph.in_pieces(sample).log_odds, held_out.log_odds, held_out.strength
        )
        wanted = self.name == "auto" and self.feature_weight != 0
        if not (stage and wanted and sample.coordinates.shape[1]):
            return alone
        setting = Setting(self._shares_known, self.given_graph)
        joined = stage.join(alone, probe, self.feature_weight, setting)
        if self._rule_name != "scaled":
            return joined
        offsets = self._share_offsets(joined.voter.in_pieces(sample).log_odds, sample.keys)
        return joined._replace(voter=replace(joined.voter, offsets=offsets))

    def _calibration(self, plan: Plan, voted: Part, certainty: Certainty) -> Calibration:
        """Held-out labels have seen no smoothing, so they are placed among the rows by rank."""
        rows = np.delete(np.arange(len(voted)), self.labels.effective.find(voted.keys)[0])
        rows = rows if len(rows) >= 20 else np.arange(len(voted))
        plain_margins = plan.watched_margins[rows]
        plain = certainty(plain_margins, voted.strength[rows])
        final = certainty.of_part(voted[rows])
        held_out = certainty(plan.held_out_margins, plan.held_out_strength)
        tests = Tests(
            on_scale_of(held_out, plain, final), plan.held_out_right, plan.held_out_weights
        )
        low_margin = float(np.quantile(plain_margins, 0.1))
        return self.stages.confidence.learn(
            tests, len(self.prior.shares), low_margin, self._shares_known
        )

    def _default(self, voter: Voter, voted: Part) -> Array | None:
        """The probabilities of a row that nothing speaks for, or None if something always does."""
        if voter.features or self.name == "argmax":
            return None
        # A tie goes to the commonest class, and not to the first name.
        shares = self.prior.shares + 1e-9 * voted.values.mean(axis=0)
        return shares / shares.sum()


def _count(part: Part) -> _Census:
    influence = part.values if part.reached.all() else part.values[part.reached]
    strength = strength_of(influence)
    return _Census(
        len(influence),
        np.einsum("ij->j", influence),
        strength.sum(),
        part.response[part.reached].sum(),
        np.count_nonzero(np.abs(influence) > 1e-9 * strength[:, None], axis=0),
    )


def _vote(voter: Voter, novelty: Novelty, part: Part) -> None:
    votes = voter(part)
    part.novelty[:] = novelty(part.coordinates, votes.strength)
    part.strength[:] = votes.strength
    part.own_margin[:] = margins(votes.log_odds)
    part.undecided[:] = votes.undecided
    part.values[:] = as_probabilities(votes.log_odds)
