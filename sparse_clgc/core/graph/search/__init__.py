"""Neighbour searches behind one protocol, and the choice between them."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ...options import GraphOptions
from ...runtime.arrays import Array, Matrix
from ...runtime.errors import option
from ...runtime.limits import release_pages
from ..neighbors import (
    Lists,
    NearCopies,
    Neighbors,
    attach_copies,
    empty_lists,
    first_equal,
    reordered,
)
from ..ordering import gathered
from ..space import Space
from .approximate import ApproximateSearch, BlockSearch, TooSlow
from .exact import ExactSearch, nearest_among as nearest_among, paired_distances, suits_tree
from .inverted import InvertedSearch
from .protocol import Found, Search, warn_if_low

EXACT, BLOCKS, APPROXIMATE = ExactSearch(), BlockSearch(), ApproximateSearch()
# New rows cost little beside a fit, so they get a higher recall than "auto" gives that.
INVERTED = InvertedSearch(recall=0.9, least_recall=0.8)
SEARCHES: dict[str, Search] = {x.name: x for x in (EXACT, BLOCKS, INVERTED, APPROXIMATE)}
_NEAR_COPIES = NearCopies()
# Beyond these, the blocks are faster than an exact search, and need no copy of X in float64.
_EXACT_ROWS, _EXACT_CELLS = 4000, 20_000_000
# Multiply-adds that an exact search may take where the blocks do not suit: two or three seconds.
_EXACT_BUDGET = 1e11
# The same where the inverted index can stand in, which has nothing to compile.
_EXACT_SPARSE_BUDGET = 1e10
# What "auto" aims at, and settles for where near rows are hard to tell from the nearest.
AUTO_RECALL, _LEAST_RECALL = 0.8, 0.6


def choose_search(space: Space, X: Matrix, name: str = "auto") -> Search:
    """Return the search of this name, or under "auto" the fastest one that suits the data."""
    if name in SEARCHES:
        return SEARCHES[name]
    n_rows, n_columns = X.shape
    if suits_tree(space, X):
        return EXACT
    if space.euclidean and space.dense:
        return EXACT if n_rows <= _EXACT_ROWS and n_rows * n_columns <= _EXACT_CELLS else BLOCKS
    if space.dense:
        return EXACT if n_rows**2 * (n_columns + 50) <= _EXACT_BUDGET else APPROXIMATE
    if space.euclidean:
        return EXACT if _sparse_work_is_within(X, _EXACT_SPARSE_BUDGET) else INVERTED
    return EXACT if _sparse_work_is_within(X, _EXACT_BUDGET) else APPROXIMATE


def _sparse_work_is_within(X: Matrix, budget: float) -> bool:
    """Tell whether an exact search of sparse rows takes at most so many multiply-adds."""
    steps_left = budget / 5 - X.shape[0] ** 2  # a step costs five of them, and each pair takes one
    if steps_left < 0:
        return False
    # Sparse products only meet in shared columns.
    in_column = np.unique_counts(sparse.csr_array(X).indices).counts
    return bool(np.square(in_column, dtype=float).sum() <= steps_left)


def find_neighbors(
    space: Space, X: Matrix, k: int, options: GraphOptions, seed: int, shuffled: Array
) -> Neighbors:
    """Find each row's k nearest rows, and warn if the recall is low."""
    search = choose_search(space, X, options.neighbors)
    recall, least = (
        (AUTO_RECALL, _LEAST_RECALL) if isinstance(options.recall, str) else (options.recall, None)
    )
    if isinstance(search, BlockSearch | InvertedSearch):
        search = replace(
            search, recall=recall, least_recall=least, may_give_up=options.neighbors == "auto"
        )
    elif search is APPROXIMATE:
        search = ApproximateSearch(recall)
    points = _points(space, X, search)
    try:
        found = search_points(space, points, k, search, seed, shuffled)
    except TooSlow:
        found = search_points(space, points, k, ApproximateSearch(recall), seed, shuffled)
    assert found.recall is not None
    warn_if_low(found.recall, least or recall, f"Use {option('neighbors', 'exact')}")
    return found


def _points(space: Space, X: Matrix, search: Search) -> Matrix:
    points = space.embed(X, search.precision)
    release_pages(X)
    return points


def searchable(space: Space, points: Matrix) -> tuple[Array, Array]:
    """Tell which points take part in a search, and return the original of each point too."""
    rows = np.arange(points.shape[0], dtype=np.int32)
    has_direction = space.has_direction(points)
    originals = np.where(has_direction, first_equal(points), rows)
    return has_direction & (originals == rows), originals


def search_points(
    space: Space, points: Matrix, k: int, search: Search, seed: int, shuffled: Array | None = None
) -> Neighbors:
    """Return the neighbours of embedded points.

    Ties and random choices go by the order `shuffled`.
    """
    order = np.arange(points.shape[0]) if shuffled is None else shuffled
    searched, originals = searchable(space, points)
    lists, recall, cells = _among(space, points, order[searched[order]], k, search, seed)
    leaders = _NEAR_COPIES.originals(*lists, order) if space.euclidean else None
    if leaders is not None:
        followers = np.flatnonzero(leaders != np.arange(len(leaders)))
        searched[followers] = False
        lists, recall, _ = _among(space, points, order[searched[order]], k, search, seed)
        attach_copies(lists, leaders)
        lists[0][followers], lists[1][followers] = _measured(
            space, points, followers, lists[0][followers]
        )
    attach_copies(lists, originals)
    cells = None if cells is None else cells[originals]
    return Neighbors(*lists, search.name, recall, space, cells)


def _measured(space: Space, points: Matrix, rows: Array, listed: Array) -> Lists:
    """Return the `listed` neighbours of some rows, nearest first. Ties keep their order."""
    own = points[rows]
    distances = np.column_stack([paired_distances(space, own, points[slot]) for slot in listed.T])
    distances[listed < 0] = np.inf
    order = distances.astype(np.float32).argsort(axis=1, kind="stable")
    distances = np.take_along_axis(distances, order, 1)
    return np.where(distances < np.inf, np.take_along_axis(listed, order, 1), -1), distances


def _among(space: Space, points: Matrix, rows: Array, k: int, search: Search, seed: int) -> Found:
    """Search among some rows only.

    Points that are not among `rows` get empty lists, and are in none.
    """
    if not len(rows):
        return Found(empty_lists(points.shape[0], k, points.dtype), 1.0)
    with gathered(points, rows) as some:
        found = search.among(space, some, k, seed)
    place = np.full(points.shape[0], -1, np.int32)
    place[rows] = np.arange(len(rows))
    cells = None if found.cells is None else found.cells[place]
    return Found(reordered(found.lists, place, rows), found.recall, cells)
