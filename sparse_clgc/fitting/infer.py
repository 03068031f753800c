"""The fit, from top to bottom, on one machine or on a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..decision.decide import Decision, Learnt
from ..decision.held_out import Folds
from ..decision.table import Part, Table, totals
from ..graph.laplacian import automatic_eta
from ..labels import Labels, Prior, labels_per_class
from ..methods.propagation import Formula, Scores, Totals
from ..runtime.memory import make_room
from ..runtime.messages import stage
from ..runtime.threads import serial_blas
from ..system import Array, Solution
from .diagnostics import check_convergence
from .equation import Equation
from .settings import Settings


class Engine(Table, Protocol):
    """A graph and its labels, wherever they are. Once solved, it is the `Table` of its rows."""

    labels: Labels
    given_graph: bool  # the user's own, and not built from the features

    def count_hops(self) -> Array:
        """Find the reached rows, and say how many are 0, 1, 2... edges from the nearest label."""

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        """Fill the table. It returns what the solver measured, and the name of its route."""


def infer(settings: Settings, engine: Engine) -> tuple[dict[str, Any], Learnt]:
    """Leave scores and probabilities in the engine's rows. It also returns the report."""
    labels, method = engine.labels, settings.method
    prior = Prior.of(settings.class_prior, labels)
    with stage("setup"):
        rows_by_hops = engine.count_hops()
        eta = resolve_eta(settings, labels, rows_by_hops)

    folds = None if method.learner else Folds.of(labels.effective)
    equation = Equation(settings, labels, prior.shares, eta, folds)
    solution, route = engine.solve(equation)
    check_convergence(solution, settings)
    with stage("solve"):
        column_totals = Totals(*totals(engine.read(_column_totals)))
        scores = _Scoring(method.formula, prior.shares, column_totals)

    with stage("decision"), serial_blas:
        decision = Decision(
            settings.decision,
            settings.feature_weight,
            settings.stages,
            labels,
            prior,
            scores,
            folds,
            method.pinned,
            engine.given_graph,
        )
        plan = decision.learn(engine)
    # Not before: the scores and the decision's sample together would set the peak memory.
    if not method.learner:
        with stage("solve"):
            make_room(8 * labels.n_rows * len(labels.classes))
            engine.write(partial(_write_scores, scores))
    with stage("decision"), serial_blas:
        decided, learnt = decision.apply(engine, plan)
    report = {
        "eta": eta,
        "unreached": labels.n_rows - int(rows_by_hops.sum()),
        "solver": route,
        "status": solution.status.name.lower(),
        "iterations": solution.iterations,
        "residuals": solution.residuals[: equation.n_own_columns].tolist(),
        "error": float(solution.errors.max()),
        "history": solution.history,
    }
    return report | decided, learnt


def resolve_eta(settings: Settings, labels: Labels, rows_by_hops: Array) -> float:
    if isinstance(settings.eta, str):
        return automatic_eta(rows_by_hops, labels_per_class(labels.tally), settings.power)
    return float(settings.eta)


@dataclass(frozen=True)
class _Scoring:
    """The method's formula, for CLGC Eq. 8, on any part."""

    formula: Formula
    prior: Array
    column_totals: Totals

    def __call__(self, part: Part) -> Scores:
        return self.formula(part.values, part.response, self.prior, self.column_totals)


def _column_totals(part: Part) -> Totals:
    return Totals.of(part.values, part.response)


def _write_scores(scoring: _Scoring, part: Part) -> None:
    scores = scoring(part)
    np.add(scores.centred, scores.offset, out=part.scores)
