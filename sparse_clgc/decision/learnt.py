"""What a fit keeps of its decision, for new rows and for `explain`."""

from dataclasses import dataclass
from typing import Any

from ..runtime.arrays import Array
from ..runtime.messages import InputError, option
from .confidence import Calibration, as_probabilities, certainty, set_confidence
from .novelty import Novelty
from .pool import Pool, Scorer
from .rows import Part


@dataclass(frozen=True)
class Learnt:
    models: dict[str, Scorer]  # of the sources, but for the solve
    pool: Pool
    by_features: Pool | None  # for rows that the graph says nothing of
    calibration: Calibration | None = None  # of that
    novelty: Novelty | None = None

    def describe(self, given_graph: bool) -> dict[str, Any]:
        """As `report_` has it."""
        answers = self.by_features is not None
        return {
            "feature_weight": self.pool.feature_weight,
            "features_answer": answers,
            "attributes_answer": answers and given_graph,
        }

    def feature_scores(self, coordinates: Array) -> Array:
        if self.by_features is None:
            raise InputError(
                "This model's graph is your own and its features played no part, so predict needs "
                "the weights from each new row to the fitted rows. Or fit with "
                f"{option('feature_weight', 'auto')}."
            )
        return self.by_features(self.models, as_part(coordinates))

    def probabilities(self, coordinates: Array) -> Array:
        """By the features alone."""
        probabilities = as_probabilities(self.feature_scores(coordinates))
        assert self.calibration
        set_confidence(probabilities, self.calibration(certainty(probabilities)))
        return probabilities


def as_part(coordinates: Array) -> Part:
    return Part.create(len(coordinates), coordinates=coordinates)
