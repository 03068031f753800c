"""How many columns go into one block, and how the blocks share the threads."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ..runtime.threads import kernel_threads, thread_count
from .blocks import USUAL_WIDTH, WIDTHS, column_batches

T = TypeVar("T")

# A column in the solver takes about six times the memory of its result. With this part of the
# columns at work, they take no more than the scores will afterwards.
_AT_WORK = 1 / 6
_TALL_ROWS = 5_000_000


def is_wide(n_columns: int) -> bool:
    """Whether there are enough columns to afford the widest blocks."""
    return _AT_WORK * n_columns >= WIDTHS[-1]


def is_tall(n_rows: int) -> bool:
    """Whether blocks of the usual width would set the peak memory of a large machine."""
    return n_rows > _TALL_ROWS


def _batches(n_rows: int, n_columns: int) -> list[slice]:
    if not is_wide(n_columns):
        return list(column_batches(n_columns, USUAL_WIDTH // 2 if is_tall(n_rows) else USUAL_WIDTH))
    # Of equal sizes, since a narrow last one would have kernels compiled for it alone.
    count = -(-n_columns // WIDTHS[-1])
    return [slice(n_columns * i // count, n_columns * (i + 1) // count) for i in range(count)]


def over_batches(task: Callable[[slice], T], n_rows: int, n_columns: int) -> Iterator[T]:
    """The results of `task` for batches of columns, in order.

    Where memory allows, each thread takes whole batches, and so never waits for another.
    """
    slices, n_threads = _batches(n_rows, n_columns), thread_count()
    if n_threads == 1 or not is_wide(n_columns // n_threads):
        yield from map(task, slices)
        return

    def serially(columns: slice) -> T:
        with kernel_threads(1):
            return task(columns)

    with ThreadPoolExecutor(n_threads) as pool:
        yield from pool.map(serially, slices)
