"""How many edges lie between each row and the nearest label."""

from itertools import zip_longest

import numpy as np

from ..graph import kernels
from ..linalg.blocks import arrays
from ..system import Array
from .cluster import Round
from .shards import Shard, ShardedGraph, entries_outside
from .steps import Inbox, Step

_FAR = np.iinfo(np.int32).max - 1


def reach(graph: ShardedGraph) -> tuple[Round, Array]:
    """Whether each row is reached, and the number of rows at each count of hops.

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
    kernels.shorten_hops(*arrays(shard.weights)[:2], hops, seeds[np.argsort(hops[seeds])])
    return Step(hops, shard.border.mail(hops), len(seeds))


def _count(hops: Array) -> Step:
    return Step(hops < _FAR, note=np.bincount(hops[hops < _FAR]).tolist())
