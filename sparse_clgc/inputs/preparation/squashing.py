"""Draw wild values in towards the others, so that they do not set a column's scale."""

import numpy as np

from ...core.runtime.arrays import Array

# The core of a column leaves out one distinct value in this many, or else up to a few of them.
_VALUES_AN_OUTLIER, _FEW_OUTLIERS = 50, 3
# A value is wild if it lies farther from the core than this many times the core's width.
_WILD_WIDTHS = 2
# The core of a normal distribution is about this many standard deviations wide.
_DEVIATIONS_A_CORE = 4


def find_limits(block: Array) -> Array:
    """Find each column's limits for `squash`, as three rows: low, high and the step beyond them."""
    return np.column_stack([_column_limits(column[np.isfinite(column)]) for column in block.T])


def no_limits(width: int) -> Array:
    """Make limits under which `squash` changes nothing."""
    return np.tile([[-np.inf], [np.inf], [1.0]], width)


def squash(block: Array, limits: Array) -> Array:
    """Bring the values beyond the limits to within a few steps of them, and keep their order."""
    low, high, step = limits
    within = np.clip(block, low, high)
    rows, columns = np.nonzero((block < low) | (block > high))
    excess = block[rows, columns] - within[rows, columns]
    with np.errstate(over="ignore"):  # some programs mark a blank by the largest float
        steps = np.nan_to_num(np.abs(excess) / step[columns])
    # One logarithm would still leave 999999 some fourteen steps out, and two leave it three.
    within[rows, columns] += np.sign(excess) * step[columns] * np.log1p(np.log1p(steps))
    return within


def without_wild_values(block: Array) -> Array:
    """Squash a block by its own limits, to measure how widely its columns vary."""
    block = block.astype(np.float64)
    return squash(block, find_limits(block))


def _column_limits(values: Array) -> Array:
    # Counting each value once makes one outlier of a sentinel, however many rows have it, and
    # leaves the rare values of a column that is mostly zeros in the majority.
    distinct = np.unique(values)
    if len(distinct) < 2:
        return no_limits(1)[:, 0]
    core = _find_core(distinct, np.quantile(values, 0.5, method="lower"))
    width = core[-1] - core[0]
    low, high = core[0] - _WILD_WIDTHS * width, core[-1] + _WILD_WIDTHS * width
    # On a side that has wild values, the empty stretch before them is closed too.
    if distinct[0] < low:
        low = distinct[distinct >= low][0]
    if distinct[-1] > high:
        high = distinct[distinct <= high][-1]
    return np.array([low, high, width / min(_DEVIATIONS_A_CORE, len(core) - 1)])


def _find_core(distinct: Array, median: float) -> Array:
    """Find the narrowest run of nearly all the sorted values, and widen it to hold the median."""
    count = len(distinct)
    n_outside = max(count // _VALUES_AN_OUTLIER, min(_FEW_OUTLIERS, count // 3))
    firsts, lasts = distinct[: n_outside + 1], distinct[count - n_outside - 1 :]
    best = np.argmin(lasts - firsts)
    low, high = min(firsts[best], median), max(lasts[best], median)
    return distinct[(distinct >= low) & (distinct <= high)]
