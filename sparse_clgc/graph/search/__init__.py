"""Neighbour searches behind one protocol, and the choice between them."""

import numpy as np
from scipy import sparse

from ...runtime.memory import release_pages
from ...system import Array, Matrix
from ..copies import attach_copies, crowds
from ..neighbors import Neighbors, empty_lists, renumbered
from ..space import Space
from .approximate import ApproximateSearch, warn_if_low
from .exact import ExactSearch, suits_tree
from .protocol import Search

EXACT, APPROXIMATE = ExactSearch(), ApproximateSearch()
SEARCHES: dict[str, Search] = {search.name: search for search in (EXACT, APPROXIMATE)}
# Multiply-adds that an exact search may take: about what loading pynndescent costs.
_EXACT_BUDGET = 1e11


def choose_search(space: Space, X: Matrix, name: str = "auto") -> Search:
    if name in SEARCHES:
        return SEARCHES[name]
    n_rows, n_columns = X.shape
    if suits_tree(space, X):
        return EXACT
    if space.dense:
        work = n_rows**2 * (n_columns + 50)
    else:
        # Sparse products only meet in shared columns, and sparse NN-descent is slow.
        in_column = np.unique_counts(sparse.csr_array(X).indices).counts
        work = 5 * (np.square(in_column, dtype=float).sum() + n_rows**2)
    return EXACT if work <= _EXACT_BUDGET else APPROXIMATE


def find_neighbors(space: Space, X: Matrix, k: int, name: str, seed: int) -> Neighbors:
    search = choose_search(space, X, name)
    found = search_points(space, _points(space, X, search), k, search, seed)
    assert found.recall is not None
    warn_if_low(found.recall, 'Use neighbors="exact"')
    return found


def _points(space: Space, X: Matrix, search: Search) -> Matrix:
    points = space.embed(X, search.precision)
    release_pages(X)
    return points


def searchable(space: Space, points: Matrix, k: int) -> tuple[Array, tuple[Array, Array]]:
    """Which points take part in a search, and the `crowds` that do not."""
    crowded = crowds(points, k)
    searched = space.has_direction(points)
    searched[crowded[0]] = False
    return searched, crowded


def search_points(space: Space, points: Matrix, k: int, search: Search, seed: int) -> Neighbors:
    """The neighbours of embedded points, which may be shuffled in place."""
    searched, crowded = searchable(space, points, k)
    rows = np.flatnonzero(searched)
    if searched.all():
        lists, recall = search.among(space, points, k, seed)
        return Neighbors(*lists, search.name, recall, space)

    indices, distances = empty_lists(len(searched), k, points.dtype)
    recall = 1.0
    if len(rows):
        points = points[rows]
        lists, recall = search.among(space, points, k, seed)
        indices[rows], distances[rows] = renumbered(lists[0], rows), lists[1]
    found = Neighbors(indices, distances, search.name, recall, space)
    copies, originals = (part[searched[crowded[1]]] for part in crowded)
    attach_copies(found, copies, originals)
    return found
