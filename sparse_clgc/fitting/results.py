"""The table that a run hands back."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..decision.conclusion import confidence_of
from ..labels import Labels, positions_among
from ..system import Array
from .fit import Fit

# All but the first two leave the label empty.
STATUSES = np.array(["given", "inferred", "uncertain", "unreached", "novel"], object)
GIVEN, INFERRED, UNCERTAIN, UNREACHED, NOVEL = range(len(STATUSES))


@dataclass(frozen=True)
class Delivery:
    """Which rows get their label, and which columns stand beside it."""

    min_confidence: float = 0.0
    max_novelty: float | None = None
    probabilities: bool = False

    def within_promise(self, fit: Fit) -> "Delivery":
        """Only the rows that the fit's audit covers, if it has had one."""
        return replace(self, min_confidence=max(self.min_confidence, fit.threshold))


@dataclass(frozen=True)
class Result:
    ids: list[Any] | None
    classes: Array
    guesses: Array  # each row's position in `classes`, whatever its status
    confidence: Array
    statuses: Array  # positions in STATUSES
    probabilities: Array | None
    novelty: Array | None

    @classmethod
    def of(
        cls,
        ids: list[Any] | None,
        classes: Array,
        probabilities: Array,
        reached: Array,
        novelty: Array | None,
        given: Any,
        delivery: Delivery,
    ) -> "Result":
        confidence = confidence_of(probabilities, reached)
        statuses = np.where(confidence < delivery.min_confidence, UNCERTAIN, INFERRED)
        statuses[~reached] = UNREACHED
        if delivery.max_novelty is None or novelty is None:
            novelty = None
        else:
            statuses[novelty > delivery.max_novelty] = NOVEL
        statuses[given] = GIVEN
        kept = probabilities if delivery.probabilities else None
        return cls(ids, classes, probabilities.argmax(axis=1), confidence, statuses, kept, novelty)

    @classmethod
    def of_fit(cls, fit: Fit, ids: list[Any] | None, delivery: Delivery) -> "Result":
        given, delivery = fit.problem.labels.rows, delivery.within_promise(fit)
        return cls.of(
            ids, fit.classes, fit.probabilities, fit.reached, fit.novelty, given, delivery
        )

    def audited(self, accepted: Array, checks: Labels) -> "Result":
        """Only `accepted` rows stay inferred, and the checked ones are as the person said."""
        statuses = np.where((self.statuses == INFERRED) & ~accepted, UNCERTAIN, self.statuses)
        names = list(dict.fromkeys([*self.classes.tolist(), *checks.classes.tolist()]))
        classes = np.array(names, object) if len(names) > len(self.classes) else self.classes
        guesses, confidence = self.guesses.copy(), self.confidence.copy()
        guesses[checks.rows] = positions_among(classes, checks.classes)[checks.codes]
        confidence[checks.rows] = 1.0
        statuses[checks.rows] = GIVEN
        return replace(
            self, classes=classes, guesses=guesses, confidence=confidence, statuses=statuses
        )

    @property
    def codes(self) -> Array:
        """-1 where the label is left empty."""
        return np.where(self.statuses <= INFERRED, self.guesses, -1)

    @property
    def status(self) -> Array:
        return STATUSES[self.statuses]

    def further_columns(self) -> dict[str, Array]:
        """Those that were asked for."""
        columns = {} if self.novelty is None else {"novelty": self.novelty}
        if self.probabilities is not None:
            columns |= {f"p_{name}": p for name, p in zip(self.classes, self.probabilities.T)}
        return columns

    def counts(self) -> tuple[Array, Array]:
        """The rows in each class, and with each status that can occur."""
        codes = self.codes
        n_statuses = NOVEL if self.novelty is None else len(STATUSES)
        in_class = np.bincount(codes[codes >= 0], minlength=len(self.classes))
        return in_class, np.bincount(self.statuses, minlength=n_statuses)

    def columns(self, first_row: int = 0) -> dict[str, Array]:
        rows = np.arange(len(self.guesses))
        return {
            "id": row_ids(self.ids, rows) if self.ids else first_row + rows,
            "label": np.append(self.classes.astype(object), [None])[self.codes],  # type: ignore[arg-type]
            "confidence": self.confidence,
            "status": self.status,
            **self.further_columns(),
        }


def row_ids(ids: list[Any] | None, rows: Array) -> Array:
    return rows if ids is None else np.array(ids, int if isinstance(ids[0], int) else object)[rows]
