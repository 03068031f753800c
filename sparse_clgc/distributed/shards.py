"""The graph in shards: each has its own rows of W, and knows what to send to the others."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph import loops
from ..core.graph.ordering import locality_order, permuted
from ..core.graph.weights import note_repairs, repaired
from ..core.runtime.arrays import Array, inverse_permutation
from ..core.solver.blocks import arrays
from .inputs import Block, Outline
from .rounds import Inbox, Round, Step, by_owner, stacked
from .routing import RoutePlan

_FAR = np.iinfo(np.int32).max - 1


@dataclass(frozen=True)
class ShardRows:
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

    def pack(self, values: Array) -> dict[int, Array]:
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
    """One shard's rows of the symmetric W."""

    number: int
    ids: Array  # the user's row numbers
    keys: (
        Array  # `RowBlock.keys`: for a given W the ids, and else positions, which no order changes
    )
    places: Array  # each row's position, less the shard's first
    codes: Array  # each row's class, or -1
    weights: sparse.csr_array  # its columns are the shard's rows, and then its ghosts
    border: Border

    @property
    def degree(self) -> Array:
        return self.weights @ np.ones(self.weights.shape[1])


@dataclass(frozen=True)
class ShardedGraph:
    """All shards, and the plan for the messages between them."""

    shards: Round
    plan: RoutePlan  # for messages across the borders
    bounds: Array  # of the positions
    n_ghosts: int

    @property
    def n_rows(self) -> int:
        return int(self.bounds[-1])

    def exchange(self, sent: Round) -> Any:
        """Deliver the messages of a round that has sent `Border.pack`."""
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
    """Return the rows, columns and values of the entries outside the columns [first, last)."""
    entries = np.flatnonzero((matrix.indices < first) | (matrix.indices >= last))
    rows = np.searchsorted(matrix.indptr, entries, "right") - 1
    return rows.astype(np.int32), matrix.indices[entries], matrix.data[entries]


def _mirror(own: ShardRows, bounds: Array) -> Step:
    first, last = bounds[own.number : own.number + 2].tolist()
    rows, columns, values = entries_outside(own.weights, first, last)
    return Step(
        messages={
            to: (columns[at] - int(bounds[to]), first + rows[at], values[at])
            for to, at in by_owner(columns, bounds).items()
        }
    )


def _assemble(own: ShardRows, inbox: Inbox, bounds: Array, given: bool) -> Step:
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


def shard_weights(
    blocks: Round, outline: Outline, n_shards: int, positions: Array | None
) -> ShardedGraph:
    """Cut W into equal ranges of positions. By default those are the row numbers."""
    bounds = np.arange(n_shards + 1) * outline.n_rows // n_shards
    spans = zip(outline.bounds, outline.bounds[1:])
    own = [None if positions is None else positions[a:b] for a, b in spans]
    inboxes = blocks.then(_deal_weights, own, bounds=bounds).inboxes(
        blocks.cluster.spread(n_shards)
    )
    return join(blocks.cluster.start(_settle_weights, range(n_shards), inboxes), bounds, given=True)


def _deal_weights(block: Block, positions: Array | None, bounds: Array) -> Step:
    ids = block.ids
    positions = ids if positions is None else positions
    return Step(
        messages={
            to: (positions[at], ids[at], block.codes[at], block.values[at])
            for to, at in by_owner(positions, bounds).items()
        }
    )


def _settle_weights(number: int, inbox: Inbox) -> Step:
    positions, ids, codes, weights = stacked(inbox)
    order = np.argsort(positions)
    return Step(ShardRows(number, ids[order], codes[order], weights[order]))


def reach(graph: ShardedGraph) -> tuple[Round, Array]:
    """Find which rows are reached, and count the rows at each number of hops from a label.

    Each shard searches through all its rows at once, and corrects them as news comes in.
    So the rounds are as many as the borders that a path crosses, and not as its edges.
    """
    hops = graph.shards.then(_from_labels)
    while any(hops.notes):
        hops = graph.shards.then(_from_ghosts, hops, graph.exchange(hops))
    reached = hops.then(_count)
    return reached, np.array(list(map(sum, zip_longest(*reached.notes, fillvalue=0))))


def _from_labels(shard: Shard) -> Step:
    offers = np.where(shard.codes >= 0, 0, _FAR).astype(np.int32)
    return _lowered(shard, np.full_like(offers, _FAR), offers)


def _from_ghosts(shard: Shard, hops: Array, inbox: Inbox) -> Step:
    rows, columns, _ = entries_outside(shard.weights, 0, len(hops))
    offers = hops.copy()
    np.minimum.at(offers, rows, shard.border.ghosts(inbox, hops)[columns - len(hops)] + 1)
    return _lowered(shard, hops, offers)


def _lowered(shard: Shard, before: Array, hops: Array) -> Step:
    seeds = np.flatnonzero(hops < before)
    loops.shorten_hops(*arrays(shard.weights)[:2], hops, seeds[np.argsort(hops[seeds])])
    return Step(hops, shard.border.pack(hops), len(seeds))


def _count(hops: Array) -> Step:
    return Step(hops < _FAR, note=np.bincount(hops[hops < _FAR]).tolist())
