"""Which of the given labels are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp

from ..estimators.base import GraphEstimator, fit_of
from ..estimators.parameters import settings_of
from ..fitting.problem import Problem
from ..fitting.settings import Settings
from ..system import Array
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


def suspect_labels(model: GraphEstimator, *, groups: Any = None) -> Suspects:
    """Rank a fitted model's labels by the chance that each is wrong."""
    problem = fit_of(model).problem
    return suspects_of(settings_of(model), problem, groups)


def suspects_of(settings: Settings, problem: Problem, groups: Any) -> Suspects:
    labels = problem.labels
    with settings.applied():
        folds = assign_folds(labels, 10, groups, settings.random_state)
        probabilities = hold_out(settings, problem, folds).probabilities[folds >= 0]
    rows, given = labels.rows[folds >= 0], labels.codes[folds >= 0]
    doubt = _chance_of_a_slip(probabilities, given)
    probabilities[np.arange(len(rows)), given] = -1
    proposed = np.where(doubt > 0.5, probabilities.argmax(axis=1), given)
    order = np.argsort(-doubt, kind="stable")
    return Suspects(
        rows[order], labels.classes[given[order]], labels.classes[proposed[order]], doubt[order]
    )


def _chance_of_a_slip(probabilities: Array, given: Array) -> Array:
    """Under a mixture of slips, which name any other class alike, and right labels.

    A right label that the other labels miss is usually their second or third choice, and a slip
    is anywhere. How fast the chance falls with the probability and with the rank, and the rate
    of slips, are fitted to the labels at hand. So a set of hard rows is not all taken for slips.
    """
    from scipy.optimize import minimize

    n_classes = probabilities.shape[1]
    logs = np.log(np.maximum(probabilities, 1e-12))
    log_ranks = np.log(1 + (-logs).argsort(axis=1).argsort(axis=1))
    own = np.arange(len(given)), given

    def joint_chances(parameters: Array) -> tuple[Array, Array]:
        sharpness, by_rank, slips = np.exp(parameters[0]), parameters[1], expit(parameters[2])
        scores = sharpness * logs - by_rank * log_ranks
        is_class = np.exp(scores[own] - logsumexp(scores, axis=1))
        return slips * (1 - is_class) / (n_classes - 1), (1 - slips) * is_class

    usual = np.array([0.0, 2.5, -np.log(_LABELS_A_SLIP)])

    def surprise(parameters: Array) -> float:
        distance = np.square((parameters - usual) / [0.5, 1.0, 1.0]).sum() / 2
        return float(distance - np.log(np.add(*joint_chances(parameters))).sum())

    fitted = minimize(surprise, usual, bounds=[(-3, 3), (0, 10), (-9, 0)]).x
    slip, right = joint_chances(fitted)
    return slip / (slip + right)
