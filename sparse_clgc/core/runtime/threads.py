"""Row ranges on a thread pool.

numba's own parallel layers kill forked children or abort under concurrent callers;
kernels that release the GIL on a plain pool do neither.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, cached_property
from itertools import islice
from typing import Any, TypeVar

T = TypeVar("T")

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


def over_rows(task: Callable[..., T], n_rows: int, *args: Any, grain: int = 4096) -> list[T]:
    """Call ``task(*args, start, stop)`` on one range a thread, of at least `grain` rows."""
    parts = max(1, min(thread_count(), n_rows // max(grain, 1)))
    if parts == 1:
        return [task(*args, 0, n_rows)]

    def serially(start: int, stop: int) -> T:
        # A task that split itself again would wait for the pool that it occupies.
        with kernel_threads(1):
            return task(*args, start, stop)

    cuts = [n_rows * part // parts for part in range(parts + 1)]
    others = [_pool().submit(serially, *span) for span in zip(cuts[1:], cuts[2:])]
    try:
        first = serially(cuts[0], cuts[1])
    except BaseException:
        wait(others)
        raise
    return [first, *(other.result() for other in others)]


def row_slices(n_rows: int, width: int, cells: int = 1 << 17) -> Iterator[slice]:
    """Yield slices of about `cells` entries, so that NumPy's temporaries stay in cache."""
    step = max(1, cells // max(width, 1))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def over_slices(
    task: Callable[[slice], T], n_rows: int, width: int, cells: int = 1 << 17
) -> list[T]:
    """Call `task` on each of `row_slices`, on all threads."""
    slices = list(row_slices(n_rows, width, cells))
    parts = over_rows(lambda a, b: [task(rows) for rows in slices[a:b]], len(slices), grain=1)
    return [result for part in parts for result in part]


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
