"""Lists of each row's k nearest rows.

In a plain search, copies and near-copies list each other, and the graph falls apart. So only one
row of each group, its *original*, is searched and listed. The others list the original and then its
neighbours, which makes the group act as one row with their weight.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..runtime.arrays import Array, Matrix, inverse_permutation, spaced
from ..runtime.entries import refuse_entries
from ..runtime.threads import over_rows, over_slices, row_slices
from . import loops
from .space import Space, fingerprints

Lists = tuple[Array, Array]  # the `indices` and `distances` of `Neighbors`


@dataclass(frozen=True)
class Neighbors:
    """The k nearest rows of each row, nearest first.

    An empty slot is -1 at an infinite distance.
    """

    indices: Array
    distances: Array
    search: str
    recall: float | None
    space: Space | None = None  # in whose unit the distances are
    # The search's cell of each row, if it has cells. Rows of near numbers lie near each other.
    cells: Array | None = None

    def nearest(self, k: int) -> "Neighbors":
        indices = self.indices[:, :k].copy()
        return replace(self, indices=indices, distances=self.distances[:, :k].copy())

    def permuted(self, order: Array) -> "Neighbors":
        """Return the lists with row `order[i]` as row i."""
        indices, distances = reordered(
            (self.indices, self.distances), order, inverse_permutation(order)
        )
        return replace(self, indices=indices, distances=distances, cells=None)


def empty_lists(n_rows: int, k: int, dtype: DTypeLike) -> Lists:
    """Make neighbour lists whose slots are all empty."""
    return np.full((n_rows, k), -1, np.int32), np.full((n_rows, k), np.inf, dtype)


def select_nearest(candidates: Array, lengths: Array, k: int, skip: Array | None) -> Lists:
    """Return the k nearest of each row's candidates, leaving out `skip[row]`."""
    lists = empty_lists(len(candidates), k, lengths.dtype)
    skip = np.full(len(candidates), -1, np.int32) if skip is None else skip.astype(np.int32)
    over_rows(loops.select_nearest, len(candidates), *lists, candidates, lengths, skip)
    return lists


def renumbered(indices: Array, rows: Array) -> Array:
    """Turn positions among `rows` into row numbers. An empty slot stays -1."""
    return np.append(rows, -1).astype(np.int32)[indices]


def reordered(lists: Lists, order: Array, numbers: Array) -> Lists:
    """List `order[i]` as list i, or an empty one for -1; with row j called `numbers[j]`."""
    indices, distances = (np.empty((len(order), x.shape[1]), x.dtype) for x in lists)
    numbers = np.append(numbers, -1).astype(np.int32)

    def fill(rows: slice) -> None:
        indices[rows] = numbers[lists[0].take(order[rows], 0)]
        distances[rows] = lists[1].take(order[rows], 0)

    over_slices(fill, *indices.shape)
    indices[order < 0], distances[order < 0] = -1, np.inf
    return indices, distances


def merged(old: Lists, new: Lists, first_new: int, k: int) -> Lists:
    """Return the nearest of two lists a row. `new` counts its rows from `first_new`."""
    candidates = np.hstack([old[0], np.where(new[0] >= 0, new[0] + first_new, -1)])
    lengths = np.hstack([old[1], new[1]], dtype=old[1].dtype)
    return select_nearest(candidates, lengths, k, None)


def listed_neighbors(distances: Any, k: int, skip_diagonal: bool = True) -> Neighbors:
    """Return the k nearest in each row of a matrix of distances. Stored zeros count."""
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


def first_equal(points: Matrix) -> Array:
    """Return for each point, the first one that equals it."""
    hashes = fingerprints(points)
    originals = np.arange(len(hashes), dtype=np.int32)
    ordered = np.sort(hashes)
    repeated = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    _, first, group = np.unique(hashes[repeated], return_index=True, return_inverse=True)
    originals[repeated] = repeated[first[group]]
    return originals


def listed_originals(indices: Array, distances: Array, first_row: int = 0) -> Array:
    """Find each row's first copy from the lists of the rows from `first_row` on."""
    rows = first_row + np.arange(len(indices), dtype=np.int32)
    return np.where(distances[:, 0] == 0, np.minimum(indices[:, 0], rows), rows)


def attach_copies(lists: Lists, originals: Array) -> None:
    """Give each copy its list, in place, with the distances of its original."""
    indices, distances = lists
    copies = np.flatnonzero(originals != np.arange(len(originals)))
    indices[copies, 1:] = indices[originals[copies], :-1]
    distances[copies, 1:] = distances[originals[copies], :-1]
    indices[copies, 0] = originals[copies]
    distances[copies, 0] = 0.0


@dataclass(frozen=True)
class NearCopies:
    """Finds groups by the gap that follows them in a row's list.

    Where rows lie at random, j log(dⱼ₊₁ / dⱼ) is exponentially distributed, with one mean for
    every j (Levina and Bickel, 2004). A value far above that mean is no accident.
    """

    surprise: float = 8.0  # times the mean: by chance, one list in 400 has such a gap
    gap: float = 1.4  # and the next distance is at least this many times the last
    least_fill: float = 0.05  # of all slots, or a second search is not worth its time
    sample_rows: int = 20_000

    def originals(self, indices: Array, distances: Array, order: Array) -> Array | None:
        """Return the first in `order` of each row's group, or None if too few groups matter."""
        n_rows, k = indices.shape
        if k < 3:
            return None
        sample = distances[spaced(order, self.sample_rows)]
        sample = sample[np.isfinite(sample[:, -1])]
        if not len(sample):
            return None
        mean = np.median(_log_steps(sample) * np.arange(1, k)) / np.log(2)
        if self._group_sizes(sample, mean).mean() < self.least_fill * k:
            return None
        from scipy.sparse.csgraph import connected_components

        sizes = self._group_sizes(distances, mean)
        rows, slots = np.nonzero(np.arange(k) < sizes[:, None])
        others = indices[rows, slots]
        agreed = sizes[others] > 0
        links = (np.ones(agreed.sum()), (rows[agreed], others[agreed]))
        _, group = connected_components(sparse.csr_array(links, (n_rows, n_rows)))
        return order[np.unique(group[order], return_index=True)[1][group]]

    def _group_sizes(self, distances: Array, mean: float) -> Array:
        """Return how many of each row's neighbours come before its gap. A pair fills no list."""
        steps = _log_steps(distances)
        before = np.arange(1, distances.shape[1])
        is_gap = (steps > np.log(self.gap)) & (steps * before > self.surprise * mean) & (before > 1)
        return np.where(is_gap.any(axis=1), before[(steps * before * is_gap).argmax(axis=1)], 0)


def _log_steps(distances: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.diff(np.log(distances), axis=1)
    return np.nan_to_num(steps, nan=0.0, posinf=0.0)
