"""Add rows to a problem, after the old ones."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.weights import check_weights
from ..core.runtime.arrays import Matrix, as_dense
from ..core.runtime.errors import InputError
from ..inputs.data_graph import DataGraph
from ..inputs.labels import Labels, Prior, check_length, read_labels
from ..inputs.messages import some
from ..inputs.names import RowNames
from ..inputs.parameters import Settings
from .index import Index
from .prediction import NewRows, no_features
from .problem import Problem, check_fit_size, checked_graph
from .weak_labels import WeakLabels, check_names, with_classes


def extended(settings: Settings, problem: Problem, new: NewRows, y: Any, guesses: Any) -> Problem:
    """Return the problem with the new rows, their labels and their guesses."""
    checked_graph(settings, problem.graph)
    _refuse_repeats(problem, new)
    labels, weak = _joined_labels(settings, problem, new.n_rows, y, guesses)
    names = _joined_names(problem.graph, new)
    if problem.index is None:
        check_fit_size(settings, labels, 0)
        graph = replace(_larger_network(problem.graph, new), names=names)
        return Problem(graph, None, problem.schema, labels, weak)
    assert new.features is not None
    check_fit_size(settings, labels, new.features.shape[1] if problem.index.space.dense else 0)
    index = problem.index.extended(new.features, settings.neighbors, settings.draw_seed())
    graph = replace(index.graph, names=names)
    return Problem(graph, Index(graph, index.features), problem.schema, labels, weak)


def _joined_labels(
    settings: Settings, problem: Problem, n_new: int, y: Any, guesses: Any
) -> tuple[Labels, WeakLabels | None]:
    added = read_labels([None] * n_new if y is None else y, settings.unlabeled)
    check_length(added.n_rows, n_new)
    weak = problem.weak
    if guesses is not None and not (weak and weak.votes.n_raters):
        raise InputError("This model was fitted without guesses. Fit it again with them.")
    weak = weak and weak.followed_by(n_new, guesses, settings.unlabeled)
    labels = with_classes(problem.labels.followed_by(added), weak)
    if len(labels.classes) > len(problem.labels.classes):
        check_names(labels, weak, settings.unlabeled)
    Prior.resolve(settings.class_prior, labels)
    return labels, weak


def _joined_names(graph: DataGraph, new: NewRows) -> RowNames | None:
    """Keep the old rows' names. New rows without any are named by their row numbers."""
    if graph.names is None:
        return None
    numbers = range(graph.n_rows, graph.n_rows + new.n_rows)
    if new.names and not new.names.are_default:
        return graph.names.followed_by(new.names)
    if graph.names.are_default:
        return replace(graph.names, values=range(numbers.stop))
    is_free = not any(number in graph.names.rows for number in numbers)
    return graph.names.followed_by(RowNames(list(numbers))) if is_free else None


def _refuse_repeats(problem: Problem, new: NewRows) -> None:
    """Refuse rows that the model has under the same names, as after a call that was retried.

    Two frames often share numbers in their indices, so a number counts only with an equal row.
    """
    old = problem.graph.names
    if old is None or new.names is None or new.names.are_default:
        return
    pairs = {
        name: (old.rows[name], row) for name, row in new.names.rows.items() if name in old.rows
    }
    repeats = [
        name
        for name, (old_row, new_row) in pairs.items()
        if isinstance(name, str) or _are_equal(problem.features, old_row, new.features, new_row)
    ]
    if repeats:
        raise InputError(
            f"The model already has {len(repeats):,} of these rows: {some(repeats, 3)}. Leave them "
            "out, and use refit to change their labels. If they are other rows, rename them."
        )


def _are_equal(old: Matrix | None, old_row: int, new: Matrix | None, new_row: int) -> bool:
    if old is None or new is None:
        return True
    return np.array_equal(as_dense(old[[old_row]]), as_dense(new[[new_row]]))


def _larger_network(graph: DataGraph, new: NewRows) -> DataGraph:
    """Join the new nodes to a user's own graph."""
    if graph.options.affinity != "precomputed":
        raise no_features("extend")
    if new.edges is None or new.edges.shape[1] - graph.n_rows not in (0, new.n_rows):
        raise InputError(
            "This model's graph is your own, so extend needs the new nodes' edges. Pass edges=, "
            "with a row of weights to the fitted nodes for each new node."
        )
    if graph.projection and new.features is None:
        raise InputError("This model's nodes have attributes. Pass the new nodes' as X.")
    n_old, n_rows = graph.n_rows, graph.n_rows + new.n_rows
    old, edges = graph.in_user_order(), check_weights(new.edges).copy()
    old.resize((n_old, n_rows))
    edges.resize((new.n_rows, n_rows))
    directed = sparse.vstack([old, edges], format="csr")
    weights = sparse.csr_array(directed.maximum(directed.T))
    weights = weights - sparse.diags_array(weights.diagonal())
    larger = DataGraph.from_weights(graph.options, None, weights)
    if graph.projection is None or graph.coordinates is None:
        return larger
    coordinates = np.vstack([graph.coordinates, graph.projection(new.features)])
    return replace(larger, points=coordinates, projection=graph.projection)
