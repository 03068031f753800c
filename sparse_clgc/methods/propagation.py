"""The paper's five graph methods, from one block solve.

With Θ = (L + Σ)⁻¹, write U = ΘΣY and v = Θ1. Pinning the labelled rows (Σ = ∞) turns LGC into
GFHF and CLGC into RMGTHOR, as Propositions 1 and 3 say, so each pair shares its function.
Every function takes `load` = ΣY, in which a pinned row holds Y itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..system import Array, Solution, Solver


@dataclass(frozen=True)
class Scores:
    """F = offset + centred, kept apart because on a large graph F is 1/c plus something tiny."""

    centred: Array
    offset: Array | float
    influence: Array  # U
    solution: Solution
    response: Array | None = None  # v


Method = Callable[[Solver, sparse.sparray, Array], Scores]


def lgc(solver: Solver, load: sparse.sparray, prior: Array) -> Scores:
    """Eq. 3, or Eq. 1 when pinned. The prior plays no part."""
    solution = solver.solve(load)
    return Scores(solution.values.copy(), 0.0, solution.values, solution)


def rmgt(solver: Solver, load: sparse.sparray, prior: Array) -> Scores:
    """Eq. 5: the columns sum to nω."""
    solution = solver.solve(with_ones(load, solver.sigma, unit_of_ones(load.sum(), *load.shape)))
    U, v = solution.values[:, :-1], solution.values[:, -1]
    return with_totals(U, v, prior, solution)


def clgc(solver: Solver, load: sparse.sparray, prior: Array) -> Scores:
    """Eq. 8, or Eq. 6 when pinned: the columns sum to nω, and the rows to 1."""
    return with_unit_rows(rmgt(solver, load, prior))


def unit_of_ones(total_load: float, n_rows: int, n_classes: int) -> float:
    """The size of v is free. With this one its error counts as much as that of a column of U."""
    return total_load / (n_rows * n_classes)


def with_ones(load: sparse.sparray, sigma: Array, unit: float) -> sparse.csc_array:
    """[ΣY | 1], with zeros for the ones of pinned rows."""
    free = np.flatnonzero(np.isfinite(sigma))
    ones = sparse.csc_array((np.full(len(free), unit), free, [0, len(free)]), (len(sigma), 1))
    return sparse.hstack([sparse.csc_array(load), ones], format="csc")


def column_totals(U: Array, v: Array) -> tuple[int, Array, float]:
    return len(U), np.einsum("ij->j", U), v.sum()


def with_totals(U: Array, v: Array, prior: Array, solution: Solution, totals: Any = None) -> Scores:
    """U + v (nω - U'1)' / 1'v: the smoothest correction that gives the columns their totals.

    If these are only some of the rows, `totals` are the `column_totals` of all.
    """
    (n_rows, of_U, of_v), n_classes = totals or column_totals(U, v), len(prior)
    share = (v / (of_v + (of_v == 0)))[:, None]
    centred = share * (n_rows * (prior - 1 / n_classes) - of_U)
    centred += U
    return Scores(centred, share * (n_rows / n_classes), U, solution, v)


def with_unit_rows(scores: Scores) -> Scores:
    """Add to each row the constant that makes it sum to 1, in place."""
    centred = scores.centred
    centred -= np.einsum("ij->i", centred)[:, None] / centred.shape[1]
    return replace(scores, offset=1 / centred.shape[1])
