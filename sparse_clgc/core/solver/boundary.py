"""Rows whose values are given, and the smaller system that they leave for the other rows."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.errors import InputError
from .splitting import SplitMatrix


@dataclass(frozen=True)
class Boundary:
    """The held rows of a system. Each has the equation `diagonal` x = b."""

    held: Array
    free: Array
    diagonal: Array  # of the held rows
    border: sparse.csr_array  # the free rows' entries in the held columns

    @classmethod
    def find(cls, split: SplitMatrix, fixed: Any) -> Self | None:
        """Find the `fixed` rows, and those that have only their diagonal but a fuller column.

        The second kind is how finite-element programs hold a boundary.
        """
        is_fixed = _as_mask(fixed, len(split.diagonal))
        is_held = is_fixed
        if not split.is_symmetric:
            is_held = is_fixed | ((split.magnitude == 0) & (split.diagonal != 0))
        if not is_held.any():
            return None
        held, free = np.flatnonzero(is_held), np.flatnonzero(~is_held)
        diagonal = np.where(is_fixed, 1.0, split.diagonal)[held]
        return cls(held, free, diagonal, split.matrix[:, held][free])

    def held_values(self, rhs: Array) -> Array:
        """Return the solution on the held rows."""
        return rhs[self.held] / self.diagonal[:, None]

    def free_rhs(self, rhs: Array) -> Array:
        """Return the right-hand side of the free rows, once the held values have moved into it."""
        return rhs[self.free] - self.border @ self.held_values(rhs)

    def join(self, free_values: Array, held_values: Array) -> Array:
        """Put the values of both kinds of rows together."""
        values = np.empty((len(self.free) + len(self.held), held_values.shape[1]))
        values[self.free], values[self.held] = free_values, held_values
        return values


def _as_mask(fixed: Any, n_rows: int) -> Array:
    mask = np.zeros(n_rows, bool)
    rows = np.asarray(() if fixed is None else sorted(fixed) if isinstance(fixed, set) else fixed)
    if rows.dtype == bool and rows.shape == mask.shape:
        return rows
    if rows.size and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows):
        raise InputError(
            f"fixed must hold row numbers from 0 to {n_rows - 1:,}, or be a mask of {n_rows:,} "
            "rows. Their values go into the right-hand side."
        )
    mask[rows.astype(int)] = True
    return mask
