"""How many rows each class has, from the predictions and a random sample of checks."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from ..core.runtime.arrays import Array
from ..inputs.labels import positions_among, with_more_classes
from ..inputs.unknown import are_no_answers
from ..model.fit import Fit
from .checks import check_sample, read_checks

if TYPE_CHECKING:
    from ..estimators import Classifier


@dataclass(frozen=True, eq=False)
class ClassCounts:
    """The number of rows in each class. Each interval holds on its own, and not all together."""

    classes: Array  # the model's, and any more that the checks name
    counts: Array
    low: Array
    high: Array


def class_counts(model: "Classifier", rows: Any, labels: Any, *, risk: float = 0.05) -> ClassCounts:
    """Estimate the number of rows in each class, with an interval.

    The predicted counts are biased. A random sample of checks shows by how much, and so corrects
    them (prediction-powered inference; Angelopoulos et al., 2023). A check such as "unsure" could
    be any class, and widens the intervals. Any other new word is a class that the model lacks.

    Parameters
    ----------
    model, rows, labels
        As for `audit`.
    risk : float, default=0.05
        About the greatest chance that a class's true count lies outside its interval.

    Returns
    -------
    ClassCounts

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC, audit_sample
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> rows = audit_sample(model, 400)
    >>> found = class_counts(model, rows, digit[rows])
    >>> bool(found.low[0] <= sum(digit == 0) <= found.high[0])
    True
    """
    from ..estimators import open_classifier

    settings, fit = open_classifier(model)
    return count_classes(fit, *read_checks(settings, fit, rows, labels), risk)


def count_classes(fit: Fit, rows: Array, truth: Array, risk: float) -> ClassCounts:
    """Do the work of `class_counts`, for checks that have been read."""
    check_sample(fit, rows, truth, risk)
    is_unsure = are_no_answers(truth, fit.classes)
    classes = with_more_classes(fit.classes, truth[~is_unsure])

    def tally(codes: Array) -> Array:
        return np.bincount(codes, minlength=len(classes))

    codes, labels = fit.codes, fit.problem.labels
    found, predicted = positions_among(classes, truth[~is_unsure]), codes[rows[~is_unsure]]
    missed, mistaken = tally(found[found != predicted]), tally(predicted[found != predicted])
    known = tally(codes[labels.rows]) + tally(found)
    n_checks, n_open = len(rows), labels.n_rows - known.sum()
    n_unchecked = n_open - is_unsure.sum()

    def bound(missed: Array, mistaken: Array, side: int) -> Array:
        """Return one end of the interval of Bonett and Price (2012) for a paired difference."""
        z = ndtri(1 - risk / 2)
        size = n_checks + z**2 / 2
        bias = (missed - mistaken) / size
        variance = ((missed + mistaken + z**2 / 2) / size - bias**2) / size
        half = z * np.sqrt(variance * n_unchecked * (n_unchecked + n_checks))
        end = tally(codes) + missed - mistaken + n_unchecked * bias + side * half
        return end.clip(known, known + n_open)

    # A check without an answer could be of any class: for the least count of none, and for the
    # greatest of this one. In the estimate, the model's own class stands.
    unsure = tally(codes[rows[is_unsure]])
    low = np.floor(bound(missed, mistaken + unsure, -1))
    high = np.ceil(bound(missed + unsure.sum() - unsure, mistaken, 1))
    rest = (tally(codes) - known + (missed - mistaken) * (1 + n_unchecked / n_checks)).clip(0)
    counts = (known + rest * n_open / (rest.sum() or 1)).clip(low, high)
    return ClassCounts(classes, counts, low.astype(int), high.astype(int))
