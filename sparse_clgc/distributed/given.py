"""Shards of a W that the user brings."""

import numpy as np

from ..system import Array
from .cluster import Round
from .inputs import Block, Outline
from .shards import Rows, ShardedGraph, join
from .steps import Inbox, Step, by_owner, stacked


def shard_weights(
    blocks: Round, outline: Outline, n_shards: int, positions: Array | None
) -> ShardedGraph:
    """Equal ranges of positions, which W's columns are. By default they are the row numbers."""
    bounds = np.arange(n_shards + 1) * outline.n_rows // n_shards
    spans = zip(outline.bounds, outline.bounds[1:])
    own = [None if positions is None else positions[a:b] for a, b in spans]
    inboxes = blocks.then(_deal, own, bounds=bounds).inboxes(blocks.cluster.spread(n_shards))
    return join(blocks.cluster.start(_settle, range(n_shards), inboxes), bounds, given=True)


def _deal(block: Block, positions: Array | None, bounds: Array) -> Step:
    ids = block.ids
    positions = ids if positions is None else positions
    return Step(
        mail={
            to: (positions[at], ids[at], block.codes[at], block.values[at])
            for to, at in by_owner(positions, bounds).items()
        }
    )


def _settle(number: int, inbox: Inbox) -> Step:
    positions, ids, codes, weights = stacked(inbox)
    order = np.argsort(positions)
    return Step(Rows(number, ids[order], codes[order], weights[order]))
