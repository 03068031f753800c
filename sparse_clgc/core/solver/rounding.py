"""How far from zero rounding can take the sum of a row that is balanced on paper."""

from typing import NamedTuple

import numpy as np

from ..runtime.arrays import Array
from .splitting import DOUBLE, SINGLE, SplitMatrix

# Entries of both signs come from the geometry of a mesh, whose differences lose some digits.
_CANCELLATION = 1000


class Rounding(NamedTuple):
    """For each row, the most by which rounding can lower its sum, and raise it."""

    below: Array
    above: Array


def worst_rounding(split: SplitMatrix, precision: float) -> Array:
    """Bound the error of each row's sum: k terms are rounded k - 1 times, by half the precision."""
    n_roundings = 1 + np.diff(split.weights.indptr) / 2
    if split.is_signed and precision == DOUBLE:
        n_roundings += _CANCELLATION
    return precision * split.magnitude * n_roundings


def find_rounding(split: SplitMatrix, precision: float, sums: Array) -> Rounding:
    """Work out the rounding of the rows' `sums`, in a matrix that came in this precision."""
    worst = worst_rounding(split, precision)
    if precision == DOUBLE:
        short = sums < -worst
        if not (short.any() and (sums >= -worst_rounding(split, SINGLE))[short].any()):
            return Rounding(worst, worst)
        worst = worst_rounding(split, SINGLE)  # it was summed in float32, and converted since
    # A positive sum may be a true shift, so it is held against the error that is likely.
    return Rounding(worst, np.minimum(worst, _likely_in_single(split)))


def _likely_in_single(split: SplitMatrix) -> Array:
    """Estimate the error of each row's sum in float32, by adding its weights up in float32."""
    weights, ones = abs(split.weights), np.ones(len(split.diagonal))
    exponents = np.frexp(split.magnitude)[1]
    # In units of the sum's last digit. Whole numbers add up exactly, in any order.
    weights.data = np.ldexp(weights.data, np.repeat(24 - exponents, np.diff(weights.indptr)))
    observed = np.abs(weights.astype(np.float32) @ ones.astype(np.float32) - weights @ ones)
    weights.data = 1.0 * (weights.data % 1 > 0)
    return np.ldexp(4 + 2 * observed + 2 * np.sqrt(weights @ ones), exponents - 24)
