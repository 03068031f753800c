"""The `Graph` record."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.archive import PathLike, write_archive
from ..system import Array, inverse_permutation
from .neighbors import Neighbors
from .ordering import locality_order, permuted
from .space import Space


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """Neighbours and weights, built once by `build_graph`. It goes wherever X goes.

    Attributes
    ----------
    weights : scipy.sparse.csr_array of shape (n_rows, n_rows)
        A copy of the symmetric W, in the user's row order.
    n_rows : int
    n_neighbors, metric, affinity, neighbors
        What it was built with. "auto" has become "exact" or "approximate".
    recall : float or None
        The share of true neighbours found, estimated on a sample; None if none were searched.
    """

    n_neighbors: int
    metric: str
    affinity: str
    _found: Neighbors | None
    _weights: sparse.csr_array  # in locality order
    _order: Array

    @classmethod
    def _from_weights(
        cls, k: int, metric: str, affinity: str, found: Neighbors | None, weights: sparse.csr_array
    ) -> "Graph":
        order = locality_order(weights)
        return cls(k, metric, affinity, found, permuted(weights, order), order)

    def save(self, path: PathLike) -> None:
        """Write the graph to one .npz file that `load` reads."""
        write_archive(path, {"kind": "Graph", "graph": self._content()})

    def _content(self) -> dict[str, Any]:
        found = self._found
        return {
            "n_neighbors": self.n_neighbors,
            "metric": self.metric,
            "affinity": self.affinity,
            "weights": self._weights,
            "order": self._order,
            "neighbors": found and {**vars(found), "space": found.space and vars(found.space)},
        }

    @classmethod
    def _from_content(cls, content: dict[str, Any]) -> "Graph":
        found, weights, order = content["neighbors"], content["weights"], content["order"]
        if found:
            found = Neighbors(**{**found, "space": found["space"] and Space(**found["space"])})
        n_rows = len(order)
        # The kernels do not check indices.
        sound = weights.shape == (n_rows, n_rows) and (np.sort(order) == np.arange(n_rows)).all()
        if found:
            sound &= len(found.indices) == n_rows and found.indices.shape == found.distances.shape
            sound &= found.indices.min() >= -1 and found.indices.max() < n_rows
        if not sound:
            raise ValueError("the parts of its graph do not match")
        return cls(
            content["n_neighbors"], content["metric"], content["affinity"], found, weights, order
        )

    def _check_features(self, X: Any) -> None:
        center = np.shape(self._found.space.center) if self._found and self._found.space else ()
        if X.shape[0] != self.n_rows or center not in ((), X.shape[1:]):
            raise ValueError(f"{self!r} was not built from this X, of shape {X.shape}.")

    @property
    def weights(self) -> sparse.csr_array:
        weights = permuted(self._weights, self._rank)
        weights.sort_indices()
        return weights

    @property
    def n_rows(self) -> int:
        return len(self._order)

    @property
    def neighbors(self) -> str:
        return self._found.search if self._found else "precomputed"

    @property
    def recall(self) -> float | None:
        return self._found.recall if self._found else None

    @cached_property
    def _rank(self) -> Array:
        return inverse_permutation(self._order)

    @cached_property
    def _degree(self) -> Array:
        return self._weights @ np.ones(self.n_rows)

    def __repr__(self) -> str:
        edges = self._weights.nnz // 2
        return f"Graph({self.n_rows:,} rows, {edges:,} edges, affinity={self.affinity!r})"
