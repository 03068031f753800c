"""Θ on graphs that are not kNN graphs, beside CG under approximate Cholesky, on one thread.

The system is D - W + Σ with Σ on ten rows, and the tolerance 1e-8. Times include the set-up.
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
import peers
from graphs import FAMILIES
from measure import row, timed
from scipy import sparse
from threadpoolctl import threadpool_limits

from sparse_clgc import Graph, build_graph, theta

TOL = 1e-8


def problem(name: str, n_nodes: int, n_columns: int) -> tuple[Graph, np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    W = FAMILIES[name](n_nodes, rng)
    sigma = W.sum(axis=1) * (rng.permutation(W.shape[0]) < 10)
    B = sigma[:, None] * rng.random((len(sigma), n_columns))
    return build_graph(W, affinity="precomputed"), sigma, B


def solve(graph: Graph, sigma: np.ndarray, B: np.ndarray) -> tuple[np.ndarray, int]:
    operator = theta(graph, sigma, laplacian="unnormalized", eta=1, tol=TOL, n_jobs=1)
    return operator @ B, operator.iterations


def families() -> None:
    row("Graph", "Iterations", "Residual", "Seconds", "Speed, 1 column", "Speed, 16 columns")
    for name in FAMILIES:
        cells = []
        for n_columns in (1, 16):
            graph, sigma, B = problem(name, 200_000, n_columns)
            A = sparse.csr_matrix(graph.laplacian("unnormalized", 1) + sparse.diags_array(sigma))
            ours, (X, iterations) = timed(partial(solve, graph, sigma, B), 3)
            theirs, _ = timed(partial(peers.approximate_cholesky_by_column, A, B, TOL))
            residual = np.linalg.norm(A @ X - B) / np.linalg.norm(B)
            cells = cells or [iterations, f"{residual:.0e}", f"{ours:.2f}"]
            cells.append(f"{theirs / ours:.1f}×")
        row(name, *cells)


def growth() -> None:
    row("From 200,000 nodes to 2,000,000", "Time", "Memory")
    for name in ("deep tree", "wild grid"):
        costs = []
        for n_nodes in (200_000, 2_000_000):
            call = partial(solve, *problem(name, n_nodes, 1))
            seconds, _ = timed(call, 5)
            tracemalloc.start()
            call()
            costs.append((seconds, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        row(name, *(f"{ratio:.1f}×" for ratio in np.divide(costs[1], costs[0])))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (families, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with threadpool_limits(1):
        for name in parser.parse_args().only:
            parts[name]()
