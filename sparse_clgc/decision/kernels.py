"""Row-wise loops, for which NumPy is slow on short rows."""

import numpy as np

from ..runtime.jit import kernel
from ..system import Array


@kernel
def top_two(values: Array) -> tuple[Array, Array, Array]:
    """Each row's argmax, its largest value and its second largest."""
    best = np.zeros(len(values), np.intp)
    first, second = np.empty(len(values)), np.empty(len(values))
    for row in range(len(values)):
        top, runner_up = -np.inf, -np.inf
        for column in range(values.shape[1]):
            value = values[row, column]
            runner_up = max(runner_up, min(top, value))
            best[row] = column if value > top else best[row]
            top = max(top, value)
        first[row], second[row] = top, runner_up
    return best, first, second
