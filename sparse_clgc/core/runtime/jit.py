"""How kernels are compiled, under a cache that can only help."""

import hashlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from numbers import Number
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
from numba.core import caching, dispatcher

# Sums may be reordered and fused, but infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, without the GIL, and cache it on disk."""
    with forgiving_cache(_digest_sources(function.__module__)):
        return numba.njit(cache=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a function as a part of a kernel, which is compiled with it."""
    return numba.njit(inline="always", **_OPTIONS)(function)


@contextmanager
def forgiving_cache(stamp: str = "") -> Iterator[None]:
    """Give the kernels that are defined inside a cache that never raises.

    What was cached under another `stamp` is compiled again.
    """
    usual, dispatcher.FunctionCache = dispatcher.FunctionCache, partial(_open_cache, stamp)
    try:
        yield
    finally:
        dispatcher.FunctionCache = usual


@cache
def _digest_sources(name: str) -> str:
    """Digest all that can be compiled into a module's kernels, of which numba watches one file."""
    digest = hashlib.sha256()
    for module in _compiled_modules(name):
        with suppress(OSError):  # a frozen program has no sources, and numba watches the program
            digest.update(Path(getattr(module, "__file__", None) or "").read_bytes())
        # A kernel freezes the numbers that it reads, and they can be imported from any file.
        numbers = {key: x for key, x in vars(module).items() if isinstance(x, Number)}
        digest.update(repr(numbers).encode())
    return digest.hexdigest()


def _compiled_modules(name: str) -> list[ModuleType]:
    """List a module, and those of its package with compiled code that it imports at any depth.

    A module counts as having compiled code if it imports from numba, llvmlite or this file.
    """
    package, found = name.partition(".")[0] + ".", [name]
    for user in found:
        for used in sorted(_origins(user)):
            if used.startswith(package) and used not in found and _has_compiled_code(used):
                found.append(used)
    return [sys.modules[each] for each in found if each in sys.modules]


def _has_compiled_code(name: str) -> bool:
    return any(origin.startswith(("numba", "llvmlite", __name__)) for origin in _origins(name))


def _origins(name: str) -> set[str]:
    """Name the modules that a module's globals come from."""
    values = list(getattr(sys.modules.get(name), "__dict__", {}).values())
    return {
        x.__name__ if isinstance(x, ModuleType) else str(getattr(x, "__module__", ""))
        for x in values
    }


def _open_cache(stamp: str, function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function, stamp)
    except RuntimeError:  # no folder is writable
        return caching.NullCache()


class _Cache(caching.FunctionCache):
    """A numba cache whose failures only cost a compilation."""

    def __init__(self, function: Callable[..., Any], stamp: str) -> None:
        super().__init__(function)
        # numba empties an index whose stamp differs, so that old machine code does not pile up.
        self._cache_file._source_stamp = self._cache_file._source_stamp, stamp  # noqa: SLF001

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged file that could not be replaced
            super().save_overload(*entry)
