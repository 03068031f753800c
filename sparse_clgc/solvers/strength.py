"""Which neighbours belong in one group, by algebraic distance."""

import numpy as np
from scipy import sparse

from ..linalg.blocks import USUAL_WIDTH, arrays, like, new_block, product, ratio, with_entries
from ..runtime.jit import kernel
from ..runtime.threads import over_rows
from ..system import Array
from .grounded import GroundedGraph

# On 1,000 clusters a solve takes 14 iterations; 16 with half the sweeps, 20 on the weights alone.
_SWEEPS = 20
_STEP = 0.85  # under 1, or on a bipartite graph the two sides would only swap


def affinities(graph: GroundedGraph) -> sparse.csr_array:
    """Each weight over the distance between its two rows in some smoothed random vectors.

    Smoothing levels a cluster long before it crosses to the next, so an edge between two
    clusters shows as long, whatever its weight.
    """
    coupling, near_null = graph.coupling(np.float32), ratio(np.ones(1), graph.factors)
    relative = near_null[:, None] / (near_null.max() or 1.0)
    vectors = new_block(len(near_null), USUAL_WIDTH, np.float32)
    vectors[:] = relative * np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    spare = like(vectors)
    for _ in range(_SWEEPS):
        product(spare, _STEP, coupling, vectors, 1 - _STEP, vectors)
        vectors, spare = spare, vectors
    points = ratio(vectors, relative).clip(-1e6, 1e6).astype(np.float32)
    del vectors, spare
    data = np.empty(coupling.nnz)
    over_rows(_divide_by_distance, len(points), data, *arrays(graph.weights), points)
    return with_entries(coupling, data)


@kernel
def _divide_by_distance(
    out: Array, indptr: Array, indices: Array, data: Array, points: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        for entry in range(indptr[i], indptr[i + 1]):
            square = np.float32(1e-12)
            for axis in range(USUAL_WIDTH):
                square += (points[i, axis] - points[indices[entry], axis]) ** 2
            out[entry] = data[entry] / np.sqrt(square)
