"""Other tools, set up as their own documentation suggests."""

import numpy as np
from scipy import sparse


def explicit_system(W: sparse.csr_array, y: np.ndarray, eta: float = 1.01, mu: float = 0.1):
    """L + Σ and [ΣY | 1], as a general-purpose solver needs them."""
    scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
    A = sparse.csr_matrix(sparse.diags_array(eta + mu * (y >= 0)) - scale @ W @ scale)
    return A, np.column_stack([mu * (y[:, None] == np.arange(y.max() + 1)), np.ones(len(y))])


def pyamg_by_column(A, B: np.ndarray, tol: float = 1e-6) -> np.ndarray:
    import pyamg

    solver = pyamg.smoothed_aggregation_solver(A)
    return np.column_stack([solver.solve(b, tol=tol, accel="cg", maxiter=2000) for b in B.T])
