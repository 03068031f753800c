"""Finite-sample bounds on an accuracy, from checks of a random sample."""

import numpy as np
from scipy.special import bdtr, betaincinv

from ..system import Array

# The sequence has two starts: at sets with this many times the checks that would pass if all were
# right, and with these parts of the risk. An earlier start would fall to a single error.
_STARTS = np.array([1.6, 2.8])
_PARTS = np.array([0.2, 0.8])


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


def exact_interval(n_right: int, n_checks: int) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%."""
    n_wrong = n_checks - n_right
    low = betaincinv(n_right, n_wrong + 1, 0.025) if n_right else 0.0
    high = betaincinv(n_right + 1, n_wrong, 0.975) if n_wrong else 1.0
    return float(low), float(high)


def _chance_of_so_few(errors: Array, counts: Array, accuracy: float) -> Array:
    return bdtr(np.minimum(errors, counts), counts.astype(int), 1 - accuracy)
