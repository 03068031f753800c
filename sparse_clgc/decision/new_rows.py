"""Probabilities for rows that are not in the graph: a weighted mean over their neighbours."""

import numpy as np
from scipy import sparse

from ..graph.neighbors import Neighbors
from ..graph.weights import as_matrix, edge_weights
from ..system import Array


def ties_to_graph(found: Neighbors, affinity: str, radius: Array) -> tuple[sparse.csr_array, Array]:
    """The new rows' edges, and how far to trust each row: 1 among the others, 0 far from them."""
    weights = edge_weights(found, affinity, radius)
    # Where every weight underflows, the nearest row still names the class.
    weights[:, 0] = np.maximum(weights[:, 0], 1e-100 * (found.indices[:, 0] >= 0))
    usual = np.maximum(radius[found.indices].max(axis=1), 1e-300)
    beyond = np.clip(np.minimum(found.distances[:, 0], 1e3 * usual) / usual - 1, 0, None)
    return as_matrix(found.indices, weights, len(radius)), 1 / (1 + 4 * beyond**2)


def average(
    ties: sparse.csr_array, trust: Array | float, probabilities: Array, reached: Array, prior: Array
) -> tuple[Array, Array]:
    """The new rows' probabilities, and whether a label has any bearing on each."""
    totals = ties.sum(axis=1)
    result = (ties @ probabilities) * (trust / np.where(totals > 0, totals, 1))[:, None]
    result += np.reshape(1 - trust, (-1, 1)) / len(prior)
    result[totals == 0] = prior
    return result, (ties @ reached.astype(float) > 0) & (trust > 0.05)
