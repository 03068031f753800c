"""Row-wise loops, for which NumPy is slow on short rows."""

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import kernel


def top_two(values: Array) -> tuple[Array, Array, Array]:
    """Each row's argmax, its largest value and its second largest."""
    best = np.zeros(len(values), np.intp)
    first, second = np.empty(len(values)), np.empty(len(values))
    # One layout and one precision, so that it is compiled once.
    _top_two(best, first, second, np.ascontiguousarray(values, np.float64))
    return best, first, second


@kernel
def _top_two(best: Array, first: Array, second: Array, values: Array) -> None:
    for row in range(len(values)):
        top, runner_up, place = -np.inf, -np.inf, 0
        for column in range(values.shape[1]):
            value = values[row, column]
            if value > runner_up:
                if value > top:
                    top, runner_up, place = value, top, column
                else:
                    runner_up = value
        best[row], first[row], second[row] = place, top, runner_up
