"""Which of the given labels are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..estimators.base import GraphEstimator, fit_of
from ..estimators.parameters import settings_of
from ..system import Array
from .folds import assign_folds, held_out_probabilities


@dataclass(frozen=True, eq=False)
class Suspects:
    """The labelled rows, most doubtful first."""

    rows: Array
    given: Array
    proposed: Array  # what the other labels make of the row
    doubt: Array  # from 0 to 1, and above 0.5 where `proposed` differs from `given`


def suspect_labels(model: GraphEstimator, *, groups: Any = None) -> Suspects:
    """Rank a fitted model's labels by how strongly the other labels contradict them."""
    problem = fit_of(model).problem
    settings = settings_of(model)
    labels = problem.labels
    with settings.applied():
        folds = assign_folds(labels, 10, groups, settings.random_state)
        probabilities = held_out_probabilities(settings, problem, folds)
    probabilities, rows, given = (
        part[folds >= 0] for part in (probabilities, labels.rows, labels.codes)
    )
    own = probabilities[np.arange(len(rows)), given]
    probabilities[np.arange(len(rows)), given] = 0
    rival = probabilities.max(axis=1)
    proposed = np.where(rival > own, probabilities.argmax(axis=1), given)
    doubt = rival / (rival + own)
    order = np.argsort(-doubt, kind="stable")
    return Suspects(
        rows[order], labels.classes[given[order]], labels.classes[proposed[order]], doubt[order]
    )
