"""Guesses as a list of votes, whose size follows the votes and not the rows times the raters."""

from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from .label_errors import check_sources_agree
from .labels import Labels, all_classes, read_labels


@dataclass(frozen=True)
class Votes:
    """Vote i is that of rater ``raters[i]`` for the class ``codes[i]`` on row ``rows[i]``."""

    rows: Array
    raters: Array
    codes: Array
    n_rows: int
    n_raters: int

    @classmethod
    def none(cls, n_rows: int, n_raters: int = 0) -> Self:
        nothing = np.empty(0, np.int32)
        return cls(nothing, nothing, nothing, n_rows, n_raters)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def mask(self) -> Array:
        """Whether each row has any vote."""
        return np.bincount(self.rows, minlength=self.n_rows) > 0

    def only(self, kept: Array) -> Self:
        """Keep some of the votes."""
        return replace(self, rows=self.rows[kept], raters=self.raters[kept], codes=self.codes[kept])

    def of_rows(self, rows: Array) -> Self:
        """Keep the votes on these rows, which are then numbered from 0 in this order."""
        place = np.full(self.n_rows, -1)
        place[rows] = np.arange(len(rows))
        kept = self.only(place[self.rows] >= 0)
        return replace(kept, rows=place[kept.rows], n_rows=len(rows))

    def followed_by(self, more: "Votes") -> "Votes":
        """Return these votes, and then those of the same raters on more rows."""
        return Votes(
            np.append(self.rows, self.n_rows + more.rows),
            np.append(self.raters, more.raters),
            np.append(self.codes, more.codes),
            self.n_rows + more.n_rows,
            self.n_raters,
        )

    def tally(self, n_classes: int, weights: Array | None = None) -> sparse.csr_array:
        """Count each row's votes for each class, by a weight for each rater."""
        values = np.ones(len(self), np.float32) if weights is None else weights[self.raters]
        return sparse.csr_array((values, (self.rows, self.codes)), (self.n_rows, n_classes))


def read_votes(
    guesses: Any, n_rows: int, unlabeled: Any, n_raters: int | None = None
) -> tuple[Array, Votes]:
    """Read the user's guesses, and return the classes that they name with the votes.

    `n_raters` is their number, where that is known, as it is for the new rows of a fit.
    """
    if not hasattr(guesses, "shape"):
        guesses = np.array(guesses, object)
    shape = guesses.shape
    if len(shape) not in (1, 2) or shape[0] != n_rows:
        raise InputError(
            f"guesses has the shape {shape}, and there are {n_rows:,} rows. Give one guess a row, "
            "or a column for each rater, with -1 or None where a rater abstains."
        )
    if len(shape) == 1:
        return _joined([read_labels(guesses, unlabeled)], n_rows)
    if n_raters in (None, 1) and unlabeled != 0 and (shares := _as_shares(guesses)):
        return _joined([shares], n_rows)
    if sparse.issparse(guesses):
        return _from_sparse(guesses, unlabeled)
    table = getattr(guesses, "iloc", guesses)
    return _joined([read_labels(table[:, rater], unlabeled) for rater in range(shape[1])], n_rows)


def _joined(raters: list[Labels], n_rows: int) -> tuple[Array, Votes]:
    check_sources_agree(
        {f"column {place + 1} of the guesses": rater.by_class for place, rater in enumerate(raters)}
    )
    classes = reduce(all_classes, [rater.classes for rater in raters], np.empty(0, object))
    if not raters:
        return classes, Votes.none(n_rows)
    rows = np.concatenate([rater.rows for rater in raters], dtype=np.int32)
    codes = np.concatenate([rater.among(classes).codes for rater in raters], dtype=np.int32)
    who = np.repeat(np.arange(len(raters), dtype=np.int32), [len(rater.rows) for rater in raters])
    return classes, Votes(rows, who, codes, n_rows, len(raters))


def _as_shares(guesses: Any) -> Labels | None:
    """Read a column for each class, as y does, if every row sums to 1 or to 0."""
    try:
        shares = sparse.csr_array(guesses.astype(np.float64))
    except (TypeError, ValueError):
        return None
    totals = shares.sum(axis=1)
    is_blank = totals == 0
    if shares.shape[1] < 2 or not (
        (shares.data >= 0).all() and (is_blank | (abs(totals - 1) < 1e-3)).all()
    ):
        return None
    if is_blank.mean() > 0.5 and not sparse.issparse(guesses):
        raise InputError(
            "Most rows of guesses are all 0, and none has two 1s, so the columns could be classes "
            "or raters. For classes, pass the class of each row, with -1 where there is none. For "
            "raters, give the classes as text, in y too."
        )
    classes = np.asarray(getattr(guesses, "columns", range(shares.shape[1])))
    rows = np.flatnonzero(~is_blank)
    return Labels.from_rows(classes, rows, shares[rows].argmax(axis=1), len(totals))


def _from_sparse(guesses: Any, unlabeled: Any) -> tuple[Array, Votes]:
    if unlabeled != 0:
        raise InputError(
            "guesses is a sparse matrix, whose empty entries could abstain or be the class 0. If "
            "they abstain, pass unlabeled=0; if not, pass guesses.toarray()."
        )
    entries = sparse.csc_array(guesses).tocoo()
    said = read_labels(entries.data, unlabeled)
    return said.classes, Votes(
        entries.row[said.rows], entries.col[said.rows], said.codes, *entries.shape
    )
