"""A promise of accuracy, from a random sample of rows that a person has checked."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import bdtr, betaincinv

from ..core.options import CHANCE, COUNT
from ..core.runtime.arrays import Array
from ..core.runtime.errors import option, warn
from ..inputs.labels import positions_among, with_more_classes
from ..inputs.parameters import Settings
from ..inputs.unknown import are_no_answers
from ..model.fit import Fit, Promise
from .checks import check_sample, find_class, read_checks, rows_of_class
from .counting import count_classes

if TYPE_CHECKING:
    from ..estimators import Classifier

# The sequence has two starts: at sets with this many times the checks that would pass if all were
# right, and with these parts of the risk. An earlier start would fall to a single error.
_STARTS = np.array([1.6, 2.8])
_PARTS = np.array([0.2, 0.8])
# The parts of the rows that are tested. They must not depend on the checks.
_COVERAGES = np.arange(1, 41) / 40


@dataclass(frozen=True, eq=False)
class Audit:
    """What `audit` found. It is about the rows that were fitted without a label."""

    accepted: Array  # a mask over all rows: those that the promise covers
    threshold: float  # their least confidence; infinite if there are none
    coverage: float  # their part of the unlabelled rows
    accuracy: float  # of all the checks, and so about that of all unlabelled rows
    interval: tuple[float, float]  # 95%, for `accuracy`
    n_checks: int
    target: float
    risk: float
    more_checks: int | None  # if nothing is accepted, about how many would help, if any would
    of_class: Any = None  # the one class that all these figures are about
    by_class: dict[str, Any] = field(default_factory=dict)  # its precision and recall

    def __str__(self) -> str:
        whole = (
            f"{self.n_checks:,} checks were {self.accuracy:.1%} right "
            f"(95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%})."
        )
        target = f"{100 * self.target:g}%"
        rows = "rows" if self.of_class is None else f"rows of the class {self.of_class!r}"
        if self.accepted.any():
            return (
                f"{whole} The {self.accepted.sum():,} {rows} ({self.coverage:.0%}) with a "
                f"confidence of {self.threshold:.4f} or more are at least {target} right, at a "
                f"risk of {100 * self.risk:g}%."
            )
        cure = "More checks are unlikely to help: label more rows, or lower the target."
        if self.more_checks:
            cure = f"About {self.more_checks:,} more checks would probably help."
        return f"{whole} No {rows} can be promised to be {target} right. {cure}"


def audit_sample(
    model: "Classifier", n: int, *, given: bool = False, of_class: Any = None, random_state: Any = 0
) -> Array:
    """Draw random rows for a person to check.

    Their order is random too, so the first few are a sample as well. A larger `n` with the same
    `random_state` begins with the same rows.

    Parameters
    ----------
    model : fitted estimator
    n : int
        The number of rows to draw. About 400 is a good start.
    given : bool, default=False
        Whether to draw labelled rows, in order to check the labels themselves.
    of_class : optional
        Draw only from the rows that the model gives this class, for a promise about that class.

    Returns
    -------
    ndarray of shape (n,)
        Row numbers.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> bool(audit_sample(model, 400).min() >= 100)
    True
    """
    from ..estimators import open_classifier

    COUNT.check("n", n)
    seed = Settings.checked(random_state=random_state).draw_seed()
    _, fit = open_classifier(model)
    is_drawn = (fit.problem.labels.mask == bool(given)) & rows_of_class(fit, of_class)
    return random_rows(~is_drawn, n, seed)


def random_rows(is_left_out: Array, n: int, seed: int) -> Array:
    """Draw `n` rows, in an order that depends only on the seed and on those that are left out."""
    # A stream of its own: `suggest` draws its pool from the same seed.
    rng = np.random.default_rng([seed, 1])
    return rng.permutation(np.flatnonzero(~is_left_out))[:n]


def audit(
    model: "Classifier",
    rows: Any,
    labels: Any,
    *,
    accuracy: float = 0.95,
    risk: float = 0.05,
    of_class: Any = None,
) -> Audit:
    """Find the most rows whose labels can be promised to be at least `accuracy` right.

    The promise holds for this fit alone, and for one look at the checks. The model keeps it as
    `audit_threshold_`, also when it is saved, until `refit`, `extend` or another audit.

    Parameters
    ----------
    model : fitted estimator
    rows : array-like
        The rows that `audit_sample` drew.
    labels : array-like
        Their true classes. Give "unsure" where you cannot tell, which counts as an error.
    accuracy : float, default=0.95
    risk : float, default=0.05
        The greatest chance that the sample leads to a false promise.
    of_class : optional
        Promise the precision of this class, from the rows that `audit_sample` drew for it. Rows of
        the other classes keep their labels, with no promise.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, {row: digit[row] for row in range(0, len(X), 7)})
    >>> rows = audit_sample(model, 400)
    >>> audit(model, rows, digit[rows], accuracy=0.9).coverage > 0.8
    True
    """
    from ..estimators import open_classifier, with_fit

    settings, fit = open_classifier(model)
    rows, truth = read_checks(settings, fit, rows, labels)
    found = certify(fit, rows, truth, fit.answered, accuracy, risk, of_class)
    with_fit(model, with_audit(fit, found, rows, truth), model.graph_)
    return found


def with_audit(
    fit: Fit, found: Audit, rows: Array, truth: Array, max_novelty: float | None = None
) -> Fit:
    """Return the fit with the audit's promise in place of any earlier one, also in its report."""
    figures = {name: value for name, value in vars(found).items() if name != "accepted"}
    figures["interval"] = list(found.interval)
    code, counts = find_class(fit, found.of_class), {}
    if code is None:  # the checks of one class say nothing of the counts
        counted = count_classes(fit, rows, truth, found.risk)
        counts = {
            str(name): {"count": round(count), "low": low, "high": high}
            for name, count, low, high in zip(*(x.tolist() for x in vars(counted).values()))
        }
    promise = Promise(found.threshold, found.threshold, max_novelty, code, figures, counts)
    return replace(fit, promise=promise, report=fit.report | {"audit": figures, "counts": counts})


