"""The record of a fit on one machine, whatever its task."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..core.runtime.threads import row_slices
from .problem import Problem
from .stacking.novelty import Novelty
from .stacking.sources.raters import Raters
from .stacking.stacker import Stacker


@dataclass(frozen=True)
class Promise:
    """The rows that an audit's promise covers, and what the audit found."""

    threshold: float  # the least confidence of a fitted row
    new_threshold: float  # and of a new row, which differs only in a model of an old format
    max_novelty: float | None  # the limit under which the audit was made
    of_class: int | None  # the position of the one class that the promise is about
    figures: dict[str, Any]
    counts: dict[str, Any]  # of each class, with an interval


@dataclass(frozen=True)
class Fit:
    """A problem with its answers, and with what is needed to answer for new rows."""

    problem: Problem
    values: Any  # each row's probabilities or its value, as an array or as `TopClasses`
    reached: Array  # whether a path leads from the row to a label
    answered: Array  # False where the answer is a mere guess
    report: dict[str, Any]  # for people to read: no answer depends on it
    stacker: Stacker
    uses_features: bool  # whether they can answer for a row that has no edges
    # The inputs of these names in a `RowBlock`. A new row gets the means of its neighbours'.
    graph_scores: Any
    reliance: Array
    weak_scores: Array | None = None
    # The rest is of classes alone.
    label_density: Any = None
    resolved: Any = None  # a `Resolved`
    scores: Any = None  # F, or a function that works it out
    confidence: Any = None
    novelty: Any = None
    novelty_model: Novelty | None = None
    raters: Raters | None = None
    promise: Promise | None = None  # of the last audit

    @property
    def classes(self) -> Array:
        return self.problem.labels.classes

    @cached_property
    def full_scores(self) -> Array:
        return self.scores() if callable(self.scores) else self.scores

    @cached_property
    def full_values(self) -> Array:
        return np.asarray(self.values)

    def chances(self, rows: Array, codes: Array) -> Array:
        """Return some classes' probabilities. `codes` has a row for each of the `rows`."""
        parts = row_slices(len(rows), len(self.classes))
        return np.vstack(
            [codes[:0], *(np.take_along_axis(self.values[rows[x]], codes[x], 1) for x in parts)]
        )

    @property
    def codes(self) -> Array:
        """Each row's class, as a position in `classes`."""
        return self.values.argmax(axis=1)
