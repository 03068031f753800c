"""A source whose scores are worked out for all fitted rows at once, and kept with the rows.

A new row gets the mean of its neighbours' scores.
"""

from dataclasses import dataclass

from ...runtime.arrays import Array
from ..rows import RowBlock


@dataclass(frozen=True)
class StoredScores:
    place: int | None = None  # among a block's `weak_scores`, or None for its `graph_scores`

    def __call__(self, rows: RowBlock) -> Array:
        return rows.graph_scores if self.place is None else rows.weak_scores[:, self.place]

    def for_classes(self, classes: Array) -> "StoredScores":
        return self  # the block has only those columns
