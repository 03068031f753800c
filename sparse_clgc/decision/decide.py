"""From the solve to probabilities: a short list of stages, learnt on a sample, applied to all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..labels import Labels, Prior, labels_per_class
from ..methods.propagation import Scores
from ..system import Array
from .balance import Background, LabelCap, ShareMatching
from .confidence import Setting, margins, with_confidence
from .kernels import top_two
from .rules import Argmax, Balanced, Rule, Scaled, log_influence, strength_of
from .sample import Sampling
from .smoothing import Smoothing
from .table import Part, Table, totals


@dataclass(frozen=True)
class Stages:
    """In their order. bench/ablation.py drops in turn each one that may be None."""

    sampling: Sampling = Sampling()
    label_cap: LabelCap | None = LabelCap()
    background: Background | None = Background()
    share_matching: ShareMatching | None = ShareMatching()
    sharpness: float = 1.5  # log-odds to a standard deviation of a usual row's evidence
    smoothing: Smoothing | None = Smoothing()


@dataclass(frozen=True)
class Decision:
    name: str  # the user's `decision`
    stages: Stages
    labels: Labels
    prior: Prior
    scores: Callable[[Part], Scores]

    @property
    def rule_name(self) -> str:
        if self.name != "auto":
            return self.name
        return "balanced" if self.prior.is_even else "scaled"

    def decide(self, table: Table) -> dict[str, Any]:
        """Leave probabilities in the table's `values`, fill its confidence, and report."""
        stages = self.stages
        n_classes = len(self.labels.classes)
        n_reached, influence, strength, response = totals(table.read(_reached_totals))
        sample = stages.sampling.draw(table, n_reached, n_classes)

        rule = self._rule(sample, influence, response, strength / n_reached)
        spread = np.median(rule(sample).values.std(axis=1))
        table.write(partial(_vote, rule, stages.sharpness / max(spread, 1e-9)))
        smoothing = stages.smoothing if self.name == "auto" else None
        if smoothing:
            table.smooth(smoothing.n_steps, smoothing.pull)

        sample = stages.sampling.draw(table, n_reached, n_classes)
        setting = Setting(
            n_classes,
            labels_per_class(self.labels.tally),
            self.rule_name == "scaled" and self.prior.is_known,
            np.median(sample.strength),
            np.quantile(margins(*top_two(sample.values)[1:]), 0.1),
        )
        unreached = None if self.name == "argmax" else self.prior.shares
        undecided, counts = totals(table.write(partial(_conclude, setting, self.labels, unreached)))
        return {
            "decision": f"{self.rule_name}, smoothed" if smoothing else self.rule_name,
            "class_prior": self.prior.shares.tolist(),
            "class_shares": (counts / counts.sum()).tolist(),
            "undecided": undecided,
        }

    def _rule(self, sample: Part, influence: Array, response: float, mean_strength: float) -> Rule:
        stages = self.stages
        if self.rule_name == "argmax":
            return Argmax(self.scores, mean_strength)
        if self.rule_name == "scaled" and stages.share_matching:
            logs = log_influence(sample.values)
            here, among_labels = self.labels.effective.find(sample.keys)
            # A labelled row counts for its own class under any offsets.
            logs[here, self.labels.effective.codes[among_labels]] = 100.0
            return Scaled(stages.share_matching.offsets(logs, self.prior.shares))
        factors = np.ones(len(influence))
        if stages.label_cap:
            factors = stages.label_cap.factors(sample.values, influence, self.labels.tally)
        return Balanced(factors, influence / (response or 1.0), stages.background)


def _reached_totals(part: Part) -> tuple[int, Array, float, float]:
    influence = part.values if part.reached.all() else part.values[part.reached]
    response = part.response[part.reached].sum()
    return len(influence), np.einsum("ij->j", influence), strength_of(influence).sum(), response


def _vote(rule: Rule, sharpness: float, part: Part) -> None:
    # In a row that is all error, the margin can exceed the error of any one entry.
    all_error = top_two(np.abs(part.values))[1] <= 2 * part.noise
    evidence = rule(part)
    _, first, second = top_two(evidence.values)
    part.undecided[:] = part.reached & (all_error | (first - second <= evidence.noise))
    part.strength[:] = evidence.strength
    votes = np.exp(np.maximum(sharpness * (evidence.values - first[:, None]), -60))
    np.divide(votes, np.einsum("ij->i", votes)[:, None], out=part.values)


def _conclude(
    setting: Setting, labels: Labels, unreached: Array | None, part: Part
) -> tuple[int, Array]:
    votes = part.values
    n_classes = votes.shape[1]
    votes /= np.einsum("ij->i", votes)[:, None]
    best, first, second = top_two(votes)
    confidence = setting.confidence(margins(first, second), part.strength)
    # Just above chance, so that the largest probability still names the class.
    confidence[part.undecided | ~part.reached] = (1 + 1e-6) / n_classes
    with_confidence(votes, best, first, confidence)
    if unreached is not None:
        votes[~part.reached] = unreached
    here, among_labels = labels.find(part.keys)
    if len(here):
        votes[here] = labels.shares[among_labels].toarray()
        part.undecided[here] = False
    best, first, _ = top_two(votes)
    part.confidence[:] = first * part.reached
    return int(part.undecided.sum()), np.bincount(best, minlength=n_classes)
