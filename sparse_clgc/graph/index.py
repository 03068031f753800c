"""The neighbours of new rows among the rows of a graph."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.threads import over_rows
from ..solvers.blocks import arrays
from ..system import Array
from . import kernels
from .exact import empty_lists, exact_neighbors, select_nearest
from .graph import Graph
from .neighbors import Neighbors, find_neighbors, precision
from .space import Space, fingerprints

_ENTRY_POINTS = 8


class Index:
    """A graph with the features it was built from. All else is derived, and is not pickled.

    An approximate graph is searched by walking it, which needs no compilation of pynndescent's
    query code, and gives the same answer in every process.
    """

    def __init__(self, graph: Graph, features: Any) -> None:
        assert graph._found and graph._found.space
        self.graph, self.features = graph, features
        self.found: Neighbors = graph._found
        self.space: Space = graph._found.space

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.graph, self.features)

    def embed(self, X: Any) -> Any:
        return self.space.embed(X, precision(self.found.search))

    @cached_property
    def _placed(self) -> tuple[Any, Array]:
        """The points, and the rows of those that can be anyone's neighbour."""
        points = self.embed(self.features)
        return points, np.flatnonzero(self.space.has_direction(points)).astype(np.int32)

    @cached_property
    def _hashes(self) -> tuple[Array, Array]:
        hashes = fingerprints(self._placed[0])
        return hashes, np.argsort(hashes, kind="stable")

    def equal_rows(self, queries: Any) -> Array:
        """For each query, a row of the graph that is the same point, or -1."""
        (hashes, order), wanted = self._hashes, fingerprints(queries)
        if np.array_equal(hashes, wanted):
            return np.arange(len(hashes))
        rows = order[np.searchsorted(hashes, wanted, sorter=order).clip(max=len(order) - 1)]
        return np.where(hashes[rows] == wanted, rows, -1)

    def search(self, queries: Any, k: int) -> Neighbors:
        points, rows = self._placed
        if self.found.search == "approximate" and self.space.euclidean and self.space.dense:
            indices, distances = self._walk(queries, k)
        else:
            indices, distances = self._among(rows, queries, k)
        aimless = ~self.space.has_direction(queries)
        indices[aimless], distances[aimless] = -1, np.inf
        return Neighbors(indices, distances, self.found.search, None, self.space)

    def _among(self, rows: Array, queries: Any, k: int) -> tuple[Array, Array]:
        points = self._placed[0]
        points = points if len(rows) == points.shape[0] else points[rows]
        indices, distances = exact_neighbors(self.space, points, queries, k)
        return np.append(rows, np.int32(-1))[indices], distances

    def _walk(self, queries: Array, k: int) -> tuple[Array, Array]:
        (points, rows), graph = self._placed, self.graph
        count = min(len(rows), 4 * int(np.sqrt(len(rows))))
        landmarks = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
        entries, _ = self._among(landmarks, queries, _ENTRY_POINTS)
        lists = empty_lists(len(queries), k + 30, points.dtype)
        over_rows(
            kernels.walk_to_nearest, len(queries), *lists, queries, points, entries,
            arrays(graph._weights)[:2], graph._order, graph._rank, grain=32,
        )  # fmt: skip
        return select_nearest(lists[0], self.space.neighbor_distances(lists[1]), k, None)

    def extended(self, X: Any, seed: int) -> tuple[Neighbors, Any]:
        """The neighbour lists and the features once the rows X have joined."""
        n_old, queries = self.graph.n_rows, self.embed(X)
        k = min(self.graph.n_neighbors, n_old + X.shape[0] - 1)
        exact = self.found.search == "exact"
        outward = self.search(queries, k if exact else 4 * k)
        inward = find_neighbors(self.space, X, k, "exact" if exact else "auto", seed)
        new = _merged(
            outward.indices, outward.distances, inward.indices, inward.distances, n_old, k
        )
        if exact:
            back = Index(self.graph, X).search(self._placed[0], k)
            old = _merged(
                self.found.indices, self.found.distances, back.indices, back.distances, n_old, k
            )
        else:
            old = self.found.indices.copy(), self.found.distances.copy()
            kernels.offer_back(*old, outward.indices, outward.distances, n_old)
        indices, distances = (np.vstack(pair) for pair in zip(old, new))
        found = Neighbors(indices, distances, self.found.search, self.found.recall, self.space)
        if sparse.issparse(self.features):
            return found, sparse.vstack([self.features, sparse.csr_array(X)], format="csr")
        return found, np.vstack([self.features, X.toarray() if sparse.issparse(X) else X])


def _merged(
    old: Array, old_lengths: Array, new: Array, new_lengths: Array, first_new: int, k: int
) -> tuple[Array, Array]:
    candidates = np.hstack([old, np.where(new >= 0, new + first_new, new)])
    lengths = np.hstack([old_lengths, new_lengths], dtype=old_lengths.dtype)
    return select_nearest(candidates, lengths, k, None)
