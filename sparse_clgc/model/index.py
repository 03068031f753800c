"""Find the neighbours of new rows in a graph, and add those rows to it."""

import zlib
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.build import graph_from_neighbors
from ..core.graph.mistakes import are_radians, check_radians
from ..core.graph.neighbors import Neighbors, attach_copies, empty_lists, merged, renumbered
from ..core.graph.search import EXACT, SEARCHES, choose_search, searchable
from ..core.graph.search.exact import paired_distances
from ..core.graph.search.protocol import Corpus
from ..core.graph.space import Space, fingerprints, shuffle_rows
from ..core.runtime.arrays import Array, Matrix, as_dense
from ..core.runtime.errors import InputError
from ..core.runtime.progress import stage
from ..core.runtime.threads import over_slices
from ..inputs.data_graph import DataGraph, connect_rows

# Other metrics are measured a pair at a time, so only this many rows are checked under them.
_CHECKED_ROWS = 500
_DIGESTED_CELLS = 100_000
# The principal axes are found afresh this many times while the rows double. So the rows that they
# have not seen are never more than 3% of all.
_REBUILDS = 32


class Index:
    """A graph with the features it was built from. All else is derived, and is not pickled."""

    def __init__(self, graph: DataGraph, features: Matrix) -> None:
        assert graph.lists and graph.lists.space
        self.graph = graph
        self._features, self._digest = features, _sampled_digest(features)
        self.lists: Neighbors = graph.lists
        self.space: Space = graph.lists.space
        self.search = SEARCHES[graph.lists.search]

    def __reduce__(self) -> tuple[Any, ...]:
        return Index, (self.graph, self.features)

    @property
    def features(self) -> Matrix:
        """The user's own array, and so one that they can change."""
        if _sampled_digest(self._features) != self._digest:
            raise InputError(
                "X has changed since the fit, and the model holds no copy of it. Fit again; to "
                "change X afterwards, fit on X.copy()."
            )
        return self._features

    def embed(self, X: Matrix) -> Matrix:
        if self._takes_radians:
            check_radians(X)
        return self.space.embed(X, self.search.precision)

    @cached_property
    def corpus(self) -> Corpus:
        return Corpus(self.space, self.embed(self.features), self.graph)

    @cached_property
    def _takes_radians(self) -> bool:
        # New rows are in the fitted rows' unit.
        return self.space.metric == "haversine" and are_radians(self.features)

    @cached_property
    def _hashes(self) -> Array:
        return fingerprints(self.corpus.points)

    @cached_property
    def _hash_order(self) -> Array:
        return np.argsort(self._hashes, kind="stable")

    def check_shape(self) -> None:
        shape = self.features.shape
        if shape[0] != self.graph.n_rows or np.shape(self.space.center) not in ((), shape[1:]):
            raise InputError(
                f"The Graph, of {self.graph.n_rows:,} rows, was not built from this X, of shape "
                f"{shape}. Build it again, or leave it out."
            )

    def check_rows(self) -> None:
        """Refuse features in which a row is not as far from its last neighbour as is listed."""
        self.check_shape()
        rows = np.flatnonzero(self.lists.indices[:, -1] >= 0)
        if not self.space.euclidean:
            rows = rows[:: 1 + len(rows) // _CHECKED_ROWS]

        def differing(some: slice) -> Array:
            own = rows[some]
            left = self.embed(self.features[own])
            right = self.embed(self.features[self.lists.indices[own, -1]])
            measured = paired_distances(self.space, left, right)
            return own[~np.isclose(measured, self.lists.distances[own, -1], 1e-3, 1e-5)]

        width = self.features.shape[1] if self.space.dense else 100
        wrong = np.concatenate([rows[:0], *over_slices(differing, len(rows), width)])
        if len(wrong):
            raise InputError(
                f"The Graph was not built from this X: row {wrong[0]} is not where the Graph has "
                "it. Were the rows reordered, changed or rescaled? Build the Graph again."
            )

    def equal_rows(self, queries: Matrix) -> Array:
        """Return for each query, a row of the graph that is the same point, or -1."""
        hashes, wanted = self._hashes, fingerprints(queries)
        if np.array_equal(hashes, wanted):
            return np.arange(len(hashes))
        order = self._hash_order
        rows = order[np.searchsorted(hashes, wanted, sorter=order).clip(max=len(order) - 1)]
        return np.where(hashes[rows] == wanted, rows, -1)

    def nearest(self, queries: Matrix) -> Neighbors:
        indices, distances = self.search.query(self.corpus, queries, self.lists.indices.shape[1])
        return replace(self.lists, indices=indices, distances=distances, cells=None)

    def extended(self, X: Matrix, search: str, seed: int) -> "Index":
        """Return the index with the rows X after the old ones.

        `search` is the user's `neighbors`.
        """
        features = _stacked(self.features, X)
        options = self.graph.options
        k = self.lists.indices.shape[1]
        outgrown = self.search is EXACT and choose_search(self.space, features, search) is not EXACT
        if outgrown or k < options.n_neighbors:
            options = replace(options, neighbors=search if outgrown else options.neighbors)
            return Index(connect_rows(features, options, seed), features)
        with stage("neighbors"):
            lists = self._linked(X, search, seed)
        return Index(_grown(self.graph, lists, features), features)

    def _linked(self, X: Matrix, search: str, seed: int) -> Neighbors:
        """Return the neighbour lists of the old rows and the new.

        Only the rows of X that are no copies are searched.
        """
        n_old, k = self.lists.indices.shape
        queries = self.embed(X)
        searched, originals = searchable(self.space, queries)
        same = np.full(len(searched), -1)
        # That is faster than the sort in `equal_rows`, which would serve this one call.
        if np.isin(self._hashes, fingerprints(queries)).any():
            same = np.where(self.space.has_direction(queries), self.equal_rows(queries), -1)
        originals = np.where(same >= 0, self.graph.originals[same], n_old + originals)
        rows = np.flatnonzero(searched & (same < 0))

        indices, distances = empty_lists(n_old + len(same), k, self.lists.distances.dtype)
        old = self.lists.indices, self.lists.distances
        homes = same.clip(0)
        if len(rows):
            old, outward = self.search.link(self.corpus, old, queries[rows])
            homes[rows] = outward[0][:, 0]
            among_new = choose_search(self.space, X[rows], search)
            points = self.space.embed(X[rows], among_new.precision)
            inward = among_new.among(self.space, points, k, seed).lists
            new = merged(outward, inward, n_old, k)
            indices[n_old + rows], distances[n_old + rows] = new
        indices[:n_old], distances[:n_old] = old
        if len(rows) < len(same):
            indices = renumbered(indices, np.append(np.arange(n_old), n_old + rows))
        attach_copies((indices, distances), np.append(self.graph.originals, originals))
        cells = self.lists.cells
        if cells is not None:  # a new row joins the cell of the nearest old row
            cells = np.append(cells, cells[homes])
        return replace(self.lists, indices=indices, distances=distances, cells=cells)


def _sampled_digest(X: Any) -> int:
    values = X.data[:, None] if sparse.issparse(X) else X
    step = 1 + values.size // _DIGESTED_CELLS
    return zlib.crc32(np.ascontiguousarray(values[::step]).data)


def _stacked(old: Matrix, new: Matrix) -> Matrix:
    if sparse.issparse(old):
        return sparse.vstack([old, sparse.csr_array(new)], format="csr")
    return np.vstack([old, as_dense(new)])


def _grown(graph: DataGraph, lists: Neighbors, features: Matrix) -> DataGraph:
    """Build the graph of these `lists` and `features`, which are the old rows' and then the new."""
    larger, projection = DataGraph.of(graph_from_neighbors(lists, graph.options)), graph.projection
    n_old, step = graph.n_rows, max(1, 2 ** (graph.n_rows.bit_length() - 1) // _REBUILDS)
    is_due = n_old // step != larger.n_rows // step
    if is_due or projection is None or projection.axes is None or graph.coordinates is None:
        return larger.with_features(features)
    with stage("features"):
        coordinates = np.vstack([graph.coordinates, projection(features[n_old:])])
    return replace(
        larger, points=coordinates, projection=projection, shuffled=shuffle_rows(features)
    )
