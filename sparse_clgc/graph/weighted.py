"""The graph as the rest of the package sees it, its Laplacians, and how far labels must travel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..inputs.names import RowNames
from ..runtime.arrays import Array, Matrix, inverse_permutation, scramble
from ..runtime.messages import InputError, stage
from ..runtime.parameters import GraphOptions
from ..runtime.threads import serial_blas
from ..solver.aggregation import cluster_order
from ..solver.blocks import arrays
from ..solver.system import Laplacian
from . import loops
from .coordinates import Projection
from .neighbors import Neighbors, listed_originals
from .ordering import locality_order, permuted
from .space import Space, shuffle_rows
from .weights import paper_bandwidth, radii

PAPER_ETA = 1.01


@dataclass(frozen=True, eq=False)
class WeightedGraph:
    """A graph whose W is kept in locality order: its row i is the user's row ``order[i]``."""

    options: GraphOptions  # with the search that "auto" became
    lists: Neighbors | None  # None for the user's own W
    weights: sparse.csr_array
    order: Array
    coordinates: Array | None = None  # of the features, in the user's order
    projection: Projection | None = None  # which made them
    names: RowNames | None = None
    shuffled: Array | None = None  # `shuffle_rows` of the features

    @classmethod
    def from_weights(
        cls, options: GraphOptions, lists: Neighbors | None, weights: sparse.csr_array
    ) -> "WeightedGraph":
        """Make the graph from a W in the user's order."""
        order = locality_order(weights)
        search = lists.search if lists else "precomputed"
        return cls(replace(options, neighbors=search), lists, permuted(weights, order), order)

    @property
    def n_rows(self) -> int:
        return len(self.order)

    @property
    def recall(self) -> float | None:
        return self.lists.recall if self.lists else None

    @cached_property
    def rank(self) -> Array:
        """The place at which each of the user's rows is kept."""
        return inverse_permutation(self.order)

    @cached_property
    def degree(self) -> Array:
        return self.weights @ np.ones(self.n_rows)

    @cached_property
    def radius(self) -> Array:
        assert self.lists
        return radii(self.lists.distances)

    @cached_property
    def bandwidth(self) -> float:
        return paper_bandwidth(self.radius)

    @cached_property
    def originals(self) -> Array:
        """For each row, the first that is equal to it."""
        rows = np.arange(self.n_rows, dtype=np.int32)
        if self.lists is None or self.lists.space is None:
            return rows
        originals = listed_originals(self.lists.indices, self.lists.distances)
        # Unless copies were merged, one may list another. Such a one keeps its own answer.
        return np.where(originals[originals] == originals, originals, rows)

    @cached_property
    def random_rank(self) -> Array:
        """Each row's place in a random order that does not depend on the order of the rows.

        Where W is exact it goes by W, and so does not depend on the scale of X either.
        """
        order = self.shuffled
        if order is not None and self.options.neighbors not in ("exact", "precomputed"):
            return inverse_permutation(order)
        order = np.random.default_rng(0).permutation(self.n_rows) if order is None else order
        hashes = _hash_surroundings(self.weights)[self.rank[order]]
        return inverse_permutation(order[np.argsort(hashes, kind="stable")])

    def with_features(self, X: Matrix, shuffled: Array | None = None) -> "WeightedGraph":
        with stage("features"), serial_blas:
            metric = "euclidean" if self.options.precomputed else self.options.metric
            shuffled = shuffle_rows(X) if shuffled is None else shuffled
            projection = Projection.fit(X, metric, shuffled)
            return replace(
                self, coordinates=projection(X), projection=projection, shuffled=shuffled
            )

    def in_user_order(self) -> sparse.csr_array:
        weights = permuted(self.weights, self.rank)
        weights.sort_indices()
        return weights

    def content(self) -> dict[str, Any]:
        """Return what a saved file holds of it."""
        lists = self.lists
        return {
            "n_neighbors": self.options.n_neighbors,
            "metric": self.options.metric,
            "affinity": self.options.affinity,
            "recall": self.options.recall,
            "weights": self.weights,
            "order": self.order,
            "neighbors": lists and {**vars(lists), "space": lists.space and vars(lists.space)},
            "coordinates": self.coordinates,
            "projection": self.projection and self.projection.content(),
            "names": self.names and self.names.content(),
            "shuffled": self.shuffled,
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "WeightedGraph":
        lists, weights, order = content["neighbors"], content["weights"], content["order"]
        if lists:
            lists = Neighbors(**{**lists, "space": lists["space"] and Space(**lists["space"])})
        n_rows = len(order)
        # The kernels do not check indices.
        orders = [x for x in (order, content["shuffled"]) if x is not None]
        sound = weights.shape == (n_rows, n_rows) and (np.sort(orders) == np.arange(n_rows)).all()
        if lists:
            sound &= len(lists.indices) == n_rows and lists.indices.shape == lists.distances.shape
            sound &= lists.indices.min() >= -1 and lists.indices.max() < n_rows
            sound &= lists.cells is None or 0 <= lists.cells.min() <= lists.cells.max() < n_rows
        coordinates, projection = content["coordinates"], content["projection"]
        if projection:
            projection = Projection.from_content(projection)
            sound &= content["coordinates"].shape == (n_rows, len(projection.center))
        if not sound:
            raise InputError("the parts of its graph do not match")
        search = lists.search if lists else "precomputed"
        options = GraphOptions(
            content["n_neighbors"],
            content["metric"],
            content["affinity"],
            search,
            content["recall"],
        )
        names = content["names"] and RowNames.from_content(content["names"], n_rows)
        return cls(
            options, lists, weights, order, coordinates, projection, names, content["shuffled"]
        )


def _hash_surroundings(weights: sparse.csr_array) -> Array:
    """Hash all that lies within two hops of each row, after Weisfeiler and Leman (1968)."""
    words = scramble(np.round(16 * np.log2(weights.data)).astype(np.int64))
    edges = sparse.csr_array((words, weights.indices, weights.indptr), weights.shape)
    hashes = np.ones(edges.shape[0], np.uint64)
    for _ in range(2):
        hashes = scramble(hashes + edges @ hashes)
    return hashes


def by_clusters(graph: WeightedGraph) -> WeightedGraph:
    """Put the graph in an order that keeps each cluster together, and costs more to find."""
    order = cluster_order(graph.weights)
    return replace(graph, weights=permuted(graph.weights, order), order=graph.order[order])


def make_laplacian(graph: WeightedGraph, kind: str, eta: float) -> Laplacian:
    """Make the Laplacian ηI - D^-½ W D^-½, or ηD - W."""
    return Laplacian(graph.weights, *paper_factors(graph.degree, kind, eta), graph.order, eta)


def paper_factors(degree: Array, kind: str, eta: float) -> tuple[Array, Array, Array]:
    """Return the `scale`, `diagonal` and `near_null` of one of the paper's two Laplacians."""
    ones = np.ones(len(degree))
    if kind == "unnormalized":
        return ones, eta * degree, ones
    root = np.sqrt(degree)
    return np.divide(1.0, root, out=np.zeros_like(root), where=root > 0), eta * ones, root


def hops_to(graph: WeightedGraph, rows: Array) -> Array:
    """Return for each row, the edges on the shortest path to any of `rows`, or -1."""
    indptr, indices, _ = arrays(graph.weights)
    return loops.count_hops(indptr, indices, graph.rank[rows])[graph.rank]


def automatic_eta(rows_by_hops: Array, labels_per_class: float, power: int) -> float:
    """Choose an η at which labels reach nine rows in ten. A label fades over about (η - 1)^-½ hops.

    The more labels, the less ground each must cover. The floor keeps the condition number
    of L^power within what float64 can solve.
    """
    unlabelled = np.cumsum(np.append(rows_by_hops[1:], 0))
    far = 1 + int(np.searchsorted(unlabelled, 0.9 * unlabelled[-1]))
    gap = (PAPER_ETA - 1) * min(1.0, (8 / far) ** 3) * (labels_per_class / 5) ** 0.25
    return float(1 + max(gap, 1e-7, 1e-10 ** (1 / power)))
