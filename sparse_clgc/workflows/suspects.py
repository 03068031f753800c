"""Which of the given labels are wrong."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..estimators import Classifier, open_classifier
from ..inputs.parameters import Settings
from ..inputs.votes import Votes
from ..model.fit import Fit
from ..model.problem import by_row
from .audit import exact_interval
from .folds import assign_folds, hold_out

# Before the labels are seen, one in this many is taken to be wrong, on the strength of ten.
_LABELS_AN_ERROR, _PRIOR_LABELS = 30, 10
# The parts of the labels, surest rows first, among which the wrong ones may be counted.
_SUREST = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0])


@dataclass(frozen=True, eq=False)
class Suspects:
    """The labelled rows, most doubtful first."""

    rows: Array
    given: Array
    proposed: Array  # the likeliest class, which is the given one up to a doubt of 0.5
    doubt: Array  # the chance that the given label is wrong
    estimate: float  # of the number of wrong labels among the `rows`
    interval: tuple[float, float]  # 95%, if wrong labels are as common on easy rows as on hard


def suspect_labels(model: Classifier, *, groups: Any = None) -> Suspects:
    """Rank a model's labels by the chance that each is wrong, and estimate how many are.

    If the model has `guesses`, it ranks those instead, and the overruled ones come first.

    Parameters
    ----------
    model : fitted estimator
    groups : array-like of shape (n_rows,), optional
        As for `evaluate`.

    Returns
    -------
    Suspects

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> mistaken = dict(enumerate(digit[:100])) | {6: 3}
    >>> int(suspect_labels(model.refit(mistaken)).rows[0])
    6
    """
    settings, fit = open_classifier(model)
    (groups,) = by_row(model.graph_, groups=groups)
    return find_suspects(settings, fit, groups)


def find_suspects(settings: Settings, fit: Fit, groups: Any) -> Suspects:
    """Do the work of `suspect_labels`."""
    problem, labels = fit.problem, fit.problem.labels
    if problem.weak and len(problem.weak.votes):
        return _rank_guesses(fit, problem.weak.among(fit.classes).votes)
    with settings.applied():
        folds = assign_folds(labels, 10, groups, settings.random_state)
        probabilities = hold_out(settings, problem, folds).probabilities[folds >= 0]
    rows, given = labels.rows[folds >= 0], labels.codes[folds >= 0]
    rate, low, high = _rate_of_errors(probabilities, given)
    doubt = _chance_of_an_error(probabilities, given, rate)
    probabilities[np.arange(len(rows)), given] = -1
    proposed = np.where(doubt > 0.5, probabilities.argmax(axis=1), given)
    order, count = np.argsort(-doubt, kind="stable"), len(rows)
    given, proposed = fit.classes[given[order]], fit.classes[proposed[order]]
    interval = low * count, high * count
    # The surest rows give a rate. Each row's doubt under that rate gives a finer count.
    estimate = float(np.clip(doubt.sum(), *interval))
    return Suspects(rows[order], given, proposed, doubt[order], estimate, interval)


def _rank_guesses(fit: Fit, votes: Votes) -> Suspects:
    """Rank the guesses by the chance that each is wrong.

    A row's guess is that of most raters; in a tie, the likelier.
    """
    tally = votes.tally(len(fit.classes)).tocoo()
    chances = fit.chances(tally.row, tally.col[:, None])[:, 0]
    ranked = np.lexsort((-tally.data - chances / 2, tally.row))
    rows, firsts = np.unique(tally.row[ranked].astype(np.intp), return_index=True)
    chosen = ranked[firsts]
    given, proposed, doubt = tally.col[chosen], fit.codes[rows], 1 - chances[chosen]
    order = np.lexsort((-doubt, given == proposed))
    # The trusted rows are the only test of the guesses. With none, the interval is all there is.
    is_test = fit.problem.labels.mask[rows]
    low, high = exact_interval(int(np.sum((given != proposed)[is_test])), int(is_test.sum()))
    interval = low * len(rows), high * len(rows)
    estimate = float(np.clip(doubt.sum(), *interval))
    return Suspects(
        rows[order],
        fit.classes[given[order]],
        fit.classes[proposed[order]],
        doubt[order],
        estimate,
        interval,
    )


def _rate_of_errors(probabilities: Array, given: Array) -> tuple[float, float, float]:
    """Estimate the share of wrong labels, with an interval.

    Where the other labels are sure of a row, a label that differs is wrong. Fewer rows hold fewer
    of the model's own errors, and more rows give a finer count. So the share is measured where its
    upper bound is least.
    """
    surest = np.argsort(-probabilities.max(axis=1), kind="stable")
    differs = (probabilities.argmax(axis=1) != given)[surest]
    counts = [
        (int(differs[:size].sum()), size) for size in np.ceil(_SUREST * len(given)).astype(int)
    ]
    wrong, size = min(counts, key=lambda pair: exact_interval(pair[0], pair[1], 0.002)[1])
    rate = (wrong + _PRIOR_LABELS / _LABELS_AN_ERROR) / (size + _PRIOR_LABELS)
    low, high = exact_interval(wrong, size, 0.05 / len(_SUREST))  # since the size was chosen
    # If even those rows are hard, the model's own errors may explain all that differs.
    # Wrong labels raise all other classes alike, and a hard row only the runner-up.
    ranked = np.sort(probabilities[surest[:size]], axis=1)
    own_errors = max(1 - _sharpened(ranked)[:, -1].mean(), np.mean(ranked[:, -2] - ranked[:, 0]))
    return rate, float(np.clip(low - own_errors, 0, rate)), max(high, rate)


def _sharpened(probabilities: Array) -> Array:
    """Undo the flattening that wrong labels cause in probabilities that were learnt from them."""
    squares = probabilities**2
    return squares / squares.sum(axis=1, keepdims=True)


def _chance_of_an_error(probabilities: Array, given: Array, rate: float) -> Array:
    """Return the chance that each label is wrong, if wrong ones name any other class alike."""
    is_class = _sharpened(probabilities)[np.arange(len(given)), given]
    if_wrong = (1 - is_class) / (probabilities.shape[1] - 1)
    return rate * if_wrong / (rate * if_wrong + (1 - rate) * is_class)
