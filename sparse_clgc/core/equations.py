"""The equations of the paper's five graph methods, which all come from one block solve.

With Θ = (L + Σ)⁻¹, write U = ΘΣY and v = Θ1. Pinning the labelled rows (Σ = ∞) turns LGC into
GFHF and CLGC into RMGTHOR, as Propositions 1 and 3 say, so each pair shares its formula.
A formula takes any rows of U and v, with the `Totals` of all rows.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .runtime.arrays import Array
from .solver.system import Laplacian


def label_terms(
    sigma: Array, weighted_labels: sparse.sparray, prior: Array, reached: Array, L: Laplacian
) -> tuple[Array, sparse.csc_array]:
    """Return Σ's diagonal and ΣY, with the rows that nothing determines pinned to the prior ω.

    Such rows would make the system singular. They lie on islands that no label has `reached`,
    where Σ is 0: on all of those at η = 1, and otherwise only where L's own diagonal is 0.
    """
    loose = np.flatnonzero(~reached)
    if L.eta > 1:
        loose = loose[L.diagonal[L.rank[loose]] == 0]
    loose = loose[sigma[loose] == 0]
    if not len(loose):
        return sigma, sparse.csc_array(weighted_labels)
    sigma = sigma.copy()
    sigma[loose] = np.inf
    priors = sparse.csr_array(np.tile(prior, (len(loose), 1)))
    pinned = placement(loose, np.ones(len(loose)), len(sigma)) @ priors
    return sigma, sparse.csc_array(weighted_labels + pinned)


def ones_column(sigma: Array, total_hold: float, n_rows: int, n_classes: int) -> sparse.csc_array:
    """Return the right-hand side of v, which is constant but for zeros on pinned rows.

    The formulas allow it any size. It gets the mean entry of ΣY, whose sum is `total_hold`, so
    that v's error counts as much as that of a column of U.
    """
    free = np.flatnonzero(np.isfinite(sigma)).astype(np.int32)
    values = np.full(len(free), total_hold / (n_rows * n_classes))
    return sparse.csc_array((values, free, np.array([0, len(free)], np.int32)), (len(sigma), 1))


def placement(rows: Array, factors: Array, n_rows: int) -> sparse.csc_array:
    """Return the matrix that sends row i of another to `rows[i]`, times `factors[i]`."""
    entries = factors, rows.astype(np.int32), np.arange(len(rows) + 1, dtype=np.int32)
    return sparse.csc_array(entries, (n_rows, len(rows)))


class Totals(NamedTuple):
    """The sums over all rows that the formulas need."""

    n_rows: int
    influence: Array  # U'1
    response: float  # v'1

    @classmethod
    def add_up(cls, U: Array, v: Array) -> "Totals":
        return cls(len(U), np.einsum("ij->j", U), v.sum())


class SplitScores(NamedTuple):
    """The scores F, as offset + centred.

    The two are kept apart because on a large graph F is 1/c plus something tiny.
    """

    centred: Array
    offset: Array | float

    def whole(self, out: Array | None = None) -> Array:
        """Return F itself."""
        return np.add(self.centred, self.offset, out=out)


Formula = Callable[[Array, Array, Array, Totals], SplitScores]


def unconstrained(U: Array, v: Array, prior: Array, totals: Totals) -> SplitScores:
    """Apply Eq. 3, or Eq. 1 when pinned. The prior plays no part."""
    return SplitScores(U, 0.0)


def constrain_columns(U: Array, v: Array, prior: Array, totals: Totals) -> SplitScores:
    """Apply Eq. 5, U + v (nω - U'1)' / 1'v.

    It is the smoothest correction under which the columns sum to nω.
    """
    n_classes = len(prior)
    portion = (v / (totals.response or 1.0))[:, None]
    centred = portion * (totals.n_rows * (prior - 1 / n_classes) - totals.influence)
    centred += U
    return SplitScores(centred, portion * (totals.n_rows / n_classes))


def constrain_rows_and_columns(U: Array, v: Array, prior: Array, totals: Totals) -> SplitScores:
    """Apply Eq. 8, or Eq. 6 when pinned: Eq. 5, and the constant that makes each row sum to 1."""
    centred = constrain_columns(U, v, prior, totals).centred
    centred -= np.einsum("ij->i", centred)[:, None] / len(prior)
    return SplitScores(centred, 1 / len(prior))


FORMULAS: dict[str, Formula] = {
    "lgc": unconstrained,
    "rmgt": constrain_columns,
    "clgc": constrain_rows_and_columns,
}
