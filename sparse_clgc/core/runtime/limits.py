"""The limits of size and memory, beyond which work is refused before it is allocated."""

import ctypes
import mmap
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from .errors import InputError

MAX_CLASSES = 20_000
MAX_CLUSTER_ROWS = 2**31 - 1
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 50_000_000
MAX_EDGES = 2**31 - 1  # entries of a sparse matrix, whose indices have 32 bits
MAX_TEXT = 100_000  # the characters of a cell that are read
_ALWAYS_FITS = 64 << 20
# The mount, then the files for the limit, the use and the part of the use that can be reclaimed.
_CGROUP_V2 = ("", "memory.max", "memory.current", "inactive_file")
_CGROUP_V1 = ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file")


def fit_bytes(n_rows: int, n_features: int, n_classes: int, k: int) -> float:
    """Return roughly what a fit allocates beyond X: the larger of the search and the solve."""
    k = min(k, n_rows)
    search = 4 * n_features + 55 * k
    # The solver has gone by the time that the coordinates are made.
    solver, coordinates = 30 * min(8, 2 * n_classes), 4 * min(n_features, 256)
    solve = 40 * k + 16 * n_classes + max(solver, coordinates)
    return n_rows * max(search, solve)


def check_classes(n_classes: int) -> None:
    """Refuse more classes than the limit."""
    if n_classes > MAX_CLASSES:
        raise InputError(
            f"y has {n_classes:,} classes, and the limit is {MAX_CLASSES:,}. Are the labels ids?"
        )


def check_cluster_rows(n_rows: int) -> None:
    """Refuse more rows than a cluster can number."""
    if n_rows > MAX_CLUSTER_ROWS:
        raise InputError(
            f"X has {n_rows:,} rows, and the limit is {MAX_CLUSTER_ROWS:,}. Fit it in parts."
        )


def check_size(n_rows: int, n_features: int, n_classes: int, k: int, n_kept: int) -> None:
    """Refuse a fit that would not fit in memory.

    It holds `n_kept` columns for all rows, and several times all columns for the examples.
    """
    check_classes(n_classes)
    ensure_memory(
        fit_bytes(n_rows, n_features, min(n_kept, n_classes), k) + 90 * n_classes**2,
        f"A fit of {n_rows:,} rows and {n_classes:,} classes",
        "Use fewer rows, classes or neighbours, or a larger machine.",
    )


def free_bytes() -> int:
    """Return the memory that is left under the machine's, the cgroups' and the process's limits."""
    import psutil

    limits = [psutil.virtual_memory().available, *cgroup_headroom()]
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - process.memory_info().vms)
    return max(0, int(min(limits)))


def cgroup_headroom(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under each memory limit on this process's cgroup and its parents."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, usage, reclaimable = _CGROUP_V1 if controllers else _CGROUP_V2
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / "sys/fs/cgroup" / mount / level
            try:
                left = int((folder / limit).read_text()) - int((folder / usage).read_text())
                stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            except (OSError, ValueError):  # no such level, or its limit is "max"
                continue
            yield left + int(stat.get(reclaimable, 0))


def describe_bytes(count: float) -> str:
    """Write a number of bytes in MB or GB."""
    return f"{count / 1e9:,.1f} GB" if count >= 1e8 else f"{count / 1e6:,.0f} MB"


def ensure_memory(needed: float, task: str, cure: str) -> None:
    """Raise an InputError that names the `task` and the `cure` if `needed` bytes are not free."""
    if needed > _ALWAYS_FITS and needed > (free := free_bytes()):
        raise InputError(
            f"{task} needs about {describe_bytes(needed)} of memory, "
            f"and {describe_bytes(free)} is free. {cure}"
        )


def release_pages(array: Any) -> None:
    """Stop holding the parts of a read-only mapped file that have been read."""
    read_only = False
    while array is not None and not isinstance(array, mmap.mmap):
        read_only = getattr(array, "mode", None) == "r"
        array = getattr(array, "base", None)
    if array is not None and read_only and hasattr(mmap, "MADV_DONTNEED"):
        array.madvise(mmap.MADV_DONTNEED)


def forget(owner: object, *names: str) -> None:
    """Free some cached properties, which are worked out again if they are read."""
    for name in names:
        vars(owner).pop(name, None)


def make_room(n_bytes: float) -> None:
    """Have glibc give back the memory that it holds for small allocations, before a large one."""
    if n_bytes > 1e8 and sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).malloc_trim(0)
