"""Send each row of X to the shard whose cell it lies in.

Rows are drawn and ordered by a hash of their values, so the user's order plays no part.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..graph.search import APPROXIMATE, EXACT, choose_search, searchable
from ..graph.search.protocol import Search
from ..graph.space import Space, fingerprints
from ..runtime.threads import over_slices
from ..system import Array
from .cluster import Round
from .inputs import Block, Outline
from .partition import Cut, cells_of, count_cells, grow
from .steps import Inbox, Step, bounds_of, stacked

_SAMPLE, _SAMPLE_A_SHARD = 8192, 200
# Less strict than on one machine: the merge adds to the recall, and all shards would wait for
# the one whose small sample was unlucky.
_SHARD_SEARCH = replace(APPROXIMATE, good_recall=0.965)


@dataclass(frozen=True)
class Home:
    """The rows that one shard owns."""

    number: int
    ids: Array
    codes: Array
    points: Array
    searched: Array


@dataclass(frozen=True)
class Layout:
    """A row's *position* is its place among the rows of all homes, one home after another."""

    homes: Round
    bounds: Array
    tree: Cut | int
    space: Space
    search: Search
    sample: Array  # distinct points, in random order


def lay_out(
    blocks: Round, outline: Outline, n_shards: int, metric: str, name: str, seed: int
) -> Layout:
    sample = _sample(blocks, outline.n_rows, max(_SAMPLE, _SAMPLE_A_SHARD * n_shards), seed)
    space = Space.of(sample, metric)
    # One search of this many rows compares as many pairs as all of a worker's shards do.
    n_rows = int(outline.n_rows / np.sqrt(n_shards * len(blocks.cluster.workers)))
    search = choose_search(space, np.broadcast_to(0, (n_rows, outline.n_columns)), name)
    if search is not EXACT:
        search = _SHARD_SEARCH
    sample = space.embed(sample, search.precision)
    tree = grow(sample, n_shards)
    dealt = blocks.then(_deal, tree=tree, space=space, search=search)
    inboxes = dealt.inboxes(blocks.cluster.spread(count_cells(tree)))
    del dealt
    homes = blocks.cluster.start(_settle, range(len(inboxes)), inboxes, space=space)
    del inboxes
    return Layout(homes, bounds_of(homes.notes), tree, space, search, sample)


def _sample(blocks: Round, n_rows: int, size: int, seed: int) -> Array:
    """The distinct rows with the least hashes."""
    size = min(size, max(n_rows // 4, 50))
    share = 1.2 * size / n_rows
    while True:
        drawn = [note for note in blocks.then(_draw, share=share, seed=seed).notes if note]
        hashes, rows = map(np.concatenate, zip(*drawn))
        firsts = np.unique(hashes, return_index=True)[1]
        if len(firsts) >= size or share >= 1:
            return rows[firsts[:size]]
        share *= 4


def _draw(block: Block, share: float, seed: int) -> Step:
    if (values := block.values) is None:
        return Step()
    hashes = np.concatenate(
        over_slices(
            lambda rows: fingerprints(np.array(values[rows], float, order="C")), *values.shape
        )
    )
    hashes *= np.random.default_rng(seed).integers(1 << 64, dtype=np.uint64) | np.uint64(1)
    rows = np.flatnonzero(hashes <= share * 2.0**64)
    hashes, firsts = np.unique(hashes[rows], return_index=True)
    return Step(note=(hashes, values[rows[firsts]]))


def _deal(block: Block, tree: Cut | int, space: Space, search: Search) -> Step:
    if block.values is None:
        return Step()
    points, ids = space.embed(block.values, search.precision), block.ids
    cells = cells_of(tree, points, np.zeros(len(ids)), np.arange(len(ids)))
    return Step(mail={to: (ids[at], block.codes[at], points[at]) for to, at in cells.items()})


def _settle(number: int, inbox: Inbox, space: Space) -> Step:
    ids, codes, points = stacked(inbox)
    order = np.argsort(fingerprints(points), kind="stable")
    points = points[order]
    home = Home(number, ids[order], codes[order], points, searchable(space, points)[0])
    return Step(home, note=len(ids))
