"""The rows that a decision works on. They come in blocks, on one machine or on a cluster."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array, ratio, scramble
from ...core.runtime.threads import over_slices, row_slices
from .top_classes import TopClasses

T = TypeVar("T")
_WRITTEN = ("values", "scores", "graph_scores", "reach", "support", "answered", "novelty")


@dataclass(frozen=True)
class RowBlock:
    """Some rows, with one entry a row in every field. A field that is absent has no columns."""

    keys: Array  # the numbers by which `Labels` names the rows
    random_rank: Array  # puts the rows in a random order
    originals: Array  # the key of the first row that is equal to each
    degree: Array
    reached: Array  # whether a path leads from the row to a label
    coordinates: Array  # of the features
    weak_scores: Array  # rows × sources × classes, from guesses and prototypes
    # In a user's own graph: the coordinates averaged over it, and the labels of the rows near by.
    one_hop: Array
    two_hops: Array
    linked_labels: Array
    # These come from the solve.
    response: Array  # v = Θ1, or a vector that stands in for it
    by_fold: Array  # the influence of each fold of the labels but the last
    left_out: Array  # the influence of any classes that have no column in `values`
    noise: Array  # the solver's error in U
    error: Array  # the same in `graph_scores`
    # The decision writes into these.
    values: Any  # the influence U at first, and the probabilities in the end
    scores: Array  # the method's own F
    graph_scores: Any  # what the graph says as a source
    reach: Array  # the influence of all labels together, over v
    support: Array  # from 0 to 1: how far the graph's word counts in this row
    answered: Array  # False where the row's class is a mere guess
    novelty: Array

    @classmethod
    def create(cls, n_rows: int, **given: Array | None) -> "RowBlock":
        """Make a block that has only the given fields."""
        absent = np.empty((n_rows, 0), np.float32)
        found = {name: column for name, column in given.items() if column is not None}
        return cls(**{entry.name: found.get(entry.name, absent) for entry in fields(cls)})

    def with_solution(self, solved: tuple[Any, Array, Array], noise: Array | None) -> "RowBlock":
        """Add U, v and the folds' columns, and make room for what the decision writes."""
        influence, response, by_fold = solved
        n_rows, shape = len(self), influence.shape
        if isinstance(influence, TopClasses):
            scores, graph_scores = self.scores, TopClasses.create(*shape)
        else:
            scores = self.scores if self.scores.shape == shape else np.zeros(shape)
            graph_scores = np.zeros(shape, np.float32)  # type: ignore[assignment]
        return replace(
            self,
            response=response,
            by_fold=by_fold,
            noise=np.zeros(n_rows) if noise is None else noise,
            values=influence,
            scores=scores,
            graph_scores=graph_scores,
            reach=np.zeros(n_rows),
            support=np.zeros(n_rows, np.float32),
            answered=np.zeros(n_rows, bool),
            novelty=np.zeros(n_rows),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "RowBlock":
        return RowBlock(*(column[rows] for column in vars(self).values()))

    def copy(self) -> "RowBlock":
        """Return a block into which a step may write without changing this one."""
        return replace(self, **{name: getattr(self, name).copy() for name in _WRITTEN})

    def copy_rows(self, rows: Array) -> "RowBlock":
        """Copy some rows. Unlike indexing, this leaves `TopClasses` as they are."""
        columns: list[Any] = [
            x.take(rows) if isinstance(x, TopClasses) else x[rows] for x in vars(self).values()
        ]
        return RowBlock(*columns)

    def write_back(self, rows: Array, block: "RowBlock") -> None:
        """Take over what a step has written into a copy of these rows."""
        for name in _WRITTEN:
            getattr(self, name)[rows] = getattr(block, name)

    def pieces(self) -> list[slice]:
        """Cut the rows into pieces so small that a step's temporaries stay in the cache."""
        width = max(
            self.values.shape[1], self.graph_scores.shape[1], self.coordinates.shape[1] // 8, 8
        )
        return list(row_slices(len(self), min(width, 512)))

    def map(self, step: Callable[["RowBlock"], T]) -> list[T]:
        """Run a step on each of the `pieces`, on all threads."""
        pieces = self.pieces()
        return over_slices(lambda one: step(self[pieces[one.start]]), len(pieces), 1, 1)


class RowStore(Protocol):
    """All rows of a fit, wherever they are kept."""

    def read(self, step: Callable[[RowBlock], T]) -> list[T]:
        """Run a step that changes nothing on all rows, a small block at a time."""

    def select(self, step: Callable[[RowBlock], T]) -> list[T]:
        """Run a step that looks at only a few rows or fields on each whole block."""

    def write(self, step: Callable[[RowBlock], T]) -> list[T]:
        """Run a step that writes into all rows, a small block at a time."""

    def edges(self, keys: Array) -> sparse.csr_array:
        """Return these rows of W, with a column for each key."""

    def unify_copies(self) -> None:
        """Give every copy of a row the `values` of its original."""


def fetch(store: RowStore, keys: Array, *names: str) -> RowBlock:
    """Collect the rows that have these keys, in their order. Naming fields leaves the rest out."""
    found = join_blocks(store.select(partial(_take_keys, np.unique(keys), names)))
    order = np.argsort(found.keys)
    return found[order[np.searchsorted(found.keys, keys, sorter=order)]]


def draw_sample(store: RowStore, share: float, *names: str) -> RowBlock:
    """Collect about this share of the reached rows, in their random order."""
    found = join_blocks(store.select(partial(_take_share, share, names)))
    return found[np.argsort(found.random_rank)]


def walk_from(store: RowStore, keys: Array) -> tuple[Array, sparse.csr_array]:
    """Return the keys of these rows' neighbours, and the chance of a random step to each."""
    edges = store.edges(keys)
    ends, columns = np.unique_inverse(edges.indices)
    walk = sparse.csr_array((edges.data, columns, edges.indptr), (len(keys), len(ends)))
    return ends, sparse.csr_array(walk * ratio(np.ones(1), walk.sum(axis=1))[:, None])


def join_blocks(blocks: list[RowBlock]) -> RowBlock:
    """Put the rows of several blocks together."""
    if len(blocks) == 1:
        return blocks[0]
    return RowBlock(*map(np.concatenate, zip(*(vars(block).values() for block in blocks))))


def _take_keys(keys: Array, names: tuple[str, ...], block: RowBlock) -> RowBlock:
    return _take(block, np.isin(block.keys, keys), names)


def _take_share(share: float, names: tuple[str, ...], block: RowBlock) -> RowBlock:
    return _take(block, block.reached & (scramble(block.random_rank) < share * 2.0**64), names)


def _take(block: RowBlock, is_wanted: Array, names: tuple[str, ...]) -> RowBlock:
    """Take some rows, without the large fields that are only written."""
    names = names or tuple(vars(block).keys() - {"scores", "graph_scores"})
    kept = {name: getattr(block, name) for name in ("keys", "random_rank", *names)}
    return RowBlock.create(len(block), **kept)[np.flatnonzero(is_wanted)]


def with_keys(rows: sparse.csr_array, column_keys: Array, n_rows: int) -> sparse.csr_array:
    """Rename the columns of some rows of an engine's own W, as `RowStore.edges` gives them."""
    return sparse.csr_array(
        (rows.data, column_keys[rows.indices], rows.indptr), (rows.shape[0], n_rows)
    )
