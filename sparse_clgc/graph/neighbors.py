"""Each row's k nearest rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.memory import release_pages
from ..runtime.threads import row_slices
from ..system import Array
from .approximate import GOOD_RECALL, approximate_neighbors, warn_if_low
from .exact import empty_lists, exact_neighbors, select_nearest, suits_tree
from .features import refuse_entries
from .space import Space, fingerprints

# Multiply-adds that an exact search may take: about what loading pynndescent costs.
_EXACT_BUDGET = 1e11


@dataclass(frozen=True)
class Neighbors:
    """n × k lists, nearest first. An empty slot is index -1 at an infinite distance."""

    indices: Array
    distances: Array
    search: str
    recall: float | None
    space: Space | None = None  # in whose unit the distances are

    def nearest(self, k: int) -> "Neighbors":
        indices, distances = (part[:, :k].copy() for part in (self.indices, self.distances))
        return replace(self, indices=indices, distances=distances)


def choose_search(space: Space, X: Any) -> str:
    n_rows, n_columns = X.shape
    if suits_tree(space, X):
        return "exact"
    if space.dense:
        # NN-descent compiles other metrics anew in every process, which takes a minute.
        work = n_rows**2 * (n_columns + 50)
    else:
        # Sparse products only meet in shared columns, and sparse NN-descent is slow.
        work = 5 * (np.square(np.unique_counts(X.indices).counts, dtype=float).sum() + n_rows**2)
    return "exact" if work <= _EXACT_BUDGET else "approximate"


def precision(search: str) -> type:
    return np.float64 if search == "exact" else np.float32


def find_neighbors(space: Space, X: Any, k: int, search: str, seed: int) -> Neighbors:
    search = choose_search(space, X) if search == "auto" else search
    found = search_points(space, _points(space, X, search), k, search, seed)
    assert found.recall is not None
    warn_if_low(found.recall, 'Use neighbors="exact"')
    return found


def _points(space: Space, X: Any, search: str) -> Any:
    points = space.embed(X, precision(search))
    release_pages(X)
    return points


def searchable(space: Space, points: Any, k: int) -> tuple[Array, tuple[Array, Array]]:
    """Which points take part in a search, and the `_crowds` that do not."""
    crowds = _crowds(points, k)
    searched = space.has_direction(points)
    searched[crowds[0]] = False
    return searched, crowds


def search_points(
    space: Space, points: Any, k: int, search: str, seed: int, good_recall: float = GOOD_RECALL
) -> Neighbors:
    """The neighbours of embedded points, which may be shuffled in place."""
    searched, crowds = searchable(space, points, k)
    rows = np.flatnonzero(searched)
    if not searched.all():
        points = points[rows]

    recall = 1.0
    if not len(rows):
        indices, distances = empty_lists(0, k, points.dtype)
    elif search == "exact" or len(rows) <= 4 * k + 50:
        indices, distances = exact_neighbors(space, points, points, k, np.arange(len(rows)))
    else:
        indices, distances, recall = approximate_neighbors(space, points, k, seed, good_recall)
    if searched.all():
        return Neighbors(indices, distances, search, recall, space)

    found = Neighbors(*empty_lists(len(searched), k, distances.dtype), search, recall, space)
    found.indices[rows] = np.where(indices >= 0, rows[indices], -1)
    found.distances[rows] = distances
    copies, originals = (part[searched[crowds[1]]] for part in crowds)
    _attach_copies(found, copies, originals)
    return found


def _crowds(points: Any, k: int) -> tuple[Array, Array]:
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


def _attach_copies(found: Neighbors, copies: Array, originals: Array) -> None:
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


def listed_neighbors(distances: Any, k: int, skip_diagonal: bool = True) -> Neighbors:
    """The k nearest in each row of a matrix of distances. Stored zeros count."""
    refuse_entries(
        distances, lambda values: values < 0, "Negative values in data", "Distances cannot be."
    )
    n_rows, n_columns = distances.shape
    indices, nearest = empty_lists(n_rows, k, np.float64)
    width = np.diff(distances.indptr).max() if sparse.issparse(distances) else n_columns
    for rows in row_slices(n_rows, width):
        part = distances[rows]
        candidates, lengths = empty_lists(part.shape[0], width, np.float64)
        if sparse.issparse(part):
            filled = np.arange(width) < np.diff(part.indptr)[:, None]
            candidates[filled], lengths[filled] = part.indices, part.data
        else:
            candidates[:], lengths[:] = np.arange(width), part
        # A power of two brings any lengths into float32's range and changes no digit.
        unit = 2.0 ** np.frexp(np.where(candidates >= 0, lengths, 0).max(initial=0))[1]
        skip = np.arange(rows.start, rows.stop) if skip_diagonal else None
        indices[rows], nearest[rows] = select_nearest(candidates, lengths / unit, k, skip)
        nearest[rows] *= unit
    return Neighbors(indices, nearest, "precomputed", None)
