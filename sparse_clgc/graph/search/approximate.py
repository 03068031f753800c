"""An approximate search that measures its own recall, over NN-descent (Dong et al., 2011)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...linalg.blocks import arrays
from ...runtime.memory import free_bytes
from ...runtime.messages import warn
from ...runtime.threads import over_rows
from ...system import Array, Matrix, inverse_permutation
from .. import kernels
from ..neighbors import Lists, empty_lists, renumbered, select_nearest
from ..ordering import gathered, spatial_order
from ..space import Space
from .descent import descend
from .exact import ExactSearch, exact_neighbors, nearest_among, nearest_targets
from .projection import neighbor_axes
from .protocol import Corpus

_LOW_RECALL = 0.9


@dataclass(frozen=True)
class ApproximateSearch:
    name = "approximate"
    precision = np.float32

    good_recall: float = 0.98  # under this, it searches again more thoroughly
    recall_rows: int = 256  # enough to measure the recall to about 0.005
    entry_points: int = 8  # a walk starts from this many landmarks
    extra_candidates: int = 30  # and keeps this many more than k

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> tuple[Lists, float]:
        n_rows = points.shape[0]
        if n_rows <= 4 * k + 50:  # too few for NN-descent's trees
            return ExactSearch().among(space, points, k, seed)
        if not space.dense:
            return self._descend(space, points, k, seed)
        order = spatial_order(points)
        with gathered(points, order) as ordered:
            (indices, distances), recall = self._descend(space, ordered, k, seed)
        rank = inverse_permutation(order)
        return (renumbered(indices, order)[rank], distances[rank]), recall

    def _descend(self, space: Space, points: Matrix, k: int, seed: int) -> tuple[Lists, float]:
        n_rows = points.shape[0]
        rng = np.random.default_rng(seed)
        sample = rng.choice(n_rows, min(n_rows, self.recall_rows), replace=False)
        nearest, truth = exact_neighbors(space, points, points[sample], k, sample)
        quick, thorough = _efforts(n_rows, k)
        axes = neighbor_axes(points, sample, nearest) if space.dense and space.euclidean else None
        if axes is None:
            indices, distances = _search(space, points, k, seed, quick)
        else:
            indices, distances = _projected_search(space, points, axes, k, seed, quick)
        # NN-descent holds 16 bytes for each candidate and 25 for each neighbour.
        needed = n_rows * (16 * thorough["max_candidates"] + 25 * thorough["n_neighbors"])
        if recall_of(distances[sample], truth) < self.good_recall and needed < free_bytes():
            indices, distances = _search(space, points, k, seed, thorough)
        return (indices, distances), recall_of(distances[sample], truth)

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """By walking the graph: pynndescent's own query would compile for over a minute."""
        space, points = corpus.space, corpus.points
        if not (space.euclidean and space.dense):
            return nearest_targets(space, corpus.targets, queries, k)
        entries, _ = nearest_targets(space, corpus.landmarks, queries, self.entry_points)
        indices, squared = empty_lists(len(queries), k + self.extra_candidates, points.dtype)
        graph = corpus.graph
        over_rows(
            kernels.walk_to_nearest, len(queries), indices, squared, queries, points, entries,
            arrays(graph.weights)[:2], graph.order, graph.rank, grain=32,
        )  # fmt: skip
        return select_nearest(indices, space.neighbor_distances(squared), k, None)

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        n_old, k = lists[0].shape
        # A row that should list a query is nearly always among the query's own 4k nearest.
        outward = self.query(corpus, queries, 4 * k)
        updated = lists[0].copy(), lists[1].copy()
        kernels.offer_back(*updated, *outward, n_old)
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


def _projected_search(
    space: Space, points: Array, axes: Array, k: int, seed: int, effort: dict[str, Any]
) -> Lists:
    """Longer lists on the axes, measured again in full."""
    longer = {"n_neighbors": effort["n_neighbors"] * 3 // 2, "max_candidates": min(60, k + 10)}
    candidates, _ = descend(points @ axes, "euclidean", seed, effort | longer)
    return nearest_among(space, points, points, candidates, k, np.arange(len(points)))


def warn_if_low(recall: float, cure: str) -> None:
    if recall < _LOW_RECALL:
        warn(
            f"The approximate search found only {recall:.0%} of the true neighbours (its recall). "
            f"{cure}, raise n_neighbors, or reduce the features, say by PCA."
        )


def recall_of(found: Array, truth: Array) -> float:
    """By distance and not by index, so that one tied neighbour is as good as another."""
    exists = np.isfinite(truth)
    farthest = np.where(exists, truth, 0).max(axis=1, keepdims=True)
    hits = exists & (found <= farthest * (1 + 1e-5))
    return float(hits.sum() / exists.sum()) if exists.any() else 1.0
