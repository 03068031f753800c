"""What every neighbour search offers, and how its recall is measured."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, Matrix, squared_norms
from ...runtime.errors import option, warn
from ...runtime.threads import serial_blas
from ..neighbors import Lists
from ..space import Space
from ..weighted import WeightedGraph
from .cells import Cells
from .postings import Postings

_SHORTFALL = 0.1  # of the recall, under what was aimed at


@dataclass(frozen=True)
class Targets:
    """Some rows' points, with what a search among them derives once."""

    rows: Array
    points: Matrix

    @classmethod
    def select(cls, points: Matrix, rows: Array) -> "Targets":
        return cls(rows, points if len(rows) == points.shape[0] else points[rows])

    @cached_property
    def squared_norms(self) -> Array:
        return squared_norms(self.points)

    @cached_property
    def inverted_index(self) -> sparse.csr_array:
        """For each feature of sparse points, the points that have it."""
        return sparse.csr_array(self.points.T)

    @cached_property
    def postings(self) -> Postings:
        """The same as `inverted_index`, in the order in which a search may read a part of it."""
        return Postings.build(self.points)

    @cached_property
    def tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(self.points, balanced_tree=False)


@dataclass(frozen=True)
class Corpus:
    """The points of a graph, among which new points look for neighbours."""

    space: Space
    points: Matrix
    graph: WeightedGraph
    efforts: dict[int, int] = field(default_factory=dict)  # the probes or depth of a query, by k

    @cached_property
    def eligible(self) -> Array:
        """The rows that can be anyone's neighbour."""
        is_original = self.graph.originals == np.arange(self.graph.n_rows)
        return np.flatnonzero(is_original & self.space.has_direction(self.points))

    @cached_property
    def targets(self) -> Targets:
        return Targets.select(self.points, self.eligible)

    @cached_property
    def cells(self) -> Cells:
        """The fit's own cells of dense points, or new ones if it had none."""
        rows, lists = self.eligible, self.graph.lists
        if lists and lists.cells is not None:
            return Cells.from_numbers(self.points, rows, lists.cells[rows])
        with serial_blas:
            cells = Cells.cluster(self.targets.points, 0)
        return replace(cells, order=rows[cells.order].astype(np.int32))

    @cached_property
    def centers(self) -> Targets:
        return Targets(np.arange(len(self.cells.centers)), self.cells.centers)


class Found(NamedTuple):
    """The result of a search."""

    lists: Lists
    recall: float
    cells: Array | None = None  # as in `Neighbors`


class Search(Protocol):
    """A way of finding each point's nearest neighbours."""

    @property
    def name(self) -> str:
        """The search's name, as `report_` and saved files spell it."""

    @property
    def precision(self) -> type:
        """The type of the points that it takes."""

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> Found:
        """Return each point's neighbours among the others."""

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """Return the neighbours of new points in the corpus."""

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        """Return the corpus's `lists` once the queries have joined it, and the queries' own."""


def measure_recall(found: Array, truth: Array) -> float:
    """Return the share of true neighbours found.

    It goes by distance, so ties do not count against it.
    """
    exists = np.isfinite(truth)
    farthest = np.where(exists, truth, 0).max(axis=1, keepdims=True)
    hits = exists & (found <= farthest * (1 + 1e-5))
    return float(hits.sum() / exists.sum()) if exists.any() else 1.0


def warn_if_low(recall: float, aim: float, cure: str) -> None:
    """Warn if the recall is well under its aim."""
    if recall < aim - _SHORTFALL:
        warn(
            f"The approximate search found only {recall:.0%} of the true neighbours (its recall). "
            f"{cure}, raise {option('n_neighbors')}, or reduce the features, say by PCA."
        )
