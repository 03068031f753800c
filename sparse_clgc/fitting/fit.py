"""The result of a fit on one machine."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ..decision.conclusion import confidence_of
from ..decision.decide import Learnt
from ..runtime.threads import row_slices
from ..system import Array
from .diagnostics import summarise
from .infer import infer
from .local import LocalEngine
from .problem import Problem
from .restart import Restart
from .settings import Settings


@dataclass(frozen=True)
class Fit:
    problem: Problem
    scores: Array
    probabilities: Array
    confidence: Array
    reached: Array
    report: dict[str, Any]
    strength: Array  # the influence of all labels together on each row
    novelty: Array
    learnt: Learnt
    restart: Restart | None = None  # never saved
    threshold: float = 0.0  # the least confidence that an audit's promise covers

    @classmethod
    def of(cls, settings: Settings, problem: Problem, restart: Restart | None = None) -> "Fit":
        engine = LocalEngine(problem, restart)
        graph = problem.graph
        report = {"neighbors": graph.options.neighbors, "recall": graph.recall}
        inferred, learnt = infer(settings, engine)
        rows = engine.rows
        probabilities = _packed(rows.values)
        confidence = confidence_of(probabilities, rows.reached)
        return cls(
            engine.problem,
            rows.scores,
            probabilities,
            confidence,
            rows.reached,
            report | inferred,
            rows.strength,
            rows.novelty,
            learnt,
            engine.restart,
        )

    @classmethod
    def run(
        cls, settings: Settings, make_problem: Callable[[], Problem], restart: Restart | None = None
    ) -> "Fit":
        """A fit as users see it: timed from the search on, and with its warnings."""
        with settings.applied() as seconds:
            fit = cls.of(settings, make_problem(), restart)
        fit.report["seconds"] = seconds
        summarise(fit.report, fit.problem.labels, settings)
        return fit

    @property
    def classes(self) -> Array:
        return self.problem.labels.classes

    @property
    def codes(self) -> Array:
        """Each row's class, as a position in `classes`."""
        return self.probabilities.argmax(axis=1)


def _packed(columns: Array) -> Array:
    """The leading columns of an array, moved together within it. A copy would set the peak."""
    if columns.flags.c_contiguous or columns.base is None:
        return columns
    packed = columns.base.reshape(-1)[: columns.size].reshape(columns.shape)
    for rows in row_slices(*columns.shape):
        packed[rows] = columns[rows]
    return packed
