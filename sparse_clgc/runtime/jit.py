"""How kernels are compiled."""

import os
import tempfile
from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, but infinities and NaN keep their meaning.
_OPTIONS = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, without the GIL, and cache it on disk."""
    try:
        return numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:
        use_temporary_cache()
        return numba.njit(cache=True, **_OPTIONS)(function)


def use_temporary_cache() -> None:
    """Give numba a private folder, where neither the package nor the home is writable."""
    folder = tempfile.TemporaryDirectory(prefix="sparse-clgc-")
    _temporary_caches.append(folder)
    os.environ["NUMBA_CACHE_DIR"] = folder.name
    numba.config.reload_config()


_temporary_caches: list[tempfile.TemporaryDirectory[str]] = []
