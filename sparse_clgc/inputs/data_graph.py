"""The graph of a user's data, with its rows' names and coordinates."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..core.graph.build import connect
from ..core.graph.neighbors import Neighbors
from ..core.graph.space import Space, shuffle_rows
from ..core.graph.weighted import WeightedGraph
from ..core.options import GraphOptions
from ..core.runtime.arrays import Array, Matrix
from ..core.runtime.errors import InputError
from ..core.runtime.progress import stage
from ..core.runtime.threads import meanwhile, serial_blas
from .coordinates import LazyCoordinates, Projection
from .intake import Features, is_networkx, networkx_matrix
from .label_errors import check_nodes_named
from .messages import wording
from .names import RowNames
from .parameters import Settings
from .spelling import canonical


@dataclass(frozen=True, eq=False)
class DataGraph(WeightedGraph):
    """A graph, and what else is known of its rows."""

    points: Array | LazyCoordinates | None = None  # the `coordinates`, or the means to them
    projection: Projection | None = None  # which made them
    names: RowNames | None = None

    @property
    def coordinates(self) -> Array | None:
        """The coordinates of the features, in the user's order."""
        return self.points.whole if isinstance(self.points, LazyCoordinates) else self.points

    @classmethod
    def of(cls, graph: WeightedGraph) -> Self:
        """Take a graph of the core, of whose rows nothing else is known yet."""
        return cls(graph.options, graph.lists, graph.weights, graph.order, graph.shuffled)

    def with_features(self, X: Matrix) -> Self:
        """Return the graph with the coordinates of these features."""
        with stage("features"):
            shuffled = shuffle_rows(X)
            projection = _fit_projection(X, self.options, shuffled)
            return replace(self, points=projection(X), projection=projection, shuffled=shuffled)

    def content(self) -> dict[str, Any]:
        """Return what a saved file holds of it."""
        lists = self.lists
        return {
            "n_neighbors": self.options.n_neighbors,
            "metric": self.options.metric,
            "affinity": self.options.affinity,
            "recall": self.options.recall,
            "weights": self.weights,
            "order": self.order,
            "neighbors": lists and {**vars(lists), "space": lists.space and vars(lists.space)},
            "coordinates": self.coordinates,
            "projection": self.projection and self.projection.content(),
            "names": self.names and self.names.content(),
            "shuffled": self.shuffled,
        }

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> Self:
        """Rebuild the graph from a saved file's content, and check its indices."""
        lists, weights, order = content["neighbors"], content["weights"], content["order"]
        if lists:
            lists = Neighbors(**{**lists, "space": lists["space"] and Space(**lists["space"])})
        n_rows = len(order)
        # The kernels do not check indices.
        orders = [x for x in (order, content["shuffled"]) if x is not None]
        sound = weights.shape == (n_rows, n_rows) and (np.sort(orders) == np.arange(n_rows)).all()
        if lists:
            sound &= len(lists.indices) == n_rows and lists.indices.shape == lists.distances.shape
            sound &= lists.indices.min() >= -1 and lists.indices.max() < n_rows
            sound &= lists.cells is None or 0 <= lists.cells.min() <= lists.cells.max() < n_rows
        coordinates, projection = content["coordinates"], content["projection"]
        if projection:
            projection = Projection.from_content(projection)
            sound &= content["coordinates"].shape == (n_rows, len(projection.center))
        if not sound:
            raise InputError("the parts of its graph do not match")
        search = lists.search if lists else "precomputed"
        options = GraphOptions(
            content["n_neighbors"],
            content["metric"],
            content["affinity"],
            search,
            content["recall"],
        )
        names = content["names"] and RowNames.from_content(content["names"], n_rows)
        return cls(
            options, lists, weights, order, content["shuffled"], coordinates, projection, names
        )


def graph_of(X: Any, settings: Settings, by_number: bool = False) -> DataGraph:
    """Build the graph of any X that users pass: a frame, a matrix or a networkx graph.

    With `by_number`, nodes that are the row numbers are put in the order of those numbers.
    """
    nodes = None
    if is_networkx(X):
        if settings.metric != "precomputed":
            settings = replace(settings, affinity="precomputed")
        check_nodes_named(list(X))
        nodes = RowNames(tuple(X), True)
        if by_number and nodes.are_shuffled_numbers:
            nodes = RowNames(tuple(sorted(X, key=lambda node: int(canonical(node)))), True)
        X = networkx_matrix(X, list(nodes.values), settings.affinity != "precomputed")
    with settings.applied():
        features = Features.prepare(X, settings, settings.graph.precomputed)
        options = features.graph_options(settings)
        graph = connect_rows(features.matrix, options, settings.draw_seed())
    return replace(graph, names=nodes or features.row_names)


def connect_rows(X: Matrix, options: GraphOptions, seed: int, lazily: bool = False) -> DataGraph:
    """Build the graph from checked features, distances or weights.

    With `lazily`, X must not change until the coordinates have been read.
    """
    for_distances = wording(
        'use build_graph(distances, metric="precomputed")',
        "pass their matrix with --metric precomputed and the default affinity",
    )
    if options.precomputed:
        return DataGraph.of(connect(X, options, seed, for_distances))
    # The axes of sparse rows take one thread about as long as the search takes all of them.
    early = meanwhile(lambda: _fit_projection(X, options, shuffle_rows(X)))
    with early if sparse.issparse(X) else nullcontext() as wait:
        graph = DataGraph.of(connect(X, options, seed, for_distances))
        assert graph.shuffled is not None
        with stage("features"):
            projection = wait() if wait else _fit_projection(X, options, graph.shuffled)
            points = LazyCoordinates(projection, X) if lazily else projection(X)
    return replace(graph, points=points, projection=projection)


def _fit_projection(X: Matrix, options: GraphOptions, shuffled: Array) -> Projection:
    metric = "euclidean" if options.precomputed or options.metric == "auto" else options.metric
    with serial_blas:
        return Projection.fit(X, metric, shuffled)
