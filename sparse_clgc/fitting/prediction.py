"""New rows through a fit: a weighted mean over each one's neighbours, and its features."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..decision.confidence import log_margins, plain_certainty, set_confidence
from ..decision.votes import as_probabilities, blend
from ..graph.neighbors import Neighbors, empty_lists, listed_neighbors
from ..graph.weighted import WeightedGraph
from ..graph.weights import as_matrix, check_weights, edge_weights
from ..linalg.blocks import ratio
from ..runtime.errors import InputError
from ..runtime.messages import warn
from ..runtime.threads import row_slices
from ..system import Array, Matrix
from .fit import Fit
from .problem import Inputs

_BATCH = 65_536
# With less trust than this, a row is over three times as far out as its neighbours' neighbours.
_LEAST_TRUST = 0.05

Prediction = tuple[Array, Array]  # probabilities, and whether a label has any bearing on each row


class Placed(NamedTuple):
    """New rows beside a graph."""

    edges: sparse.csr_array  # with a column for each of the `neighbors`
    neighbors: Array | slice  # fitted rows
    trust: Array  # 1 among the fitted rows, and 0 far from them
    same: Array  # the fitted row that each one is, or -1

    @property
    def shares(self) -> sparse.csr_array:
        """The edges, scaled to a sum of 1 in each row."""
        return sparse.diags_array(ratio(np.ones(1), self.edges.sum(axis=1))) @ self.edges

    def mean_of(self, fitted: Array) -> Array:
        """Over each row's neighbours."""
        return self.shares @ fitted[self.neighbors]

    def reached(self, fitted: Array) -> Array:
        reached = (self.edges @ fitted[self.neighbors] > 0) & (self.trust > _LEAST_TRUST)
        return self.keep_fitted(reached, fitted)

    def keep_fitted(self, new: Array, fitted: Array) -> Array:
        """In place."""
        new[self.same >= 0] = fitted[self.same[self.same >= 0]]
        return new


def no_features(action: str) -> InputError:
    return InputError(
        f"This model was fitted on a graph alone, and {action} needs features to place new rows. "
        "Fit it with fit(X, y), or with fit(X, y, graph=graph) to keep the graph. "
        "The fitted rows' own labels are in transduction_."
    )


def are_features(inputs: Inputs, X: Matrix) -> bool:
    """Or distances or weights to the fitted rows, which a model of a given graph also takes."""
    if not inputs.graph.options.precomputed:
        return inputs.index is not None
    has_own = inputs.graph.projection is not None and inputs.columns.count is not None
    return has_own and X.shape[1] != inputs.graph.n_rows


def predict(fit: Fit, X: Matrix) -> Prediction:
    """X is checked, and not yet scaled. A row that was fitted gets its fitted answer."""
    rows = placed(fit.problem, X)
    if rows is None:
        return _of_features_alone(fit, X), np.ones(X.shape[0], bool)
    probabilities = rows.mean_of(fit.probabilities)
    if fit.problem.index and (weight := fit.report["feature_weight"]):
        probabilities = blend(probabilities, _of_features_alone(fit, X), weight)
    equal_shares = np.full(len(fit.classes), 1 / len(fit.classes))
    probabilities = blend(equal_shares, probabilities, rows.trust[:, None])
    probabilities[rows.edges.sum(axis=1) == 0] = fit.report["class_prior"]
    return rows.keep_fitted(probabilities, fit.probabilities), rows.reached(fit.reached)


def novelty(fit: Fit, X: Matrix) -> Array:
    rows = placed(fit.problem, X)
    if rows is None:
        return fit.learnt.novelty(coordinates_of(fit.problem, X), None)
    if fit.problem.index:
        strength = rows.trust * rows.mean_of(fit.strength)
        found = fit.learnt.novelty(coordinates_of(fit.problem, X), strength)
    else:
        found = 1 - rows.trust * (rows.shares @ (1 - fit.novelty[rows.neighbors]))
    return rows.keep_fitted(found, fit.novelty)


def placed(inputs: Inputs, X: Matrix) -> Placed | None:
    """None for features beside the user's own graph, in which a new row has no edges."""
    index = inputs.index
    if index is None:
        return None if are_features(inputs, X) else _from_precomputed(inputs, X)
    queries = index.embed(inputs.columns.scaled(X))
    same = index.equal_rows(queries)
    indices, distances = empty_lists(len(same), index.lists.indices.shape[1], queries.dtype)
    unseen = np.flatnonzero(same < 0)
    for batch in row_slices(len(unseen), 1, _BATCH):
        found = index.nearest(queries[unseen[batch]])
        indices[unseen[batch]], distances[unseen[batch]] = found.indices, found.distances
    _discount_unseen(inputs, X, distances)
    lists = replace(index.lists, indices=indices, distances=distances)
    return _beside(index.graph, lists, same)


def _discount_unseen(inputs: Inputs, X: Matrix, distances: Array) -> None:
    """A new category adds 1 to the squared distance from every fitted row, and so says nothing."""
    preparation, index = inputs.columns.preparation, inputs.index
    if not (preparation and index and isinstance(X, np.ndarray)):
        return
    if len(rows := np.flatnonzero(counts := preparation.count_unseen(X))):
        warn(f"{len(rows):,} rows have an unseen category, so their other columns decide.")
        if index.space.metric == "euclidean" and inputs.columns.scaling is None:
            squared = np.square(distances[rows]) - counts[rows, None] / index.space.unit**2
            distances[rows] = np.sqrt(squared.clip(0))


def coordinates_of(inputs: Inputs, X: Matrix) -> Array:
    projection = inputs.graph.projection
    assert projection is not None
    return projection(inputs.columns.scaled(X))


def _of_features_alone(fit: Fit, X: Matrix) -> Array:
    learnt = fit.learnt
    if not (learnt.features and learnt.calibration):
        raise InputError(
            "This model's graph is your own and its features played no part, so predict needs "
            'the weights from each new row to the fitted rows. Or fit with feature_weight="auto".'
        )
    probabilities = as_probabilities(learnt.features(coordinates_of(fit.problem, X)))
    set_confidence(probabilities, learnt.calibration(plain_certainty(log_margins(probabilities))))
    return probabilities


def _from_precomputed(inputs: Inputs, X: Matrix) -> Placed:
    graph = inputs.graph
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
        return _beside(graph, lists, same)
    edges = check_weights(X)
    same = np.full(X.shape[0], -1)
    is_square = X.shape[0] == graph.n_rows
    if is_square and not sparse.triu(edges.maximum(edges.T) != graph.in_user_order(), 1).nnz:
        same = np.arange(graph.n_rows)
    return Placed(edges, slice(None), np.ones(len(same)), same)


def _beside(graph: WeightedGraph, lists: Neighbors, same: Array) -> Placed:
    weights = edge_weights(lists, graph.options.affinity, graph.radius, graph.bandwidth)
    # Where every weight underflows, the nearest row still names the class.
    weights[:, 0] = np.maximum(weights[:, 0], 1e-100 * (lists.indices[:, 0] >= 0))
    usual = np.maximum(graph.radius[lists.indices].max(axis=1), 1e-300)
    beyond = np.clip(np.minimum(lists.distances[:, 0], 1e3 * usual) / usual - 1, 0, None)
    trust = 1 / (1 + 4 * beyond**2)
    if lists.indices.size >= graph.n_rows:
        return Placed(as_matrix(lists.indices, weights, graph.n_rows), slice(None), trust, same)
    neighbors, columns = np.unique_inverse(lists.indices)
    return Placed(as_matrix(columns, weights, len(neighbors)), neighbors, trust, same)
