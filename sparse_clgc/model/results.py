"""The table that a run hands back."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..inputs.labels import Labels, positions_among, with_more_classes
from ..inputs.statuses import STATUS_WORDS
from ..inputs.unknown import are_no_answers
from .fit import Fit, Promise
from .new_rows import Prediction
from .stacking.probabilities import top_probability

# All but the first two leave the label empty.
STATUSES = np.array(STATUS_WORDS, object)
GIVEN, INFERRED, UNCERTAIN, UNREACHED, NOVEL = range(len(STATUSES))


@dataclass(frozen=True)
class Acceptance:
    """The limits within which a row gets its label, and whether probabilities stand beside it."""

    min_confidence: float = 0.0
    max_novelty: float | None = None
    probabilities: bool = False

    def under(self, promise: Promise | None) -> "Acceptance":
        """Add the limit on novelty under which an audit was made, if it had one."""
        limits = [self.max_novelty, promise.max_novelty if promise else None]
        return replace(self, max_novelty=min((x for x in limits if x is not None), default=None))


@dataclass(frozen=True)
class Result:
    """Each row's class, confidence and status, as they are written out."""

    ids: list[Any] | None
    classes: Array
    guesses: Array  # each row's position in `classes`, whatever its status
    confidence: Array
    statuses: Array  # positions in STATUSES
    probabilities: Array | None
    novelty: Array | None

    @classmethod
    def judge(
        cls,
        ids: list[Any] | None,
        classes: Array,
        probabilities: Array,
        reached: Array,
        novelty: Array | None,
        given: Any,
        acceptance: Acceptance,
    ) -> "Result":
        confidence = top_probability(probabilities, reached)
        statuses = np.where(confidence < acceptance.min_confidence, UNCERTAIN, INFERRED)
        statuses[~reached] = UNREACHED
        if acceptance.max_novelty is None or novelty is None:
            novelty = None
        else:
            statuses[novelty > acceptance.max_novelty] = NOVEL
        statuses[given] = GIVEN
        kept = np.asarray(probabilities) if acceptance.probabilities else None
        return cls(ids, classes, probabilities.argmax(axis=1), confidence, statuses, kept, novelty)

    def promised(self, promise: Promise, new: Prediction | None = None) -> "Result":
        """Make the rows uncertain that an audit's promise is about, and does not cover."""
        is_covered = self.confidence >= (promise.new_threshold if new else promise.threshold)
        for lacks in new.lacks.values() if new else ():
            is_covered &= ~lacks
        if promise.of_class is not None:
            is_covered |= self.guesses != promise.of_class
        is_doubted = (self.statuses == INFERRED) & ~is_covered
        return replace(self, statuses=np.where(is_doubted, UNCERTAIN, self.statuses))

    def checked(self, checks: Labels) -> "Result":
        """Label the checked rows as the person did.

        A check such as "unsure" is no label, and leaves its row uncertain.
        """
        statuses = self.statuses.copy()
        statuses[checks.rows] = UNCERTAIN
        is_class = ~are_no_answers(checks.classes, self.classes)
        is_label = is_class[checks.codes]
        rows, named = checks.rows[is_label], checks.classes[checks.codes[is_label]]
        classes = with_more_classes(self.classes, checks.classes[is_class])
        guesses, confidence = self.guesses.copy(), self.confidence.copy()
        guesses[rows] = positions_among(classes, named)
        confidence[rows] = 1.0
        statuses[rows] = GIVEN
        return replace(
            self, classes=classes, guesses=guesses, confidence=confidence, statuses=statuses
        )

    @property
    def codes(self) -> Array:
        """Each row's position in `classes`, or -1 where its label is left empty."""
        return np.where(self.statuses <= INFERRED, self.guesses, -1)

    @property
    def status(self) -> Array:
        return STATUSES[self.statuses]

    def further_columns(self) -> dict[str, Array]:
        """Return the columns of novelty and of probabilities, if they were asked for."""
        columns = {} if self.novelty is None else {"novelty": self.novelty}
        if self.probabilities is not None:
            columns |= {f"p_{name}": p for name, p in zip(self.classes, self.probabilities.T)}
        return columns

    def obs_columns(self, key: str) -> dict[str, Any]:
        """Make the columns for an AnnData's obs, whose names start with `key`."""
        import pandas as pd

        def categorical(codes: Array, names: Array) -> Any:
            # pandas 3 would make nullable strings of text, which anndata refuses to write.
            kind = object if names.dtype.kind in "OU" else None
            return pd.Categorical.from_codes(codes, pd.Index(names, dtype=kind))

        statuses, codes = np.unique(self.statuses, return_inverse=True)
        others = {"confidence": self.confidence, "status": categorical(codes, STATUSES[statuses])}
        named = {f"{key}_{name}": x for name, x in (others | self.further_columns()).items()}
        return {key: categorical(self.codes, self.classes), **named}

    def summary(self) -> dict[str, Any]:
        return summarize_counts(self.classes, *self.counts())

    def counts(self) -> tuple[Array, Array]:
        """Count the rows in each class, and those with each status that can occur."""
        codes = self.codes
        n_statuses = NOVEL if self.novelty is None else len(STATUSES)
        in_class = np.bincount(codes[codes >= 0], minlength=len(self.classes))
        return in_class, np.bincount(self.statuses, minlength=n_statuses)

    def columns(self, first_row: int = 0) -> dict[str, Array]:
        """Make the table. `guess` has the model's answer even where `label` is left empty."""
        rows = np.arange(len(self.guesses))
        names = np.append(self.classes.astype(object), [None])  # type: ignore[arg-type]
        return {
            "id": row_ids(self.ids, rows) if self.ids else first_row + rows,
            "label": names[self.codes],
            "confidence": self.confidence,
            "status": self.status,
            "guess": names[np.where(self.statuses == UNREACHED, -1, self.guesses)],
            **self.further_columns(),
        }


