"""Run a measurement in a process of its own, so that its peak memory is its own."""

import multiprocessing
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def peak_bytes() -> int:
    """The most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would count the parent's peak too
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import psutil

    if peak := getattr(psutil.Process().memory_info(), "peak_wset", 0):
        return int(peak)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _measured(task: Callable[..., T], *args: Any) -> tuple[T, int]:
    with warnings.catch_warnings(action="ignore"):
        return task(*args), peak_bytes()


def in_own_process(task: Callable[..., T], *args: Any) -> tuple[T, int]:
    """The result of ``task(*args)`` in a fresh process, and that process's peak bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, task, *args).result()
