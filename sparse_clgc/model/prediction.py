"""Describe new rows as the fitted ones are described, so that the same stacker can score them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ..core.graph.neighbors import Neighbors, empty_lists, listed_neighbors
from ..core.graph.weights import as_matrix, check_weights, edge_weights
from ..core.runtime.arrays import Array, Matrix
from ..core.runtime.errors import InputError, option, warn
from ..core.runtime.threads import row_slices
from ..inputs.data_graph import DataGraph
from ..inputs.edge_lists import read_network
from ..inputs.intake import check_matrix, is_networkx
from ..inputs.labels import Labels
from ..inputs.names import RowNames, index_names
from ..inputs.parameters import Settings
from ..inputs.preparation.frames import read_frame
from ..inputs.votes import Votes
from .fit import Fit
from .problem import Problem, as_graphs
from .stacking.rows import RowBlock
from .stacking.sources.network import describe_new_nodes
from .stacking.stacker import StoredScores
from .stacking.store import with_keys

_BATCH = 65_536
# With less closeness than this, a row is over three times as far out as its neighbours' own.
_LEAST_CLOSENESS = 0.05
# Within this share of its neighbours' distance, a new row turns into the fitted row beside it.
_MERGING = 0.03


class Placed(NamedTuple):
    """The edges from some new rows into a fitted graph."""

    edges: sparse.csr_array  # with a column for each fitted row
    closeness: Array  # 1 among the fitted rows, and 0 far from them
    same: Array  # the fitted row that each one is, or -1

    def average(self, fitted: Any) -> Array:
        """Average values of the fitted rows over each new row's neighbours."""
        ends, columns = np.unique_inverse(self.edges.indices)
        totals = self.edges.sum(axis=1)
        parts = self.edges.data / np.repeat(totals, np.diff(self.edges.indptr))
        shares = sparse.csr_array((parts, columns, self.edges.indptr), (len(totals), len(ends)))
        width = int(np.prod(fitted.shape[1:]))
        means, shares = np.zeros((len(totals), width)), shares.tocsc()
        for some in row_slices(len(ends), width, 1 << 25):
            means += shares[:, some] @ fitted[ends[some]].reshape(-1, width)
        return means.reshape(-1, *fitted.shape[1:])

    def keep_fitted(self, new: Array, fitted: Any) -> Array:
        """Give each new row that is a fitted one the fitted row's value, in place."""
        new[self.same >= 0] = fitted[self.same[self.same >= 0]]
        return new


def describe_new_rows(
    fit: Fit,
    placed: Placed,
    coordinates: Array | None,
    features: Any = None,
    votes: Votes | None = None,
) -> RowBlock:
    """Fill in all that the sources read. What only fitted rows have comes from the neighbours."""
    graph, labels = fit.problem.graph, fit.problem.labels
    degree, closeness = placed.edges.sum(axis=1), placed.closeness
    if coordinates is None and graph.coordinates is not None:
        coordinates = placed.average(graph.coordinates).astype(np.float32)
    inputs = {}
    if graph.options.precomputed:
        is_network = isinstance(labels, Labels) and graph.lists is None
        classes = labels.effective if is_network else None
        inputs = describe_new_nodes(graph, classes, placed.edges, coordinates)
    if fit.weak_scores is not None:
        inputs["weak_scores"] = closeness[:, None, None] * placed.average(fit.weak_scores)
        if isinstance(own := fit.stacker.models.get("guesses"), StoredScores):
            inputs["weak_scores"][:, own.place] = fit.raters(votes) if fit.raters and votes else 0.0
    if fit.label_density is not None:
        inputs["label_density"] = placed.average(fit.label_density)
    return RowBlock.unrelated(
        degree,
        coordinates=coordinates,
        features=features,
        graph_scores=placed.average(fit.graph_scores),
        reliance=np.minimum(closeness * placed.average(fit.reliance) + 1e-6 * (degree > 0), 1),
        **inputs,
    )


