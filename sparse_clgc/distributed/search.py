"""Neighbours by one search in each shard, among its own rows and its guests from nearby."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..graph.neighbors import Neighbors, renumbered, select_nearest
from ..graph.search import search_points
from ..graph.search.protocol import Search
from ..graph.search.recall import recall_of, warn_if_low
from ..graph.space import Space
from ..graph.weights import as_matrix, edge_weights, paper_bandwidth, radii
from ..runtime.threads import kernel_threads, row_slices
from ..system import Array
from .cluster import Round
from .homes import Home, Layout
from .partition import Cut, Overlap, calibrate, cells_of
from .probes import Probes, rows_by_shard
from .shards import Rows
from .steps import Inbox, Step, bounds_of, by_owner


@dataclass(frozen=True)
class Listed:
    """A shard's rows and their neighbours, by position."""

    number: int
    ids: Array
    codes: Array
    found: Neighbors


def search_shards(layout: Layout, k: int, seed: int) -> tuple[Round, dict[str, Any]]:
    """`Listed` for each shard, and a report."""
    homes, bounds = layout.homes, layout.bounds
    for_overlap, for_recall = Probes.of(layout, k)
    overlap = calibrate(layout.tree, layout.sample, *for_overlap.pairs(layout))
    guests = homes.then(_visit, bounds[:-1], tree=layout.tree, overlap=overlap).inboxes()
    searched = homes.then(
        _search, bounds[:-1], guests,
        space=layout.space, k=k, search=layout.search, seed=seed, threads=homes.cluster.threads,
    )  # fmt: skip
    del guests
    places, probes = rows_by_shard(for_recall.positions, bounds)
    merged = searched.then(_merge, searched.inboxes(), bounds[:-1], probes)
    found = np.full_like(for_recall.distances, np.inf)
    for at, distances in zip(places, merged.notes):
        found[at] = distances
    recall = recall_of(found, for_recall.distances)
    warn_if_low(recall, "Lower n_shards")
    copies = float(sum(searched.notes) / bounds[-1])
    return merged, {"neighbors": "approximate", "recall": recall, "copies": copies}


def _visit(home: Home, first: int, tree: Cut | int, overlap: Overlap) -> Step:
    cells = cells_of(tree, home.points, overlap.margins(home.points), np.flatnonzero(home.searched))
    cells.pop(home.number, None)
    return Step(mail={to: (first + rows, home.points[rows]) for to, rows in cells.items()})


def _search(
    home: Home, first: int, guests: Inbox, space: Space, k: int, search: Search, seed: int,
    threads: int,
) -> Step:  # fmt: skip
    parts = [(first + np.arange(len(home.ids)), home.points), *guests.values()]
    positions, points = map(np.concatenate, zip(*parts))
    # One search runs at a time in a process, so it takes all the worker's threads.
    with kernel_threads(threads):
        found = search_points(space, points, k, search, seed)
    indices = renumbered(found.indices, positions)
    cuts = bounds_of(len(some) for some, _ in parts)
    own, *theirs = (
        (positions[a:b], indices[a:b], found.distances[a:b]) for a, b in zip(cuts, cuts[1:])
    )
    found = replace(found, indices=own[1], distances=own[2])
    listed = Listed(home.number, home.ids, home.codes, found)
    return Step(listed, dict(zip(guests, theirs)), len(points))


def _merge(listed: Listed, inbox: Inbox, first: int, probes: Array) -> Step:
    """Improve the lists by what their rows found as guests."""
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
    """`Rows` for each shard. An edge's weight needs the radius of the row at its far end."""
    asked = lists.then(_ask, bounds=bounds)
    answers = lists.then(_answer, asked.inboxes()).inboxes()
    bandwidth = paper_bandwidth(np.array(sum(asked.notes) / bounds[-1]))
    return lists.then(_weigh, asked, answers, bounds=bounds, affinity=affinity, bandwidth=bandwidth)


def _ask(listed: Listed, bounds: Array) -> Step:
    indices, (first, last) = listed.found.indices, bounds[listed.number : listed.number + 2]
    foreign = np.unique(indices[(indices >= last) | ((indices >= 0) & (indices < first))])
    mail = {to: foreign[at] - bounds[to] for to, at in by_owner(foreign, bounds).items()}
    return Step(foreign, mail, radii(listed.found.distances).sum())


def _answer(listed: Listed, inbox: Inbox) -> Step:
    return Step(mail={to: radii(listed.found.distances[rows]) for to, rows in inbox.items()})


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
    return Step(Rows(listed.number, listed.ids, listed.codes, directed))
