"""From the user's X or W to a sharded graph, as `graph.build` does on one machine."""

from dataclasses import dataclass
from math import ceil
from typing import Any

import dask
import numpy as np

from ..core.graph.build import check_square
from ..core.graph.neighbors import listed_originals
from ..core.graph.weighted import by_clusters
from ..core.runtime.arrays import Array, scramble
from ..core.runtime.limits import fit_bytes
from ..core.runtime.progress import stage
from ..inputs.coordinates import Projection
from ..inputs.data_graph import DataGraph, graph_of
from ..inputs.labels import Prior, check_enough
from ..inputs.parameters import Settings
from ..model.problem import checked_graph
from .halo import Listed, search_shards, weigh
from .inputs import Outline, read_input
from .partition import Home, lay_out
from .rounds import Cluster, Round, Step
from .shards import ShardedGraph, join, shard_weights

_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 250, 100_000, 1_000_000
# The share of a worker's memory for the shards that it is working on, without their halos.
_WORKING_SHARE = 0.2


@dataclass(frozen=True)
class ShardFeatures:
    """What the decision needs of one shard's features."""

    coordinates: Array | None
    originals: Array  # as keys
    random_rank: Array


def deal_features(cluster: Cluster, graph: DataGraph, bounds: Array) -> Round:
    """Send each shard its rows' features, from a graph that the client holds."""
    columns = graph.coordinates, graph.originals, graph.random_rank
    shards = (graph.order[first:last] for first, last in zip(bounds, bounds[1:]))
    features = [ShardFeatures(*(x if x is None else x[ids] for x in columns)) for ids in shards]  # type: ignore[arg-type]
    return cluster.start(_hold_features, features)


def _project_home(home: Home, listed: Listed, first: int, projection: Projection) -> Step:
    originals = listed_originals(listed.found.indices, listed.found.distances, int(first))
    keys = first + np.arange(len(originals))
    # The hashes order the rows as on one machine, so the labels fall into the same folds. Copies
    # need ranks of their own, or a sample would take all of them or none.
    random_rank = np.where(originals == keys, home.hashes, scramble(keys))
    return Step(ShardFeatures(projection.project_points(home.points), originals, random_rank))


def _hold_features(features: ShardFeatures) -> Step:
    return Step(features)


@dataclass(frozen=True)
class Built:
    """A sharded graph, with what was learnt while it was built."""

    graph: ShardedGraph
    features: Round | None
    outline: Outline
    report: dict[str, Any]
    projection: Projection | None


def from_features(settings: Settings, cluster: Cluster, X: Any, y: Any) -> Built:
    """Build the sharded graph by searching the neighbours in X."""
    blocks, outline = _read(settings, cluster, X, y, is_graph=False)
    k = min(settings.n_neighbors, outline.n_rows - 1)
    seed = settings.draw_seed()
    n_shards = _divide(settings.n_shards, cluster, outline, outline.n_columns, k)
    # Each `del` lets the cluster drop a copy of the data.
    with stage("neighbors"):
        layout = lay_out(blocks, outline, n_shards, settings.metric, settings.neighbors, seed)
        del blocks
        (lists, report), bounds = search_shards(layout, k, seed), layout.bounds
        projection = Projection.fit_points(layout.sample, layout.space)
        features = layout.homes.then(_project_home, lists, bounds[:-1], projection=projection)
        del layout
    with stage("graph"):
        rows = weigh(lists, bounds, settings.affinity)
        del lists
        return Built(join(rows, bounds, given=False), features, outline, report, projection)


def from_weights(settings: Settings, cluster: Cluster, W: Any, y: Any) -> Built:
    """Build the sharded graph from a W or a `Graph` that the user has."""
    report: dict[str, Any] = {"neighbors": "precomputed", "recall": None, "copies": None}
    positions = whole = None
    if not dask.is_dask_collection(W):
        # The client holds this W anyway, and can keep its heavy edges within the shards.
        if isinstance(W, DataGraph):
            whole = checked_graph(settings, W)
        else:
            whole = graph_of(W, Settings(affinity="precomputed"))
        report |= {"neighbors": whole.options.neighbors, "recall": whole.recall}
        whole = by_clusters(whole)
        positions = whole.rank
        W = whole.weights[positions]
    blocks, outline = _read(settings, cluster, W, y, is_graph=True)
    check_square(outline.n_rows, outline.n_columns)
    n_shards = _divide(settings.n_shards, cluster, outline, 0, settings.n_neighbors)
    with stage("graph"):
        graph = shard_weights(blocks, outline, n_shards, positions)
        features = deal_features(cluster, whole, graph.bounds) if whole else None
        return Built(graph, features, outline, report, whole.projection if whole else None)


def _read(
    settings: Settings, cluster: Cluster, X: Any, y: Any, is_graph: bool
) -> tuple[Round, Outline]:
    with stage("input"):
        blocks, outline = read_input(cluster, X, y, settings.unlabeled, is_graph)
    check_enough(outline.census, settings.unlabeled)
    Prior.resolve(settings.class_prior, outline.census)
    return blocks, outline


def _divide(wanted: int | str, cluster: Cluster, outline: Outline, width: int, k: int) -> int:
    """Size the cluster's groups, and count the shards.

    By default they are one a thread, if the rows are worth it, and more if memory demands it.
    """
    n_rows, n_workers = outline.n_rows, len(cluster.workers)
    needed = fit_bytes(n_rows, width, len(outline.census.classes), k)
    cluster.expect(needed)
    if isinstance(wanted, str):
        least = max(n_rows / _MOST_ROWS, needed * cluster.threads / cluster.memory / _WORKING_SHARE)
        a_worker = min(cluster.threads, n_rows // (_USUAL_ROWS * n_workers))
        wanted = n_workers * max(a_worker, ceil(least / n_workers))
    return int(max(1, min(wanted, n_rows // _FEWEST_ROWS)))
