"""The two searches that measure their own recall: NN-descent (Dong et al., 2011), and blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, Matrix, inverse_permutation
from ...runtime.limits import free_bytes
from ...runtime.messages import InputError, option
from ...runtime.threads import over_rows
from ...solver.blocks import arrays
from .. import loops
from ..neighbors import Lists, empty_lists, renumbered, select_nearest
from ..ordering import gathered, spatial_order
from ..space import Space
from .descent import descend
from .exact import ExactSearch, exact_neighbors, nearest_among, nearest_targets
from .probing import CELL, HELD_OUT, PLANNING, Probing
from .protocol import Corpus, Found, measure_recall


@dataclass(frozen=True)
class ApproximateSearch:
    name = "approximate"
    precision = np.float32

    good_recall: float = 0.98  # under this, it searches again more thoroughly
    recall_rows: int = 256  # enough to measure the recall to about 0.005
    seed_recall: float = 0.975  # of the lists that it starts from
    most_probes: int = 24  # beyond which NN-descent gains faster than the blocks do
    entry_points: int = 8  # a walk starts from this many landmarks
    extra_candidates: int = 30  # and keeps this many more than k

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        n_rows = points.shape[0]
        if n_rows <= 4 * k + 50:  # too few for NN-descent's trees
            return ExactSearch().among(space, points, k, seed)
        if not space.dense:
            return Found(*self._descend(space, points, k, seed))
        if space.euclidean:
            with Probing.arrange(space, points, k, seed) as probing:
                lists = self._descend_from_blocks(probing, seed)
                return probing.found(lists)
        order = spatial_order(points)
        with gathered(points, order) as ordered:
            (indices, distances), recall = self._descend(space, ordered, k, seed)
        rank = inverse_permutation(order)
        return Found((renumbered(indices, order)[rank], distances[rank]), recall)

    def _descend(self, space: Space, points: Matrix, k: int, seed: int) -> tuple[Lists, float]:
        n_rows = points.shape[0]
        rng = np.random.default_rng(seed)
        sample = rng.choice(n_rows, min(n_rows, self.recall_rows), replace=False)
        _, truth = exact_neighbors(space, points, points[sample], k, sample)
        quick, thorough = _efforts(n_rows, k)
        indices, distances = _search(space, points, k, seed, quick)
        if measure_recall(distances[sample], truth) < self.good_recall and _fits(n_rows, thorough):
            indices, distances = _search(space, points, k, seed, thorough)
        return (indices, distances), measure_recall(distances[sample], truth)

    def _descend_from_blocks(self, probing: Probing, seed: int) -> Lists:
        points, k, scanned = probing.points, probing.k, probing.projected()
        quick, thorough = _efforts(len(points), k)
        n_probes = probing.probes_for(self.seed_recall)
        quick |= {"max_candidates": min(60, k + 6), "delta": 0.15}
        if scanned is not points:  # longer lists on the axes, measured again in full
            quick["n_neighbors"] = quick["n_neighbors"] * 3 // 2
        elif n_probes <= self.most_probes:  # one short round finds half of what is missing
            quick |= {"max_candidates": min(60, max(k, 10)), "n_iters": 1}
        n_probes = min(n_probes, self.most_probes)
        start = probing.search(n_probes, quick["n_neighbors"] - 1, scanned)[0]
        lists = _improved(probing, scanned, start, seed, quick)
        if probing.recall(lists, HELD_OUT) < self.good_recall and _fits(len(points), thorough):
            lists = _improved(probing, points, lists[0], seed, thorough)
        return lists

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """By walking the graph: pynndescent's own query would compile for over a minute."""
        space, points = corpus.space, corpus.points
        if not (space.euclidean and space.dense):
            return nearest_targets(space, corpus.targets, queries, k)
        entries, _ = nearest_targets(space, corpus.landmarks, queries, self.entry_points)
        indices, squared = empty_lists(len(queries), k + self.extra_candidates, points.dtype)
        graph = corpus.graph
        over_rows(
            loops.walk_to_nearest, len(queries), indices, squared, queries, points, entries,
            arrays(graph.weights)[:2], graph.order, graph.rank, grain=32,
        )  # fmt: skip
        return select_nearest(indices, space.neighbor_distances(squared), k, None)

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        n_old, k = lists[0].shape
        # A row that should list a query is nearly always among the query's own 4k nearest.
        outward = self.query(corpus, queries, 4 * k)
        updated = lists[0].copy(), lists[1].copy()
        loops.offer_back(*updated, *outward, n_old)
        return updated, outward


def _efforts(n_rows: int, k: int) -> list[dict[str, Any]]:
    """A quick search, and a thorough one for when that falls short.

    Many candidates for a short list buy recall more cheaply than a long list does.
    """
    k, trees = max(k, 8), 4 if n_rows < 2_000_000 else 6
    return [
        {
            "n_neighbors": k + 2,
            "max_candidates": min(60, 2 * k + 4),
            "n_trees": trees,
            "delta": 0.4 / trees,
        },
        {"n_neighbors": k + 10, "max_candidates": 50, "n_trees": 8, "delta": 0.01},
    ]


def _search(space: Space, points: Matrix, k: int, seed: int, effort: dict[str, Any]) -> Lists:
    candidates, lengths = descend(
        points, "euclidean" if space.euclidean else space.metric, seed, effort
    )
    if space.euclidean:
        lengths = space.neighbor_distances(np.square(lengths, out=lengths))
    return select_nearest(candidates, lengths, k, np.arange(len(candidates)))


def _improved(
    probing: Probing, scanned: Array, start: Array, seed: int, effort: dict[str, Any]
) -> Lists:
    squared = np.empty(start.shape, np.float32)
    over_rows(loops.measure_pairs, len(start), squared, scanned, scanned, start)
    # pynndescent takes these distances as they are, and its own are squared.
    seeded = {"init_graph": start, "init_dist": squared, "tree_init": False}
    candidates, _ = descend(scanned, "euclidean", seed, effort | seeded)
    points, own = probing.points, np.arange(len(start))
    return nearest_among(probing.space, points, points, candidates, probing.k, own)


def _fits(n_rows: int, effort: dict[str, Any]) -> bool:
    """NN-descent holds 16 bytes for each candidate and 25 for each neighbour."""
    return bool(
        n_rows * (16 * effort["max_candidates"] + 25 * effort["n_neighbors"]) < free_bytes()
    )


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
                f"{option('neighbors', 'blocks')} needs dense features, and the metric euclidean, "
                f"cosine or correlation. Use {option('neighbors', 'auto')}."
            )
        with Probing.arrange(space, points, k, seed) as probing:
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
                loops.walk_to_nearest, len(rows), found, squared, queries, points,
                rows.reshape(-1, 1), graph, everyone, everyone, grain=32,
            )  # fmt: skip
            return select_nearest(found, probing.space.neighbor_distances(squared), k, rows)

        rows, truth = probing.sample[PLANNING].copy(), probing.truth[1][PLANNING]
        for width in (k + 6, k + 14, k + 30):
            if measure_recall(walk(points[rows], rows, width)[1], truth) >= self.aim:
                break
        return walk(points, everyone, width)
