"""Approximate neighbours by NN-descent. The only file that imports pynndescent."""

import os
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event
from scipy import sparse

from ..runtime.messages import announce
from ..runtime.threads import thread_count
from ..system import Array

# numba's fallback threading layer aborts the process if two threads enter it at once.
_one_search_at_a_time = threading.Lock()
# Similarities, and metrics that need arguments or packed bits.
_UNUSABLE = ("inner_product", "mips", "mahalanobis", "seuclidean", "standardised_euclidean",
             "wminkowski", "weighted_minkowski", "bit_hamming", "bit_jaccard")  # fmt: skip


class _CompilationNotice(event.Listener):
    """Speaks up once numba has really been compiling for a moment, whatever the cause."""

    given = False

    def __init__(self) -> None:
        self.compilations = 0

    def on_start(self, _: Any) -> None:
        self.compilations += 1
        if self.compilations > 25 and not _CompilationNotice.given:
            _CompilationNotice.given = True
            announce(
                "numba is compiling the neighbour search, which takes a minute or two. For dense "
                "euclidean and cosine data it is cached; `sparse-clgc warmup` does it in advance."
            )

    def on_end(self, _: Any) -> None:
        pass


@contextmanager
def _pynndescent() -> Iterator[ModuleType]:
    with _one_search_at_a_time, event.install_listener("numba:compile", _CompilationNotice()):
        yield _imported()


@cache
def _imported() -> ModuleType:
    # GNU OpenMP, numba's usual choice on Linux, kills a forked child that uses it again.
    if sys.platform == "linux" and "NUMBA_THREADING_LAYER_PRIORITY" not in os.environ:
        numba.config.THREADING_LAYER_PRIORITY = ["tbb", "workqueue", "omp"]
    try:
        import pynndescent
    except RuntimeError:
        from ..runtime.jit import use_temporary_cache

        use_temporary_cache()
        import pynndescent
    return pynndescent


def distance_function(metric: str) -> Any:
    with _pynndescent() as library:
        known = {k: f for k, f in library.distances.named_distances.items() if k not in _UNUSABLE}
    if metric not in known:
        raise ValueError(f"metric={metric!r} is not known. Choose from: {', '.join(known)}.")
    return known[metric]


@numba.njit(nogil=True)
def _all_pairs(distance: Any, left: Array, right: Array) -> Array:
    out = np.empty((len(left), len(right)))
    for i in range(len(left)):
        for j in range(len(right)):
            out[i, j] = max(distance(left[i], right[j]), 0.0)
    return out


def pairwise_by_name(metric: str, left: Array, right: Array) -> Array:
    return _all_pairs(distance_function(metric), left.astype(np.float32), right.astype(np.float32))


def descend(points: Any, metric: str, seed: int, effort: dict[str, Any]) -> tuple[Array, Array]:
    """Candidates for each point, itself among them; -1 and infinity fill short rows."""
    if sparse.issparse(points):
        points = sparse.csr_matrix(points)
    with _pynndescent() as library, warnings.catch_warnings():
        # Short rows show in the recall, which has its own warning.
        warnings.filterwarnings("ignore", "Failed to correctly find")
        n_jobs = min(thread_count(), numba.config.NUMBA_NUM_THREADS)
        index = library.NNDescent(points, metric, random_state=seed, n_jobs=n_jobs, **effort)
        return index.neighbor_graph
