"""How kernels are compiled, under a cache that can only help."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numba
from numba.core import caching, dispatcher

# Sums may be reordered and fused, but infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, without the GIL, and cache it on disk."""
    with forgiving_cache():
        return numba.njit(cache=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Mark a function as a part of a kernel, which is compiled with it."""
    return numba.njit(inline="always", **_OPTIONS)(function)


@contextmanager
def forgiving_cache() -> Iterator[None]:
    """Give the kernels that are defined inside a cache that never raises."""
    usual, dispatcher.FunctionCache = dispatcher.FunctionCache, _open_cache
    try:
        yield
    finally:
        dispatcher.FunctionCache = usual


def _open_cache(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # no folder is writable
        return caching.NullCache()


class _Cache(caching.FunctionCache):
    """A numba cache whose failures only cost a compilation."""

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
