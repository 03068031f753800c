"""Lists of each row's k nearest rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.threads import over_rows, row_slices
from ..system import Array, inverse_permutation
from . import kernels
from .features import refuse_entries
from .space import Space

Lists = tuple[Array, Array]  # the `indices` and `distances` of `Neighbors`


@dataclass(frozen=True)
class Neighbors:
    """n × k lists, nearest first. An empty slot is index -1 at an infinite distance."""

    indices: Array
    distances: Array
    search: str
    recall: float | None
    space: Space | None = None  # in whose unit the distances are
    # Numbers by which neighbours sort near each other. A search may leave them, for building W.
    places: Array | None = None
    merges_copies: bool = True  # or each copy of a row may be a neighbour in its own right

    def nearest(self, k: int) -> "Neighbors":
        indices = self.indices[:, :k].copy()
        return replace(self, indices=indices, distances=self.distances[:, :k].copy())

    def permuted(self, order: Array) -> "Neighbors":
        """With row `order[i]` as row i."""
        indices = renumbered(self.indices.take(order, 0), inverse_permutation(order))
        return replace(self, indices=indices, distances=self.distances.take(order, 0), places=None)


def empty_lists(n_rows: int, k: int, dtype: DTypeLike) -> Lists:
    return np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), np.inf, dtype)


def select_nearest(candidates: Array, lengths: Array, k: int, skip: Array | None) -> Lists:
    """The k nearest of each row's candidates, leaving out `skip[row]`."""
    lists = empty_lists(len(candidates), k, lengths.dtype)
    skip = np.full(len(candidates), -1, np.int32) if skip is None else skip.astype(np.int32)
    over_rows(kernels.select_nearest, len(candidates), *lists, candidates, lengths, skip)
    return lists


def renumbered(indices: Array, rows: Array) -> Array:
    """Positions among `rows` as row numbers. An empty slot stays -1."""
    return np.append(rows, -1).astype(np.int32)[indices]


def merged(old: Lists, new: Lists, first_new: int, k: int) -> Lists:
    """The nearest of two lists a row. `new` counts its rows from `first_new`."""
    candidates = np.hstack([old[0], np.where(new[0] >= 0, new[0] + first_new, -1)])
    lengths = np.hstack([old[1], new[1]], dtype=old[1].dtype)
    return select_nearest(candidates, lengths, k, None)


def listed_neighbors(distances: Any, k: int, skip_diagonal: bool = True) -> Neighbors:
    """The k nearest in each row of a matrix of distances. Stored zeros count."""
    refuse_entries(
        distances, lambda values: values < 0, "Negative values in data", "Distances cannot be."
    )
    n_rows, n_columns = distances.shape
    indices, nearest = empty_lists(n_rows, k, np.float64)
    width = np.diff(distances.indptr).max() if sparse.issparse(distances) else n_columns
    for rows in row_slices(n_rows, width):
        part = distances[rows]
        candidates, lengths = empty_lists(part.shape[0], width, np.float64)
        if sparse.issparse(part):
            filled = np.arange(width) < np.diff(part.indptr)[:, None]
            candidates[filled], lengths[filled] = part.indices, part.data
        else:
            candidates[:], lengths[:] = np.arange(width), part
        # A power of two brings any lengths into float32's range and changes no digit.
        unit = 2.0 ** np.frexp(np.where(candidates >= 0, lengths, 0).max(initial=0))[1]
        skip = np.arange(rows.start, rows.stop) if skip_diagonal else None
        indices[rows], nearest[rows] = select_nearest(candidates, lengths / unit, k, skip)
        nearest[rows] *= unit
    return Neighbors(indices, nearest, "precomputed", None)
