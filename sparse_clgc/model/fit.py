"""The record of a fit on one machine, whatever its task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..decision.learnt import Learnt
from ..runtime.arrays import Array
from ..runtime.threads import row_slices
from .local import Restart
from .problem import Problem


@dataclass(frozen=True)
class Fit:
    problem: Problem
    values: Any  # a row's probabilities, or its value: an array, or `Likeliest` classes
    reached: Array
    report: dict[str, Any]
    learnt: Learnt
    # What a row passes to a new one beside it, where that is not its `values`.
    carried: Array | None = None
    # The rest is of classes alone.
    scores: Any = None  # F, or a function that works it out
    confidence: Any = None
    strength: Any = None  # the influence of all labels together on each row
    novelty: Any = None
    threshold: float = 0.0  # the least confidence that an audit's promise covers
    restart: Restart | None = None  # never saved

    @property
    def classes(self) -> Array:
        return self.problem.labels.classes

    @cached_property
    def full_scores(self) -> Array:
        return self.scores() if callable(self.scores) else self.scores

    @cached_property
    def full_values(self) -> Array:
        return np.asarray(self.values)

    @property
    def answered(self) -> Array:
        """False where the answer is a guess."""
        by_attributes = self.report.get("attributes_answer")
        return np.broadcast_to(True, len(self.reached)) if by_attributes else self.reached

    def chances(self, rows: Array, codes: Array) -> Array:
        """The probabilities of some classes, with a row of `codes` for each of the `rows`."""
        parts = row_slices(len(rows), len(self.classes))
        return np.vstack(
            [codes[:0], *(np.take_along_axis(self.values[rows[x]], codes[x], 1) for x in parts)]
        )

    @property
    def codes(self) -> Array:
        """Each row's class, as a position in `classes`."""
        return self.values.argmax(axis=1)
