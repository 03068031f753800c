"""The search for middle sizes: cells, matrix products and a top-k pass. It compiles in seconds."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...linalg.blocks import arrays
from ...runtime.errors import InputError
from ...runtime.threads import over_rows
from ...system import Array, Matrix
from .. import kernels
from ..neighbors import Lists, empty_lists, select_nearest
from ..space import Space
from .approximate import ApproximateSearch
from .probing import CELL, HELD_OUT, PLANNING, Probing
from .protocol import Found
from .recall import recall_of


class TooSlow(Exception):
    """The sample predicts more work than the budget allows."""


@dataclass(frozen=True)
class BlockSearch(ApproximateSearch):
    name = "blocks"

    budget: float = 2e12  # multiply-adds: about 20 s of two cores
    may_give_up: bool = False  # or else it takes what recall `most_pairs` gives
    most_pairs: int = 20_000  # a row, where the budget allows fewer
    aim: float = 0.988  # a little over `good_recall`, since the sample is small
    before_walk: float = 0.93  # the recall from which a walk reaches the aim
    walk_pairs: int = 4000  # what a walk costs, in pairs a row of the scan

    def suits(self, space: Space, X: Matrix) -> bool:
        """Whether an ordinary number of probes would be within the budget."""
        return space.euclidean and space.dense and self._allowed_pairs(X) >= 16 * CELL

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        if not (space.euclidean and space.dense):
            raise InputError(
                'neighbors="blocks" needs dense features, and the metric euclidean, cosine or '
                'correlation. Use neighbors="auto".'
            )
        with Probing.of(space, points, k, seed) as probing:
            return probing.found(self._search(probing))

    def _allowed_pairs(self, X: Matrix) -> float:
        """A row. A pair costs as much as 40 more features, and making the cells as 2,000 pairs."""
        return float(self.budget / X.shape[0] / (X.shape[1] + 40) - 2000)

    def _search(self, probing: Probing) -> Lists:
        n_probes, fewer = probing.probes_for(self.aim), probing.probes_for(self.before_walk)
        walks = (n_probes - fewer) * probing.cell_size > self.walk_pairs
        n_probes = fewer if walks else n_probes
        allowed = self._allowed_pairs(probing.points)
        if self.may_give_up and n_probes * probing.cell_size + walks * self.walk_pairs > allowed:
            raise TooSlow
        most = np.ceil(max(allowed, self.most_pairs) / probing.cell_size)
        most = min(int(most), len(probing.cells.centers))
        scanned, k = probing.projected(), probing.k * 3 // 2 if walks else probing.k
        while True:
            lists = probing.search(min(n_probes, most), k, scanned)
            lists = self._walked(probing, lists[0]) if walks else lists
            if probing.recall(lists, HELD_OUT) >= self.good_recall or n_probes >= most:
                return lists
            n_probes, scanned = 2 * n_probes, probing.points

    def _walked(self, probing: Probing, indices: Array) -> Lists:
        """Through neighbours' neighbours, which in many dimensions is cheaper than more cells."""
        points, k, everyone = probing.points, probing.k, np.arange(len(indices), dtype=np.int32)
        listed = indices >= 0
        starts = np.append(0, np.cumsum(listed.sum(axis=1))).astype(np.int32)
        links = sparse.csr_array((listed[listed], indices[listed], starts), (len(points),) * 2)
        graph = arrays(links + links.T)[:2]

        def walk(queries: Array, rows: Array, width: int) -> Lists:
            found, squared = empty_lists(len(rows), width, points.dtype)
            over_rows(
                kernels.walk_to_nearest, len(rows), found, squared, queries, points,
                rows.reshape(-1, 1), graph, everyone, everyone, grain=32,
            )  # fmt: skip
            return select_nearest(found, probing.space.neighbor_distances(squared), k, rows)

        rows, truth = probing.sample[PLANNING].copy(), probing.truth[1][PLANNING]
        for width in (k + 6, k + 14, k + 30):
            if recall_of(walk(points[rows], rows, width)[1], truth) >= self.aim:
                break
        return walk(points, everyone, width)
