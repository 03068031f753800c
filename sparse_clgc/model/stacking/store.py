"""All rows of a fit, wherever they are kept, and how to collect a few of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array, ratio, scramble
from .rows import Answers, RowBlock, SolvedBlock, join_blocks

T = TypeVar("T")
View = Callable[[Any], RowBlock]  # leaves out what a caller does not need of a block


class RowStore(Protocol):
    """The blocks of a fit. After the solve they are `SolvedBlock`s, and have `Answers`."""

    def read(self, step: Callable[[Any], T]) -> list[T]:
        """Run a step that changes nothing on all rows, a small block at a time."""

    def select(self, step: Callable[[Any], T]) -> list[T]:
        """Run a step that looks at only a few rows or fields on each whole block."""

    def write(self, step: Callable[[SolvedBlock, Answers], T]) -> list[T]:
        """Run a step that writes into the answers of all rows, a small block at a time."""

    def edges(self, keys: Array) -> sparse.csr_array:
        """Return these rows of W, with a column for each key."""

    def unify_copies(self) -> None:
        """Give every copy of a row the probabilities of its original."""


def whole(block: RowBlock) -> RowBlock:
    """View all that a block holds."""
    return block


def without_inputs(block: RowBlock) -> RowBlock:
    """View which rows a block has, and any solution."""
    return replace(block, inputs={})


def identity(block: RowBlock) -> RowBlock:
    """View only which rows a block has."""
    return without_inputs(block.unsolved())


def with_coordinates(block: RowBlock) -> RowBlock:
    """View which rows a block has, and any coordinates."""
    return identity(block).with_inputs(coordinates=block.inputs.get("coordinates"))


def fetch(store: RowStore, keys: Array, view: View = whole) -> Any:
    """Collect the rows that have these keys, in their order."""
    distinct = np.unique_counts(keys).values  # it sorts, which is faster than `np.unique`'s hashing
    found = join_blocks(store.select(partial(_take_keys, distinct, view)))
    order = np.argsort(found.keys)
    return found[order[np.searchsorted(found.keys[order], keys)]]


def draw_sample(store: RowStore, share: float, view: View = whole) -> Any:
    """Collect about this share of the reached rows, in their random order."""
    found = join_blocks(store.select(partial(_take_share, share, view)))
    return found[np.argsort(found.random_rank)]


def _take_keys(keys: Array, view: View, block: RowBlock) -> RowBlock:
    return view(block)[np.flatnonzero(np.isin(block.keys, keys))]


def _take_share(share: float, view: View, block: RowBlock) -> RowBlock:
    is_drawn = block.reached & (scramble(block.random_rank) < share * 2.0**64)
    return view(block)[np.flatnonzero(is_drawn)]


def walk_from(store: RowStore, keys: Array) -> tuple[Array, sparse.csr_array]:
    """Return the keys of these rows' neighbours, and the chance of a random step to each."""
    edges = store.edges(keys)
    ends, columns = np.unique_inverse(edges.indices)
    walk = sparse.csr_array((edges.data, columns, edges.indptr), (len(keys), len(ends)))
    return ends, sparse.csr_array(walk * ratio(np.ones(1), walk.sum(axis=1))[:, None])


def with_keys(rows: sparse.csr_array, column_keys: Array, n_rows: int) -> sparse.csr_array:
    """Rename the columns of some rows of an engine's own W, as `RowStore.edges` gives them."""
    return sparse.csr_array(
        (rows.data, column_keys[rows.indices], rows.indptr), (rows.shape[0], n_rows)
    )
