"""New rows through a fitted model."""

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import validate_data

from ..decision.new_rows import average, ties_to_graph
from ..graph.features import check_matrix, standardized
from ..graph.graph import Graph
from ..graph.neighbors import listed_neighbors
from ..graph.weights import check_weights, radii
from ..runtime.threads import row_slices, using_threads
from ..system import Array

if TYPE_CHECKING:
    from .base import GraphEstimator

_BATCH = 65_536


def no_features(action: str) -> ValueError:
    return ValueError(
        f"This model was fitted on a graph alone, and {action} needs features to place new rows. "
        "Fit it with fit(X, y), or with fit(X, y, graph=graph) to keep the graph. "
        "The fitted rows' own labels are in transduction_."
    )


def new_features(model: "GraphEstimator", X: Any) -> Any:
    """X, checked against the fitted features and scaled as they were."""
    checked = check_matrix(X, min_rows=1)
    validate_data(model, X, reset=False, skip_check_array=True)
    scaling = getattr(model, "_scaling", None)
    return checked if scaling is None else standardized(checked, *scaling)


def predict(model: "GraphEstimator", X: Any) -> tuple[Array, Array]:
    """Probabilities, and whether a label has any bearing on each row."""
    fitted = model.label_distributions_, model.reached_
    if X is model.graph_:
        return fitted[0].copy(), fitted[1]
    if isinstance(X, Graph):
        raise ValueError("predict takes features, and not another Graph. Use fit on that Graph.")
    prior = np.array(model.report_["class_prior"])
    with using_threads(model.n_jobs):
        if model._index is None:
            ties, trust, same = _from_precomputed(model.graph_, X)
            probabilities, reached = average(ties, trust, *fitted, prior)
        else:
            index = model._index
            queries, radius = index.embed(new_features(model, X)), radii(index.found.distances)
            same = index.equal_rows(queries)
            probabilities, reached = np.empty((len(same), len(prior))), np.empty(len(same), bool)
            unseen = np.flatnonzero(same < 0)
            for batch in row_slices(len(unseen), 1, _BATCH):
                rows = unseen[batch]
                found = index.search(queries[rows], index.found.indices.shape[1])
                ties, trust = ties_to_graph(found, model.graph_.affinity, radius)
                probabilities[rows], reached[rows] = average(ties, trust, *fitted, prior)
    probabilities[same >= 0], reached[same >= 0] = (part[same[same >= 0]] for part in fitted)
    return probabilities, reached


def _from_precomputed(graph: Graph, X: Any) -> tuple[sparse.csr_array, Any, Array]:
    """The new rows' edges and trust, and the fitted row that each one is, or -1."""
    if graph.neighbors != "precomputed":
        raise no_features("predict")
    X = check_matrix(X, min_rows=1)
    if X.shape[1] != graph.n_rows:
        raise ValueError(
            f"This model was fitted on a precomputed graph and has no features. predict needs the "
            f"{'distances' if graph._found else 'weights'} from each new row to its "
            f"{graph.n_rows:,} rows, and X has {X.shape[1]:,} columns. Or fit it on features."
        )
    if graph._found:
        found = listed_neighbors(X, graph._found.indices.shape[1], skip_diagonal=False)
        same = np.where(found.distances[:, 0] == 0, found.indices[:, 0], -1)
        return *ties_to_graph(found, graph.affinity, radii(graph._found.distances)), same
    ties, same = check_weights(X), np.full(X.shape[0], -1)
    if X.shape[0] == graph.n_rows and not sparse.triu(ties.maximum(ties.T) != graph.weights, 1).nnz:
        same = np.arange(graph.n_rows)
    return ties, 1.0, same
