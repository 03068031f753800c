"""Choose k, p, μ and η on held-out labels, and keep the defaults unless they clearly lose."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ..core.graph.build import graph_from_neighbors
from ..core.runtime.arrays import Array
from ..core.runtime.progress import progress, stage
from ..estimators import Model, with_fit
from ..inputs.data_graph import DataGraph
from ..inputs.messages import recording
from ..inputs.parameters import Settings
from ..model.classes import resolve_eta
from ..model.diagnostics import warn_of_doubts
from ..model.fit import Fit
from ..model.local import LocalEngine
from ..model.problem import Problem, checked_labels, make_problem
from ..model.tasks import solve_problem
from .carried import Inputs, gather_inputs
from .folds import assign_folds, hold_out

Changes = dict[str, Any]

# A change must win by this many standard deviations of a paired sign test.
_CLEAR = 1.7
# The one search is for this many times the model's own neighbours.
_WIDEST = 4


def tune(
    model: Model,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    n_splits: int = 5,
    graph: Any = None,
    guesses: Any = None,
    prototypes: Any = None,
) -> Model:
    """Return a fitted copy of `model`, with the best `n_neighbors`, `power`, `mu` and `eta`.

    Neighbours are searched once. A change is kept only if it clearly beats the model's own
    settings on the same held-out labels. `report_["tuning"]` lists what was tried; the winner's
    accuracy there is optimistic, because it was picked for it.

    Parameters
    ----------
    model : estimator
        A fitted model brings the network, guesses and prototypes that it was fitted with.
    X, y, groups, n_splits, graph, guesses, prototypes
        As for `evaluate`.

    Returns
    -------
    fitted estimator

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparse_clgc import CLGC
    >>> tune(CLGC(), *load_iris(return_X_y=True), n_splits=2).report_["tuning"]["chosen"]
    {}
    """
    fit = search_settings(gather_inputs(model, X, y, groups, graph, guesses, prototypes), n_splits)
    tuned = clone(model).set_params(**fit.report["tuning"]["chosen"])
    return with_fit(tuned, fit, X)


def search_settings(inputs: Inputs, n_splits: int) -> Fit:
    """Do the work of `tune`, and return the fit at the chosen settings."""
    settings, X, y, graph, groups, weak = inputs
    with settings.applied() as seconds:
        labels = checked_labels(settings, y, None, weak)
        folds = assign_folds(labels, n_splits, groups, settings.random_state)
        if graph or isinstance(X, DataGraph) or settings.affinity == "precomputed":
            widest = make_problem(settings, X, labels, graph, weak)
            settings = replace(settings, n_neighbors=widest.graph.options.n_neighbors)
        else:
            widest = make_problem(
                replace(settings, n_neighbors=_WIDEST * settings.n_neighbors),
                X,
                labels,
                None,
                weak,
            )
        trials = _Trials(settings, widest, folds)
        with stage("tuning"):
            trials.attempt({})
            _try_graphs_and_powers(trials)
            _try_near_the_leader(trials)
        chosen = trials.chosen()
        fit = solve_problem(*trials.task(chosen))
    fit.report["seconds"] = seconds
    fit.report["tuning"] = {"chosen": chosen, "trials": trials.summary()}
    warn_of_doubts(fit.report, labels, settings)
    return fit


class _Trials:
    """Changes to the settings, each with the held-out labels that it got right."""

    def __init__(self, settings: Settings, widest: Problem, folds: Array) -> None:
        self.settings = settings
        self.widest = widest
        self.folds = folds
        self.results: list[tuple[Changes, Array]] = []
        self._problems = {widest.graph.options.n_neighbors: widest}

    def task(self, changes: Changes) -> tuple[Settings, Problem]:
        settings = replace(self.settings, **changes)
        k, graph = settings.n_neighbors, self.widest.graph
        if k not in self._problems:
            assert graph.lists is not None
            options = replace(graph.options, n_neighbors=k)
            narrower = graph_from_neighbors(graph.lists.nearest(k), options)
            self._problems[k] = self.widest.with_graph(narrower)
        return settings, self._problems[k]

    def attempt(self, changes: Changes) -> float:
        """Try a change, and return its lead over the settings as given.

        One whose solve fails is no candidate.
        """
        progress(str(changes or "as given"))
        with recording(0), warnings.catch_warnings():
            warnings.simplefilter("error" if self.results else "default", ConvergenceWarning)
            try:
                probabilities = hold_out(*self.task(changes), self.folds).probabilities
            except ConvergenceWarning:
                return -np.inf
        right = (probabilities.argmax(axis=1) == self.widest.labels.codes)[self.folds >= 0]
        self.results.append((changes, right))
        return self._lead(right)

    def leader(self) -> tuple[Changes, Array]:
        return max(self.results, key=lambda result: result[1].sum())

    def chosen(self) -> Changes:
        changes, right = self.leader()
        return changes if self._lead(right) >= _CLEAR else {}

    def summary(self) -> list[dict[str, Any]]:
        return [
            {"settings": changes, "accuracy": float(right.mean())}
            for changes, right in self.results
        ]

    def _lead(self, right: Array) -> float:
        baseline = self.results[0][1]
        return float((right.sum() - baseline.sum()) / np.sqrt(max(1, np.sum(right != baseline))))


def _try_graphs_and_powers(trials: _Trials) -> None:
    settings, graph = trials.settings, trials.widest.graph
    k = settings.n_neighbors

    def with_k(count: int) -> Changes:
        count = min(max(count, 2), graph.options.n_neighbors)
        return {"n_neighbors": count} if graph.lists and count != k else {}

    for count in (k // 2, 2 * k):
        if with_k(count):
            trials.attempt(with_k(count))
    if "power" in settings.method.parameters:
        if settings.power > 1:
            trials.attempt({"power": 1})
        # Higher powers want more neighbours and cost more: stop climbing once they do harm.
        for power, count in ((2, 2 * k), (3, _WIDEST * k), (5, _WIDEST * k)):
            if trials.attempt({**with_k(count), "power": power}) < -_CLEAR:
                break


def _try_near_the_leader(trials: _Trials) -> None:
    changes, _ = trials.leader()
    settings, problem = trials.task(changes)
    eta = resolve_eta(settings, problem.labels, LocalEngine(problem).count_hops())
    gap = (eta - 1) or 1e-3
    # At a high power, η nearer 1 is beyond float64.
    for factor in (1 / 3, 4) if settings.power <= 2 else (4,):
        trials.attempt(changes | {"eta": 1 + float(f"{gap * factor:.2g}")})
    if "mu" in settings.method.parameters:
        trials.attempt(changes | {"mu": 20 * settings.mu})