@dataclass(frozen=True)
class ValueResult:
    """The counterpart of `Result` for the tasks whose answers are not classes."""

    ids: list[Any] | None
    answers: dict[str, Array]
    statuses: Array
    further: dict[str, Array] = field(default_factory=dict)

    def columns(self) -> dict[str, Array]:
        ids = row_ids(self.ids, np.arange(len(self.statuses)))
        return {"id": ids, **self.answers, "status": STATUSES[self.statuses], **self.further}

    def summary(self) -> dict[str, Any]:
        counts = {
            STATUSES[x]: int(np.sum(self.statuses == x)) for x in (GIVEN, INFERRED, UNREACHED)
        }
        return {"rows": len(self.statuses), **counts}


def judge_rows(
    fit: Fit, ids: list[Any] | None, acceptance: Acceptance, new: Prediction | None = None
) -> Any:
    """Make the result for the fitted rows, or for the `new` ones."""
    labels = fit.problem.labels
    values, reached, novelty = new[:3] if new else (fit.values, fit.answered, fit.novelty)
    given = [] if new else labels.rows if isinstance(labels, Labels) else labels.complete
    if isinstance(labels, Labels):
        acceptance = acceptance.under(fit.promise)
        result = Result.judge(ids, fit.classes, values, reached, novelty, given, acceptance)
        return result.promised(fit.promise, new) if fit.promise else result
    statuses = np.where(reached, INFERRED, UNREACHED)
    statuses[given] = GIVEN
    name, answers, further = "value", values[:, 0].astype(object), {}
    if fit.classes is not None:
        names = fit.classes.astype(str)
        name, answers = (
            "labels",
            np.array(["|".join(names[x > 0.5]) or "[]" for x in values], object),
        )
        further = {f"p_{x}": p for x, p in zip(names, values.T) if acceptance.probabilities}
    answers[~reached] = None
    return ValueResult(ids, {name: answers}, statuses, {"guess": answers} | further)


def summarize_counts(classes: Array, counts: Array, statuses: Any) -> dict[str, Any]:
    """Make the summary of a run from its counts by class and by status."""
    return {
        "rows": int(sum(statuses)),
        "classes": dict(zip(map(str, classes), counts.tolist())),
        **dict(zip(STATUSES, map(int, statuses))),
    }


def row_ids(ids: list[Any] | None, rows: Array) -> Array:
    """Return the ids of some rows, which are their numbers if the data has no ids."""
    return rows if ids is None else np.array(ids, int if isinstance(ids[0], int) else object)[rows]
