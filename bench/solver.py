"""`LaplacianSolver` and `harmonic` beside other solvers, on one thread.

Times run from the matrix to the solution, and the tolerance is 1e-8.
"""

import argparse
import runpy
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from graphs import FAMILIES
from measure import row, timed
from meshes import MESHES
from scipy import sparse
from scipy.sparse.linalg import cg
from threadpoolctl import threadpool_limits

from sparse_clgc import LaplacianSolver, harmonic

TOL = 1e-8


def problem(name: str, n_nodes: int, n_columns: int) -> tuple[sparse.csr_array, np.ndarray]:
    """Make the system D - W + Σ, with Σ on ten rows, and its right-hand sides."""
    rng = np.random.default_rng(0)
    W = FAMILIES[name](n_nodes, rng)
    degree = W.sum(axis=1)
    sigma = degree * (rng.permutation(len(degree)) < 10)
    B = sigma[:, None] * rng.random((len(sigma), n_columns))
    return sparse.csr_array(sparse.diags_array(degree + sigma) - W), B


def solve(A: sparse.csr_array, B: np.ndarray) -> LaplacianSolver:
    solver = LaplacianSolver(A, tol=TOL, n_jobs=1)
    solver.solve(B)
    assert solver.status == "converged"
    return solver


def families() -> None:
    row("Graph", "Iterations", "Seconds", "Speed, 1 column", "Speed, 16 columns")
    for name in FAMILIES:
        cells = []
        for n_columns in (1, 16):
            A, B = problem(name, 200_000, n_columns)
            ours, solver = timed(partial(solve, A, B), 2)
            peer = partial(peers.approximate_cholesky_by_column, sparse.csr_matrix(A), B, TOL)
            cells = cells or [solver.iterations, f"{ours:.2f}"]
            cells.append(f"{timed(peer)[0] / ours:.1f}×")
        row(name, *cells)


def meshes() -> None:
    import pyamg

    def seconds_of_peer(method, A: sparse.csr_array, b: np.ndarray) -> np.ndarray:
        """Return the times for 1 column and for 16, which it would solve one by one."""
        set_up, levels = timed(partial(method, A.copy()))
        one, _ = timed(partial(cg, A, b, rtol=TOL, M=levels.aspreconditioner()))
        return set_up + one * np.array([1, 16])

    row("Mesh", "Iterations", "Seconds", "Speed, 1 column", "Speed, 16 columns")
    for name, make in MESHES.items():
        rng = np.random.default_rng(0)
        mesh = make(120_000, rng)
        A = mesh.stiffness[~mesh.on_side][:, ~mesh.on_side]
        A.indices, A.indptr = A.indices.astype(np.int32), A.indptr.astype(np.int32)
        B = rng.random((A.shape[0], 16))
        methods = pyamg.smoothed_aggregation_solver, pyamg.ruge_stuben_solver
        theirs = np.min([seconds_of_peer(method, A, B[:, 0].copy()) for method in methods], axis=0)
        (one, solver), (many, _) = (timed(partial(solve, A, x), 2) for x in (B[:, :1].copy(), B))
        row(name, solver.iterations, f"{one:.2f}", *(f"{x:.1f}×" for x in theirs / [one, many]))


def poisson() -> None:
    import pyamg

    def classical(A: sparse.csr_array, b: np.ndarray) -> np.ndarray:
        return pyamg.ruge_stuben_solver(A).solve(b, tol=TOL, accel="cg")

    row("Poisson's equation", "Seconds", "CG under classical multigrid", "Speed")
    for shape in ((700, 700), (70, 70, 70)):
        A = pyamg.gallery.poisson(shape, format="csr")
        b = np.random.default_rng(0).normal(size=A.shape[0])
        ours, theirs = (timed(partial(method, A, b), 3)[0] for method in (solve, classical))
        row(" × ".join(map(str, shape)), f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.1f}×")


def photograph() -> None:
    from skimage.segmentation import random_walker

    example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "segmentation.py"))
    example["segment"].__globals__["harmonic"] = partial(harmonic, n_jobs=1)
    image, scribbles = example["scribbled_photograph"]()
    row("beta", "random_walker", "Seconds", "Our speed", "Pixels on which we agree")
    for beta in (130, example["BETA"]):  # scikit-image's default, and the example's
        ours, classes = timed(partial(example["segment"], image, scribbles, beta), 3)
        for mode in ("bf", "cg_mg", "cg_j"):
            walk = partial(random_walker, image, scribbles, beta, mode, channel_axis=-1)
            with warnings.catch_warnings(action="ignore"):  # that its probabilities pass 1
                theirs, walked = timed(walk)
            agreement = f"{np.mean(walked == classes):.3%}"
            row(beta, mode, f"{theirs:.2f}", f"{theirs / ours:.1f}×", agreement)


def growth() -> None:
    row("From 1,000,000 nodes to 10,000,000", "Seconds", "Time", "Bytes a node", "Memory")
    for name in ("deep tree", "square grid", "wild grid"):
        costs = []
        for n_nodes in (1_000_000, 10_000_000):
            call = partial(solve, *problem(name, n_nodes, 1))
            tracemalloc.start()
            seconds, _ = timed(call)
            costs.append((seconds, tracemalloc.get_traced_memory()[1]))
            tracemalloc.stop()
        (seconds, size), (longer, larger) = costs[1], np.divide(costs[1], costs[0])
        row(name, f"{seconds:.1f}", f"{longer:.1f}×", f"{size / 1e7:.0f}", f"{larger:.1f}×")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (families, meshes, poisson, photograph, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with threadpool_limits(1):
        for n_columns in (1, 16):  # to compile
            solve(*problem("wild grid", 50_000, n_columns))
        for name in parser.parse_args().only:
            parts[name]()
