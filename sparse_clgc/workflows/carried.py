"""The input of `evaluate` and `tune`, completed from what the model was fitted with."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from ..core.graph.adjacency import looks_like_adjacency
from ..core.runtime.errors import InputError, as_input_error
from ..estimators import checked_classifier, read_settings
from ..graphs.graph import unwrap
from ..inputs.data_graph import DataGraph
from ..inputs.intake import is_networkx
from ..inputs.names import index_names
from ..inputs.parameters import Settings
from ..model.problem import Problem, as_graphs, by_row
from ..model.weak_labels import WeakLabels, read_weak_labels


class Inputs(NamedTuple):
    """All that a fit takes, with y and the groups in the order of the rows."""

    settings: Settings
    X: Any
    y: Any
    graph: DataGraph | None
    groups: Any
    weak: WeakLabels | None


def gather_inputs(
    model: Any, X: Any, y: Any, groups: Any, graph: Any, guesses: Any, prototypes: Any
) -> Inputs:
    """Take what the user passed. A fitted model adds its own network, guesses and prototypes."""
    settings, fit = read_settings(checked_classifier(model)), getattr(model, "_fit", None)
    X, graph = as_graphs(unwrap(X), unwrap(graph), settings.graph)
    y, groups, guesses = by_row(X, graph, y=y, groups=groups, guesses=guesses)
    n_rows = X.n_rows if isinstance(X, DataGraph) else np.shape(X)[0]
    weak = read_weak_labels(guesses, prototypes, n_rows, settings.unlabeled)
    if fit is None:
        return Inputs(settings, X, y, graph, groups, weak)
    problem = fit.problem
    needs_network = problem.graph.options.precomputed and graph is None and not _is_graph(X)
    needs_weak = problem.weak is not None and weak is None
    if needs_network or needs_weak:
        X, y, groups = _in_fitted_order(problem, X, y, groups)
        _check_same_rows(settings, problem, X, n_rows)
    graph = problem.graph if needs_network else graph
    return Inputs(settings, X, y, graph, groups, problem.weak if needs_weak else weak)


def run_first_steps(pipeline: Pipeline, X: Any) -> Any:
    """Fit all but the last step of a Pipeline on all rows, without labels, and transform X."""
    if len(pipeline) == 1:
        return X
    advice = "If a step needs y, use cross_val_score with LabeledKFold instead: "
    with as_input_error(f"The Pipeline's steps cannot be fitted without labels. {advice}"):
        return clone(pipeline[:-1]).fit_transform(X)


def _is_graph(X: Any) -> bool:
    if isinstance(X, DataGraph) or is_networkx(X):
        return True
    return hasattr(X, "diagonal") and X.ndim == 2 and looks_like_adjacency(X)


def _in_fitted_order(problem: Problem, X: Any, *others: Any) -> list[Any]:
    """Sort a frame of the fitted rows, and the values beside it, into the fit's order."""
    own, fitted = index_names(X), problem.graph.names
    if not own or not fitted or own.are_default or own.rows.keys() != fitted.rows.keys():
        return [X, *others]
    order = [own.rows[name] for name in fitted.keys]
    return [X.iloc[order], *(None if x is None else np.asarray(x, object)[order] for x in others)]


def _check_same_rows(settings: Settings, problem: Problem, X: Any, n_rows: int) -> None:
    graph = problem.graph
    is_same = n_rows == graph.n_rows
    if is_same and graph.projection and problem.schema.count and not _is_graph(X):
        features = problem.schema.conform(problem.schema.read(X, False), settings.method.name)
        assert graph.coordinates is not None
        is_same = np.allclose(graph.projection(features), graph.coordinates, atol=1e-3)
    if not is_same:
        raise InputError(
            "The model was fitted with a network, guesses or prototypes, and X does not hold the "
            "rows that they belong to. Pass the fitted X. For other rows, pass "
            "sklearn.base.clone(model), with any graph=, guesses= and prototypes= of their own."
        )
