"""The exact mode: O(n³) time and O(n²) memory, to validate the sparse routes."""

import numpy as np
from scipy import linalg, sparse

from ..runtime.arrays import Array, ratio
from ..runtime.errors import InputError, option
from ..runtime.limits import describe_bytes, ensure_memory
from .blocks import explicit
from .system import Solution, Status, System

# Beyond this a solve takes minutes, and threaded LAPACK has been seen to crash.
MAX_ROWS = 15_000
_REFINEMENTS = 30


def check_dense_size(n_rows: int, power: int = 1) -> None:
    """Refuse a dense solve that is beyond the limit on rows, or beyond the memory."""
    needed = 8 * n_rows**2 * (2 if power == 1 else 4)
    task = f"{option('solver', 'dense')} on {n_rows:,} rows"
    cure = f"Use {option('solver', 'auto')}, which solves the same system without an n × n matrix."
    if n_rows > MAX_ROWS:
        raise InputError(
            f"{task} would need about {describe_bytes(needed)} of memory, "
            f"and its limit is {MAX_ROWS:,} rows. {cure}"
        )
    ensure_memory(needed, task, cure)


class DenseSolver:
    """A triangular factor of the rows that are not pinned, then iterative refinement.

    Multiplying L^p out loses its small eigenvalues to rounding. The refinement applies L
    p times instead, which keeps them, so the factor only has to be roughly right.
    """

    route = "dense"

    def __init__(self, system: System, tol: float) -> None:
        laplacian = system.laplacian
        check_dense_size(len(laplacian.order), system.power)
        self.system = system
        self.tol = tol
        self.matrix = explicit(laplacian)[laplacian.rank][:, laplacian.rank]
        self.free = np.flatnonzero(np.isfinite(system.sigma))
        self.hold = system.sigma[self.free]
        self.squared = True
        try:
            self.factor = self._cholesky()
        except linalg.LinAlgError:
            self.factor = self._qr()

    def _powered(self, x: Array, power: int) -> Array:
        for _ in range(power):
            x = self.matrix @ x
        return x

    def _cholesky(self) -> Array:
        block = self._powered(self.matrix[:, self.free].toarray(), self.system.power - 1)
        block = block[self.free] if len(block) > len(self.free) else block
        block[np.diag_indices_from(block)] += self.hold
        return linalg.cholesky(block.T, overwrite_a=True, check_finite=False)

    def _qr(self) -> Array:
        """Factor the system from its square root, which needs half the digits."""
        self.squared = False
        ensure_memory(48 * len(self.free) ** 2, "An exact solve this ill-conditioned", "Raise η.")
        half = self._powered(np.eye(self.matrix.shape[0])[:, self.free], self.system.power // 2)
        if self.system.power % 2:
            values, vectors = linalg.eigh(self.matrix.toarray(), driver="evd")
            half = (vectors * np.sqrt(np.abs(values))).T @ half
        root = np.vstack([half, np.diag(np.sqrt(self.hold))])
        return linalg.qr(root, overwrite_a=True, mode="r")[0][: len(self.free)]

    def solve(self, rhs: Array | sparse.sparray) -> Solution:
        rhs = sparse.csr_array(rhs).toarray() if sparse.issparse(rhs) else np.asarray(rhs)
        x = rhs.copy()
        x[self.free] = 0.0
        first = residual = self._residual(rhs, x)
        history = [np.inf]
        for _ in range(_REFINEMENTS):
            step = linalg.cho_solve((self.factor, False), residual, check_finite=False)
            x[self.free] += step
            residual = self._residual(rhs, x)
            errors = ratio(np.abs(step).max(axis=0, initial=0), np.abs(x).max(axis=0))
            history.append(float(errors.max()))
            if not 1e-13 < history[-1] < history[-2] / 2:
                break
        if not history[-1] < 1e-10 and self.squared and self.system.power > 1:
            self.factor = self._qr()
            return self.solve(rhs)
        residuals = ratio(np.linalg.norm(residual, axis=0), np.linalg.norm(first, axis=0))
        noise = 1e-14 * np.abs(x).max(axis=1)
        noise[self.free] += np.abs(step).max(axis=1)
        status = Status.judge(history[-1], self.tol)
        return Solution(x, residuals, errors, len(history) - 1, history[1:], status, noise)

    def _residual(self, rhs: Array, x: Array) -> Array:
        smoothness = self._powered(x, self.system.power)
        return (rhs - smoothness)[self.free] - self.hold[:, None] * x[self.free]
