"""Choose k, p, μ and η on held-out labels, and keep the defaults unless they clearly lose."""

import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from ..estimators.base import GraphEstimator
from ..estimators.inference import resolve_eta
from ..graph.build import graph_from_neighbors
from ..graph.graph import Graph
from ..graph.laplacian import hops_to
from ..runtime.messages import progress, recording, stage
from ..system import Array
from .folds import assign_folds, held_out_probabilities

Model = TypeVar("Model", bound=GraphEstimator)
Settings = dict[str, Any]

# A change must win by this many standard deviations of a paired sign test.
_CLEAR = 1.7
_WIDEST = 4


def tune(model: Model, X: Any, y: Any, *, groups: Any = None, n_splits: int = 5) -> Model:
    """A fitted copy of `model`, with the best of its `n_neighbors`, `power`, `mu` and `eta`.

    Neighbours are searched once. A change is kept only if it clearly beats the model's own
    settings on the same held-out labels. `report_["tuning"]` lists what was tried; the winner's
    accuracy there is optimistic, because it was picked for it.
    """
    with model._working():
        data, labels = model._checked(X, y, None)
        folds = assign_folds(labels, n_splits, groups, model.random_state)
        graph_for, features, k = _graphs(model, data)
        trials: list[tuple[Settings, Array]] = []

        def attempt(settings: Settings) -> float:
            progress(str(settings or "as given"))
            candidate = clone(model).set_params(**settings)
            with recording(0), warnings.catch_warnings():
                warnings.simplefilter("error" if trials else "default", ConvergenceWarning)
                try:
                    graph = graph_for(settings.get("n_neighbors", k))
                    found = held_out_probabilities(candidate, graph, features, labels, folds)
                except ConvergenceWarning:
                    return -np.inf
            trials.append((settings, (found.argmax(axis=1) == labels.codes)[folds >= 0]))
            return _lead(trials[-1][1], trials[0][1])

        def best() -> tuple[Settings, Array]:
            return max(trials, key=lambda trial: trial[1].sum())

        with stage("tuning"):
            attempt({})
            _try_graphs_and_powers(
                model, attempt, k, graph_for(_WIDEST * k).n_neighbors, bool(graph_for(k)._found)
            )
            leader = clone(model).set_params(**(settings := best()[0]))
            hops = hops_to(graph_for(settings.get("n_neighbors", k)), labels.rows)
            for change in _nearby(
                leader, resolve_eta(leader, np.bincount(hops[hops >= 0]), labels.tally)
            ):
                attempt(settings | change)

    chosen = best()[0] if _lead(best()[1], trials[0][1]) >= _CLEAR else {}
    tuned = clone(model).set_params(**chosen)
    graph = graph_for(chosen.get("n_neighbors", k))
    tuned.fit(graph if isinstance(X, Graph) else X, y, graph=graph)
    tuned.report_["tuning"] = {
        "chosen": chosen,
        "trials": [{"settings": tried, "accuracy": float(right.mean())} for tried, right in trials],
    }
    return tuned


def _lead(right: Array, baseline: Array) -> float:
    return float((right.sum() - baseline.sum()) / np.sqrt(max(1, np.sum(right != baseline))))


def _graphs(model: GraphEstimator, data: Any) -> tuple[Callable[[int], Graph], Any, int]:
    """A graph for any k from one search, the features, and the k to start from."""
    k = data.n_neighbors if isinstance(data, Graph) else model.n_neighbors
    searcher = (
        model if isinstance(data, Graph) else clone(model).set_params(n_neighbors=_WIDEST * k)
    )
    if model.affinity == "precomputed":
        searcher = model
    widest, features = searcher._graph_and_features(data)

    @cache
    def graph_for(count: int) -> Graph:
        if widest._found is None or count >= widest.n_neighbors:
            return widest
        return graph_from_neighbors(
            widest._found.nearest(count), count, widest.metric, widest.affinity
        )

    return graph_for, features, k


def _try_graphs_and_powers(
    model: GraphEstimator, attempt: Callable[[Settings], float], k: int, most: int, searched: bool
) -> None:
    def with_k(count: int) -> Settings:
        count = min(max(count, 2), most)
        return {"n_neighbors": count} if searched and count != k else {}

    for count in (k // 2, 2 * k):
        if with_k(count):
            attempt(with_k(count))
    if hasattr(model, "power"):
        if model.power > 1:
            attempt({"power": 1})
        # Higher powers want more neighbours and cost more: stop climbing once they do harm.
        for power, count in ((2, 2 * k), (3, _WIDEST * k), (5, _WIDEST * k)):
            if attempt({**with_k(count), "power": power}) < -_CLEAR:
                break


def _nearby(model: GraphEstimator, eta: float) -> list[Settings]:
    gap = (eta - 1) or 1e-3
    # At a high power, η nearer 1 is beyond float64.
    factors = (1 / 3, 4) if model._smoothness[1] <= 2 else (4,)
    changes: list[Settings] = [{"eta": 1 + float(f"{gap * factor:.2g}")} for factor in factors]
    return changes + ([{"mu": 20 * model.mu}] if hasattr(model, "mu") else [])
