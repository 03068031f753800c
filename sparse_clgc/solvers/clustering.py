"""An order of the rows in which a cluster's lie together, and so stay in the cache."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..system import Array
from .aggregation import aggregate, contract
from .grounded import GroundedGraph

# Within this many rows, those of one length go together, so that each one's end can be predicted.
_WINDOW = 512


def nested_groups(graph: GroundedGraph) -> Iterator[Array]:
    """Each row's group, on ever coarser levels until none can join another. The rows come first.

    A group that joins no other, as an island, stays a group, and is numbered after the others.
    """
    yield (groups := np.arange(len(graph)))
    while (group := aggregate(graph)).max(initial=-1) >= 0:
        is_done = group < 0
        group[is_done] = group.max() + 1 + np.arange(is_done.sum())
        graph = contract(graph, group)
        yield (groups := group[groups])


def cluster_order(weights: sparse.csr_array) -> Array:
    """Sort the rows by their groups on every level, the coarsest first."""
    order = np.lexsort(list(nested_groups(GroundedGraph(weights, np.zeros(weights.shape[0])))))
    lengths = np.diff(weights.indptr)[order]
    return order[np.lexsort((lengths, np.arange(len(order)) // _WINDOW))].astype(np.int32)
