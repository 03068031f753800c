"""Cut space into one cell a shard, with overlapping margins, and send each row to its home.

Rows are drawn and ordered by a hash of their values, so the user's order plays no part.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
from scipy import sparse

from ..core.graph.ordering import leading_axes
from ..core.graph.search import choose_search, searchable
from ..core.graph.search.approximate import ApproximateSearch
from ..core.graph.search.exact import exact_neighbors
from ..core.graph.search.protocol import Search
from ..core.graph.space import Space, column_extremes, fingerprints, hash_content, is_quantised
from ..core.runtime.arrays import Array
from ..core.runtime.threads import over_slices
from .inputs import Block, Outline
from .rounds import Inbox, Round, Step, running_bounds, stacked

_LANDMARKS = 128
# The share of true neighbours that should meet in some shard...
_COVERAGE = 0.995
# ...unless rows would be searched more often than this, on average.
_MOST_COPIES = 4.0
# A few probes say little about a thin margin, and this much costs next to nothing.
_LEAST_COPIES = 1.05
_SAMPLE, _SAMPLE_A_SHARD = 8192, 200
# Less strict than on one machine: the merge adds to the recall, and all shards would wait for
# the one whose small sample was unlucky.
_SHARD_RECALL = 0.965


@dataclass(frozen=True)
class Cut:
    """A plane. On each side is another cut, or the number of a shard."""

    axis: Array
    at: float
    low: "Cut | int"
    high: "Cut | int"


def grow(sample: Array, n_cells: int, numbers: Iterator[int] | None = None) -> Cut | int:
    """Cut space into cells with equal shares of `sample`.

    There are fewer if it has too few distinct points.
    """
    numbers = numbers or count()
    if n_cells == 1:
        return next(numbers)
    # Directions alone, or one far outlier would choose the axis.
    offsets = sample - np.median(sample, axis=0).astype(np.float64)
    offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True), 1e-300)
    axes = leading_axes(offsets)
    axis = axes @ np.linalg.svd(offsets @ axes, full_matrices=False).Vh[0]
    heights = _heights(sample, axis)
    levels, below = np.unique(heights), n_cells // 2
    if len(levels) == 1:
        return next(numbers)
    place = max(1, len(levels) * below // n_cells)
    at = float(levels[place - 1] / 2 + levels[place] / 2)
    low = grow(sample[heights < at], below, numbers)
    return Cut(axis, at, low, grow(sample[heights >= at], n_cells - below, numbers))


def _heights(points: Array, axis: Array) -> Array:
    """Project points on an axis. BLAS could round equal rows differently, and so part them."""
    return np.einsum("ij,j->i", points, axis, dtype=np.float64)


def count_cells(tree: Cut | int) -> int:
    """Count the leaves of a tree of cuts."""
    return count_cells(tree.high) if isinstance(tree, Cut) else tree + 1


def find_cells(tree: Cut | int, points: Array, margins: Array, rows: Array) -> dict[int, Array]:
    """Return for each cell, those of `rows` that are in it or within their margin of it."""
    if not len(rows):
        return {}
    if not isinstance(tree, Cut):
        return {tree: rows}
    above = _heights(points if len(rows) == len(points) else points[rows], tree.axis) - tree.at
    low, high = rows[above < margins[rows]], rows[above >= -margins[rows]]
    return find_cells(tree.low, points, margins, low) | find_cells(tree.high, points, margins, high)


@dataclass(frozen=True)
class Overlap:
    """A row's margin is `factor` times a measure of how thinly rows lie around it."""

    landmarks: Array
    factor: float

    def margins(self, points: Array) -> Array:
        plain = Space("euclidean", True, 0.0, 1.0)
        nearest = exact_neighbors(plain, self.landmarks, points, min(3, len(self.landmarks)))[1]
        return self.factor * nearest[:, -1]


