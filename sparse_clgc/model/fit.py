"""The record of a fit on one machine, whatever its task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ..decision.learnt import Learnt
from ..runtime.arrays import Array
from .local import Restart
from .problem import Problem


@dataclass(frozen=True)
class Fit:
    problem: Problem
    values: Array  # a row's probabilities, or its value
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

    @property
    def answered(self) -> Array:
        """False where the answer is a guess."""
        return self.reached | self.report.get("attributes_answer", False)

    @property
    def codes(self) -> Array:
        """Each row's class, as a position in `classes`."""
        return self.values.argmax(axis=1)