def are_answered(fit: Fit, placed: Placed) -> Array:
    """Tell for which new rows a label has any bearing on the answer."""
    if fit.uses_features and fit.problem.graph.options.precomputed:
        return np.ones(len(placed.same), bool)
    answered = (placed.average(fit.answered) > 0) & (placed.closeness > _LEAST_CLOSENESS)
    return placed.keep_fitted(answered, fit.answered)


def no_features(action: str) -> InputError:
    """Make the error for an action that needs features, on a model that has none."""
    return InputError(
        f"This model was fitted on a graph alone, and {action} needs features to place new rows. "
        "Fit it with fit(X, y), or with fit(X, y, graph=graph) to keep the graph. "
        "The fitted rows' own labels are in transduction_."
    )


def is_fitted_graph(X: Any, problem: Problem) -> bool:
    """Tell whether X is the graph that was fitted. Any other graph is refused."""
    if not (isinstance(X, DataGraph) or is_networkx(X)):
        return False
    own = problem.graph
    graph = as_graphs(X, None, replace(own.options, neighbors="auto"))[0]
    if graph is not own and (
        graph.n_rows != own.n_rows or (graph.in_user_order() != own.in_user_order()).nnz
    ):
        raise InputError("predict takes features, and not another Graph. Fit that Graph.")
    return True


class NewRows(NamedTuple):
    """What the user gave of some new rows, checked."""

    n_rows: int
    names: RowNames | None
    features: Matrix | None  # prepared and scaled
    # For a user's own graph: weights or distances to the fitted rows, and perhaps to the new ones.
    edges: Any
    blank: Array  # the rows of which nothing is known


def read_new_rows(settings: Settings, problem: Problem, X: Any, edges: Any = None) -> NewRows:
    """Read new rows. For a model of a user's own graph, X may also hold their edges."""
    graph, schema, names = problem.graph, problem.schema, index_names(X)
    if edges is not None and graph.options.affinity != "precomputed":
        raise InputError("edges is for a model that was fitted on a network. Leave it out.")
    if X is None and edges is not None:
        edges = _read_edges(graph, edges, None, None)
        return NewRows(edges.shape[0], None, None, edges, np.empty(0, int))
    table = read_frame(X)
    matrix = schema.read(table, bool(settings.verbose))
    n_rows, has_attributes = matrix.shape[0], bool(graph.projection and graph.options.precomputed)
    is_one_a_row = matrix.shape[1] == graph.n_rows != schema.count
    are_attributes = has_attributes and schema.count and not is_one_a_row
    if problem.index is None and edges is None and not are_attributes:
        return NewRows(n_rows, names, None, matrix, np.empty(0, int))
    if edges is not None and not has_attributes:
        raise InputError("This model's nodes have no attributes. Pass None as X.")
    features = schema.conform(matrix, settings.method.name) if schema.count else matrix
    if edges is None:
        return NewRows(n_rows, names, features, None, schema.find_blank_rows(table))
    edges = _read_edges(graph, edges, names, n_rows)
    return NewRows(n_rows, names, features, edges, np.empty(0, int))


