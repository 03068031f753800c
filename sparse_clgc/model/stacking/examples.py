"""The labelled rows that the sources learn from and are tested on."""

from dataclasses import dataclass
from typing import Generic

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import (
    NO_DISTANCE,
    Array,
    Matrix,
    as_dense,
    nearest_squared,
    squared_distances,
    squared_norms,
)
from ...core.runtime.threads import over_slices
from ...inputs.coordinates import FAR
from .rows import Block, RowBlock, join_blocks
from .store import RowStore, fetch, identity, with_coordinates

N_FOLDS = 5
# Limits on the examples: their number, the work of comparing all pairs, and their targets' size.
_MOST, _MOST_WORK, _MOST_CELLS = 30_000, 3e10, 3_000_000
# Labelled rows are near-copies within this part of a usual row's distance from its nearest label.
_NEAR = 0.2


@dataclass(frozen=True)
class Examples(Generic[Block]):
    """What the sources learn from. Each example is a labelled row with its labelled near-copies.

    They are in such an order that any first few are a fair sample of them.
    """

    rows: Block
    targets: Array  # Y
    weights: Array  # 1 for a usual label
    sample: Block  # of the usual rows, labelled or not, which set every scale

    def with_more(self, rows: Block, codes: Array) -> "Examples":
        """Put rows in front that are taken to be of these classes."""
        targets = np.vstack([codes[:, None] == np.arange(self.targets.shape[1]), self.targets])
        weights = np.append(np.ones(len(codes)), self.weights)
        return Examples(join_blocks([rows, self.rows]), targets, weights, self.sample)

    def first(self, count: int) -> "Examples":
        return Examples(self.rows[:count], self.targets[:count], self.weights[:count], self.sample)


@dataclass(frozen=True)
class Folds:
    """The grouping of the labels into examples, and into folds that are held out together."""

    fold: Array  # of each label
    leaders: Array  # for each example, the place of its first label
    members: sparse.csr_array  # examples × labels

    @classmethod
    def deal(cls, store: RowStore, keys: Array, codes: Array, sample: RowBlock | None) -> "Folds":
        """Deal the labels, whose classes are `codes`, into folds.

        `sample` shows how near a near-copy is. Without it, no rows count as near-copies.
        """
        ranks = fetch(store, keys, identity).random_rank
        order = _interleave(codes, ranks)
        width = sample.coordinates.shape[1] if sample and sample.has("coordinates") else 0
        most = min(_MOST, (_MOST_WORK / (width + 1)) ** 0.5, _MOST_CELLS / (codes.max() + 1))
        drawn = order[: max(int(most), codes.max() + 1)]
        first = np.arange(len(drawn))
        if sample is not None and width:
            others = sample.coordinates[~np.isin(sample.keys, keys)]
            first = _join_near_copies(
                fetch(store, keys[drawn], with_coordinates).coordinates, others
            )
        places, example = np.unique_inverse(first)
        # Dealt class by class, in an order that the classes' names do not touch.
        turn = np.full(codes.max() + 1, len(order))
        np.minimum.at(turn, codes[order], np.arange(len(order)))
        heads = np.append(drawn[places], order[len(drawn) :])
        fold = np.empty(len(keys), int)
        fold[heads[np.argsort(turn[codes[heads]], kind="stable")]] = np.arange(len(heads)) % N_FOLDS
        fold[drawn] = fold[drawn[first]]
        entries = np.ones(len(drawn)), (example, drawn)
        return cls(fold, drawn[places], sparse.csr_array(entries, (len(places), len(keys))))

    @property
    def n_distinct(self) -> int:
        """The labels, with each group of near-copies as one."""
        return len(self.fold) - self.members.nnz + len(self.leaders)

    def merge(
        self, store: RowStore, keys: Array, Y: Matrix, weights: Array, sample: RowBlock
    ) -> Examples:
        """Make the examples. A row that is repeated counts no more than once."""
        members = self.members * weights
        total, heaviest = members.sum(axis=1), members.max(axis=1).toarray()
        targets = (as_dense(members @ Y) / total[:, None]).astype(np.float32)
        return Examples(fetch(store, keys[self.leaders]), targets, heaviest, sample)


def are_far(rows: RowBlock) -> Array:
    """Tell which rows lie many times as far from the centre as most do."""
    if not rows.has("coordinates"):
        return np.zeros(len(rows), bool)
    return squared_norms(rows.coordinates) > FAR**2


def usual_rows(sample: Block, given_graph: bool) -> Block:
    """Leave the far rows and the copies out of a sample, since they must not set any scale."""
    is_usual = (sample.originals == sample.keys) & (given_graph | ~are_far(sample))
    return sample if is_usual.all() or is_usual.sum() < 2 else sample[np.flatnonzero(is_usual)]


def rank_in_class(codes: Array, priority: Array) -> Array:
    """Number the entries of each class from 0, in the order of their `priority`."""
    order = np.lexsort((priority, codes))
    rank = np.empty(len(codes), int)
    rank[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return rank


def _interleave(codes: Array, random_rank: Array) -> Array:
    """Order the labels: first two of each class, and then the rest in the classes' shares."""
    rank = rank_in_class(codes, random_rank)
    return np.lexsort((random_rank, np.where(rank < 2, rank - 2, rank / np.bincount(codes)[codes])))


def _join_near_copies(points: Array, others: Array) -> Array:
    """Return, for each point, the first point of its group of near-copies.

    Where the unlabelled `others` crowd around a group as the labels do, it is a tight cluster and
    no repeated label. Its labels stay apart, so that they test it for as many rows as it has.
    """
    usual = np.median(nearest_squared(others, points)) if len(others) else 0.0
    limit = max(_NEAR**2 * usual, NO_DISTANCE)

    def find_first(rows: slice) -> Array:
        is_near = squared_distances(points[rows], points[: rows.stop]) <= limit
        np.fill_diagonal(is_near[:, rows], True)
        return is_near.argmax(axis=1)

    # A point joins a group only if it is near the group's first, or groups would form chains.
    first = np.concatenate(over_slices(find_first, len(points), len(points), 1 << 20))
    own = np.arange(len(first))
    first = np.where(first[first] == first, first, own)
    sizes = np.bincount(first)
    if len(others) and len(groups := np.flatnonzero(sizes > 1)):
        crowds = np.mean(squared_distances(points[groups], others) <= limit, axis=1)
        is_cluster = np.isin(first, groups[2 * crowds > sizes[groups] / len(points)])
        return np.where(is_cluster, own, first)
    return first
