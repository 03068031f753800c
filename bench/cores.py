"""What a second thread gains on a network and on one column of the solver.

Two separate jobs on one thread each never wait for each other, so their gain is about the most
that the machine allows. Each time is the best of several.
"""

import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
from data import arxiv
from measure import row, timed
from scipy import sparse

from sparse_clgc import CLGC, LaplacianSolver

SIDE, TURNS = 100, 8


def network() -> Callable[[int], object]:
    W, y, _ = arxiv()
    return lambda n_jobs: CLGC(affinity="precomputed", n_jobs=n_jobs).fit(W, y)


def one_column() -> Callable[[int], object]:
    """Poisson's equation on a cubic grid of a million nodes."""
    line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(SIDE, SIDE))
    A = sparse.csr_array(sparse.kronsum(sparse.kronsum(line, line), line))
    b = np.random.default_rng(0).normal(size=SIDE**3)
    return lambda n_jobs: LaplacianSolver(A, n_jobs=n_jobs) @ b


JOBS = {"ogbn-arxiv": cache(network), "One column": cache(one_column)}


def seconds(name: str, n_jobs: int) -> float:
    warnings.simplefilter("ignore")
    return timed(partial(JOBS[name](), n_jobs))[0]


if __name__ == "__main__":
    row("Job", "1 thread", "2 threads", "gain", "gain of two separate jobs")
    with ProcessPoolExecutor(2) as pool:
        for name in JOBS:
            turns = []
            for _ in range(TURNS):
                apart = np.mean(list(pool.map(seconds, [name, name], [1, 1]))) / 2
                turns.append([seconds(name, 1), seconds(name, 2), apart])
            one, two, apart = np.min(turns, axis=0)
            row(name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}", f"{one / apart:.2f}")