def certify(
    fit: Fit,
    rows: Array,
    truth: Array,
    eligible: Array,
    accuracy: float,
    risk: float,
    of_class: Any = None,
) -> Audit:
    """Do the work of `audit` among the `eligible` rows, which must not depend on the checks."""
    CHANCE.check("accuracy", accuracy)
    check_sample(fit, rows, truth, risk, of_class)
    right = fit.classes[fit.codes[rows]].astype(object) == truth.astype(object)
    unlabelled = ~fit.problem.labels.mask & rows_of_class(fit, of_class)
    confidence = np.where(eligible & unlabelled, fit.confidence, -1.0)

    ranked = -np.sort(-confidence[unlabelled])
    places = np.unique(np.ceil(_COVERAGES * len(ranked)).astype(int)) - 1
    places = places[ranked[places] >= 0]
    thresholds = ranked[places]
    expected = (places + 1) / len(ranked) * len(rows)
    counts, errors = (
        np.searchsorted(np.sort(-confidence[some]), -thresholds, "right")
        for some in (rows, rows[~right])
    )
    last = last_certified(expected, counts, errors, accuracy, risk)
    threshold = np.inf if last is None else float(thresholds[last])
    more = None if last is not None else checks_needed(len(rows), counts, errors, accuracy, risk)
    accepted = confidence >= threshold
    found = Audit(
        accepted=accepted,
        threshold=threshold,
        coverage=float(accepted.sum() / len(ranked)),
        accuracy=float(right.mean()),
        interval=exact_interval(int(right.sum()), len(rows)),
        n_checks=len(rows),
        target=accuracy,
        risk=risk,
        more_checks=more,
        of_class=None if of_class is None else fit.classes.tolist()[fit.codes[rows[0]]],
        by_class=_measure_classes(fit, rows, truth) if of_class is None else {},
    )
    if last is None:
        warn(str(found))
    else:
        _warn_of_weak_classes(found.by_class, accuracy)
    return found


