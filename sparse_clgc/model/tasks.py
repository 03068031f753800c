"""What differs between classes, real values and several labels a row; and the one fit function."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Protocol

import numpy as np
from scipy.special import expit

from ..decision.advice import ByRow
from ..decision.confidence import top_probability
from ..decision.learnt import as_part
from ..decision.likeliest import Likeliest
from ..labels import Labels, check_length, read_labels
from ..runtime.arrays import Array
from ..runtime.messages import InputError
from ..runtime.parameters import Settings
from ..runtime.threads import row_slices, using_threads
from .advising import advise
from .classes import infer
from .columns import fit_label_sets, regress
from .diagnostics import check_new_rows, warn_of_guesses
from .fit import Fit
from .local import LocalEngine, Restart, WideEngine, move_among_copies
from .prediction import Placed, is_fitted_graph, locate
from .problem import Problem, check_fit_size, checked_labels, keeps_likeliest
from .values import Values, read_label_sets, read_values


class Task(Protocol):
    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Any:
        """y as `Labels` or `Values`, checked to be enough for a fit."""

    def solve(self, settings: Settings, problem: Problem, restart: Restart | None) -> Fit: ...

    def extrapolate(self, fit: Fit, placed: Placed | None, coordinates: Array | None) -> Array:
        """The `values` of new rows, from their neighbours, their features or both."""

    def answers(self, fit: Fit, values: Array) -> Array:
        """What `predict` gives for those."""

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        """On the rows where y is known."""


class Classes:
    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Labels:
        return checked_labels(settings, y, sample_weight)

    def solve(self, settings: Settings, problem: Problem, restart: Restart | None) -> Fit:
        advice, labels = advise(problem)
        may_move = settings.decision == "auto" and not settings.method.learner
        moved = move_among_copies(problem.graph, labels) if may_move and not problem.hints else None
        kind = WideEngine if keeps_likeliest(settings, labels) else LocalEngine
        engine = kind(problem, restart, moved or labels)
        report, learnt = infer(settings, engine, problem.labels, advice)
        # Advice that is held row by row is worked out again where it is needed.
        models = {x: model for x, model in learnt.models.items() if not isinstance(model, ByRow)}
        rows, values = engine.rows, _packed(engine.rows.values)
        return Fit(
            engine.problem,
            values,
            rows.reached,
            report,
            replace(learnt, models=models),
            scores=rows.scores
            if engine.keeps_scores and not moved
            else partial(solve_scores, settings, problem),
            confidence=top_probability(values, rows.reached | report["attributes_answer"]),
            strength=rows.strength,
            novelty=rows.novelty,
            restart=engine.restart,
        )

    def extrapolate(self, fit: Fit, placed: Placed | None, coordinates: Array | None) -> Array:
        if placed is None:
            assert coordinates is not None
            return fit.learnt.probabilities(coordinates)
        probabilities = placed.average(fit.values)
        if coordinates is not None and (weight := fit.report["feature_weight"]):
            probabilities += weight * (fit.learnt.probabilities(coordinates) - probabilities)
        probabilities += (1 - placed.trust[:, None]) * (1 / len(fit.classes) - probabilities)
        probabilities[placed.edges.sum(axis=1) == 0] = fit.report["class_prior"]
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
    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Values:
        return read_values(y)

    def solve(self, settings: Settings, problem: Problem, restart: Restart | None) -> Fit:
        return regress(settings, problem)

    def extrapolate(self, fit: Fit, placed: Placed | None, coordinates: Array | None) -> Array:
        assert fit.carried is not None
        learnt = fit.learnt
        usual = fit.carried[:: 1 + len(fit.carried) // 100_000].mean(axis=0)
        if placed is None:
            assert coordinates is not None
            if learnt.by_features:
                return learnt.feature_scores(coordinates)
            return np.tile(usual, (len(coordinates), 1))
        offsets = placed.shares @ (fit.carried[placed.neighbors] - usual)
        scores = usual + offsets * placed.trust[:, None]
        if coordinates is None:
            return scores
        return scores + learnt.pool.without_graph()(learnt.models, as_part(coordinates))

    def answers(self, fit: Fit, values: Array) -> Array:
        return values[:, 0]

    def score(self, settings: Settings, fit: Fit, answers: Array, y: Any, weights: Any) -> float:
        from sklearn.metrics import r2_score

        truth = read_values(y)
        found, weights = truth.select(answers, weights)
        return float(r2_score(truth.shares, found, sample_weight=weights))


class LabelSets(RealValues):
    """A label's score is its log-odds."""

    def read(self, settings: Settings, y: Any, sample_weight: Any = None) -> Values:
        return read_label_sets(y)

    def solve(self, settings: Settings, problem: Problem, restart: Restart | None) -> Fit:
        return fit_label_sets(settings, problem)

    def extrapolate(self, fit: Fit, placed: Placed | None, coordinates: Array | None) -> Array:
        return expit(super().extrapolate(fit, placed, coordinates))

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


def run_fit(
    settings: Settings, make_problem: Callable[[], Problem], restart: Restart | None = None
) -> Fit:
    """A fit as users see it: timed from the preparation on, and with its warnings."""
    with settings.applied() as seconds:
        fit = solve_problem(settings, make_problem(), restart)
    fit.report["seconds"] = seconds
    warn_of_guesses(fit.report, fit.problem.labels, settings)
    return fit


def solve_problem(settings: Settings, problem: Problem, restart: Restart | None = None) -> Fit:
    fit = TASKS[settings.method.task].solve(settings, problem, restart)
    graph, treatments = problem.graph, problem.schema.treatments
    fit.report.update(
        neighbors=graph.options.neighbors, recall=graph.recall, preparation=treatments
    )
    return fit


def solve_scores(settings: Settings, problem: Problem) -> Array:
    """The method's own F, for a fit that has not kept it."""
    settings = replace(settings, decision="argmax")
    check_fit_size(settings, problem.labels, 0)
    with settings.applied():
        return solve_problem(settings, problem).scores


def predict_values(settings: Settings, fit: Fit, X: Any) -> tuple[Array, Array]:
    """For the user's new rows, and whether a label has any bearing on each."""
    if is_fitted_graph(X, fit.problem):
        values, reached = np.array(fit.values), fit.answered
    else:
        with using_threads(settings.n_jobs):
            placed, coordinates = locate(settings, fit.problem, X)
            values = TASKS[settings.method.task].extrapolate(fit, placed, coordinates)
        reached = np.ones(len(values), bool) if placed is None else placed.reached(fit.answered)
        values = values if placed is None else placed.keep_fitted(values, fit.values)
    check_new_rows(reached)
    return values, reached


def _packed(columns: Any) -> Any:
    """The leading columns of an array, moved together within it. A copy would set the peak."""
    if isinstance(columns, Likeliest) or columns.flags.c_contiguous or columns.base is None:
        return columns
    packed = columns.base.reshape(-1)[: columns.size].reshape(columns.shape)
    for rows in row_slices(*columns.shape):
        packed[rows] = columns[rows]
    return packed
