"""How good a model is, from the given labels alone."""

import warnings
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from ..core.runtime.arrays import Array, Matrix, ratio, squared_norms
from ..core.runtime.errors import option, warn
from ..inputs.labels import Prior
from ..inputs.messages import wording
from ..model.problem import Problem, by_row, checked_labels, make_problem
from .carried import Inputs, gather_inputs, run_first_steps
from .folds import assign_folds, group_codes, hold_out

_BASELINES = {"majority": "the commonest class", "logistic": "logistic regression"}
# Labels are unlike the other rows if their mean rank is this many standard errors from 0.5...
_UNLIKE = 3.7
# ...and far enough from it to matter.
_LEAST_SHIFT = 0.04
_BY_CHANCE = 0.01  # random labels miss the rows' shares by too much this seldom
# The estimate of a share is cautious, so one under this part of the labels' may be far too high.
_MUCH_RARER = 0.6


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
    baselines: dict[str, float]  # the accuracy of "majority" and "logistic" on the same folds
    representative: bool  # False if the labelled rows are unlike the others
    rows: Array  # the labelled rows that were held out
    probabilities: Array  # for each of them, from a fit that did not see its label
    shares: Array  # of the rows, as given or estimated, by which accuracy and precision are weighed

    def __str__(self) -> str:
        width = max(5, *(len(str(name)) for name in self.classes))
        lines = [
            f"accuracy {self.accuracy:.1%} on {self.support.sum():,} held-out labels "
            f"(95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%}), "
            f"balanced {self.balanced_accuracy:.1%}",
            "baselines: "
            + ", ".join(
                f"{_BASELINES[name]} {value:.1%}" for name, value in self.baselines.items()
            ),
            f"{'class':<{width}}  labels  recall  precision",
        ]
        own = self.support / self.support.sum()
        if not np.allclose(self.shares, own):
            most = np.abs(self.shares - own).argmax()
            lines.insert(
                1,
                "accuracy and precision are weighed by the classes' shares of the rows: "
                f"{self.classes[most]} has about {self.shares[most]:.0%} of them, and "
                f"{own[most]:.0%} of the labels",
            )
        for code in np.argsort(self.recall, kind="stable"):  # the worst first, and NaN last
            name, count = self.classes[code], self.support[code]
            shares = self.recall[code], self.precision[code]
            recall, precision = ("-" if np.isnan(share) else f"{share:.1%}" for share in shares)
            lines.append(f"{name!s:<{width}}  {count:>6}  {recall:>6}  {precision:>9}")
        return "\n".join(lines)


def evaluate(
    model: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    n_splits: int | None = None,
    graph: Any = None,
    guesses: Any = None,
    prototypes: Any = None,
) -> Evaluation:
    """Estimate the accuracy on the unlabelled rows, by hiding each fold of the labels in turn.

    The graph is built once, and `model` is not changed. Where the classes' shares of the rows
    differ from those of the labels, the accuracy and the precision are weighed by the former. They
    are those of `class_prior`, or else an estimate.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted model brings the network, guesses and prototypes that it was fitted with. The
        first steps of a Pipeline are fitted once, on all rows and without labels.
    X, y, graph, guesses, prototypes
        As for `CLGC.fit`.
    groups : array-like of shape (n_rows,), optional
        Rows of one group, such as near-duplicates, stay in one fold.
    n_splits : int, optional
        The number of folds: by default 10 for up to 200 labels, and 5 for more.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparse_clgc import CLGC
    >>> evaluate(CLGC(), *load_iris(return_X_y=True)).accuracy > 0.9
    True
    """
    if isinstance(model, Pipeline):  # whose steps may drop the index by which y is joined
        y, groups, guesses = by_row(X, y=y, groups=groups, guesses=guesses)
        model, X = model[-1], run_first_steps(model, X)
    return cross_validate(gather_inputs(model, X, y, groups, graph, guesses, prototypes), n_splits)


def cross_validate(inputs: Inputs, n_splits: int | None) -> Evaluation:
    """Do the work of `evaluate`."""
    settings, X, y, graph, groups, weak = inputs
    with settings.applied():
        labels = checked_labels(settings, y, None, weak)
        folds = assign_folds(labels, n_splits, groups, settings.random_state)
        problem = make_problem(settings, X, labels, graph, weak)
        held_out = hold_out(settings, problem, folds)
        answers = baselines(problem, folds)
    held = folds >= 0
    n_classes = len(labels.classes)
    confusion = np.zeros((n_classes, n_classes), int)
    np.add.at(confusion, (labels.codes[held], held_out.probabilities[held].argmax(axis=1)), 1)
    support = confusion.sum(axis=1)
    shares = _shares_of_rows(held_out.shares, labels.counts, support)
    weights = ratio(shares, support)  # of one label of each class
    weighed = weights[:, None] * confusion
    with np.errstate(invalid="ignore"):
        recall = confusion.diagonal() / support
        precision = weighed.diagonal() / weighed.sum(axis=0)
    accuracy = float(np.average(np.nan_to_num(recall), weights=shares))
    is_given = Prior.resolve(settings.class_prior, labels).is_given
    knows_shares = is_given or _check_not_rare(labels.classes, shares, support)
    n_groups = len(np.unique(group_codes(labels, groups)[held]))
    n_tests = n_groups / (support.sum() * (support @ weights**2))  # that they are as good as
    mean_ranks = weights[labels.codes[held]] @ held_out.ranks[held]
    n_unlabelled = labels.n_rows - len(labels.rows)
    return Evaluation(
        accuracy=accuracy,
        interval=_wilson(accuracy, n_tests),
        balanced_accuracy=float(np.nanmean(recall)),
        classes=labels.classes,
        recall=recall,
        precision=precision,
        support=support,
        confusion_matrix=confusion,
        baselines={"majority": float(shares.max())}
        | {
            name: float(np.average(right, weights=weights[labels.codes[held]]))
            for name, right in answers.items()
        },
        representative=knows_shares and _check_representative(mean_ranks, n_tests, n_unlabelled),
        rows=labels.rows[held],
        probabilities=held_out.probabilities[held],
        shares=shares,
    )


