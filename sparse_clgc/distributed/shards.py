"""The graph in shards: each has its own rows of W, and knows what to send to the others."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..graph.ordering import locality_order, permuted
from ..graph.weights import note_repairs, repaired
from ..system import Array, inverse_permutation
from .cluster import Round
from .routing import Plan
from .steps import Inbox, Step, by_owner, stacked


@dataclass(frozen=True)
class Rows:
    """A shard's rows of a W that may not be symmetric yet, with positions for columns."""

    number: int
    ids: Array
    codes: Array
    weights: sparse.csr_array


@dataclass(frozen=True)
class Border:
    """A *ghost* is another shard's row that has an edge into this one."""

    sends: dict[int, Array]  # the rows that are ghosts in each other shard
    n_ghosts: int

    def mail(self, values: Array) -> dict[int, Array]:
        return {to: values[rows] for to, rows in self.sends.items()}

    def ghosts(self, inbox: Inbox, like: Array) -> Array:
        values = np.concatenate([like[:0], *inbox.values()])
        if len(values) != self.n_ghosts:  # the kernels do not check indices
            raise ChildProcessError(
                "A shard came out differently when Dask computed it again. Fit once more, with "
                "an X that is the same each time it is read, on workers of one kind."
            )
        return values

    def extended(self, values: Array, inbox: Inbox) -> Array:
        return np.concatenate([values, self.ghosts(inbox, values)])


@dataclass(frozen=True)
class Shard:
    number: int
    ids: Array  # the user's row numbers
    keys: Array  # `Part.keys`: for a given W the ids, and else positions, which no order changes
    places: Array  # each row's position, less the shard's first
    codes: Array  # each row's class, or -1
    weights: sparse.csr_array  # its columns are the shard's rows, and then its ghosts
    border: Border

    @property
    def degree(self) -> Array:
        return self.weights @ np.ones(self.weights.shape[1])


@dataclass(frozen=True)
class ShardedGraph:
    shards: Round
    plan: Plan  # for mail across the borders
    bounds: Array  # of the positions
    n_ghosts: int

    @property
    def n_rows(self) -> int:
        return int(self.bounds[-1])

    def exchange(self, sent: Round) -> Any:
        """Inboxes for a round whose mail is `Border.mail`."""
        return sent.send(self.plan)


def join(rows: Round, bounds: Array, given: bool) -> ShardedGraph:
    """Make W symmetric. If the user has `given` it, say what had to be repaired."""
    mirrored = rows.then(_mirror, bounds=bounds).inboxes()
    shards = rows.then(_assemble, mirrored, bounds=bounds, given=given)
    routes, ghosts, loops, skews, heaviest = zip(*shards.notes)
    if given:
        note_repairs(sum(loops), max(skews), max(heaviest))
    plan = shards.cluster.network.plan(routes, shards.places, shards.places)
    return ShardedGraph(shards, plan, bounds, sum(ghosts))


def entries_outside(matrix: sparse.csr_array, first: int, last: int) -> tuple[Array, Array, Array]:
    """The rows, columns and values of the entries that are not in the columns [first, last)."""
    entries = np.flatnonzero((matrix.indices < first) | (matrix.indices >= last))
    rows = np.searchsorted(matrix.indptr, entries, "right") - 1
    return rows.astype(np.int32), matrix.indices[entries], matrix.data[entries]


def _mirror(own: Rows, bounds: Array) -> Step:
    first, last = bounds[own.number : own.number + 2].tolist()
    rows, columns, values = entries_outside(own.weights, first, last)
    return Step(
        mail={
            to: (columns[at] - int(bounds[to]), first + rows[at], values[at])
            for to, at in by_owner(columns, bounds).items()
        }
    )


def _assemble(own: Rows, inbox: Inbox, bounds: Array, given: bool) -> Step:
    first, last = bounds[own.number : own.number + 2].tolist()
    inner, loops, skew = own.weights[:, first:last], 0, 0.0
    listed = entries_outside(own.weights, first, last)
    outer, mirror = (
        sparse.csr_array((values, (rows, columns)), own.weights.shape)
        for rows, columns, values in (listed, stacked(inbox) or [part[:0] for part in listed])
    )
    if given:
        inner, loops, skew = repaired(inner)
        skew = max(skew, abs(outer - mirror).max())
    else:
        inner = inner.maximum(inner.T)
    outer = outer.maximum(mirror).tocoo()

    order = locality_order(inner)
    rank = inverse_permutation(order)
    # Both sides list a border by position, so its values need no names.
    ghosts, columns = np.unique(outer.col, return_inverse=True)
    sends = {to: rank[np.unique(outer.row[at])] for to, at in by_owner(outer.col, bounds).items()}
    entries = (outer.data, (rank[outer.row], columns.astype(np.int32)))
    inner = permuted(inner, order)
    weights = sparse.hstack([inner, sparse.csr_array(entries, (len(rank), len(ghosts)))], "csr")
    ids = own.ids[order]
    keys = ids if given else first + order
    shard = Shard(
        own.number, ids, keys, order, own.codes[order], weights, Border(sends, len(ghosts))
    )
    return Step(shard, note=(list(sends), len(ghosts), loops, skew, weights.data.max(initial=0)))
