"""The true neighbours of a few rows. They set the shards' overlap, and measure the recall."""

from dataclasses import dataclass

import numpy as np

from ..graph.neighbors import empty_lists, select_nearest
from ..graph.search.exact import exact_neighbors
from ..graph.space import Space
from ..system import Array
from .homes import Home, Layout
from .steps import Step, by_owner

_PROBES = 1024
_FOR_RECALL = 384


@dataclass(frozen=True)
class Probes:
    positions: Array
    neighbors: Array  # their positions, or -1
    distances: Array

    @classmethod
    def of(cls, layout: Layout, k: int) -> tuple["Probes", "Probes"]:
        """Two separate sets, since the overlap is bound to suit the one that it was fitted to."""
        points = layout.sample[:_PROBES]
        points = points[layout.space.has_direction(points)]
        found = layout.homes.then(
            _nearest, layout.bounds[:-1], queries=points, space=layout.space, k=k + 1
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
        """The points of each probe and of each of its neighbours, pair by pair."""
        rows, slots = np.nonzero(self.neighbors >= 0)
        wanted = np.append(self.positions, self.neighbors[rows, slots])
        points = np.empty((len(wanted), layout.sample.shape[1]), layout.sample.dtype)
        places, local = rows_by_shard(wanted, layout.bounds)
        for at, fetched in zip(places, layout.homes.then(_fetch, local).notes):
            points[at] = fetched
        return points[rows], points[len(self.positions) :]


def rows_by_shard(positions: Array, bounds: Array) -> tuple[list[Array], list[Array]]:
    """For every shard, its places in `positions` and the rows that those are to it."""
    owned = by_owner(positions, bounds)
    places = [owned.get(number, np.empty(0, int)) for number in range(len(bounds) - 1)]
    return places, [positions[at] - first for at, first in zip(places, bounds)]


def _nearest(home: Home, first: int, queries: Array, space: Space, k: int) -> Step:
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
