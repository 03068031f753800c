"""What to fit: a graph, its features if there are any, and labels."""

from dataclasses import dataclass, replace
from operator import length_hint
from typing import Any, Self

import numpy as np

from ..core.graph.adjacency import looks_like_adjacency
from ..core.graph.weighted import WeightedGraph
from ..core.options import LEAST_MU, MOST_MU, GraphOptions
from ..core.runtime.arrays import Matrix
from ..core.runtime.errors import InputError, option, warn
from ..core.runtime.limits import check_size
from ..core.solver.dense import check_dense_size
from ..inputs.data_graph import DataGraph, connect_rows, graph_of
from ..inputs.edge_lists import read_network, refuse_edges_as_features, refuse_other_graphs
from ..inputs.intake import Features, Schema, is_networkx, refuse_anndata
from ..inputs.labels import Labels, Prior, check_enough, check_length, read_labels
from ..inputs.names import RowNames, check_same_order, in_row_order, index_names
from ..inputs.parameters import Settings
from .index import Index
from .stacking.top_classes import is_too_wide
from .weak_labels import WeakLabels, check_names, place_prototypes, read_weak_labels, with_classes

_TOP_CLASSES_COLUMNS = 400  # as many take the memory of a fit that keeps the likeliest classes


@dataclass(frozen=True)
class Problem:
    """The checked input of a fit."""

    graph: DataGraph
    index: Index | None  # the features that the graph was built from
    schema: Schema
    labels: Any  # `Labels`, or the `Values` of another task
    weak: WeakLabels | None = None

    @property
    def features(self) -> Matrix | None:
        return None if self.index is None else self.index.features

    def with_graph(self, other: WeightedGraph) -> Self:
        """Return the problem with another graph of the same rows."""
        own = self.graph
        graph = replace(
            DataGraph.of(other),
            points=own.coordinates,
            projection=own.projection,
            names=own.names,
            shuffled=own.shuffled,
        )
        return replace(self, graph=graph, index=self.index and Index(graph, self.index.features))


def as_graphs(X: Any, graph: Any, options: GraphOptions) -> tuple[Any, DataGraph | None]:
    """Turn a networkx graph as X, and a network in any form as `graph`, into a `DataGraph`."""
    refuse_anndata(X)
    refuse_other_graphs(X)
    refuse_edges_as_features(X)
    if is_networkx(X):
        X = graph_of(X, Settings(**vars(options)))
    own = index_names(X)
    has_numbered_rows = not isinstance(X, DataGraph) and (own is None or own.are_default)
    if is_networkx(graph):
        graph = graph_of(graph, Settings(**vars(options)), by_number=has_numbered_rows)
    if isinstance(graph, DataGraph):
        check_same_order(X, graph.names)
        if has_numbered_rows and _has_shuffled_nodes(graph):
            raise InputError(
                "The Graph's nodes are X's row numbers in another order. Pass the networkx graph "
                "itself as graph=, which joins them by number."
            )
    elif graph is not None:
        weights = read_network(graph, index_names(X), _count_rows(X, None), "graph")
        if options.metric != "precomputed":
            options = replace(options, affinity="precomputed")
        graph = graph_of(weights, Settings(**vars(options)))
    return X, graph


def _has_shuffled_nodes(graph: DataGraph) -> bool:
    return bool(graph.names and graph.names.are_nodes and graph.names.are_shuffled_numbers)


def read_classes(
    settings: Settings,
    X: Any,
    graph: DataGraph | None,
    y: Any,
    sample_weight: Any,
    guesses: Any,
    prototypes: Any,
) -> tuple[Labels, WeakLabels | None]:
    """Read y, the guesses and the prototypes, in the order of the rows."""
    y, sample_weight, guesses = by_row(X, graph, y=y, sample_weight=sample_weight, guesses=guesses)
    weak = read_weak_labels(guesses, prototypes, _count_rows(X, graph), settings.unlabeled)
    return checked_labels(settings, y, sample_weight, weak), weak


def _count_rows(X: Any, graph: DataGraph | None) -> int:
    given = X if isinstance(X, DataGraph) else graph
    return given.n_rows if given else X.shape[0] if hasattr(X, "shape") else length_hint(X)


def by_row(X: Any, graph: DataGraph | None = None, **named: Any) -> list[Any]:
    """Put y and its like in the order of the rows, where they come by name."""
    given, n_rows = X if isinstance(X, DataGraph) else graph, _count_rows(X, graph)
    names = _row_names(index_names(X), given)
    unnamed = [what for what, values in named.items() if isinstance(values, list | np.ndarray)]
    if unnamed and given and _has_shuffled_nodes(given):
        warn(
            f"The graph's nodes are the row numbers in another order, and {unnamed[0]} is paired "
            f"with them in the order of list(graph). If it goes by number, pass "
            f"dict(enumerate({unnamed[0]})), and read the answers from to_frame()."
        )
    return [in_row_order(values, names, n_rows, what) for what, values in named.items()]


