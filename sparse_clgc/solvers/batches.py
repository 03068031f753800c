"""Solve any number of columns, a block at a time, in the graph's own row order."""

from collections.abc import Callable
from functools import partial
from itertools import zip_longest

import numpy as np
from scipy import sparse

from ..linalg.blocks import batch_width, column_batches, gather, scatter
from ..system import Array, Solution, Status


def solve_in_batches(
    solve_block: Callable[..., Solution],
    rhs: Array | sparse.sparray,
    order: Array,
    rank: Array,
    scale: Array,
    guess: Array | None = None,
) -> Solution:
    """X = S solve_block(S B) with S = diag(scale).

    `solve_block` is handed a function that makes its block, so that it need not hold on to one.
    With a `guess` at X, it is handed another for the guess at its own result.
    """
    if sparse.issparse(rhs):
        rhs = sparse.csc_array(rhs)
    values = np.empty(rhs.shape)
    residuals, errors = np.empty((2, rhs.shape[1]))
    noise = np.zeros(rhs.shape[0])
    history: list[float] = []
    status = Status.CONVERGED
    for columns in column_batches(rhs.shape[1], batch_width(rhs.shape[0])):
        loads = [partial(gather, rhs, columns, rank, scale)]
        if guess is not None:
            loads.append(partial(gather, guess, columns, rank, 1 / scale))
        part = solve_block(*loads)
        scatter(values, columns, order, scale, part.values)
        width = columns.stop - columns.start
        residuals[columns], errors[columns] = part.residuals[:width], part.errors[:width]
        history = worst_history(history, part.history)
        status = max(status, part.status)
        noise = np.maximum(noise, scale * part.noise)
        del part
    return Solution(values, residuals, errors, len(history), history, status, noise[rank])


def worst_history(first: list[float], second: list[float]) -> list[float]:
    """One history for two batches of columns."""
    return [max(pair) for pair in zip_longest(first, second, fillvalue=0.0)]
