"""Communities of a graph on several scales, by the Louvain method (Blondel et al. 2008)."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.jit import kernel
from ..core.runtime.threads import over_rows
from ..core.solver.aggregation import contract
from ..core.solver.blocks import arrays, with_entries
from ..core.solver.grounded import GroundedGraph
from ..inputs.data_graph import DataGraph

# A high resolution gives small communities. Each one starts from the last one's.
_RESOLUTIONS = (2.0, 1.0, 0.5, 0.25, 0.1)
_SWEEPS = 6  # over the nodes of one level; later ones move hardly any


def nested_communities(graph: DataGraph) -> Iterator[Array]:
    """Yield each row's community, in the user's order, from the finest scale to the coarsest."""
    weights = graph.weights if graph.lists is None else _shared_neighbours(graph.weights)
    level = GroundedGraph(weights, np.zeros(graph.n_rows))
    volumes = level.diagonal
    community: Array = np.arange(graph.n_rows)
    total = volumes.sum() or 1.0
    for resolution in _RESOLUTIONS:
        while True:
            joined, scratch = np.arange(len(level), dtype=np.int32), np.zeros(len(level))
            inputs = *arrays(level.weights), volumes, resolution / total
            _move_nodes(joined, volumes.copy(), scratch, *inputs)
            kept, groups = np.unique_inverse(joined)
            if len(kept) == len(level):
                break
            level, volumes = contract(level, groups), np.bincount(groups, volumes)
            community = groups[community]
        yield community[graph.rank]


def _shared_neighbours(weights: sparse.csr_array) -> sparse.csr_array:
    """Weigh each edge by the squared Jaccard overlap of its ends' neighbours.

    An edge between two clusters has few neighbours in common, however short it is.
    """
    overlaps, (indptr, indices, _) = np.empty(weights.nnz), arrays(weights)

    def fill(start: int, stop: int) -> None:
        marks = np.full(weights.shape[0], -1, np.int32)
        _measure_overlaps(overlaps, marks, indptr, indices, start, stop)

    over_rows(fill, weights.shape[0])
    return with_entries(weights, overlaps)


@kernel
def _measure_overlaps(
    out: Array, marks: Array, indptr: Array, indices: Array, start: int, stop: int
) -> None:
    most = 64  # of a hub's neighbours that are compared, or the time would grow as their square
    for i in range(start, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            marks[indices[entry]] = i
        own = np.int64(indptr[i + 1]) - np.int64(indptr[i])
        for entry in range(indptr[i], indptr[i + 1]):
            first = np.int64(indptr[indices[entry]])
            other = np.int64(indptr[indices[entry] + 1]) - first
            shared = 2  # the two ends themselves
            if max(own, other) <= most:
                for onward in range(first, first + other):
                    shared += marks[indices[np.uint64(onward)]] == i
            out[entry] = (shared / (own + other + 2 - shared)) ** 2


@kernel
def _move_nodes(
    community: Array, totals: Array, links: Array, indptr: Array, indices: Array, data: Array,
    volumes: Array, penalty: float,
) -> None:  # fmt: skip
    """Move each node in turn to the community beside it that gains the most modularity.

    `totals` are the communities' volumes, and `links` is all zeros between nodes.
    """
    for _ in range(_SWEEPS):
        n_moved = 0
        for i in range(len(community)):
            for entry in range(indptr[i], indptr[i + 1]):
                links[community[indices[entry]]] += data[entry]
            own = best = community[i]
            totals[own] -= volumes[i]
            best_gain = links[own] - penalty * volumes[i] * totals[own]
            for entry in range(indptr[i], indptr[i + 1]):
                other = community[indices[entry]]
                gain = links[other] - penalty * volumes[i] * totals[other]
                if links[other] > 0 and gain > best_gain:
                    best, best_gain = other, gain
                links[other] = 0.0
            community[i] = best
            totals[best] += volumes[i]
            n_moved += best != own
        if not n_moved:
            break
