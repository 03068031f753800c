"""Solve any number of columns, a block at a time, in the graph's own row order."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import zip_longest

import numpy as np
from scipy import sparse

from ..linalg.batching import is_tall, over_batches
from ..linalg.blocks import gather, scatter
from ..runtime.memory import make_room
from ..runtime.messages import progress
from ..system import Array, Solution, Status


def solve_in_batches(
    solve_block: Callable[..., Solution],
    rhs: Array | sparse.sparray,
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
    make_room(values.nbytes)
    residuals, errors = np.empty((2, rhs.shape[1]))
    noise = np.zeros(rhs.shape[0])
    history: list[float] = []
    status = Status.CONVERGED

    def solve(columns: slice) -> tuple[slice, Solution]:
        loads = [partial(gather, rhs, columns, rank, scale)]
        if guess is not None:
            loads.append(partial(gather, guess, columns, rank, 1 / scale))
        part = solve_block(*loads)
        if is_tall(len(rank)) and columns.start == 0:
            # Its first column would touch every page of `values`, during the next batch's peak.
            return columns, part
        scatter(values, columns, rank, scale, part.values)
        return columns, replace(part, values=values)

    first = None
    for columns, part in over_batches(solve, *rhs.shape):
        first = first or (columns, part.values)
        width = columns.stop - columns.start
        residuals[columns], errors[columns] = part.residuals[:width], part.errors[:width]
        history = worst_history(history, part.history)
        status = max(status, part.status)
        np.maximum(noise, scale * part.noise, out=noise)
        progress(f"column {columns.stop:,} of {rhs.shape[1]:,}, error {history[-1]:.1e}")
        del part
    if first and first[1] is not values:
        scatter(values, first[0], rank, scale, first[1])
    return Solution(values, residuals, errors, len(history), history, status, noise[rank])


def worst_history(first: list[float], second: list[float]) -> list[float]:
    """One history for two batches of columns."""
    return [max(pair) for pair in zip_longest(first, second, fillvalue=0.0)]
