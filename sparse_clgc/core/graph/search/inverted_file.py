"""Each point looks for neighbours in the cells nearest to it, as in an inverted file index."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...runtime.arrays import Array, inverse_permutation
from ...runtime.threads import over_rows, over_slices, row_slices, serial_blas, thread_count
from ..neighbors import Lists, reordered
from ..ordering import gathered
from ..space import Space
from .cells import Cells, center_distances, grouped
from .exact import exact_neighbors, nearest_among
from .protocol import Found, measure_recall
from .scan import Groups, scan, scan_lists

# One half of the sample guides the search, and the other measures its recall.
PLANNING, HELD_OUT = slice(0, None, 2), slice(1, None, 2)
_NEARBY = 10  # cells that a point chooses from, for each that it visits
_VISITS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class InvertedFile:
    """The points in the order of their cells, and the true neighbours of a sample of them."""

    space: Space
    points: Array
    cells: Cells
    k: int
    sample: Array

    @classmethod
    @contextmanager
    def arrange(
        cls, space: Space, points: Array, k: int, seed: int, recall: float
    ) -> Iterator["InvertedFile"]:
        """Sort the points into their cells, in place, and put them back afterwards."""
        n_rows = len(points)
        n_sampled = min(n_rows, int(np.clip(20 / (1.001 - recall), 256, 1024)))
        sample = np.random.default_rng(seed).choice(n_rows, n_sampled, replace=False)
        with serial_blas:
            cells = Cells.cluster(points, seed)
            with gathered(points, cells.order) as ordered:
                yield cls(space, ordered, cells, k, sample.astype(np.int32))

    @cached_property
    def truth(self) -> Lists:
        """The sample's true neighbours. They are found in float32, so they also test the codes."""

        def compare(start: int, stop: int) -> Lists:
            rows = self.sample[start:stop]
            return exact_neighbors(self.space, self.points, self.points[rows], self.k, rows)

        indices, distances = map(np.vstack, zip(*over_rows(compare, len(self.sample), grain=48)))
        return indices, distances

    def probes_for(self, recall: float) -> int:
        """Return how many cells each point must visit."""
        ranks = self._ranks
        return int(np.quantile(ranks, recall, method="higher")) if len(ranks) else 1

    @cached_property
    def _ranks(self) -> Array:
        """The rank of each true neighbour's cell, from 1 for the nearest."""
        distances = center_distances(self.points[self.sample[PLANNING]], self.cells.centers)
        nearest = self.truth[0][PLANNING]
        homes = np.searchsorted(self.cells.bounds, nearest, side="right") - 1
        ranks = [
            np.searchsorted(np.sort(row), row[cells], side="right")
            for row, cells in zip(distances, homes)
        ]
        return np.array(ranks)[nearest >= 0]

    @property
    def cell_size(self) -> float:
        """The size of the cell that the average point is in."""
        return float(np.square(np.diff(self.cells.bounds), dtype=float).sum() / len(self.points))

    def search(self, n_probes: int, k: int, spare: float = 0.3) -> Lists:
        """Return the k nearest to each point, among those of its `n_probes` nearest cells.

        Lists that are longer by the part `spare` are measured again in full.
        """
        points, bounds, length = self.points, self.cells.bounds, 1 + int(k * (1 + spare))
        n_probes = min(n_probes, len(bounds) - 1)
        indices, distances = (
            np.empty((len(points), k), np.int32),
            np.empty((len(points), k), points.dtype),
        )

        def visit(cells: slice) -> None:
            rows = slice(bounds[cells.start], bounds[cells.stop])
            probes = self._probes(cells, n_probes)
            lists = scan_lists(len(probes), length)
            # The nearest cell goes first, so that few later points enter a list.
            for targets in (probes[:, :1], probes[:, 1:])[:n_probes]:
                visits, cuts = grouped(flat := targets.ravel())
                visitors = Groups.between(visits // targets.shape[1], cuts)
                blocks = self._members.some(flat[visits[cuts[:-1]]])
                scan(lists, length, points[rows], visitors, points, blocks)
            own, candidates = self._members.rows[rows], lists[0][:, :length].copy()
            found = nearest_among(self.space, points, points[rows], candidates, k, own)
            indices[rows], distances[rows] = found

        threads = thread_count()
        n_parts = threads * -(-len(points) * max(n_probes, 16) // (threads * _VISITS_AT_ONCE))
        over_slices(visit, len(bounds) - 1, 1, -(-(len(bounds) - 1) // n_parts))
        return indices, distances

    def recall(self, lists: Lists, part: slice) -> float:
        return measure_recall(lists[1][self.sample[part]], self.truth[1][part])

    def found(self, lists: Lists) -> Found:
        """Return the lists, in the order in which the points were given, with their recall."""
        rank = inverse_permutation(self.cells.order)
        given = reordered(lists, rank, self.cells.order)
        cells = np.searchsorted(self.cells.bounds, rank, "right").astype(np.int32) - 1
        return Found(given, self.recall(lists, HELD_OUT), cells)

    def _probes(self, cells: slice, n_probes: int) -> Array:
        """Return for each point of some cells, the nearest of the centres around its own."""
        centers, bounds = self.cells.centers, self.cells.bounds[cells.start : cells.stop + 1]
        points, count = self.points[bounds[0] : bounds[-1]], min(_NEARBY * n_probes, len(centers))
        members = Groups.between(np.arange(len(points), dtype=np.int32), bounds - bounds[0])
        lists = scan_lists(len(points), n_probes)
        for some in row_slices(len(bounds) - 1, len(centers), 1 << 19):
            distances = center_distances(centers[cells][some], centers)
            nearby = np.argpartition(distances, count - 1, axis=1)[:, :count]
            nearby = np.take_along_axis(
                nearby, np.take_along_axis(distances, nearby, 1).argsort(), 1
            )
            blocks = Groups.between(nearby.ravel(), count * np.arange(len(nearby) + 1))
            scan(lists, n_probes, points, members.some(some), centers, blocks)
        return lists[0][:, :n_probes]

    @cached_property
    def _members(self) -> Groups:
        return Groups.between(np.arange(len(self.points), dtype=np.int32), self.cells.bounds)
