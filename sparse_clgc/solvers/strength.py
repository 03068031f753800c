"""Which neighbours belong in one group, by algebraic distance."""

import numpy as np
from scipy import sparse

from ..linalg.blocks import WIDTHS, like, new_block, product, ratio, with_entries
from ..runtime.threads import over_slices
from ..system import Array

# On 1,000 clusters a solve takes 14 iterations; 16 with half the sweeps, 20 on the weights alone.
_SWEEPS = 20
_STEP = 0.85  # under 1, or on a bipartite graph the two sides would only swap


def affinities(coupling: sparse.csr_array, near_null: Array) -> sparse.csr_array:
    """Each entry over the distance between its two rows in some smoothed random vectors.

    Smoothing levels a cluster long before it crosses to the next, so an edge between two
    clusters shows as long, whatever its weight.
    """
    relative = near_null[:, None] / (near_null.max() or 1.0)
    # As many as the kernels are compiled for anyway.
    vectors = new_block(len(near_null), WIDTHS[-1], coupling.dtype)
    vectors[:] = relative * np.random.default_rng(0).standard_normal(vectors.shape, np.float32)
    spare = like(vectors)
    for _ in range(_SWEEPS):
        product(spare, _STEP, coupling, vectors, 1 - _STEP, vectors)
        vectors, spare = spare, vectors
    points = ratio(vectors, relative).clip(-1e6, 1e6).astype(np.float32)
    del vectors, spare
    rows = np.repeat(np.arange(len(points), dtype=np.int32), np.diff(coupling.indptr))
    data = np.empty_like(coupling.data)

    def fill(entries: slice) -> None:
        gaps = points.take(rows[entries], 0) - points.take(coupling.indices[entries], 0)
        data[entries] = coupling.data[entries] / np.sqrt(np.einsum("ij,ij->i", gaps, gaps) + 1e-12)

    over_slices(fill, len(data), WIDTHS[-1])
    return with_entries(coupling, data)
