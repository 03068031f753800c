"""The exact mode: O(n³) time and O(n²) memory, to validate the sparse routes."""

import numpy as np
from scipy import linalg, sparse

from ..runtime.memory import describe_bytes, ensure_memory
from ..system import Array, Solution, System
from .blocks import ratio, scaled

MAX_ROWS = 30_000


def check_dense_size(n_rows: int, power: int = 1) -> None:
    needed = 8 * n_rows**2 * (2 if power == 1 else 4)
    task = f'solver="dense" on {n_rows:,} rows'
    cure = 'Use solver="auto", which solves the same system without an n × n matrix.'
    if n_rows > MAX_ROWS:
        raise ValueError(
            f"{task} would need about {describe_bytes(needed)} of memory, "
            f"and its limit is {MAX_ROWS:,} rows. {cure}"
        )
    ensure_memory(needed, task, cure)


class DenseSolver:
    """Cholesky on the rows that are not pinned, then iterative refinement."""

    route = "dense"

    def __init__(self, system: System) -> None:
        laplacian = system.laplacian
        check_dense_size(len(laplacian.order), system.power)
        self.system = system
        matrix = sparse.diags_array(laplacian.diagonal) - scaled(laplacian.weights, laplacian.scale)
        self.matrix = matrix.tocsr()[laplacian.rank][:, laplacian.rank]
        self.free = np.flatnonzero(np.isfinite(system.sigma))
        self.sigma = system.sigma[self.free]
        block = self.matrix[self.free][:, self.free].toarray()
        block[np.diag_indices_from(block)] += self.sigma
        self.factor = linalg.cho_factor(block.T, overwrite_a=True, check_finite=False)

    def solve(self, rhs: Array | sparse.sparray) -> Solution:
        rhs = sparse.csr_array(rhs).toarray() if sparse.issparse(rhs) else np.asarray(rhs)
        x = rhs.copy()
        x[self.free] = 0.0
        first = residual = self._residual(rhs, x)
        for _ in range(2):
            x[self.free] += linalg.cho_solve(self.factor, residual, check_finite=False)
            residual = self._residual(rhs, x)
        residuals = ratio(np.linalg.norm(residual, axis=0), np.linalg.norm(first, axis=0))
        return Solution(x, residuals, residuals, 1, [float(residuals.max())])

    def _residual(self, rhs: Array, x: Array) -> Array:
        return (rhs - self.matrix @ x)[self.free] - self.sigma[:, None] * x[self.free]