def calibrate(tree: Cut | int, sample: Array, left: Array, right: Array) -> Overlap:
    """Find the least overlap at which most neighbours `left[i]` and `right[i]` share a cell."""
    n_cells, landmarks = count_cells(tree), sample[-_LANDMARKS:]
    groups = [(points, Overlap(landmarks, 1.0).margins(points)) for points in (sample, left, right)]

    def membership(points: Array, margins: Array) -> sparse.csc_array:
        cells = find_cells(tree, points, margins, np.arange(len(points)))
        rows = [cells.get(cell, np.empty(0, int)) for cell in range(n_cells)]
        indptr = running_bounds(map(len, rows))
        entries = (np.ones(indptr[-1]), np.concatenate(rows), indptr)
        return sparse.csc_array(entries, (len(points), n_cells))

    chosen = 0.0
    for factor in np.geomspace(1e-4, 2, 60).tolist():
        everywhere, first, second = (membership(points, factor * unit) for points, unit in groups)
        copies = everywhere.nnz / len(sample)
        if copies > min(_MOST_COPIES, 0.8 * n_cells):
            break
        chosen, met = factor, np.count_nonzero((first * second).sum(axis=1))
        if met >= _COVERAGE * len(left) and copies >= _LEAST_COPIES:
            break
    return Overlap(landmarks, chosen)


@dataclass(frozen=True)
class Home:
    """The rows that one shard owns."""

    number: int
    ids: Array
    codes: Array
    points: Array
    searched: Array
    hashes: Array  # of the rows' content, by which one machine would shuffle them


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
    """Cut space into cells, and send each row to the shard of its cell."""
    sample = _sample(blocks, outline.n_rows, max(_SAMPLE, _SAMPLE_A_SHARD * n_shards), seed)
    space = Space.fit(sample, metric)
    # One search of this many rows compares as many pairs as all of a worker's shards do.
    n_rows = int(outline.n_rows / np.sqrt(n_shards * len(blocks.cluster.workers)))
    search = choose_search(space, np.broadcast_to(0, (n_rows, outline.n_columns)), name)
    if isinstance(search, ApproximateSearch):
        search = replace(search, recall=_SHARD_RECALL)
    sample = space.embed(sample, search.precision)
    tree = grow(sample, n_shards)
    extremes = None
    if is_quantised(outline.n_rows, outline.n_columns):
        notes = blocks.then(_find_extremes).notes
        extremes = column_extremes(np.vstack([note for note in notes if note is not None]))
    dealt = blocks.then(_deal, tree=tree, space=space, search=search, extremes=extremes)
    inboxes = dealt.inboxes(blocks.cluster.spread(count_cells(tree)))
    del dealt
    homes = blocks.cluster.start(_settle, range(len(inboxes)), inboxes, space=space)
    del inboxes
    return Layout(homes, running_bounds(homes.notes), tree, space, search, sample)


def _sample(blocks: Round, n_rows: int, size: int, seed: int) -> Array:
    """Return the distinct rows with the least hashes."""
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


def _find_extremes(block: Block) -> Step:
    return Step(note=None if block.values is None else column_extremes(block.values))


def _deal(
    block: Block, tree: Cut | int, space: Space, search: Search, extremes: Array | None
) -> Step:
    if block.values is None:
        return Step()
    points, ids = space.embed(block.values, search.precision), block.ids
    cells = find_cells(tree, points, np.zeros(len(ids)), np.arange(len(ids)))
    columns = ids, block.codes, points, hash_content(block.values, extremes)
    return Step(messages={to: tuple(x[at] for x in columns) for to, at in cells.items()})


def _settle(number: int, inbox: Inbox, space: Space) -> Step:
    ids, codes, points, hashes = stacked(inbox)
    order = np.argsort(fingerprints(points), kind="stable")
    points = points[order]
    searched = searchable(space, points)[0]
    home = Home(number, ids[order], codes[order], points, searched, hashes[order])
    return Step(home, note=len(ids))
