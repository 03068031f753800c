"""What every neighbour search offers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...system import Array, Matrix
from ..neighbors import Lists
from ..space import Space
from ..weighted import WeightedGraph


@dataclass(frozen=True)
class Corpus:
    """The points of a graph, among which new points look for neighbours."""

    space: Space
    points: Matrix
    graph: WeightedGraph

    @cached_property
    def eligible(self) -> Array:
        """The rows that can be anyone's neighbour."""
        is_original = self.graph.originals == np.arange(self.graph.n_rows)
        is_original |= self.graph.coordinates is None  # format 1 let each copy be a neighbour
        return np.flatnonzero(is_original & self.space.has_direction(self.points))


class Search(Protocol):
    @property
    def name(self) -> str:
        """As `report_` and saved files spell it."""

    @property
    def precision(self) -> type:
        """The type of the points that it takes."""

    def among(self, space: Space, points: Matrix, k: int, seed: int) -> tuple[Lists, float]:
        """Each point's neighbours among the others, and the recall."""

    def query(self, corpus: Corpus, queries: Matrix, k: int) -> Lists:
        """The neighbours of new points in the corpus."""

    def link(self, corpus: Corpus, lists: Lists, queries: Matrix) -> tuple[Lists, Lists]:
        """The corpus's `lists` once the queries have joined it, and their neighbours in it."""
