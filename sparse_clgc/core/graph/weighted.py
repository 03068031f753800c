"""A weighted graph, its Laplacians, and how far labels must travel."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
from scipy import sparse

from ..options import GraphOptions
from ..runtime.arrays import Array, inverse_permutation, scramble
from ..runtime.threads import over_slices
from ..solver.aggregation import cluster_order
from ..solver.blocks import arrays, row_sums
from ..solver.system import Laplacian
from . import loops
from .neighbors import Neighbors, listed_originals
from .ordering import locality_order, permuted
from .weights import paper_bandwidth, radii

PAPER_ETA = 1.01


@dataclass(frozen=True, eq=False)
class WeightedGraph:
    """A graph whose W is kept in locality order: its row i is the user's row ``order[i]``."""

    options: GraphOptions  # with the search that "auto" became
    lists: Neighbors | None  # None for the user's own W
    weights: sparse.csr_array
    order: Array
    shuffled: Array | None = None  # `shuffle_rows` of the features

    @classmethod
    def from_weights(
        cls, options: GraphOptions, lists: Neighbors | None, weights: sparse.csr_array
    ) -> Self:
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
        return row_sums(self.weights)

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

    def in_user_order(self) -> sparse.csr_array:
        weights = permuted(self.weights, self.rank)
        weights.sort_indices()
        return weights


AnyGraph = TypeVar("AnyGraph", bound=WeightedGraph)


def _hash_surroundings(weights: sparse.csr_array) -> Array:
    """Hash all that lies within two hops of each row, after Weisfeiler and Leman (1968)."""
    words = np.empty(weights.nnz, np.uint64)

    def fill(part: slice) -> None:
        words[part] = scramble(np.round(16 * np.log2(weights.data[part])).astype(np.int64))

    over_slices(fill, len(words), 1, 1 << 16)
    edges = sparse.csr_array((words, weights.indices, weights.indptr), weights.shape)
    hashes = np.ones(edges.shape[0], np.uint64)
    for _ in range(2):
        hashes = scramble(hashes + edges @ hashes)
    return hashes


def by_clusters(graph: AnyGraph) -> AnyGraph:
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
