"""Approximate neighbours by NN-descent. The only file that imports pynndescent."""

import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import event
from scipy import sparse

from ...runtime.arrays import Array
from ...runtime.errors import InputError, announce, option
from ...runtime.jit import forgiving_cache
from ...runtime.threads import thread_count

# numba's fallback threading layer aborts the process if two threads enter it at once.
_one_search_at_a_time = threading.Lock()
_forked_from_openmp = False
_SIMILARITY = 'is a similarity and not a distance. Use the metric "cosine".'
_NEEDS_COSTS = (
    "needs a cost matrix, which cannot be passed. Compute the distances yourself and use "
    'the metric "precomputed", or for histograms on a line use the metric "wasserstein_1d".'
)
_NEEDS_WEIGHTS = (
    "needs weights for the columns, which cannot be passed. Rescale or whiten X, and use "
    'the metric "euclidean".'
)
_NEEDS_BITS = (
    'needs packed bits. Unpack them, and use the metric "hamming" or the metric "jaccard".'
)
# pynndescent's metrics that cannot serve, with the cause and the cure.
_UNUSABLE = {
    **dict.fromkeys(["inner_product", "mips"], _SIMILARITY),
    **dict.fromkeys(["kantorovich", "wasserstein", "sinkhorn"], _NEEDS_COSTS),
    **dict.fromkeys(["mahalanobis", "seuclidean", "standardised_euclidean"], _NEEDS_WEIGHTS),
    **dict.fromkeys(["wminkowski", "weighted_minkowski"], _NEEDS_WEIGHTS),
    **dict.fromkeys(["bit_hamming", "bit_jaccard"], _NEEDS_BITS),
}


def _after_fork() -> None:
    global _forked_from_openmp, _one_search_at_a_time
    _one_search_at_a_time = threading.Lock()
    with suppress(ValueError):  # no threading layer has started
        _forked_from_openmp = numba.threading_layer() == "omp"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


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
                "numba is compiling pynndescent, which takes a minute or two. For dense "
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
    with forgiving_cache():
        import pynndescent
    return pynndescent


def check_metric(metric: str) -> None:
    """Refuse a metric that pynndescent lacks, or that needs arguments."""
    if metric in _UNUSABLE:
        raise InputError(f"{option('metric', metric)} {_UNUSABLE[metric]}")
    _distance_function(metric)


def _distance_function(metric: str) -> Any:
    with _pynndescent() as library:
        functions = library.distances.named_distances
    if metric not in functions:
        known = ", ".join(name for name in functions if name not in _UNUSABLE)
        raise InputError(f"{option('metric', metric)} is not known. Choose from: {known}.")
    return functions[metric]


@numba.njit(nogil=True)
def _all_pairs(distance: Any, left: Array, right: Array) -> Array:
    out = np.empty((len(left), len(right)))
    for i in range(len(left)):
        for j in range(len(right)):
            out[i, j] = max(distance(left[i], right[j]), 0.0)
    return out


def pairwise_by_name(metric: str, left: Array, right: Array) -> Array:
    """Return all distances between two sets of points, under a metric of pynndescent's."""
    distance = _distance_function(metric)
    return _all_pairs(distance, left.astype(np.float32), right.astype(np.float32))


def descend(points: Any, metric: str, seed: int, effort: dict[str, Any]) -> tuple[Array, Array]:
    """Find candidates for each point, itself among them; -1 and infinity fill short rows."""
    if _forked_from_openmp:
        return _descend_in_a_new_process(points, metric, seed, effort)
    if sparse.issparse(points):
        points = sparse.csr_matrix(points)
    with _pynndescent() as library, warnings.catch_warnings():
        # Short rows show in the recall, which has its own warning.
        warnings.filterwarnings("ignore", "Failed to correctly find")
        n_jobs = min(thread_count(), numba.config.NUMBA_NUM_THREADS)
        index = library.NNDescent(points, metric, random_state=seed, n_jobs=n_jobs, **effort)
        return index.neighbor_graph


def _descend_in_a_new_process(*args: Any) -> tuple[Array, Array]:
    """Run `descend` in a fresh Python process.

    GNU OpenMP kills a forked child that uses it again. A pool's worker may not use a pool.
    """
    program = (
        f"import pickle, sys; sys.path[:] = {sys.path!r}; from {__name__} import descend;"
        "pickle.dump(descend(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps(args),
        stdout=subprocess.PIPE,
        env={**os.environ, "NUMBA_NUM_THREADS": str(thread_count())},
        check=True,
    )
    return pickle.loads(done.stdout)
