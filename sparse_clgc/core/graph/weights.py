"""From neighbour distances, or from the user's own matrix, to a symmetric W."""

from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.entries import refuse_entries
from ..runtime.errors import warn
from ..runtime.threads import over_rows, over_slices
from ..solver.blocks import arrays
from ..solver.splitting import survey
from . import loops
from .mistakes import look_like_distances
from .neighbors import Neighbors
from .ordering import check_edges

# Lighter edges are dropped: dividing by their sum would overflow.
_LIGHTEST = 1e-100


def radii(distances: Array) -> Array:
    """Return each row's distance to its last neighbour, or 0 if it has none."""
    radius = distances[:, -1].astype(np.float64)
    short = np.flatnonzero(np.isinf(radius))
    radius[short] = np.where(np.isfinite(distances[short]), distances[short], 0).max(axis=1)
    return radius


def paper_bandwidth(radius: Array) -> float:
    """Return the paper's σ, which is a third of the mean distance to the k-th neighbour."""
    return float(radius.mean()) / 3 or 1.0


def gaussian(distances: Array, bandwidth: float) -> Array:
    """Return the RBF kernel at these distances."""
    return np.exp(-0.5 * np.square(distances / bandwidth))


def edge_weights(
    found: Neighbors, affinity: str, known_radius: Array, bandwidth: float | None = None
) -> Array:
    """Return a weight for each slot of `found`, whose indices point at rows of `known_radius`."""
    weights = np.empty(found.indices.shape)
    bandwidth = bandwidth or paper_bandwidth(known_radius)

    def fill(rows: slice) -> None:
        indices = found.indices[rows]
        distances = np.where(indices >= 0, found.distances[rows], 0).astype(np.float64)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            if affinity == "local":
                own, other = radii(found.distances[rows])[:, None], known_radius[indices]
                # A neighbour with no radius of its own (all copies) borrows this row's.
                spread = (distances / own) * (distances / np.where(other > 0, other, own))
                values = np.where(distances > 0, np.exp(-4 * spread), 1.0)
            else:
                values = gaussian(distances, bandwidth) if affinity == "rbf" else np.ones(1)
        weights[rows] = np.where((indices >= 0) & (values >= _LIGHTEST), values, 0.0)

    over_slices(fill, len(weights), found.indices.shape[1])
    return weights


def as_matrix(indices: Array, weights: Array, n_columns: int) -> sparse.csr_array:
    """Turn neighbour lists into a sparse matrix, with one row a list."""
    check_edges(weights.size)
    indptr = weights.shape[1] * np.arange(len(weights) + 1, dtype=np.int32)
    entries = weights.flatten(), indices.clip(0).ravel(), indptr
    matrix = sparse.csr_array(entries, (len(indices), n_columns))
    matrix.eliminate_zeros()
    return matrix


def neighbor_weights(found: Neighbors, affinity: str) -> sparse.csr_array:
    """Make the symmetric W from neighbour lists."""
    weights = edge_weights(found, affinity, radii(found.distances))
    return joined(as_matrix(found.indices, weights, len(weights)))


def joined(directed: sparse.csr_array) -> sparse.csr_array:
    """Join rows i and j if either lists the other, by the larger of the two weights.

    It changes `directed`. SciPy's `maximum` with the transpose takes more time and memory.
    """
    n_rows, is_one_way = directed.shape[0], np.empty(directed.nnz, bool)
    over_rows(loops.match_mirrors, n_rows, is_one_way, *arrays(directed))
    check_edges(count := directed.nnz + np.count_nonzero(is_one_way))
    indptr, indices = np.zeros(n_rows + 1, np.int32), np.empty(count, np.int32)
    data = np.empty(count)
    loops.add_mirrors(indptr[1:], indices, data, is_one_way, *arrays(directed))
    return sparse.csr_array((data, indices, indptr), directed.shape)


def check_weights(matrix: Any, first_row: int = 0) -> sparse.csr_array:
    """Return a user's weights as a CSR matrix, and refuse negative ones."""
    problem, cure = "Negative values in data", "Weights cannot be negative."
    refuse_entries(matrix, lambda values: values < 0, problem, cure, first_row)
    weights = sparse.csr_array(matrix, dtype=np.float64)
    if not weights.data.all():
        weights = weights.copy()
        weights.eliminate_zeros()
    return weights


def given_weights(matrix: Any, for_distances: str) -> sparse.csr_array:
    """Return the user's W, made symmetric and without self-loops.

    Their own arrays are not changed. If the weights look like distances, a warning ends with the
    advice `for_distances`.
    """
    weights, loops, skew = repaired(check_weights(matrix))
    if not loops and look_like_distances(weights):
        warn(
            "The weights look like distances: the heaviest edges join the rows that are least "
            "alike. If so, turn them into similarities, such as exp(-d / mean(d)), or "
            f"{for_distances}."
        )
    note_repairs(loops, skew, weights.data.max(initial=0))
    return weights


def repaired(weights: sparse.csr_array) -> tuple[sparse.csr_array, int, float]:
    """Make a W symmetric, and drop its self-loops.

    Returns it with the number of loops, and the largest difference between a pair's two weights.
    """
    check_edges(weights.nnz)
    if not weights.has_canonical_format:
        weights = weights.copy()
        weights.sum_duplicates()
    found, skew = survey(weights), 0.0
    if loops := np.count_nonzero(found.diagonal):
        weights = weights - sparse.diags_array(found.diagonal)
    if not found.is_symmetric:
        mirror = weights.T.tocsr()
        skew = abs(weights - mirror).max()
        weights = weights.maximum(mirror)
    return weights, int(loops), skew


def note_repairs(loops: int, skew: float, heaviest: float) -> None:
    """Warn of what `repaired` had to change."""
    repairs = [f"its {loops:,} self-loops were dropped"] if loops else []
    if skew > 1e-6 * heaviest:
        repairs.append(
            "it is not symmetric, so it was symmetrised: each pair has its larger weight"
        )
    if repairs:
        warn(f"Note on W: {'; '.join(repairs)}.")
