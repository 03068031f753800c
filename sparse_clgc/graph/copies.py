"""Rows that occur more than once."""

import numpy as np

from ..system import Array, Matrix
from .neighbors import Neighbors
from .space import fingerprints


def crowds(points: Matrix, k: int) -> tuple[Array, Array]:
    """The later copies of each point that occurs more than k times, and the first of each.

    In a search, such copies would list only each other and become an island.
    """
    hashes = fingerprints(points)
    ordered = np.sort(hashes)
    crowded = np.unique(ordered[k:][ordered[k:] == ordered[:-k]])
    rows = np.flatnonzero(np.isin(hashes, crowded))
    rows = rows[np.argsort(hashes[rows], kind="stable")]
    originals = rows[np.searchsorted(hashes[rows], hashes[rows])]
    return rows[rows != originals], originals[rows != originals]


def attach_copies(found: Neighbors, copies: Array, originals: Array) -> None:
    """Half a copy's list is other copies, and half the original's neighbours, near to far."""
    k = found.indices.shape[1]
    inside = max(1, k // 2)
    outside = np.linspace(0, k - 1, k - inside).round().astype(int)
    _, first, group, size = np.unique(
        originals, return_index=True, return_inverse=True, return_counts=True
    )
    place = np.arange(len(copies)) - first[group]
    ring = first[group, None] + (place[:, None] + np.arange(inside)) % size[group, None]
    found.indices[copies] = np.hstack([copies[ring], found.indices[originals][:, outside]])
    found.indices[copies, 0] = originals
    found.distances[copies, :inside] = 0.0
    found.distances[copies, inside:] = found.distances[originals][:, outside]
