"""Order the rows so that neighbours are close in memory."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from ..system import Array

MAX_EDGES = 2**31 - 1


def permuted(matrix: sparse.csr_array, order: Array) -> sparse.csr_array:
    """matrix[order][:, order], with the columns of each row in no particular order."""
    rank = np.empty(len(order), np.int32)
    rank[order] = np.arange(len(order), dtype=np.int32)
    rows = matrix[order]
    return sparse.csr_array(
        (rows.data, rank[rows.indices], rows.indptr.astype(np.int32)), rows.shape
    )


def locality_order(weights: sparse.csr_array) -> Array:
    if weights.nnz > MAX_EDGES:
        raise ValueError(
            f"The graph has {weights.nnz:,} entries, and the limit is {MAX_EDGES:,}. "
            "Use fewer neighbours."
        )
    return reverse_cuthill_mckee(weights, symmetric_mode=True).astype(np.int32)
