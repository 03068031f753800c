"""Which of the given labels are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..estimators.base import GraphEstimator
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
    check_is_fitted(model)
    labels = model._labels
    with model._working():
        folds = assign_folds(labels, 10, groups, model.random_state)
        probabilities = held_out_probabilities(model, model.graph_, model._features, labels, folds)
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
