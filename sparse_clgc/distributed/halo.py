"""Neighbours by one search in each shard, among its own rows and a halo of rows near by."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.graph.neighbors import Neighbors, empty_lists, renumbered, select_nearest
from ..core.graph.search import APPROXIMATE, search_points
from ..core.graph.search.exact import exact_neighbors
from ..core.graph.search.protocol import Search, measure_recall, warn_if_low
from ..core.graph.space import Space
from ..core.graph.weights import as_matrix, edge_weights, paper_bandwidth, radii
from ..core.runtime.arrays import Array
from ..core.runtime.errors import option
from ..core.runtime.threads import kernel_threads, row_slices
from .partition import Cut, Home, Layout, Overlap, calibrate, find_cells
from .rounds import Inbox, Round, Step, by_owner, running_bounds
from .shards import ShardRows

_PROBES = 1024
_FOR_RECALL = 384


@dataclass(frozen=True)
class Listed:
    """A shard's rows and their neighbours, by position."""

    number: int
    ids: Array
    codes: Array
    found: Neighbors


def search_shards(layout: Layout, k: int, seed: int) -> tuple[Round, dict[str, Any]]:
    """Find every row's neighbours. Returns a `Listed` for each shard, and a report."""
    homes, bounds = layout.homes, layout.bounds
    for_overlap, for_recall = Probes.draw(layout, k)
    overlap = calibrate(layout.tree, layout.sample, *for_overlap.pairs(layout))
    halo = homes.then(_visit, bounds[:-1], tree=layout.tree, overlap=overlap).inboxes()
    searched = homes.then(
        _search, bounds[:-1], halo,
        space=layout.space, k=k, search=layout.search, seed=seed, threads=homes.cluster.threads,
    )  # fmt: skip
    del halo
    places, probes = rows_by_shard(for_recall.positions, bounds)
    merged = searched.then(_merge, searched.inboxes(), bounds[:-1], probes)
    found = np.full_like(for_recall.distances, np.inf)
    for at, distances in zip(places, merged.notes):
        found[at] = distances
    recall = measure_recall(found, for_recall.distances)
    warn_if_low(recall, APPROXIMATE.recall, f"Lower {option('n_shards')}")
    copies = float(sum(searched.notes) / bounds[-1])
    return merged, {"neighbors": "approximate", "recall": recall, "copies": copies}


def _visit(home: Home, first: int, tree: Cut | int, overlap: Overlap) -> Step:
    cells = find_cells(
        tree, home.points, overlap.margins(home.points), np.flatnonzero(home.searched)
    )
    cells.pop(home.number, None)
    return Step(messages={to: (first + rows, home.points[rows]) for to, rows in cells.items()})


def _search(
    home: Home, first: int, halo: Inbox, space: Space, k: int, search: Search, seed: int,
    threads: int,
) -> Step:  # fmt: skip
    parts = [(first + np.arange(len(home.ids)), home.points), *halo.values()]
    positions, points = map(np.concatenate, zip(*parts))
    # One search runs at a time in a process, so it takes all the worker's threads.
    with kernel_threads(threads):
        found = search_points(space, points, k, search, seed)
    indices = renumbered(found.indices, positions)
    cuts = running_bounds(len(some) for some, _ in parts)
    own, *theirs = (
        (positions[a:b], indices[a:b], found.distances[a:b]) for a, b in zip(cuts, cuts[1:])
    )
    found = replace(found, indices=own[1], distances=own[2])
    listed = Listed(home.number, home.ids, home.codes, found)
    return Step(listed, dict(zip(halo, theirs)), len(points))


def _merge(listed: Listed, inbox: Inbox, first: int, probes: Array) -> Step:
    """Improve the lists by what their rows found in other shards' halos."""
    indices, distances = listed.found.indices.copy(), listed.found.distances.copy()
    k = indices.shape[1]
    for positions, their_indices, their_distances in inbox.values():
        for some in row_slices(len(positions), 2 * k):
            rows = positions[some] - first
            candidates = np.hstack([indices[rows], their_indices[some]])
            lengths = np.hstack([distances[rows], their_distances[some]])
            order = candidates.argsort(axis=1)
            candidates, lengths = (np.take_along_axis(a, order, 1) for a in (candidates, lengths))
            candidates[:, 1:][candidates[:, 1:] == candidates[:, :-1]] = -1
            indices[rows], distances[rows] = select_nearest(candidates, lengths, k, None)
    found = replace(listed.found, indices=indices, distances=distances)
    return Step(replace(listed, found=found), note=distances[probes])


