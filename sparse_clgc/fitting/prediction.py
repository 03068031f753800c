"""New rows through a fit: a weighted mean over each one's neighbours, and its features."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..decision.confidence import log_margins, set_confidence
from ..decision.votes import as_probabilities, blend
from ..graph.neighbors import Neighbors, empty_lists, listed_neighbors
from ..graph.weights import as_matrix, check_weights, edge_weights, radii
from ..linalg.blocks import ratio
from ..runtime.errors import InputError
from ..runtime.threads import row_slices
from ..system import Array, Matrix
from .fit import Fit

_BATCH = 65_536
# With less trust than this, a row is over three times as far out as its neighbours' neighbours.
_LEAST_TRUST = 0.05

Prediction = tuple[Array, Array]  # probabilities, and whether a label has any bearing on each row
# New rows' edges, how far to trust each row, and the fitted row that it is, or -1.
Placed = tuple[sparse.csr_array, Array, Array]


def no_features(action: str) -> InputError:
    return InputError(
        f"This model was fitted on a graph alone, and {action} needs features to place new rows. "
        "Fit it with fit(X, y), or with fit(X, y, graph=graph) to keep the graph. "
        "The fitted rows' own labels are in transduction_."
    )


def are_features(fit: Fit, X: Matrix) -> bool:
    """Or distances or weights to the fitted rows, which a model of a given graph also takes."""
    problem = fit.problem
    if not problem.graph.options.precomputed:
        return problem.index is not None
    has_own = problem.graph.projection is not None and problem.columns.count is not None
    return has_own and X.shape[1] != problem.graph.n_rows


def predict(fit: Fit, X: Matrix) -> Prediction:
    """X is checked, and not yet scaled. A row that was fitted gets its fitted answer."""
    placed = _placed(fit, X)
    if placed is None:
        return _of_features_alone(fit, X), np.ones(X.shape[0], bool)
    edges, trust, same = placed
    probabilities = _walk(edges) @ fit.probabilities
    if fit.problem.index and (weight := fit.report.get("feature_weight")):
        probabilities = blend(probabilities, _of_features_alone(fit, X), weight)
    probabilities = blend(np.full(1, 1 / len(fit.classes)), probabilities, trust[:, None])
    probabilities[edges.sum(axis=1) == 0] = fit.report["class_prior"]
    reached = (edges @ fit.reached > 0) & (trust > _LEAST_TRUST)
    is_fitted = same >= 0
    probabilities[is_fitted] = fit.probabilities[same[is_fitted]]
    reached[is_fitted] = fit.reached[same[is_fitted]]
    return probabilities, reached


def novelty(fit: Fit, X: Matrix) -> Array:
    if fit.learnt is None or fit.novelty is None or fit.strength is None:
        raise InputError("This model was saved before novelty existed. Fit it again.")
    placed = _placed(fit, X)
    if placed is None:
        return fit.learnt.novelty(_coordinates(fit, X), None)
    edges, trust, same = placed
    walk = _walk(edges)
    if fit.problem.index:
        found = fit.learnt.novelty(_coordinates(fit, X), trust * (walk @ fit.strength))
    else:
        found = 1 - trust * (walk @ (1 - fit.novelty))
    return np.where(same >= 0, fit.novelty[same], found)


def _placed(fit: Fit, X: Matrix) -> Placed | None:
    """None for features beside the user's own graph, in which a new row has no edges."""
    index = fit.problem.index
    if index is None:
        return None if are_features(fit, X) else _from_precomputed(fit, X)
    queries = index.embed(fit.problem.columns.scaled(X))
    same = index.equal_rows(queries)
    indices, distances = empty_lists(len(same), index.lists.indices.shape[1], queries.dtype)
    unseen = np.flatnonzero(same < 0)
    for batch in row_slices(len(unseen), 1, _BATCH):
        found = index.nearest(queries[unseen[batch]])
        indices[unseen[batch]], distances[unseen[batch]] = found.indices, found.distances
    lists = replace(index.lists, indices=indices, distances=distances)
    return *_edges(lists, index.graph.options.affinity, index.radius), same


def _coordinates(fit: Fit, X: Matrix) -> Array:
    projection = fit.problem.graph.projection
    assert projection is not None
    return projection(fit.problem.columns.scaled(X))


def _of_features_alone(fit: Fit, X: Matrix) -> Array:
    learnt = fit.learnt
    if not (learnt and learnt.features and learnt.calibration):
        raise InputError(
            "This model's graph is your own and its features played no part, so predict needs "
            'the weights from each new row to the fitted rows. Or fit with feature_weight="auto".'
        )
    probabilities = as_probabilities(learnt.features(_coordinates(fit, X)))
    set_confidence(probabilities, learnt.calibration(np.log(log_margins(probabilities) + 1e-3)))
    return probabilities


def _from_precomputed(fit: Fit, X: Matrix) -> Placed:
    graph = fit.problem.graph
    if not graph.options.precomputed:
        raise no_features("predict")
    if X.shape[1] != graph.n_rows:
        raise InputError(
            f"This model was fitted on a precomputed graph and has no features. predict needs the "
            f"{'distances' if graph.lists else 'weights'} from each new row to its "
            f"{graph.n_rows:,} rows, and X has {X.shape[1]:,} columns. Or fit it on features."
        )
    if graph.lists:
        lists = listed_neighbors(X, graph.lists.indices.shape[1], skip_diagonal=False)
        same = np.where(lists.distances[:, 0] == 0, lists.indices[:, 0], -1)
        edges, trust = _edges(lists, graph.options.affinity, radii(graph.lists.distances))
        return edges, trust, same
    edges = check_weights(X)
    same = np.full(X.shape[0], -1)
    is_square = X.shape[0] == graph.n_rows
    if is_square and not sparse.triu(edges.maximum(edges.T) != graph.in_user_order(), 1).nnz:
        same = np.arange(graph.n_rows)
    return edges, np.ones(len(same)), same


def _edges(lists: Neighbors, affinity: str, radius: Array) -> tuple[sparse.csr_array, Array]:
    """The new rows' edges, and how far to trust each row: 1 among the others, 0 far from them."""
    weights = edge_weights(lists, affinity, radius)
    # Where every weight underflows, the nearest row still names the class.
    weights[:, 0] = np.maximum(weights[:, 0], 1e-100 * (lists.indices[:, 0] >= 0))
    usual = np.maximum(radius[lists.indices].max(axis=1), 1e-300)
    beyond = np.clip(np.minimum(lists.distances[:, 0], 1e3 * usual) / usual - 1, 0, None)
    return as_matrix(lists.indices, weights, len(radius)), 1 / (1 + 4 * beyond**2)


def _walk(edges: sparse.csr_array) -> sparse.csr_array:
    return sparse.diags_array(ratio(np.ones(1), edges.sum(axis=1))) @ edges
