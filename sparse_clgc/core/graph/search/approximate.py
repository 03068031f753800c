"""The two searches that measure their own recall: NN-descent (Dong et al., 2011), and blocks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...runtime.arrays import Array, Matrix, inverse_permutation
from ...runtime.errors import InputError, option
from ...runtime.limits import free_bytes
from ...runtime.threads import over_rows
from .. import loops
from ..neighbors import Lists, reordered, select_nearest
from ..ordering import gathered, spatial_order
from ..space import Space
from .descent import descend
from .exact import ExactSearch, exact_neighbors, nearest_among, nearest_targets
from .inverted_file import HELD_OUT, InvertedFile
from .protocol import Corpus, Found, measure_recall
from .queries import query_by_cells

_SMALL = 25_000  # rows, whose whole search takes a moment


@dataclass(frozen=True)
class ApproximateSearch:
    """The search by pynndescent, for any metric and for sparse rows."""

    name = "approximate"
    precision = np.float32

    recall: float = 0.98  # under this, it searches again more thoroughly
    recall_rows: int = 256  # enough to measure the recall to about 0.005
    # So many pairs a row, or in all, take a moment, and bring small data to a higher recall.
    least_pairs: tuple[float, float] = (5000, 4e8)
    most_probes: int = 24  # beyond which NN-descent gains faster than the blocks do

    @property
    def _sample_aim(self) -> float:
        """The recall to ask of a sample: a little higher, since the sample is small."""
        return 1 - 0.8 * (1 - self.recall)

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        n_rows = points.shape[0]
        if n_rows <= 4 * k + 50:  # too few for NN-descent's trees
            return ExactSearch().among(space, points, k, seed)
        if not space.dense:
            return Found(*self._descend(space, points, k, seed))
        if space.euclidean:
            with InvertedFile.arrange(space, points, k, seed, self.recall) as index:
                lists = self._descend_from_blocks(index, seed)
                return index.found(lists)
        order = spatial_order(points)
        with gathered(points, order) as ordered:
            lists, recall = self._descend(space, ordered, k, seed)
        return Found(reordered(lists, inverse_permutation(order), order), recall)

    def _descend(
        self, space: Space, points: Matrix, k: int, seed: int, start: Array | None = None
    ) -> tuple[Lists, float]:
        """Run NN-descent from the neighbours `start`, or else from its own trees."""
        n_rows = points.shape[0]
        rng = np.random.default_rng(seed)
        sample = rng.choice(n_rows, min(n_rows, self.recall_rows), replace=False)
        _, truth = exact_neighbors(space, points, points[sample], k, sample)
        quick, thorough = (effort | _starting_from(start) for effort in _efforts(n_rows, k))
        indices, distances = _search(space, points, k, seed, quick)
        if measure_recall(distances[sample], truth) < self.recall and _fits(n_rows, thorough):
            indices, distances = _search(space, points, k, seed, thorough)
        return (indices, distances), measure_recall(distances[sample], truth)

    def _descend_from_blocks(self, index: InvertedFile, seed: int) -> Lists:
        quick, thorough = _efforts(len(index.points), index.k)
        n_probes = max(index.probes_for(self.recall - 0.005), self._least_probes(index))
        quick |= {"max_candidates": min(60, index.k + 6), "delta": 0.15}
        if n_probes <= self.most_probes:  # one short round finds half of what is missing
            quick |= {"max_candidates": min(60, max(index.k, 10)), "n_iters": 1}
        start = index.search(min(n_probes, self.most_probes), quick["n_neighbors"] - 1)[0]
        lists = _improved(index, start, seed, quick)
        if index.recall(lists, HELD_OUT) < self.recall and _fits(len(start), thorough):
            lists = _improved(index, lists[0], seed, thorough)
        return lists

    def _least_probes(self, index: InvertedFile) -> int:
        pairs = min(self.least_pairs[0], self.least_pairs[1] / len(index.points))
        ample = index.probes_for(0.99 if len(index.points) <= _SMALL else 0.92)
        return max(min(round(pairs / index.cell_size), ample), 2)

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """Search our own cells, since pynndescent's query would compile for over a minute."""
        space = corpus.space
        if not (space.euclidean and space.dense and len(corpus.eligible)):
            return nearest_targets(space, corpus.targets, queries, k)
        return query_by_cells(corpus, queries, k)

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        n_old, k = lists[0].shape
        # A row that should list a query is nearly always among the query's own 4k nearest.
        outward = self.query(corpus, queries, 4 * k)
        updated = lists[0].copy(), lists[1].copy()
        loops.offer_back(*updated, *outward, n_old)
        return updated, outward


