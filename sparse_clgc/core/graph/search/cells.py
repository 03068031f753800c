"""Cells of near points, as an inverted file index has them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, squared_norms
from ...runtime.threads import over_slices

CELL = 200  # points. Half or twice as many take as long, up to a few million rows
_ROUNDS = 3  # of k-means. With two the scan is a third longer, and more gain little
_ROWS_A_CENTER = 64  # that the first level trains on


@dataclass(frozen=True)
class Cells:
    """The cells of some points. Cell c holds the points order[bounds[c]:bounds[c + 1]]."""

    order: Array
    bounds: Array
    centers: Array

    @classmethod
    def cluster(cls, points: Array, seed: int) -> "Cells":
        """Cut the points into cells, by k-means on two levels."""
        # Larger cells keep the table of distances between them from growing as n².
        size = max(CELL, int(np.sqrt(len(points)) / 8))
        n_groups = int(np.ceil(np.sqrt(len(points) / size)))
        rng = np.random.default_rng(seed)
        sample = points[rng.integers(len(points), size=_ROWS_A_CENTER * n_groups)]
        coarse = _k_means(sample, n_groups)[1]
        nearest = over_slices(lambda rows: _nearest_center(points[rows], coarse), len(points), 16)
        order, bounds = grouped(np.concatenate(nearest))

        def split(group: slice) -> tuple[Array, Array]:
            rows = order[bounds[group.start] : bounds[group.stop]]
            cells, centers = _k_means(points[rows], -(-len(rows) // size))
            within, cuts = grouped(cells)
            rows[:] = rows[within]
            return np.diff(cuts), centers

        sizes, centers = map(np.concatenate, zip(*over_slices(split, len(bounds) - 1, 1, 1)))
        return cls(order, np.append(0, np.cumsum(sizes)), centers)

    @classmethod
    def from_numbers(cls, points: Array, rows: Array, numbers: Array) -> "Cells":
        """Make the cells of some rows, whose cells have these `numbers`."""
        order, bounds = grouped(numbers)
        order, sizes = rows[order].astype(np.int32), np.diff(bounds)
        shares = np.repeat(1 / sizes, sizes).astype(points.dtype)
        means = sparse.csr_array((shares, order, bounds), (len(sizes), len(points)))
        return cls(order, bounds, means @ points)


def center_distances(points: Array, centers: Array) -> Array:
    """Return squared distances, measured from the first centre so that little cancels."""
    points, centers = points - centers[0], centers - centers[0]
    squared = points @ (-2 * centers.T)
    squared += squared_norms(centers)
    squared += squared_norms(points)[:, None]
    return squared


def _nearest_center(points: Array, centers: Array) -> Array:
    moved = centers - centers[0]
    scores = points @ moved.T
    scores -= squared_norms(moved) / 2 + moved @ centers[0]
    return scores.argmax(axis=1).astype(np.int32)


def _k_means(points: Array, count: int) -> tuple[Array, Array]:
    """Return each point's cell, and the centres of those that are not empty (Lloyd, 1982)."""
    centers = points[np.arange(count) * len(points) // count]
    for _ in range(_ROUNDS):
        cells = _nearest_center(points, centers)
        entries = np.ones(len(cells), points.dtype), cells, np.arange(len(cells) + 1)
        sums, sizes = sparse.csc_array(entries) @ points, np.bincount(cells)
        centers = sums[sizes > 0] / sizes[sizes > 0, None].astype(points.dtype)
    return cells, centers


def grouped(cells: Array) -> tuple[Array, Array]:
    """Return the rows in the order of their cells, and where each cell that is not empty starts."""
    sizes = np.bincount(cells)
    order = np.argsort(cells.astype(np.min_scalar_type(len(sizes))), kind="stable")
    return order.astype(np.int32), np.append(0, np.cumsum(sizes[sizes > 0]))
