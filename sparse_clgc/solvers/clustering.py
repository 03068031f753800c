"""An order of the rows in which a cluster's lie together, and so stay in the cache."""

import numpy as np

from ..linalg.blocks import scaled
from ..system import Array, Laplacian
from .hierarchy import build_levels
from .iterative import unit_scale

# Within this many rows, those of one length go together, so that each one's end can be predicted.
_WINDOW = 512


def cluster_order(laplacian: Laplacian) -> Array:
    """Sort the rows by their groups on every level of multigrid, the coarsest first."""
    factors = laplacian.scale * unit_scale(laplacian.diagonal, np.zeros(1))
    coupling = scaled(laplacian.weights, factors, dtype=np.float32)
    groups = [np.arange(coupling.shape[0])]
    for level in build_levels(coupling, laplacian.near_null, np.float32)[:-1]:
        assert level.prolong is not None
        coarser = np.zeros(level.prolong.shape[0], int)
        coarser[np.diff(level.prolong.indptr) > 0] = level.prolong.indices
        groups.append(coarser[groups[-1]])
    order = np.lexsort(groups)
    lengths = np.diff(coupling.indptr)[order]
    return order[np.lexsort((lengths, groups[0] // _WINDOW))].astype(np.int32)