def _measure_classes(fit: Fit, rows: Array, truth: Array) -> dict[str, Any]:
    """Find each class's precision and recall among some checks, with their 95% intervals.

    A figure is None where no check bears on it. A check without an answer bears on none.
    """
    is_answer = ~are_no_answers(truth, fit.classes)
    classes = with_more_classes(fit.classes, truth[is_answer])
    said, true = fit.codes[rows[is_answer]], positions_among(classes, truth[is_answer])
    n_said, n_true, n_right = (
        np.bincount(codes, minlength=len(classes)).tolist()
        for codes in (said, true, true[said == true])
    )

    def figure(right: int, count: int) -> dict[str, Any] | None:
        low, high = exact_interval(right, count)
        return (
            {"share": right / count, "low": low, "high": high, "checks": count} if count else None
        )

    return {
        str(name): {"precision": figure(right, given), "recall": figure(right, held)}
        for name, right, given, held in zip(classes.tolist(), n_right, n_said, n_true)
    }


def _warn_of_weak_classes(by_class: dict[str, Any], accuracy: float) -> None:
    """Warn of the classes whose precision or recall is plainly under the promised accuracy."""
    short = [
        (
            found["high"],
            f"the {kind} of {name!r} is {found['share']:.0%}, and at most {found['high']:.0%}",
        )
        for name, figures in by_class.items()
        for kind, found in figures.items()
        if found and found["high"] < accuracy
    ]
    if short:
        more = f", and {len(short) - 3:,} more fall short" if len(short) > 3 else ""
        warn(
            "The promise is about all classes together. Among the checks, "
            f"{'; '.join(text for _, text in sorted(short)[:3])}{more}. For a promise about one "
            f"class, audit with {option('of_class')}."
        )


def last_certified(
    expected: Array, counts: Array, errors: Array, accuracy: float, risk: float
) -> int | None:
    """Return the largest of some nested sets of rows that is at least `accuracy` right, if any is.

    Each set has `counts` checks with `errors`, where it was `expected` to get some number. It is
    tested by the exact binomial bound (Clopper and Pearson, 1934). The tests run in a fixed order,
    and one that passes hands its risk to the next (the fallback procedure; Wiens, 2003), so
    the chance of any false pass is at most `risk`.
    """
    if not len(counts):
        return None
    clean_sample = np.log(risk) / np.log(accuracy)
    latest = max(expected[-1] / 2, 1.1 * clean_sample)
    starts = np.searchsorted(expected, np.minimum(_STARTS * clean_sample, latest))
    starts = starts.clip(max=len(counts) - 1)
    allotted = np.bincount(starts, risk * _PARTS, len(counts))
    last, level = None, 0.0
    for place, chance in enumerate(_chance_of_so_few(errors, counts, accuracy)):
        level += allotted[place]
        if level > 0 and chance <= level:
            last = place
        else:
            level = 0.0
    return last


def checks_needed(
    n_checks: int, counts: Array, errors: Array, accuracy: float, risk: float
) -> int | None:
    """Estimate how many more checks would certify some set, if errors went on at the same rate."""
    for factor in np.geomspace(1.25, 40, 16):
        total = n_checks * factor
        more_counts, more_errors = np.round(factor * counts), np.ceil(factor * errors)
        if last_certified(factor * counts, more_counts, more_errors, accuracy, risk) is not None:
            return int(np.ceil((total - n_checks) / 10) * 10)
    return None


def exact_interval(n_right: int, n_checks: int, risk: float = 0.05) -> tuple[float, float]:
    """Return the exact interval of a proportion (Clopper and Pearson, 1934)."""
    n_wrong = n_checks - n_right
    low = betaincinv(n_right, n_wrong + 1, risk / 2) if n_right else 0.0
    high = betaincinv(n_right + 1, n_wrong, 1 - risk / 2) if n_wrong else 1.0
    return float(low), float(high)


def _chance_of_so_few(errors: Array, counts: Array, accuracy: float) -> Array:
    return bdtr(np.minimum(errors, counts), counts.astype(int), 1 - accuracy)
