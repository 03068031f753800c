"""A shard's rows of the Laplacians in `graph.laplacian`."""

from functools import partial
from typing import Any

import numpy as np

from ..graph.laplacian import felt_edges, paper_factors, sharpened, sharpened_factors, sharpening
from ..system import Laplacian
from .operators import MakeLaplacian
from .shards import Shard, ShardedGraph
from .steps import Step


def paper_laplacian(kind: str, eta: float) -> MakeLaplacian:
    return partial(_paper, kind=kind, eta=eta)


def sharpened_laplacian(graph: ShardedGraph, eta: float) -> MakeLaplacian:
    felt = graph.shards.then(_felt_edges, n_rows=graph.n_rows).notes
    shape: dict[str, Any] = {
        "heaviest": graph.heaviest,
        "exponent": sharpening(np.concatenate(felt)),
    }
    means = np.sum(graph.shards.then(_degree_sums, **shape).notes, axis=0) / graph.n_rows
    return partial(_sharpened, **shape, means=means.tolist(), eta=eta)


def _paper(shard: Shard, kind: str, eta: float) -> Laplacian:
    factors = paper_factors(shard.degree, kind, eta)
    return Laplacian(shard.weights, *factors, np.arange(len(shard.ids)), eta)


def _felt_edges(shard: Shard, n_rows: int) -> Step:
    return Step(note=felt_edges(shard.weights, n_rows))


def _degree_sums(shard: Shard, heaviest: float, exponent: int) -> Step:
    degree = sharpened(shard.weights, heaviest, exponent).sum(axis=1)
    return Step(note=(degree.sum(), np.sqrt(degree).sum()))


def _sharpened(
    shard: Shard, heaviest: float, exponent: int, means: tuple[float, float], eta: float
) -> Laplacian:
    weights = sharpened(shard.weights, heaviest, exponent)
    factors = sharpened_factors(weights.sum(axis=1), *means, eta)
    return Laplacian(weights, *factors[:3], np.arange(len(shard.ids)), factors[3])
