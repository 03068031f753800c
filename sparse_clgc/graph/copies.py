"""Copies and near-copies of a row.

In a plain search they list each other, and the graph falls apart. So only one row of each group,
its *original*, is searched and listed. The others list the original and then its neighbours,
which makes the group act as one row with their weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..system import Array, Matrix
from .neighbors import Lists
from .space import fingerprints


def first_equal(points: Matrix) -> Array:
    """For each point, the first one that equals it."""
    hashes = fingerprints(points)
    originals = np.arange(len(hashes), dtype=np.int32)
    ordered = np.sort(hashes)
    repeated = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    _, first, group = np.unique(hashes[repeated], return_index=True, return_inverse=True)
    originals[repeated] = repeated[first[group]]
    return originals


def listed_originals(indices: Array, distances: Array, first_row: int = 0) -> Array:
    """`first_equal`, read from the lists of the rows from `first_row` on."""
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

    def originals(self, indices: Array, distances: Array) -> Array | None:
        """The first row of each row's group, or None if there are too few groups to matter."""
        n_rows, k = indices.shape
        if k < 3:
            return None
        sample = distances[:: 1 + n_rows // self.sample_rows]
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
        return np.unique(group, return_index=True)[1][group]

    def _group_sizes(self, distances: Array, mean: float) -> Array:
        """How many of each row's neighbours come before its gap. A pair fills no list."""
        steps = _log_steps(distances)
        before = np.arange(1, distances.shape[1])
        is_gap = (steps > np.log(self.gap)) & (steps * before > self.surprise * mean) & (before > 1)
        return np.where(is_gap.any(axis=1), before[(steps * before * is_gap).argmax(axis=1)], 0)


def _log_steps(distances: Array) -> Array:
    with np.errstate(divide="ignore", invalid="ignore"):
        steps = np.diff(np.log(distances), axis=1)
    return np.nan_to_num(steps, nan=0.0, posinf=0.0)
