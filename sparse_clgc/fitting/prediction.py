"""New rows through a fit: a weighted mean over each one's neighbours."""

import numpy as np
from scipy import sparse

from ..graph.index import Index
from ..graph.neighbors import Neighbors, listed_neighbors
from ..graph.weights import as_matrix, check_weights, edge_weights, radii
from ..runtime.errors import InputError
from ..runtime.threads import row_slices
from ..system import Array, Matrix
from .fit import Fit

_BATCH = 65_536
# With less trust than this, a row is over three times as far out as its neighbours' neighbours.
_LEAST_TRUST = 0.05

Prediction = tuple[Array, Array]  # probabilities, and whether a label has any bearing on each row


def no_features(action: str) -> InputError:
    return InputError(
        f"This model was fitted on a graph alone, and {action} needs features to place new rows. "
        "Fit it with fit(X, y), or with fit(X, y, graph=graph) to keep the graph. "
        "The fitted rows' own labels are in transduction_."
    )


def predict(fit: Fit, X: Matrix) -> Prediction:
    """X is checked, and not yet scaled. A row that was fitted gets its fitted answer."""
    index = fit.problem.index
    if index is None:
        (probabilities, reached), same = _from_precomputed(fit, X)
    else:
        (probabilities, reached), same = _from_features(fit, index, fit.problem.columns.scaled(X))
    is_fitted = same >= 0
    probabilities[is_fitted] = fit.probabilities[same[is_fitted]]
    reached[is_fitted] = fit.reached[same[is_fitted]]
    return probabilities, reached


def _from_features(fit: Fit, index: Index, X: Matrix) -> tuple[Prediction, Array]:
    """Also the fitted row that each new one is, or -1."""
    queries = index.embed(X)
    same = index.equal_rows(queries)
    probabilities = np.empty((len(same), len(fit.classes)))
    reached = np.empty(len(same), bool)
    unseen = np.flatnonzero(same < 0)
    for batch in row_slices(len(unseen), 1, _BATCH):
        rows = unseen[batch]
        edges, trust = _edges(
            index.nearest(queries[rows]), index.graph.options.affinity, index.radius
        )
        probabilities[rows], reached[rows] = _average(fit, edges, trust)
    return (probabilities, reached), same


def _from_precomputed(fit: Fit, X: Matrix) -> tuple[Prediction, Array]:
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
        return _average(fit, edges, trust), same
    edges = check_weights(X)
    same = np.full(X.shape[0], -1)
    is_square = X.shape[0] == graph.n_rows
    if is_square and not sparse.triu(edges.maximum(edges.T) != graph.in_user_order(), 1).nnz:
        same = np.arange(graph.n_rows)
    return _average(fit, edges, np.ones(len(same))), same


def _edges(lists: Neighbors, affinity: str, radius: Array) -> tuple[sparse.csr_array, Array]:
    """The new rows' edges, and how far to trust each row: 1 among the others, 0 far from them."""
    weights = edge_weights(lists, affinity, radius)
    # Where every weight underflows, the nearest row still names the class.
    weights[:, 0] = np.maximum(weights[:, 0], 1e-100 * (lists.indices[:, 0] >= 0))
    usual = np.maximum(radius[lists.indices].max(axis=1), 1e-300)
    beyond = np.clip(np.minimum(lists.distances[:, 0], 1e3 * usual) / usual - 1, 0, None)
    return as_matrix(lists.indices, weights, len(radius)), 1 / (1 + 4 * beyond**2)


def _average(fit: Fit, edges: sparse.csr_array, trust: Array) -> Prediction:
    degree = edges.sum(axis=1)
    probabilities = (edges @ fit.probabilities) * (trust / np.where(degree > 0, degree, 1))[:, None]
    probabilities += (1 - trust)[:, None] / len(fit.classes)
    probabilities[degree == 0] = fit.report["class_prior"]
    return probabilities, (edges @ fit.reached > 0) & (trust > _LEAST_TRUST)
