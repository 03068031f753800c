"""The table that a run hands back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..fitting.fit import Fit
from ..system import Array

STATUSES = np.array(["given", "inferred", "uncertain", "unreached"], object)


def status_codes(given: Any, confidence: Array, reached: Array, min_confidence: float) -> Array:
    """Positions in STATUSES. The last two leave the label empty."""
    codes = np.where(reached, 1 + (confidence < min_confidence), 3)
    codes[given] = 0
    return codes


@dataclass(frozen=True)
class Result:
    ids: list[str] | None
    classes: Array
    codes: Array  # -1 where the label is left empty
    confidence: Array
    status: Array
    probabilities: Array | None

    @classmethod
    def of(
        cls, ids: list[str] | None, classes: Array, probabilities: Array, reached: Array,
        given: Any, min_confidence: float, keep_probabilities: bool,
    ) -> "Result":  # fmt: skip
        confidence = probabilities.max(axis=1) * reached
        status = status_codes(given, confidence, reached, min_confidence)
        codes = np.where(status < 2, probabilities.argmax(axis=1), -1)
        kept = probabilities if keep_probabilities else None
        return cls(ids, classes, codes, confidence, STATUSES[status], kept)

    @classmethod
    def of_fit(
        cls, fit: Fit, ids: list[str] | None, min_confidence: float,
        keep_probabilities: bool = False,
    ) -> "Result":  # fmt: skip
        return cls.of(
            ids, fit.classes, fit.probabilities, fit.reached, fit.problem.labels.rows,
            min_confidence, keep_probabilities,
        )  # fmt: skip

    def probability_columns(self) -> dict[str, Array]:
        if self.probabilities is None:
            return {}
        return {f"p_{name}": column for name, column in zip(self.classes, self.probabilities.T)}

    def counts(self) -> tuple[Array, Array]:
        """The rows in each class, and with each status."""
        classes = np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes))
        return classes, np.array([np.sum(self.status == name) for name in STATUSES])

    def columns(self, first_row: int = 0) -> dict[str, Array]:
        rows = np.arange(len(self.codes))
        return {
            "id": row_ids(self.ids, rows) if self.ids else first_row + rows,
            "label": np.append(self.classes.astype(object), [None])[self.codes],  # type: ignore[arg-type]
            "confidence": self.confidence,
            "status": self.status,
            **self.probability_columns(),
        }


def row_ids(ids: list[str] | None, rows: Array) -> Array:
    return rows if ids is None else np.array(ids, object)[rows]
