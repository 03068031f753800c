"""Row ranges on a thread pool.

numba's own parallel layers kill forked children or abort under concurrent callers;
kernels that release the GIL on a plain pool do neither.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:  # `--help` imports this file, and should not wait for NumPy
    from numpy.typing import NDArray

T = TypeVar("T")

# A thread gets several ranges of rows, so that a fast one can relieve a slow one. But each range
# costs a call from Python, so it should be several grains long.
_MOST_TURNS, _GRAINS_A_TURN = 4, 8

_n_jobs: ContextVar[int | None] = ContextVar("n_jobs", default=-1)


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="sparse-clgc")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def thread_count() -> int:
    """Return the threads that the current `n_jobs` stands for, by joblib's convention."""
    n_jobs = _n_jobs.get() or 1
    return max(1, min(_cores(), n_jobs if n_jobs > 0 else _cores() + 1 + n_jobs))


@contextmanager
def kernel_threads(n_jobs: int | None) -> Iterator[None]:
    """Run this thread's kernels on `n_jobs` threads, and leave the rest of the process alone."""
    token = _n_jobs.set(n_jobs)
    try:
        yield
    finally:
        _n_jobs.reset(token)


def serially(task: Callable[..., T], *args: Any) -> T:
    """Call `task` with its kernels on this thread alone."""
    with kernel_threads(1):
        return task(*args)


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the kernels, and BLAS, on `n_jobs` threads."""
    with kernel_threads(n_jobs):
        if thread_count() == _cores():
            yield
        else:
            from threadpoolctl import threadpool_limits

            with threadpool_limits(thread_count()):
                yield


class _SerialBlas:
    """A context in which BLAS runs on one thread.

    Its idle ones would spin on the cores that ours need.

    The limit is the whole process's, so the last of several concurrent fits lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0

    @cached_property
    def _libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._limits = self._libraries.limit(limits=1, user_api="blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def over_items(task: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """Call `task` on each item, on all threads, and return the results in order.

    A thread takes the next item when it is free, since neither items nor cores are equally fast.
    """
    n_threads = min(thread_count(), len(items))
    if n_threads <= 1:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def take_items() -> None:
        # A task that split itself again would wait for the pool that it occupies.
        with kernel_threads(1):
            while True:
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[place] = task(item)
                except BaseException:
                    waiting.clear()
                    raise

    helpers = [_pool().submit(take_items) for _ in range(n_threads - 1)]
    try:
        take_items()
    finally:
        # One that has not even started would find nothing left to do.
        errors = [helper.exception() for helper in helpers if not helper.cancel()]
    for error in errors:
        if error is not None:
            raise error
    return results


def over_rows(task: Callable[..., T], n_rows: int, *args: Any, grain: int = 4096) -> list[T]:
    """Call ``task(*args, start, stop)`` on ranges of at least `grain` rows, on all threads."""
    return over_items(lambda span: task(*args, *span), list(pairwise(_cuts(n_rows, grain))))


def over_sparse_rows(
    task: Callable[..., T], indptr: "NDArray[Any]", *args: Any, grain: int = 50_000
) -> list[T]:
    """Do as `over_rows` does for a CSR matrix, on ranges of about equally many entries.

    Equally many rows would not do, since the hubs of a network lie together.
    """
    inner = _cuts(int(indptr[-1]), grain)[1:-1]
    # In another type, NumPy would convert the whole of `indptr` first.
    cuts = [0, *(int(indptr.searchsorted(indptr.dtype.type(x))) for x in inner), len(indptr) - 1]
    return over_items(lambda span: task(*args, *span), list(pairwise(cuts)))


def _cuts(work: int, grain: int) -> list[int]:
    """Cut an amount of work into equal parts for the threads, of at least `grain` each."""
    n_grains, n_threads = work // max(grain, 1), thread_count()
    if min(n_grains, n_threads) <= 1:
        return [0, work]
    turns = min(max(n_grains // (_GRAINS_A_TURN * n_threads), 1), _MOST_TURNS)
    parts = min(n_grains, n_threads * turns)
    return [work * part // parts for part in range(parts + 1)]


def row_slices(n_rows: int, width: int, cells: int = 1 << 17) -> Iterator[slice]:
    """Yield slices of about `cells` entries, so that NumPy's temporaries stay in cache."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def over_slices(
    task: Callable[[slice], T], n_rows: int, width: int, cells: int = 1 << 17
) -> list[T]:
    """Call `task` on each of `row_slices`, on all threads."""
    return over_items(task, list(row_slices(n_rows, width, cells)))


@contextmanager
def meanwhile(task: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Run a serial task beside the work inside, and yield a function that returns its result."""
    if thread_count() == 1:
        yield task
        return
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(serially, task).result


def ahead(task: Callable[[Any], T], items: Iterable[Any]) -> Iterator[tuple[Any, T]]:
    """Yield each item with its result, in order, while other threads work on the next few."""
    n_threads = min(thread_count(), 4)
    with ThreadPoolExecutor(n_threads) as pool:
        started = ((item, pool.submit(task, item)) for item in items)
        waiting = deque(islice(started, 2 * n_threads))
        while waiting:
            item, result = waiting.popleft()
            waiting.extend(islice(started, 1))
            yield item, result.result()
