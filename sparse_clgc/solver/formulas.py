"""The paper's five graph methods, from one block solve.

With Θ = (L + Σ)⁻¹, write U = ΘΣY and v = Θ1. Pinning the labelled rows (Σ = ∞) turns LGC into
GFHF and CLGC into RMGTHOR, as Propositions 1 and 3 say, so each pair shares its formula.
A formula takes any rows of U and v, with the `Totals` of all rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array


class Totals(NamedTuple):
    """The sums over all rows that the formulas need."""

    n_rows: int
    influence: Array  # U'1
    response: float  # v'1

    @classmethod
    def add_up(cls, U: Array, v: Array) -> "Totals":
        return cls(len(U), np.einsum("ij->j", U), v.sum())


class Scores(NamedTuple):
    """The scores F, as offset + centred.

    The two are kept apart because on a large graph F is 1/c plus something tiny.
    """

    centred: Array
    offset: Array | float


Formula = Callable[[Array, Array, Array, Totals], Scores]


def lgc(U: Array, v: Array, prior: Array, totals: Totals) -> Scores:
    """Apply Eq. 3, or Eq. 1 when pinned. The prior plays no part."""
    return Scores(U, 0.0)


def rmgt(U: Array, v: Array, prior: Array, totals: Totals) -> Scores:
    """Apply Eq. 5, U + v (nω - U'1)' / 1'v.

    It is the smoothest correction under which the columns sum to nω.
    """
    n_classes = len(prior)
    portion = (v / (totals.response or 1.0))[:, None]
    centred = portion * (totals.n_rows * (prior - 1 / n_classes) - totals.influence)
    centred += U
    return Scores(centred, portion * (totals.n_rows / n_classes))


def clgc(U: Array, v: Array, prior: Array, totals: Totals) -> Scores:
    """Apply Eq. 8, or Eq. 6 when pinned: Eq. 5, and the constant that makes each row sum to 1."""
    centred = rmgt(U, v, prior, totals).centred
    centred -= np.einsum("ij->i", centred)[:, None] / len(prior)
    return Scores(centred, 1 / len(prior))


def ones_column(sigma: Array, size: float) -> sparse.csc_array:
    """Return the right-hand side of v, with zeros on pinned rows.

    The formulas allow it any `size`.
    """
    free = np.flatnonzero(np.isfinite(sigma)).astype(np.int32)
    ends = np.array([0, len(free)], np.int32)
    return sparse.csc_array((np.full(len(free), size), free, ends), (len(sigma), 1))


FORMULAS: dict[str, Formula] = {"lgc": lgc, "rmgt": rmgt, "clgc": clgc}
