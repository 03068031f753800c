"""A promise of accuracy, from a random sample of rows that a person has checked."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import bdtr, betaincinv

from ..graph.names import RowNames, find_rows, in_row_order
from ..labels import read_labels
from ..model.fit import Fit
from ..runtime.arrays import Array
from ..runtime.messages import InputError, warn, wording
from ..runtime.parameters import CHANCE, COUNT, Settings

# The sequence has two starts: at sets with this many times the checks that would pass if all were
# right, and with these parts of the risk. An earlier start would fall to a single error.
_STARTS = np.array([1.6, 2.8])
_PARTS = np.array([0.2, 0.8])


if TYPE_CHECKING:
    from ..estimators import Classifier

# A sample that is random fails each test of that this seldom.
_ODD_SAMPLE = 1e-6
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

    def __str__(self) -> str:
        whole = (
            f"{self.n_checks:,} checks were {self.accuracy:.1%} right "
            f"(95% interval {self.interval[0]:.1%} to {self.interval[1]:.1%})."
        )
        target = f"{100 * self.target:g}%"
        if self.accepted.any():
            return (
                f"{whole} The {self.accepted.sum():,} rows ({self.coverage:.0%}) with a confidence "
                f"of {self.threshold:.4f} or more are at least {target} right, at a risk of "
                f"{100 * self.risk:g}%."
            )
        cure = "More checks are unlikely to help: label more rows, or lower the target."
        if self.more_checks:
            cure = f"About {self.more_checks:,} more checks would probably help."
        return f"{whole} No rows can be promised to be {target} right. {cure}"


def audit_sample(
    model: "Classifier", n: int, *, given: bool = False, random_state: Any = 0
) -> Array:
    """The numbers of `n` unlabelled rows, drawn at random, for a person to check.

    Their order is random too, so the first few are a sample as well, and a larger `n` with the
    same `random_state` begins with the same rows. With `given`, they are labelled rows, by which
    the labels themselves can be checked.
    """
    from ..estimators import open_classifier

    COUNT.check("n", n)
    seed = Settings.checked(random_state=random_state).draw_seed()
    return random_rows(open_classifier(model)[1].problem.labels.mask ^ bool(given), n, seed)


def random_rows(is_labelled: Array, n: int, seed: int) -> Array:
    # A stream of its own: `suggest` draws its pool from the same seed.
    rng = np.random.default_rng([seed, 1])
    return rng.permutation(np.flatnonzero(~is_labelled))[:n]


def audit(
    model: "Classifier", rows: Any, labels: Any, *, accuracy: float = 0.95, risk: float = 0.05
) -> Audit:
    """The most rows that are at least `accuracy` right, given the true `labels` of random `rows`.

    The chance that the sample leads to a false promise is at most `risk`. It holds for this
    fit alone, and for one look at the checks. The model keeps it as `audit_threshold_`, also
    when saved, until `refit` or `extend`.
    """
    from ..estimators import open_classifier, with_fit

    settings, fit = open_classifier(model)
    found = certify(fit, *read_checks(settings, fit, rows, labels), fit.answered, accuracy, risk)
    with_fit(model, replace(fit, threshold=found.threshold), model.graph_)
    return found


def read_checks(settings: Settings, fit: Fit, rows: Any, labels: Any) -> tuple[Array, Array]:
    """The rows, and their true classes."""
    rows, graph = np.asarray(rows), fit.problem.graph
    if rows.dtype.kind in "OU" and rows.ndim == 1:
        rows = np.array(find_rows(graph.names, graph.n_rows, rows.tolist()), int)
    checks = read_labels(_order_checks(rows, labels, fit), settings.unlabeled)
    if rows.dtype.kind not in "iu" or rows.shape != (checks.n_rows,):
        raise InputError(
            f"rows must be {checks.n_rows:,} row numbers, one for each label, as audit_sample "
            f"gives them; got {rows.dtype} in the shape {rows.shape}."
        )
    if len(blank := rows[~checks.mask]):
        raise InputError(
            f"{len(blank):,} of the {len(rows):,} rows are unchecked, such as row {blank[0]}, "
            "so the others are no random sample. Label every one; where you cannot tell, give any "
            "word that is no class, which counts as an error."
        )
    return rows, checks.classes[checks.codes]


def _order_checks(rows: Array, labels: Any, fit: Fit) -> Any:
    """A pandas Series of checks is joined to the rows by its index."""
    if rows.dtype.kind not in "iu" or rows.ndim != 1 or not hasattr(labels, "index"):
        return labels
    keys = fit.problem.graph.names.keys if fit.problem.graph.names else None
    names = [keys[row] if keys and 0 <= row < len(keys) else row for row in rows.tolist()]
    return in_row_order(labels, RowNames(names), len(rows), "labels")


def certify(
    fit: Fit, rows: Array, truth: Array, eligible: Array, accuracy: float, risk: float
) -> Audit:
    """`audit` among the `eligible` rows, which the checks must have had no part in choosing."""
    CHANCE.check("accuracy", accuracy)
    check_sample(fit, rows, truth, risk)
    right = fit.classes[fit.codes[rows]].astype(object) == truth.astype(object)
    unlabelled = ~fit.problem.labels.mask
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
    )
    if last is None:
        warn(str(found))
    return found


def check_sample(fit: Fit, rows: Array, truth: Array, risk: float) -> None:
    CHANCE.check("risk", risk)
    labels = fit.problem.labels
    if not len(rows):
        raise InputError("None of the rows to check has a label yet. Fill some in.")
    if rows.min() < 0 or rows.max() >= labels.n_rows or len(np.unique(rows)) < len(rows):
        raise InputError(f"The checked rows must differ, and be from 0 to {labels.n_rows - 1:,}.")
    if len(fitted := rows[labels.mask[rows]]):
        raise InputError(
            f"The model was fitted with the labels of {len(fitted):,} of the checked rows (the "
            f"first is row {fitted[0]}), so they cannot test it. Fit without the checks, or draw "
            "a new sample."
        )
    if not set(truth.tolist()) & set(fit.classes.tolist()):
        raise InputError(
            f"No checked label, such as {truth.tolist()[0]!r}, is one of the classes, such as "
            f"{fit.classes.tolist()[0]!r}. Spell them alike."
        )
    _check_random(fit, rows, np.flatnonzero(~labels.mask))


def _check_random(fit: Fit, rows: Array, unlabelled: Array) -> None:
    from scipy.stats import ks_2samp

    others = unlabelled[:: 1 + len(unlabelled) // 100_000]
    traits = {
        "confidence": (fit.confidence[rows], fit.confidence[others]),
        "place in the data": (rows, others),
        "class": (fit.codes[rows], fit.codes[others]),
    }
    for trait, (of_checks, of_others) in traits.items():
        if ks_2samp(of_checks, of_others, method="asymp").pvalue < _ODD_SAMPLE:
            raise InputError(
                f"The checked rows do not look like a random sample: they differ from the others "
                f"in their {trait}. The promise holds only for a random one: check the rows of "
                f"{wording('audit_sample', '`sparse-clgc audit`')}, and skip none."
            )


def last_certified(
    expected: Array, counts: Array, errors: Array, accuracy: float, risk: float
) -> int | None:
    """The largest of some nested sets of rows that is at least `accuracy` right, if any is.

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
    """About how many more would certify some set, if errors went on at the rate seen so far."""
    for factor in np.geomspace(1.25, 40, 16):
        total = n_checks * factor
        more_counts, more_errors = np.round(factor * counts), np.ceil(factor * errors)
        if last_certified(factor * counts, more_counts, more_errors, accuracy, risk) is not None:
            return int(np.ceil((total - n_checks) / 10) * 10)
    return None


def exact_interval(n_right: int, n_checks: int, risk: float = 0.05) -> tuple[float, float]:
    """Clopper and Pearson's."""
    n_wrong = n_checks - n_right
    low = betaincinv(n_right, n_wrong + 1, risk / 2) if n_right else 0.0
    high = betaincinv(n_right + 1, n_wrong, 1 - risk / 2) if n_wrong else 1.0
    return float(low), float(high)


def _chance_of_so_few(errors: Array, counts: Array, accuracy: float) -> Array:
    return bdtr(np.minimum(errors, counts), counts.astype(int), 1 - accuracy)
