"""Solve any number of columns, a block at a time, in the graph's own row order."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TypeVar

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.limits import make_room
from ..runtime.progress import progress
from ..runtime.threads import serially, thread_count
from .blocks import USUAL_WIDTH, WIDTHS, column_batches, gather, scatter
from .system import Solution, Status

T = TypeVar("T")

# A column in the solver takes about six times the memory of its result. With this part of the
# columns at work, they take no more than the scores will afterwards.
_AT_WORK = 1 / 6
# Beyond this, blocks of the usual width would set the peak memory of a laptop.
_TALL_ROWS = 2_000_000


def is_wide(n_columns: int) -> bool:
    """Tell whether there are enough columns to afford the widest blocks."""
    return _AT_WORK * n_columns >= WIDTHS[-1]


def _batches(n_rows: int, n_columns: int) -> list[slice]:
    if not is_wide(n_columns):
        width = USUAL_WIDTH // 2 if n_rows > _TALL_ROWS else USUAL_WIDTH
        return list(column_batches(n_columns, width))
    # Of equal sizes, since a narrow last one would have kernels compiled for it alone.
    count = -(-n_columns // WIDTHS[-1])
    return [slice(n_columns * i // count, n_columns * (i + 1) // count) for i in range(count)]


def over_batches(task: Callable[[slice], T], n_rows: int, n_columns: int) -> Iterator[T]:
    """Yield the results of `task` for batches of columns, in order.

    Where memory allows, each thread takes whole batches, and so never waits for another.
    """
    slices, n_threads = _batches(n_rows, n_columns), thread_count()
    if n_threads == 1 or not is_wide(n_columns // n_threads):
        yield from map(task, slices)
        return
    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(partial(serially, task), slices)


def solve_in_batches(
    solve_block: Callable[..., Solution],
    rhs: Array | sparse.sparray,
    rank: Array,
    scale: Array,
    initial: Array | None = None,
    dtype: type = np.float64,
) -> Solution:
    """Return X = S solve_block(S B) with S = diag(scale), from blocks of this `dtype`.

    `solve_block` is handed a function that makes its block, so that it need not hold on to one.
    With an `initial` estimate of X, it is handed another function, which loads its part of that.
    X then takes the estimate's place.
    """
    if sparse.issparse(rhs):
        rhs = sparse.csc_array(rhs)
    values = np.empty(rhs.shape, dtype) if initial is None else initial
    make_room(values.nbytes)
    residuals, errors = np.empty((2, rhs.shape[1]))
    noise: Array = np.zeros(rhs.shape[0], dtype)
    history: list[float] = []
    status = Status.CONVERGED

    def solve(columns: slice) -> tuple[slice, Solution]:
        loads: list[Callable[[], Array]] = [partial(gather, rhs, columns, rank, scale, dtype)]
        if initial is not None:
            loads.append(lambda: gather(initial, columns, rank, 1 / scale, dtype))
        part = solve_block(*loads)
        scatter(values, columns, rank, scale, part.values)
        return columns, replace(part, values=values)

    for columns, part in over_batches(solve, *rhs.shape):
        width = columns.stop - columns.start
        residuals[columns], errors[columns] = part.residuals[:width], part.errors[:width]
        history = worst_history(history, part.history)
        status = max(status, part.status)
        np.maximum(noise, scale * part.noise, out=noise)
        progress(f"column {columns.stop:,} of {rhs.shape[1]:,}, error {history[-1]:.1e}")
        del part
    noise = noise[rank].astype(np.float64, copy=False)
    return Solution(values, residuals, errors, len(history), history, status, noise)


def worst_history(first: list[float], second: list[float]) -> list[float]:
    """Merge the histories of two batches of columns, by the larger residual at each step."""
    return [max(pair) for pair in zip_longest(first, second, fillvalue=0.0)]


def join_solutions(first: Solution, second: Solution) -> Solution:
    """Merge what was measured of two sets of columns, and keep the values of the first."""
    history = worst_history(first.history, second.history)
    noise = (
        first.noise
        if first.noise is None or second.noise is None
        else np.maximum(first.noise, second.noise)
    )
    residuals, errors = (
        np.append(first.residuals, second.residuals),
        np.append(first.errors, second.errors),
    )
    iterations, status = max(first.iterations, second.iterations), max(first.status, second.status)
    return Solution(first.values, residuals, errors, iterations, history, status, noise)
