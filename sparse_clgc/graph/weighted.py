"""The graph as the rest of the package sees it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.errors import InputError
from ..system import Array, inverse_permutation
from .neighbors import Neighbors
from .ordering import locality_order, permuted
from .space import Space


@dataclass(frozen=True)
class GraphOptions:
    """The parameters that make a graph, with their defaults."""

    n_neighbors: int = 10
    metric: str = "euclidean"
    affinity: str = "local"
    neighbors: str = "auto"

    @property
    def precomputed(self) -> bool:
        """Whether X holds distances or weights, and not features."""
        return "precomputed" in (self.metric, self.affinity)


@dataclass(frozen=True, eq=False)
class WeightedGraph:
    """W in locality order: its row i is the user's row ``order[i]``."""

    options: GraphOptions  # with the search that "auto" became
    lists: Neighbors | None  # None for the user's own W
    weights: sparse.csr_array
    order: Array

    @classmethod
    def of(
        cls, options: GraphOptions, lists: Neighbors | None, weights: sparse.csr_array
    ) -> "WeightedGraph":
        """From a W in the user's order."""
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
        """Where each of the user's rows is kept."""
        return inverse_permutation(self.order)

    @cached_property
    def degree(self) -> Array:
        return self.weights @ np.ones(self.n_rows)

    def in_user_order(self) -> sparse.csr_array:
        weights = permuted(self.weights, self.rank)
        weights.sort_indices()
        return weights

    def content(self) -> dict[str, Any]:
        """What a saved file holds of it."""
        lists = self.lists
        return {
            "n_neighbors": self.options.n_neighbors,
            "metric": self.options.metric,
            "affinity": self.options.affinity,
            "weights": self.weights,
            "order": self.order,
            "neighbors": lists and {**vars(lists), "space": lists.space and vars(lists.space)},
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "WeightedGraph":
        lists, weights, order = content["neighbors"], content["weights"], content["order"]
        if lists:
            lists = Neighbors(**{**lists, "space": lists["space"] and Space(**lists["space"])})
        n_rows = len(order)
        # The kernels do not check indices.
        sound = weights.shape == (n_rows, n_rows) and (np.sort(order) == np.arange(n_rows)).all()
        if lists:
            sound &= len(lists.indices) == n_rows and lists.indices.shape == lists.distances.shape
            sound &= lists.indices.min() >= -1 and lists.indices.max() < n_rows
        if not sound:
            raise InputError("the parts of its graph do not match")
        search = lists.search if lists else "precomputed"
        options = GraphOptions(
            content["n_neighbors"], content["metric"], content["affinity"], search
        )
        return cls(options, lists, weights, order)
