"""The search of sparse rows: an inverted index, read as deeply as the recall needs."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, Matrix
from ...runtime.errors import InputError, option
from ..neighbors import Lists
from ..space import Space
from .approximate import ApproximateSearch, BlockSearch, TooSlow
from .exact import as_rows
from .postings import LEAST_SPARE, Postings
from .protocol import Corpus, Found, measure_recall

_MOST_SPARE = 2000


@dataclass(frozen=True)
class InvertedSearch(ApproximateSearch):
    """The default search for many sparse rows, such as those of TF-IDF."""

    name = "inverted"

    least_recall: float | None = None  # it settles for this, where the aim takes over `usual_reads`
    may_give_up: bool = False  # and hand over to a search that reaches the recall sooner

    # So many postings a row, or in all, take a moment, and bring small data to a higher recall.
    least_reads: tuple[float, float] = (1500, 1e8)
    usual_reads: int = 2500  # a row
    descent_reads: int = 100_000  # a row: what NN-descent costs, once it is compiled
    compiling_reads: float = 1e11  # what it costs to compile it
    dense_reads: int = 10  # a row and a used column: what the blocks cost on a dense copy
    most_dense_cells: float = 1e9  # of such a copy, which takes 4 bytes for each
    least_start: float = 0.1  # from lists of a lower recall, NN-descent does worse than from trees

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        if space.dense or not space.euclidean:
            raise InputError(
                f"{option('neighbors', 'inverted')} needs a sparse matrix that is wide or nearly "
                f"empty, and the metric euclidean or cosine. Use {option('neighbors', 'auto')}."
            )
        postings, n_rows = Postings.build(points), points.shape[0]
        # The rows that chose the depth would flatter it, so others measure the recall.
        tuning, held_out = (self._draw(n_rows, [seed, part]) for part in range(2))
        used = postings.used_columns
        can_copy = n_rows * len(used) <= self.most_dense_cells
        most_reads = self._most_reads(n_rows, len(used) if can_copy else np.inf)

        def search(depth: int) -> Found:
            lists, _ = self._nearest(space, postings, points, k, depth, np.arange(n_rows))
            (_, truth), _ = postings.nearest(space, points[held_out], k, np.inf, held_out)
            return Found(lists, measure_recall(lists[1][held_out], truth))

        with suppress(TooSlow):
            return search(self._choose_depth(space, postings, tuning, k, most_reads))
        if can_copy:
            return self._by_blocks(space, points[:, used], k, seed)
        rough = search(self.usual_reads)
        start = rough.lists[0] if rough.recall >= self.least_start else None
        return Found(*self._descend(space, points, k, seed, start))

    def _most_reads(self, n_rows: int, dense_width: float) -> float:
        """Return the postings a row beyond which NN-descent, or a dense copy, would be faster."""
        if not self.may_give_up:
            return np.inf
        by_descent = self.descent_reads + self.compiling_reads / n_rows
        return min(by_descent, max(self.dense_reads * dense_width, self.usual_reads))

    def _by_blocks(self, space: Space, points: sparse.csr_array, k: int, seed: int) -> Found:
        """Search a dense copy, which suits rows whose columns are mostly common, as genes are."""
        blocks = BlockSearch(self.recall, least_recall=self.least_recall)
        found = blocks.among(replace(space, dense=True), points.toarray(), k, seed)
        return Found(found.lists, found.recall)

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """Search the same index. The corpus alone sets the depth, so a batch changes no answer."""
        space, targets = corpus.space, corpus.targets
        if not len(targets.rows):
            return super().query(corpus, queries, k)
        if k not in corpus.efforts:
            sample = self._draw(len(targets.rows), [0])
            corpus.efforts[k] = self._choose_depth(space, targets.postings, sample, k)
        found, _ = self._nearest(space, targets.postings, queries, k, corpus.efforts[k], None)
        return as_rows(space, targets, queries, found)

    def _least_depth(self, n_rows: int) -> int:
        return int(max(self.least_reads[0], self.least_reads[1] / n_rows))

    def _nearest(
        self,
        space: Space,
        postings: Postings,
        queries: Matrix,
        k: int,
        depth: int,
        skip: Array | None,
    ) -> tuple[Lists, float]:
        """Do as `Postings.nearest` does, with spare candidates that grow as the depth does.

        Where hundreds of rows share a row's rare words, its common words decide between them, and
        no affordable depth reads those.
        """
        growth = max(depth / self._least_depth(postings.points.shape[0]), 1)
        spare = min(int(LEAST_SPARE * growth), _MOST_SPARE)
        return postings.nearest(space, queries, k, depth, skip, spare)

    def _draw(self, n_rows: int, seed: list[int]) -> Array:
        rng = np.random.default_rng(seed)
        return rng.choice(n_rows, min(n_rows, self.recall_rows), replace=False)

    def _choose_depth(
        self, space: Space, postings: Postings, sample: Array, k: int, most_reads: float = np.inf
    ) -> int:
        """Deepen the search of a sample until it has the recall, or has read all that there is.

        Raises `TooSlow` if that takes over `most_reads` postings a row.
        """
        n_rows, queries = postings.points.shape[0], postings.points[sample]
        (_, truth), n_postings = postings.nearest(space, queries, k, np.inf, sample)
        depth = self._least_depth(n_rows)
        while True:
            (_, found), n_read = self._nearest(space, postings, queries, k, depth, sample)
            if n_read > most_reads:
                raise TooSlow
            wanted = self._sample_aim
            if self.least_recall and n_read > self.usual_reads:
                wanted = self.least_recall
            if measure_recall(found, truth) >= wanted or n_read >= 0.99 * n_postings:
                return depth
            depth += depth // 2
