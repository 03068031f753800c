"""Eq. 8 of the paper, from one block solve.

With Θ = (L + Σ)⁻¹, write U = ΘΣY and v = Θ1.
"""

import numpy as np
from scipy import sparse

from ..system import Array, Solution, Solver


def spread(solver: Solver, load: sparse.sparray) -> Solution:
    """[U | v], for `load` = ΣY. A pinned row holds Y instead, and takes no part in the 1."""
    free = np.isfinite(solver.system.sigma)[:, None].astype(np.float64)
    return solver.solve(sparse.hstack([load, sparse.csc_array(free)], format="csc"))


def meet_totals(U: Array, v: Array, totals: Array) -> Array:
    """Add the smoothest correction that makes the columns sum to `totals`."""
    mass = v.sum()
    scores = v[:, None] * ((totals - U.sum(axis=0)) / (mass + (mass == 0)))
    scores += U
    return scores


def deviations(U: Array, v: Array, prior: Array) -> Array:
    """F - 1/c for the F of Eq. 8: its columns sum to nω, and its rows to 1.

    On a large graph F is 1/c plus something tiny. Leaving 1/c out of the totals changes each
    row by a constant, which the last step removes, and keeps every digit of the rest.
    """
    n_rows, n_classes = U.shape
    scores = meet_totals(U, v, n_rows * (prior - 1 / n_classes))
    scores -= scores.mean(axis=1, keepdims=True)
    return scores
