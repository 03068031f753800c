"""How good a model is, from the given labels alone."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from ..estimators.base import GraphEstimator, check_is_local
from ..estimators.parameters import settings_of
from ..fitting.problem import checked_labels, pose
from ..system import Array
from .folds import assign_folds, group_codes, held_out_probabilities


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `evaluate` found. Shares are fractions, and arrays are in the order of `classes`."""

    accuracy: float
    interval: tuple[float, float]  # 95%, for the accuracy
    balanced_accuracy: float
    classes: Array
    recall: Array  # NaN for a class with no held-out label
    precision: Array  # NaN for a class that was never predicted
    support: Array
    confusion_matrix: Array  # given labels in rows, predictions in columns

    def __str__(self) -> str:
        width = max(5, *(len(str(name)) for name in self.classes))
        lines = [
            f"accuracy {self.accuracy:.1%} on {self.support.sum():,} held-out labels "
            f"(95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%}), "
            f"balanced {self.balanced_accuracy:.1%}",
            f"{'class':<{width}}  labels  recall  precision",
        ]
        for name, count, *shares in zip(self.classes, self.support, self.recall, self.precision):
            recall, precision = ("-" if np.isnan(share) else f"{share:.1%}" for share in shares)
            lines.append(f"{name!s:<{width}}  {count:>6}  {recall:>6}  {precision:>9}")
        return "\n".join(lines)


def evaluate(
    model: GraphEstimator, X: Any, y: Any, *, groups: Any = None, n_splits: int | None = None
) -> Evaluation:
    """Estimate the accuracy on the unlabelled rows, by hiding each fold of the labels in turn.

    The graph is built once, and `model` is not changed. The estimate holds for rows like the
    labelled ones: with as many labels for a rare class as for a common one, it is a balanced
    accuracy. `groups` keeps near-duplicates in one fold. `n_splits` defaults to 10 for up to
    200 labels, and to 5 for more.
    """
    check_is_local(model)
    settings = settings_of(model)
    with settings.applied():
        labels = checked_labels(settings, y)
        folds = assign_folds(labels, n_splits, groups, settings.random_state)
        probabilities = held_out_probabilities(settings, pose(settings, X, labels), folds)
    held, n_classes = folds >= 0, len(labels.classes)
    confusion = np.zeros((n_classes, n_classes), int)
    np.add.at(confusion, (labels.codes[held], probabilities[held].argmax(axis=1)), 1)
    right, support = confusion.diagonal(), confusion.sum(axis=1)
    with np.errstate(invalid="ignore"):
        recall, precision = right / support, right / confusion.sum(axis=0)
    accuracy = float(right.sum() / support.sum())
    interval = _wilson(accuracy, len(np.unique(group_codes(labels, groups)[held])))
    return Evaluation(
        accuracy, interval, float(np.nanmean(recall)), labels.classes, recall, precision, support,
        confusion,
    )  # fmt: skip


def _wilson(share: float, trials: int) -> tuple[float, float]:
    z2 = NormalDist().inv_cdf(0.975) ** 2 / trials
    centre, half = share + z2 / 2, (z2 * share * (1 - share) + z2**2 / 4) ** 0.5
    return max(0.0, min(share, (centre - half) / (1 + z2))), min(
        1.0, max(share, (centre + half) / (1 + z2))
    )
