"""What to fit: a graph, its features if there are any, and labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ..graph.build import bare_graph_of
from ..graph.features import check_matrix
from ..graph.foreign import in_row_order, is_networkx, refuse_anndata
from ..graph.frames import flattened, warn_if_reordered
from ..graph.graph import Graph, as_graph, nodes_of, unwrap
from ..graph.index import Index
from ..graph.weighted import GraphOptions, WeightedGraph
from ..labels import Labels, Prior, check_enough, check_length, read_labels
from ..limits import check_size
from ..runtime.errors import InputError
from ..runtime.messages import warn
from ..solvers.dense import check_dense_size
from ..system import Matrix
from ..unknown import warn_of_slips
from .columns import Columns
from .settings import LEAST_MU, MOST_MU, Settings


@dataclass(frozen=True)
class Inputs:
    """The rows, whatever is known of them."""

    graph: WeightedGraph
    index: Index | None = None  # the features that the graph was built from
    columns: Columns = Columns()

    @property
    def features(self) -> Matrix | None:
        return None if self.index is None else self.index.features

    def with_graph(self, graph: WeightedGraph) -> Self:
        """Another graph of the same rows."""
        graph = replace(graph, coordinates=self.graph.coordinates, projection=self.graph.projection)
        return replace(self, graph=graph, index=self.index and Index(graph, self.index.features))

    def with_coordinates(self) -> Self:
        """Bare inputs lack them, and so do those from a file of format 1."""
        if self.index is None or self.graph.coordinates is not None:
            return self
        graph = self.graph.with_features(self.index.features)
        return replace(self, graph=graph, index=Index(graph, self.index.features))


@dataclass(frozen=True)
class Problem(Inputs):
    labels: Labels = field(kw_only=True)


def with_nodes(X: Any, y: Any, graph: Any) -> tuple[Any, Any, Graph | None]:
    """With a networkx graph as a `Graph`, and a dict by node as a list."""
    refuse_anndata(X)
    X, graph = (as_graph(given) if is_networkx(given) else given for given in (X, graph))
    if graph is not None and not isinstance(graph, Graph):
        raise InputError(
            "graph must be a Graph or a networkx graph. "
            'For your own W, pass build_graph(W, affinity="precomputed").'
        )
    named = X if isinstance(X, Graph) else graph
    warn_if_reordered(X, y, nodes=nodes_of(X) if isinstance(X, Graph) else None)
    if named:
        return X, in_row_order(y, nodes_of(named), named.n_rows), graph
    if isinstance(y, Mapping):
        y = in_row_order(y, None, X.shape[0] if hasattr(X, "shape") else len(X))
    return X, y, graph


def pose(settings: Settings, X: Any, labels: Labels, graph: Graph | None = None) -> Problem:
    return pose_bare(settings, X, labels, graph).with_coordinates()


def pose_bare(settings: Settings, X: Any, labels: Labels, graph: Graph | None = None) -> Problem:
    """Coordinates can be as large as X. A single fit makes them after its solve's peak."""
    Prior.of(settings.class_prior, labels)
    inputs = _bare_inputs(settings, X, graph, labels.n_rows, len(labels.classes))
    return Problem(**vars(inputs), labels=labels)


def inputs_of(
    settings: Settings, X: Any, graph: Graph | None, n_rows: int, n_columns: int
) -> Inputs:
    """Check what the user passed, and only then build the graph. The sizes are those of y."""
    return _bare_inputs(settings, X, graph, n_rows, n_columns).with_coordinates()


def _bare_inputs(
    settings: Settings, X: Any, graph: Graph | None, n_rows: int, n_columns: int
) -> Inputs:
    if isinstance(X, Graph):
        check_length(n_rows, X.n_rows)
        _check_size(settings, n_rows, 0, n_columns)
        return Inputs(checked_graph(settings, unwrap(X)))
    X = flattened(X)
    data = check_matrix(X)
    columns = Columns.of(X)
    check_length(n_rows, data.shape[0])
    is_dense = isinstance(data, np.ndarray) and not settings.graph.precomputed
    _check_size(settings, n_rows, data.shape[1] if is_dense else 0, n_columns)
    if graph is None:
        built = bare_graph_of(data, settings.graph, settings.draw_seed())
    else:
        built = checked_graph(settings, unwrap(graph))
        check_length(n_rows, built.n_rows)
    index = None if built.options.precomputed else Index(built, data)
    if index and graph:
        index.check_rows()
    # Beside a precomputed graph, a square X is the matrix that it came from.
    if built.options.precomputed and data.shape[0] != data.shape[1]:
        built = built.with_features(data)
    return Inputs(built, index, columns)


def relabelled(settings: Settings, problem: Problem, labels: Labels) -> Problem:
    checked_graph(settings, problem.graph)
    check_length(labels.n_rows, problem.graph.n_rows)
    _check_size(settings, labels.n_rows, 0, len(labels.classes))
    return replace(problem.with_coordinates(), labels=labels)


def extended(settings: Settings, problem: Problem, X: Matrix, y: Any) -> Problem:
    """With the rows X, which are checked and scaled, after the old ones."""
    assert problem.index is not None
    checked_graph(settings, problem.graph)
    added = read_labels([None] * X.shape[0] if y is None else y, settings.unlabeled)
    check_length(added.n_rows, X.shape[0])
    labels = problem.labels.followed_by(added)
    if len(labels.classes) > len(problem.labels.classes):
        warn_of_slips(labels.classes, labels.counts, settings.unlabeled)
    Prior.of(settings.class_prior, labels)
    n_dense_features = X.shape[1] if problem.index.space.dense else 0
    _check_size(settings, labels.n_rows, n_dense_features, len(labels.classes))
    index = problem.index.extended(X, settings.neighbors, settings.draw_seed())
    return Problem(index.graph, index, problem.columns, labels=labels)


def checked_labels(settings: Settings, y: Any, sample_weight: Any = None) -> Labels:
    labels = read_labels(y, settings.unlabeled, sample_weight)
    check_enough(labels, settings.unlabeled)
    hold = settings.mu * float(labels.weights.max())
    if not (settings.method.pinned or LEAST_MU <= hold <= MOST_MU):
        warn(
            f"mu times the largest sample_weight is {hold:.0e}, which is beyond what the solvers "
            "can compute with, so labels may be wrong. Divide sample_weight by its mean."
        )
    return labels


def _check_size(settings: Settings, n_rows: int, n_dense_features: int, n_columns: int) -> None:
    if settings.solver == "dense":
        check_dense_size(n_rows, settings.power)
    check_size(n_rows, n_dense_features, n_columns, settings.n_neighbors)


def checked_graph(settings: Settings, graph: WeightedGraph) -> WeightedGraph:
    """Refuse a graph that was built otherwise than the settings ask."""
    for name, default in vars(GraphOptions()).items():
        own, built = getattr(settings, name), getattr(graph.options, name)
        unsearched = name == "neighbors" and graph.options.precomputed
        if own not in (default, built) and not unsearched:
            raise InputError(
                f"{name}={own!r} differs from the {built!r} that the Graph was built with. "
                "Leave it at its default, or build the graph again."
            )
    return graph