def _row_names(of_frame: RowNames | None, graph: DataGraph | None) -> RowNames | None:
    of_graph = graph and graph.names
    return of_graph if of_graph and (of_graph.are_nodes or not of_frame) else of_frame


def make_problem(
    settings: Settings,
    X: Any,
    labels: Any,
    graph: DataGraph | None = None,
    weak: WeakLabels | None = None,
) -> Problem:
    """Check what the user passed, and only then build the graph."""
    if isinstance(X, DataGraph):
        projection = X.projection
        weak = weak and place_prototypes(
            weak, settings, Schema(), None, projection.n_features if projection else None
        )
        return relabelled(settings, Problem(X, None, Schema(), None, weak), labels)
    is_graph = settings.graph.precomputed and graph is None
    has_text = bool(weak and weak.has_text)
    features = Features.prepare(X, for_features(settings, has_text), is_graph, labels)
    data = features.matrix
    check_length(labels.n_rows, data.shape[0])
    weak = weak and place_prototypes(
        weak, settings, features.schema, data, None if is_graph else data.shape[1]
    )
    is_dense = isinstance(data, np.ndarray) and not settings.graph.precomputed
    check_fit_size(settings, labels, data.shape[1] if is_dense else 0)
    if graph is None:
        options = features.graph_options(settings)
        built = connect_rows(data, options, settings.draw_seed(), lazily=True)
    else:
        built = checked_graph(settings, graph)
        check_length(labels.n_rows, built.n_rows)
    if (names := _row_names(features.row_names, built)) is not built.names:
        built = replace(built, names=names)
    index = None if built.options.precomputed else Index(built, data)
    if index and graph:
        index.check_rows()
    # Beside a precomputed graph, X may be the matrix that it came from, and no attributes.
    if built.options.precomputed and not is_graph and not looks_like_adjacency(data):
        built = built.with_features(data)
    return Problem(built, index, features.schema, labels, weak)


def for_features(settings: Settings, has_text_prototypes: bool) -> Settings:
    """X may hold the embeddings of a text model that is named for the prototypes alone."""
    is_spare = has_text_prototypes and not settings.text_columns
    return replace(settings, text_model=None) if is_spare else settings


def relabelled(settings: Settings, problem: Problem, labels: Any) -> Problem:
    """Return the problem with other labels, after the checks that they need."""
    checked_graph(settings, problem.graph)
    check_length(labels.n_rows, problem.graph.n_rows)
    check_fit_size(settings, labels, 0)
    return replace(problem, labels=labels)


def checked_labels(
    settings: Settings, y: Any, sample_weight: Any = None, weak: WeakLabels | None = None
) -> Labels:
    """Read y, and refuse labels that cannot be fitted."""
    y = np.full(weak.votes.n_rows, None) if y is None and weak else y
    labels = read_labels(y, settings.unlabeled, sample_weight)
    if weak:
        labels = with_classes(labels, weak)
        check_names(labels, weak, settings.unlabeled)
    else:
        check_enough(labels, settings.unlabeled)
    Prior.resolve(settings.class_prior, labels)
    hold = settings.mu * (float(labels.weights.max()) if len(labels.rows) else 1.0)
    if not (settings.method.pinned or LEAST_MU <= hold <= MOST_MU):
        raise InputError(
            f"mu times the largest sample_weight is {hold:.0e}, which is beyond what the solvers "
            "can compute with. Divide sample_weight by its mean."
        )
    return labels


def check_fit_size(settings: Settings, labels: Any, n_dense_features: int) -> None:
    """Refuse a fit that is beyond the limits or the memory, before any work is done."""
    if settings.solver == "dense":
        check_dense_size(labels.n_rows, settings.power)
    n_classes = labels.shares.shape[1]
    n_kept = _TOP_CLASSES_COLUMNS if keeps_top_classes(settings, labels) else n_classes
    check_size(labels.n_rows, n_dense_features, n_classes, settings.n_neighbors, n_kept)


def keeps_top_classes(settings: Settings, labels: Any) -> bool:
    """Tell whether the fit keeps only each row's likeliest classes.

    The other rules, the kernel methods and the other tasks need the full arrays.
    """
    method = settings.method
    is_pooled = method.task == "classes" and settings.decision == "auto" and not method.learner
    return is_pooled and is_too_wide(labels.n_rows, labels.shares.shape[1])


def checked_graph(settings: Settings, graph: DataGraph) -> DataGraph:
    """Refuse a graph that was built otherwise than the settings ask."""
    for name, default in vars(Settings().graph).items():
        own, built = getattr(settings, name), getattr(graph.options, name)
        unsearched = name == "neighbors" and graph.options.precomputed
        if own not in (default, built) and not unsearched:
            raise InputError(
                f"{option(name, own)} differs from the {built!r} that the Graph was built with. "
                "Leave it at its default, or build the graph again."
            )
    return graph