def _read_edges(
    graph: DataGraph, edges: Any, names: RowNames | None, n_new: int | None
) -> sparse.csr_array:
    """Return a row of weights for each new node: to the fitted nodes, and perhaps to the new."""
    n_old, shape = graph.n_rows, np.shape(edges)
    count = shape[0] if n_new is None and shape else n_new
    is_frame = hasattr(edges, "columns")
    if count and not is_frame and shape in ((count, n_old), (count, n_old + count)):
        return check_weights(check_matrix(edges, 1))
    if n_new is None or sparse.issparse(edges):
        raise InputError(
            f"edges has the shape {shape}. Give it a row for each new node, and a column for each "
            f"of the {n_old:,} fitted nodes."
        )
    # In a list of edges, new nodes go by X's index, or by the numbers that follow the old ones.
    own = RowNames(list(range(n_old, n_old + n_new))) if not names or names.are_default else names
    both = (graph.names or RowNames(range(n_old))).followed_by(own)
    weights = sparse.csr_array(read_network(edges, both, n_old + n_new, "edges"))
    # A list may repeat the fitted edges, but any other edge among the fitted nodes would be lost.
    among_old = weights[:n_old, :n_old] != 0
    if among_old.nnz and (lost := sparse.coo_array(among_old > (graph.in_user_order() != 0))).nnz:
        ends = [both.keys[end[0]] for end in lost.coords]
        raise InputError(
            f"An edge joins the fitted nodes {ends[0]!r} and {ends[1]!r}, and edges can only be "
            f"added with a new node. The first new node is called {own.keys[0]!r}: use such "
            "names, or give X an index of its own. To change the fitted network, fit again."
        )
    return weights[n_old:]


def locate(problem: Problem, new: NewRows) -> tuple[Placed, Array | None]:
    """Find the new rows' edges to the fitted rows, and their coordinates if they have any."""
    graph, index, X = problem.graph, problem.index, new.features
    if X is None:
        return _from_precomputed(problem, new.edges), None
    coordinates = graph.projection(X) if graph.projection else None
    if index is None:
        no_edges = sparse.csr_array((new.n_rows, graph.n_rows))
        edges = no_edges if new.edges is None else new.edges[:, : graph.n_rows]
        return Placed(edges, np.ones(new.n_rows), np.full(new.n_rows, -1)), coordinates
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


def as_new_rows(graph: DataGraph, rows: Array) -> Placed:
    """Place some fitted rows among their neighbours, as if they were new."""
    same = np.full(len(rows), -1)
    if lists := graph.lists:
        own = replace(lists, indices=lists.indices[rows], distances=lists.distances[rows])
        return _beside(graph, own, same)
    edges = with_keys(graph.weights[graph.rank[rows]], graph.order, graph.n_rows)
    return Placed(edges, np.ones(len(rows)), same)


def check_answerable(fit: Fit, placed: Placed, coordinates: Array | None) -> None:
    """Refuse nodes that come with attributes alone, if the model has not learnt from those."""
    is_given = fit.problem.graph.options.precomputed and coordinates is not None
    if is_given and not placed.edges.nnz and not fit.uses_features:
        raise InputError(
            "This model's graph is your own and its features played no part, so predict needs "
            "the weights from each new row to the fitted rows. Or fit with "
            f"{option('feature_weight', 'auto')}."
        )


def _discount_unseen(problem: Problem, X: Matrix, distances: Array) -> None:
    """Take unseen categories out of the distances, and warn of them.

    A new category adds 1 to the squared distance from every fitted row, and so says nothing.
    """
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
    if graph.lists is None and X.shape[1] == graph.n_rows + X.shape[0]:
        X = X[:, : graph.n_rows]  # edges among the new nodes play no part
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
    return Placed(edges, np.ones(len(same)), same)


def _beside(graph: DataGraph, lists: Neighbors, same: Array) -> Placed:
    weights = edge_weights(lists, graph.options.affinity, graph.radius, graph.bandwidth)
    # Where every weight underflows, the nearest row still names the class.
    weights[:, 0] = np.maximum(weights[:, 0], 1e-100 * (lists.indices[:, 0] >= 0))
    usual = np.maximum(graph.radius[lists.indices].max(axis=1), 1e-300)
    relative = np.minimum(lists.distances, 1e3 * usual[:, None]) / usual[:, None]
    weights *= 1 + (_MERGING / np.maximum(relative, 1e-30)) ** 2
    closeness = 1 / (1 + 4 * np.maximum(relative[:, 0] - 1, 0) ** 2)
    return Placed(as_matrix(lists.indices, weights, graph.n_rows), closeness, same)
