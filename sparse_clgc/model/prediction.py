"""Where new rows lie: among which fitted rows, and at which coordinates."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..graph.build import Graph, unwrap
from ..graph.intake import is_networkx
from ..graph.neighbors import Neighbors, empty_lists, listed_neighbors
from ..graph.weighted import WeightedGraph
from ..graph.weights import as_matrix, check_weights, edge_weights
from ..runtime.arrays import Array, Matrix, ratio
from ..runtime.messages import InputError, warn
from ..runtime.parameters import Settings
from ..runtime.threads import row_slices, using_threads
from .fit import Fit
from .problem import Problem, as_graphs

_BATCH = 65_536
# With less trust than this, a row is over three times as far out as its neighbours' neighbours.
_LEAST_TRUST = 0.05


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

    def average(self, fitted: Any) -> Array:
        """Over each row's neighbours."""
        if isinstance(fitted, np.ndarray):
            return self.shares @ fitted[self.neighbors]
        shares, neighbors = self.shares.tocsc(), np.arange(len(fitted))[self.neighbors]
        used = np.flatnonzero(np.diff(shares.indptr))
        parts = (used[some] for some in row_slices(len(used), fitted.shape[1], 1 << 25))
        return sum(
            (shares[:, x] @ fitted[neighbors[x]] for x in parts),
            np.zeros((shares.shape[0], fitted.shape[1])),
        )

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


def is_fitted_graph(X: Any, problem: Problem) -> bool:
    """False for a matrix, and an error for any other graph."""
    if not (isinstance(X, Graph) or is_networkx(X)):
        return False
    own = problem.graph
    graph = unwrap(as_graphs(X, None, replace(own.options, neighbors="auto"))[0])
    if graph is not own and (
        graph.n_rows != own.n_rows or (graph.in_user_order() != own.in_user_order()).nnz
    ):
        raise InputError("predict takes features, and not another Graph. Fit that Graph.")
    return True


def read_new_rows(settings: Settings, problem: Problem, X: Any) -> tuple[Matrix, bool]:
    """And whether they are features. A model of a given graph also takes edges to its rows."""
    graph, (matrix, names) = problem.graph, problem.schema.read(X, bool(settings.verbose))
    are_features = problem.index is not None
    if graph.options.precomputed and graph.projection and problem.schema.count:
        are_features = matrix.shape[1] != graph.n_rows
    if are_features:
        matrix = problem.schema.conform(matrix, names, settings.method.name)
    return matrix, are_features


def locate(settings: Settings, problem: Problem, X: Any) -> tuple[Placed | None, Array | None]:
    """The place and the coordinates. Beside the user's own graph, a new row has only one."""
    (X, are_features), index = read_new_rows(settings, problem, X), problem.index
    if not are_features:
        return _from_precomputed(problem, X), None
    coordinates = problem.graph.projection(X) if problem.graph.projection else None
    if index is None:
        return None, coordinates
    queries = index.embed(X)
    same = index.equal_rows(queries)
    indices, distances = empty_lists(len(same), index.lists.indices.shape[1], queries.dtype)
    unseen = np.flatnonzero(same < 0)
    for batch in row_slices(len(unseen), 1, _BATCH):
        found = index.nearest(queries[unseen[batch]])
        indices[unseen[batch]], distances[unseen[batch]] = found.indices, found.distances
    _discount_unseen(problem, X, distances)
    lists = replace(index.lists, indices=indices, distances=distances)
    return _beside(index.graph, lists, same), coordinates


def predict_novelty(settings: Settings, fit: Fit, X: Any) -> Array:
    with using_threads(settings.n_jobs):
        placed, coordinates = locate(settings, fit.problem, X)
        assert fit.learnt.novelty
        if placed is None:
            assert coordinates is not None
            return fit.learnt.novelty(coordinates, None)
        if coordinates is None:
            found = 1 - placed.trust * (placed.shares @ (1 - fit.novelty[placed.neighbors]))
        else:
            found = fit.learnt.novelty(coordinates, placed.trust * placed.average(fit.strength))
    return placed.keep_fitted(found, fit.novelty)


def _discount_unseen(problem: Problem, X: Matrix, distances: Array) -> None:
    """A new category adds 1 to the squared distance from every fitted row, and so says nothing."""
    preparation, index = problem.schema.preparation, problem.index
    if not (preparation and index and isinstance(X, np.ndarray)) or problem.schema.scaling:
        return
    if len(rows := np.flatnonzero(counts := preparation.count_unseen(X))):
        warn(f"{len(rows):,} rows have an unseen category, so their other columns decide.")
        if index.space.metric == "euclidean":
            squared = np.square(distances[rows]) - counts[rows, None] / index.space.unit**2
            distances[rows] = np.sqrt(squared.clip(0))


def _from_precomputed(problem: Problem, X: Matrix) -> Placed:
    graph = problem.graph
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