def weigh(lists: Round, bounds: Array, affinity: str) -> Round:
    """Turn the lists into `ShardRows`.

    An edge's weight needs the radius of the row at its far end.
    """
    asked = lists.then(_ask, bounds=bounds)
    answers = lists.then(_answer, asked.inboxes()).inboxes()
    bandwidth = paper_bandwidth(np.array(sum(asked.notes) / bounds[-1]))
    return lists.then(_weigh, asked, answers, bounds=bounds, affinity=affinity, bandwidth=bandwidth)


def _ask(listed: Listed, bounds: Array) -> Step:
    indices, (first, last) = listed.found.indices, bounds[listed.number : listed.number + 2]
    foreign = np.unique(indices[(indices >= last) | ((indices >= 0) & (indices < first))])
    messages = {to: foreign[at] - bounds[to] for to, at in by_owner(foreign, bounds).items()}
    return Step(foreign, messages, radii(listed.found.distances).sum())


def _answer(listed: Listed, inbox: Inbox) -> Step:
    return Step(messages={to: radii(listed.found.distances[rows]) for to, rows in inbox.items()})


def _weigh(
    listed: Listed, foreign: Array, answers: Inbox, bounds: Array, affinity: str, bandwidth: float
) -> Step:
    found, n_rows = listed.found, len(listed.ids)
    local = found.indices - np.int32(bounds[listed.number])
    outside = (local < 0) | (local >= n_rows)
    local[outside] = n_rows + np.searchsorted(foreign, found.indices[outside])
    local[found.indices < 0] = -1
    radius = np.concatenate([radii(found.distances), *answers.values()])
    weights = edge_weights(replace(found, indices=local), affinity, radius, bandwidth)
    directed = as_matrix(found.indices, weights, int(bounds[-1]))
    return Step(ShardRows(listed.number, listed.ids, listed.codes, directed))


@dataclass(frozen=True)
class Probes:
    """Some rows whose true neighbours are known, by which the search is planned and measured."""

    positions: Array
    neighbors: Array  # their positions, or -1
    distances: Array

    @classmethod
    def draw(cls, layout: Layout, k: int) -> tuple["Probes", "Probes"]:
        """Draw two sets of probes.

        The overlap is fitted to one, so only the other can measure the recall.
        """
        points = layout.sample[:_PROBES]
        points = points[layout.space.has_direction(points)]
        found = layout.homes.then(
            _nearest_at_home, layout.bounds[:-1], queries=points, space=layout.space, k=k + 1
        )
        candidates, lengths = map(np.hstack, zip(*found.notes))
        indices, distances = select_nearest(candidates, lengths, k + 1, None)
        cut = min(_FOR_RECALL, len(points) // 2)
        # The nearest of all is the probe itself.
        first, second = (
            cls(indices[some, 0], indices[some, 1:], distances[some, 1:])
            for some in (slice(cut, None), slice(cut))
        )
        return first, second

    def pairs(self, layout: Layout) -> tuple[Array, Array]:
        """Return the points of each probe and of each of its neighbours, pair by pair."""
        rows, slots = np.nonzero(self.neighbors >= 0)
        wanted = np.append(self.positions, self.neighbors[rows, slots])
        points = np.empty((len(wanted), layout.sample.shape[1]), layout.sample.dtype)
        places, local = rows_by_shard(wanted, layout.bounds)
        for at, fetched in zip(places, layout.homes.then(_fetch, local).notes):
            points[at] = fetched
        return points[rows], points[len(self.positions) :]


def rows_by_shard(positions: Array, bounds: Array) -> tuple[list[Array], list[Array]]:
    """Return, for every shard, its places in `positions` and their row numbers within it."""
    owned = by_owner(positions, bounds)
    places = [owned.get(number, np.empty(0, int)) for number in range(len(bounds) - 1)]
    return places, [positions[at] - first for at, first in zip(places, bounds)]


def _nearest_at_home(home: Home, first: int, queries: Array, space: Space, k: int) -> Step:
    rows = np.flatnonzero(home.searched)
    if not len(rows):
        return Step(note=empty_lists(len(queries), k, queries.dtype))
    points = home.points if home.searched.all() else home.points[rows]
    indices, distances = exact_neighbors(space, points, queries, k)
    return Step(
        note=(np.where(indices >= 0, first + rows[indices], -1).astype(np.int32), distances)
    )


def _fetch(home: Home, rows: Array) -> Step:
    return Step(note=home.points[rows])
