"""Which of the given labels are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..decision.confidence import set_confidence
from ..estimators import Classifier, open_classifier
from ..model.problem import Problem, by_row
from ..runtime.arrays import Array
from ..runtime.parameters import Settings
from .folds import assign_folds, hold_out

# Before the labels are seen, one in this many is taken to be wrong.
_LABELS_A_SLIP = 30


@dataclass(frozen=True, eq=False)
class Suspects:
    """The labelled rows, most doubtful first."""

    rows: Array
    given: Array
    proposed: Array  # the likeliest class, which is the given one up to a doubt of 0.5
    doubt: Array  # the chance that the given label is wrong


def suspect_labels(model: Classifier, *, groups: Any = None) -> Suspects:
    """Rank a fitted model's labels by the chance that each is wrong."""
    settings, fit = open_classifier(model)
    (groups,) = by_row(model.graph_, groups=groups)
    return find_suspects(settings, fit.problem, groups)


def find_suspects(settings: Settings, problem: Problem, groups: Any) -> Suspects:
    labels = problem.labels
    with settings.applied():
        folds = assign_folds(labels, 10, groups, settings.random_state)
        probabilities = hold_out(settings, problem, folds).probabilities[folds >= 0]
    rows, given = labels.rows[folds >= 0], labels.codes[folds >= 0]
    doubt = _chance_of_a_slip(_without_slips(probabilities), given)
    probabilities[np.arange(len(rows)), given] = -1
    proposed = np.where(doubt > 0.5, probabilities.argmax(axis=1), given)
    order = np.argsort(-doubt, kind="stable")
    return Suspects(
        rows[order], labels.classes[given[order]], labels.classes[proposed[order]], doubt[order]
    )


def _without_slips(probabilities: Array) -> Array:
    """Confidence is learnt from the labels, so the surest rows' error is mostly slips."""
    error = 1 - probabilities.max(axis=1)
    floor = np.quantile(error, 0.1)
    sharper = probabilities.copy()
    set_confidence(sharper, 1 - np.maximum(error - 0.9 * floor, 0.1 * error))
    return sharper


def _chance_of_a_slip(probabilities: Array, given: Array) -> Array:
    """Under a mixture of slips, which name any other class alike, and right labels.

    A right label that the other labels miss is usually their second or third choice, for a row
    of which they are unsure. The rate of slips is fitted to the labels at hand, by EM.
    """
    ranks = 1 + (-probabilities).argsort(axis=1).argsort(axis=1)
    chances = probabilities / ranks**1.5
    is_class = chances[np.arange(len(given)), given] / chances.sum(axis=1)
    if_slip = (1 - is_class) / (probabilities.shape[1] - 1)
    rate = 1 / _LABELS_A_SLIP
    for _ in range(100):
        doubt = rate * if_slip / (rate * if_slip + (1 - rate) * is_class)
        rate = (doubt.sum() + 1) / (len(doubt) + _LABELS_A_SLIP)
    return doubt
