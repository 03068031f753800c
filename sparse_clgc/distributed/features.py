"""What the decision needs of the features, for each shard's rows in the order of positions."""

from dataclasses import dataclass

from ..graph.coordinates import Projection
from ..graph.copies import listed_originals
from ..graph.weighted import WeightedGraph
from ..system import Array
from .cluster import Cluster, Round
from .homes import Home, Layout
from .search import Listed
from .steps import Step


@dataclass(frozen=True)
class Features:
    coordinates: Array
    originals: Array  # as keys


def features_of_homes(layout: Layout, lists: Round) -> Round:
    projection = Projection.of_points(layout.sample, layout.space)
    return layout.homes.then(_project, lists, layout.bounds[:-1], projection=projection)


def features_of_graph(cluster: Cluster, graph: WeightedGraph, bounds: Array) -> Round | None:
    if graph.coordinates is None:
        return None
    shards = (graph.order[first:last] for first, last in zip(bounds, bounds[1:]))
    features = [Features(graph.coordinates[ids], graph.originals[ids]) for ids in shards]
    return cluster.start(_hold, features)


def _project(home: Home, listed: Listed, first: int, projection: Projection) -> Step:
    originals = listed_originals(listed.found.indices, listed.found.distances, int(first))
    return Step(Features(projection.of_embedded(home.points), originals))


def _hold(features: Features) -> Step:
    return Step(features)