def _shares_of_rows(shares: Array, counts: Array, support: Array) -> Array:
    """Return the shares of the classes that could be tested.

    Those of the tests stand, unless the rows' differ from the labels' by enough to matter, and by
    more than a random draw of the labels would.
    """
    gaps = shares - counts / counts.sum()
    chance = chdtrc(len(shares) - 1, counts.sum() * ratio(gaps**2, shares).sum())  # Pearson's test
    is_alike = np.abs(gaps).sum() / 2 < _LEAST_SHIFT or chance > _BY_CHANCE
    weights = support if is_alike or not shares[support > 0].any() else shares * (support > 0)
    return weights / weights.sum()


def _check_not_rare(classes: Array, shares: Array, support: Array) -> bool:
    """Tell whether no class is much rarer than its labels, and warn if one is."""
    relative = np.where(support > 0, ratio(shares, support / support.sum()), 1)
    if relative.min() < _MUCH_RARER:
        code = relative.argmin()
        warn(
            f"The class {classes.tolist()[code]!r} has {support[code] / support.sum():.0%} of the "
            f"labels, but about {shares[code]:.0%} of the rows, and perhaps far fewer. So its "
            f"precision is unreliable, and may be much lower. Pass {option('class_prior')} if you "
            f"know the shares, or measure it by an audit with {option('of_class')}."
        )
    return bool(relative.min() >= _MUCH_RARER)


def _check_representative(mean_ranks: Array, n_labels: float, n_unlabelled: int) -> bool:
    """Tell whether the labelled rows are like the others, and warn if not.

    This is Mann and Whitney's test.
    """
    less_sure, nearer = 0.5 - mean_ranks
    error = np.sqrt((1 / n_labels + 1 / max(n_unlabelled, 1)) / 12)
    least = max(_UNLIKE * error, _LEAST_SHIFT)
    # Hard rows crowd at the classes' borders, and so are also near each other.
    ease = -less_sure if less_sure > least else max(-less_sure, nearer, key=abs)
    if not abs(ease) > least:
        return True
    cause = "easier, as near-duplicates and rows of one batch are, so this estimate is too high"
    if ease < 0:
        cause = "harder, as suggested rows are, so this estimate is probably too low"
    warn(
        f"The labelled rows are unlike the others: they are {cause}. The precision and the "
        "recall are unreliable too. Only a random sample can measure them: "
        f"use {wording('audit_sample and audit', '`sparse-clgc audit`')}."
    )
    return False


def _wilson(share: float, trials: float) -> tuple[float, float]:
    z2 = NormalDist().inv_cdf(0.975) ** 2 / trials
    centre = (share + z2 / 2) / (1 + z2)
    half = (z2 * share * (1 - share) + z2**2 / 4) ** 0.5 / (1 + z2)
    return max(0.0, min(share, centre - half)), min(1.0, max(share, centre + half))


def baselines(problem: Problem, folds: Array) -> dict[str, Array]:
    """Tell which held-out labels a logistic regression gets right, if there are features."""
    codes = problem.labels.codes
    features = problem.graph.coordinates if problem.features is None else problem.features
    if features is None:
        return {}
    labelled, answers = _normalized(features[problem.labels.rows]), np.full(len(codes), -1)
    for fold in range(folds.max() + 1):
        hidden = folds == fold
        answers[hidden] = logistic(labelled[~hidden], codes[~hidden], labelled[hidden])
    return {"logistic": (answers == codes)[folds >= 0]}


def logistic(known: Matrix, codes: Array, unknown: Matrix) -> Array:
    """Fit a logistic regression on the known rows, and predict the unknown ones."""
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes")
        return LogisticRegression(C=30, max_iter=200).fit(known, codes).predict(unknown)


def _normalized(rows: Matrix) -> Matrix:
    """Scale rows to a mean square length of 1, so that one C suits any data.

    Sparse rows keep their zeros.
    """
    rows = rows.astype(np.float64)
    if not sparse.issparse(rows):
        rows -= rows.mean(axis=0)
    return rows / (np.sqrt(squared_norms(rows).mean()) or 1.0)
