"""The bytes that one iteration of the solve must move, against this machine's bandwidth."""

from functools import partial

import numpy as np
from data import solver_cases
from measure import row, timed

from sparse_clgc import build_graph
from sparse_clgc.cli.scaling import draw_labels
from sparse_clgc.core.graph.weighted import make_laplacian
from sparse_clgc.core.runtime.threads import using_threads
from sparse_clgc.core.solver import blocks, set_up_solver
from sparse_clgc.core.solver.system import System
from sparse_clgc.graphs.graph import unwrap


def bandwidth() -> float:
    """Bytes a second in x += y, on arrays far larger than the caches."""
    x, y = np.ones((2, 4_000_000, 16))
    return 3 * x.nbytes / timed(partial(blocks.combine, x, 1.0, x, 1.0, y), 7)[0]


def bytes_per_iteration(levels: list, width: int) -> int:
    """The least traffic: each pass reads its matrix, and reads or writes each block, once."""

    def passes(level, products: int, blocks: int) -> int:
        return 8 * products * level.coupling.nnz + 4 * width * blocks * level.coupling.shape[0]

    # A cycle has 2 products and 8 block passes a level; CG adds 1 and 16, with x in float64.
    return sum(passes(level, 2, 8) for level in levels[:-1]) + passes(levels[0], 1, 16)


if __name__ == "__main__":
    row("Graph", "threads", "MB an iteration", "ms", "GB/s", "of the bandwidth")
    for name, (X, truth) in solver_cases().items():
        y, laplacian = (
            draw_labels(truth, 5),
            make_laplacian(unwrap(build_graph(X)), "normalized", 1.01),
        )
        solver = set_up_solver(System(laplacian, 0.1 * (y >= 0)), "amg", 1e-6, 100)
        rhs = np.column_stack([y[:, None] == np.unique(truth), np.ones(len(y))])
        size = bytes_per_iteration(solver.core.levels, blocks.new_block(1, rhs.shape[1]).shape[1])
        for threads in (1, 2):
            with using_threads(threads):
                seconds, solution = timed(partial(solver.solve, rhs), 3)
                rate, limit = size * solution.iterations / seconds, bandwidth()
            cells = f"{size / 1e6:.0f}", f"{1e3 * size / rate:.0f}", f"{rate / 1e9:.1f}"
            row(name, threads, *cells, f"{rate / limit:.0%} of {limit / 1e9:.0f} GB/s")
