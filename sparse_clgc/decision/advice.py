"""Sources that need no trusted label, and the rows that they pick to stand in for labels."""

from dataclasses import dataclass, field

import numpy as np

from ..runtime.arrays import Array
from .examples import Examples
from .pool import Scorer, Source
from .rows import Part


@dataclass(frozen=True)
class ByRow:
    """Scores that are known for the fitted rows alone."""

    scores: Array

    def __call__(self, part: Part) -> Array:
        return self.scores[part.keys]


@dataclass(frozen=True)
class Advice:
    models: dict[str, tuple[Scorer, float]] = field(default_factory=dict)  # each with its prior
    seeds: Array = field(default_factory=lambda: np.empty(0, int))  # are never tests, nor kept
    agreement: float | None = None

    def as_sources(self, examples: Examples) -> dict[str, Source]:
        return {
            x: Source(model, model(examples.rows), prior)
            for x, (model, prior) in self.models.items()
        }
