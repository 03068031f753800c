"""What differs between classes, real values and several labels a row; and the one fit function."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.threads import row_slices
from ..inputs.labels import Labels, check_length, read_labels
from ..inputs.parameters import Settings
from .classes import infer
from .diagnostics import warn_of_doubts
from .fit import Fit
from .local import LocalEngine, WideEngine
from .problem import Problem, check_fit_size, checked_labels, keeps_top_classes
from .stacking.answers import class_scores
from .stacking.probabilities import as_probabilities, top_probability
from .stacking.rows import RowBlock
from .stacking.stacker import Stacker
from .stacking.top_classes import TopClasses
from .value_fits import fit_label_sets, regress
from .values import Values, read_label_sets, read_values
from .weak_scores import weigh_weak_labels


class Task(Protocol):
    """What an estimator predicts: classes, real values or sets of labels."""

    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Any:
        """Read y as `Labels` or `Values`, checked to be enough for a fit."""

    def solve(self, settings: Settings, problem: Problem) -> Fit: ...

    def values(self, fit: Fit, stacker: Stacker, rows: RowBlock) -> Array:
        """Give a stacker's answer for any rows, in the form of the fit's `values`."""

    def answers(self, fit: Fit, values: Array) -> Array:
        """Turn values into what `predict` returns."""

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        """Score answers on the rows where y is known."""


class Classes:
    """The task of one class a row."""

    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Labels:
        return checked_labels(settings, y, sample_weight)

    def solve(self, settings: Settings, problem: Problem) -> Fit:
        weak, labels = weigh_weak_labels(problem, settings.feature_weight != 0)
        kind = WideEngine if keeps_top_classes(settings, labels) else LocalEngine
        engine = kind(problem, labels, weak.scores)
        labeller, report, has_scores, resolved = infer(settings, engine, problem.labels, weak)
        answers, values = engine.answers, _packed(engine.answers.probabilities)
        return Fit(
            engine.problem,
            values,
            engine.rows.reached,
            answers.answered,
            report,
            labeller.stacker,
            report["features_answer"],
            answers.graph_scores,
            answers.reliance,
            weak.scores,
            answers.label_density,
            resolved=resolved,
            scores=answers.scores if has_scores else partial(solve_scores, settings, problem),
            confidence=top_probability(values, answers.answered),
            novelty=answers.novelty,
            novelty_model=labeller.novelty,
            raters=weak.raters,
        )

    def values(self, fit: Fit, stacker: Stacker, rows: RowBlock) -> Array:
        probabilities = as_probabilities(class_scores(stacker, rows))
        if not stacker.fallback.by_source:
            probabilities[rows.degree == 0] = fit.resolved.shares
        return probabilities

    def answers(self, fit: Fit, values: Array) -> Array:
        return fit.classes[values.argmax(axis=1)]

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        labels = read_labels(y, settings.unlabeled, weights)
        check_length(labels.n_rows, len(answers))
        if not len(labels.rows):
            raise InputError(
                "y has no labels to score against. In cross-validation, use LabeledKFold."
            )
        right = answers[labels.rows].astype(object) == labels.classes[labels.codes].astype(object)
        return float(np.average(right, weights=labels.weights))


class RealValues:
    """The task of regression."""

    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Values:
        return read_values(y)

    def solve(self, settings: Settings, problem: Problem) -> Fit:
        return regress(settings, problem)

    def values(self, fit: Fit, stacker: Stacker, rows: RowBlock) -> Array:
        return stacker(rows)

    def answers(self, fit: Fit, values: Array) -> Array:
        return values[:, 0]

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        from sklearn.metrics import r2_score

        truth = read_values(y)
        found, weights = truth.select(answers, weights)
        return float(r2_score(truth.shares, found, sample_weight=weights))


class LabelSets(RealValues):
    """The task of several labels a row. A label's score is its log-odds."""

    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Values:
        return read_label_sets(y)

    def solve(self, settings: Settings, problem: Problem) -> Fit:
        return fit_label_sets(settings, problem)

    def values(self, fit: Fit, stacker: Stacker, rows: RowBlock) -> Array:
        return expit(stacker(rows))

    def answers(self, fit: Fit, values: Array) -> Array:
        return (values > 0.5).astype(int)

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        truth = read_label_sets(y, fit.classes)
        found, weights = truth.select(answers, weights)
        right = (np.isnan(truth.shares) | (truth.shares == found)).all(axis=1)
        return float(np.average(right, weights=weights))


TASKS: dict[str, Task] = {
    "classes": Classes(),
    "regression": RealValues(),
    "multilabel": LabelSets(),
}


def run_fit(settings: Settings, get_problem: Callable[[], Problem]) -> Fit:
    """Run a fit as users see it: timed from the preparation on, and with its warnings."""
    with settings.applied() as seconds:
        fit = solve_problem(settings, get_problem())
    fit.report["seconds"] = seconds
    warn_of_doubts(fit.report, fit.problem.labels, settings)
    return fit


def solve_problem(settings: Settings, problem: Problem) -> Fit:
    """Fit a problem, without timing or warnings."""
    fit = TASKS[settings.method.task].solve(settings, problem)
    graph, treatments = problem.graph, problem.schema.treatments
    fit.report.update(
        neighbors=graph.options.neighbors, recall=graph.recall, preparation=treatments
    )
    return fit


def solve_scores(settings: Settings, problem: Problem) -> Array:
    """Solve for the method's own F, for a fit that has not kept it."""
    settings = replace(settings, decision="argmax")
    check_fit_size(settings, problem.labels, 0)
    with settings.applied():
        return solve_problem(settings, problem).scores


def _packed(columns: Any) -> Any:
    """Move the leading columns of an array together, within it.

    A copy would set the peak memory.
    """
    if isinstance(columns, TopClasses) or columns.flags.c_contiguous or columns.base is None:
        return columns
    packed = columns.base.reshape(-1)[: columns.size].reshape(columns.shape)
    for rows in row_slices(*columns.shape):
        packed[rows] = columns[rows]
    return packed