def _efforts(n_rows: int, k: int) -> list[dict[str, Any]]:
    """Return a quick search, and a thorough one for when that falls short.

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


def _starting_from(start: Array | None) -> dict[str, Any]:
    """Return the options that give pynndescent these neighbours in place of its trees."""
    return {} if start is None else {"init_graph": start, "tree_init": False}


def _search(space: Space, points: Matrix, k: int, seed: int, effort: dict[str, Any]) -> Lists:
    candidates, lengths = descend(
        points, "euclidean" if space.euclidean else space.metric, seed, effort
    )
    if space.euclidean:
        lengths = space.neighbor_distances(np.square(lengths, out=lengths))
    return select_nearest(candidates, lengths, k, np.arange(len(candidates)))


def _improved(index: InvertedFile, start: Array, seed: int, effort: dict[str, Any]) -> Lists:
    points, squared = index.points, np.empty(start.shape, np.float32)
    over_rows(loops.measure_pairs, len(start), squared, points, points, start)
    # pynndescent's docstring asks for plain distances, but it compares these with its own,
    # which are squared.
    seeded = _starting_from(start) | {"init_dist": squared}
    candidates, _ = descend(points, "euclidean", seed, effort | seeded)
    return nearest_among(index.space, points, points, candidates, index.k, np.arange(len(start)))


def _fits(n_rows: int, effort: dict[str, Any]) -> bool:
    """Tell whether a search of this effort fits in memory.

    NN-descent holds 16 bytes for each candidate and 25 for each neighbour.
    """
    return bool(
        n_rows * (16 * effort["max_candidates"] + 25 * effort["n_neighbors"]) < free_bytes()
    )


class TooSlow(Exception):
    """The sample predicts that another search would be faster."""


@dataclass(frozen=True)
class BlockSearch(ApproximateSearch):
    """The default search for dense rows: an inverted-file search in 8-bit codes."""

    name = "blocks"

    least_recall: float | None = None  # it settles for this, where the aim takes over `usual_pairs`
    may_give_up: bool = False

    usual_pairs: int = 6000  # a row
    descent_pairs: int = 40_000  # a row: what NN-descent costs, once it is compiled
    compiling_work: float = 5e12  # multiply-adds: what it costs to compile it

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        if not (space.euclidean and space.dense):
            raise InputError(
                f"{option('neighbors', 'blocks')} needs dense features, and the metric euclidean, "
                f"cosine or correlation. Use {option('neighbors', 'auto')}."
            )
        with InvertedFile.arrange(space, points, k, seed, self.recall) as index:
            return index.found(self._search(index))

    def _search(self, index: InvertedFile) -> Lists:
        (n_rows, width), size = index.points.shape, index.cell_size
        work = n_rows * size * (width + 100)  # of a probe: a pair costs 100 more features
        wanted, n_probes = self.recall, index.probes_for(self._sample_aim)
        if self.least_recall and n_probes * size > self.usual_pairs:
            wanted = self.least_recall
            n_probes = max(int(self.usual_pairs / size), index.probes_for(wanted))
        if self.may_give_up and n_probes > max(
            self.descent_pairs / size, self.compiling_work / work
        ):
            raise TooSlow
        n_probes = max(n_probes, self._least_probes(index))
        enough = wanted - 2 * np.sqrt((1 - wanted) / len(index.sample))  # but for chance
        lists = index.search(n_probes, index.k)
        # Tight clusters that lie far apart in one cell are too fine for the codes.
        for spare in (3, 20):
            if index.recall(lists, HELD_OUT) < enough:
                lists = index.search(2 * n_probes, index.k, spare)
        return lists
