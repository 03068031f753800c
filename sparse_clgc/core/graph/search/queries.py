"""Find the neighbours of new points as surely as the fit found those of its own rows.

A query scans the cells nearest to it, which finds its own cluster even if that is an island in
the graph. From the best of those rows it then walks the graph. How many cells it must scan is
measured against an exact search, as in the fit.
"""

import numpy as np

from ...runtime.arrays import Array, spaced
from ...runtime.errors import option
from ...runtime.threads import over_rows, over_slices
from ...solver.blocks import arrays
from .. import loops
from ..neighbors import Lists, empty_lists, select_nearest
from .cells import grouped
from .exact import nearest_targets
from .protocol import Corpus, measure_recall, warn_if_low
from .scan import Groups, scan, scan_lists

_N_TESTED = 128  # queries, whose true neighbours are worked out
_FEWEST_PROBES, _MOST_PROBES = 4, 256
_EXTRA_CANDIDATES = 30  # that a walk keeps beyond k
_SLACK = 0.01  # of the recall, under the fit's


def query_by_cells(corpus: Corpus, queries: Array, k: int) -> Lists:
    """Return the k nearest rows of the corpus to each query."""
    # A large batch is tested itself, since it may be unlike the fitted rows. For a few queries
    # that would cost more than the search, so some fitted rows stand in for them, once.
    if len(queries) >= 4 * _N_TESTED:
        n_probes = _count_probes(corpus, spaced(queries, _N_TESTED), k)
    elif (n_probes := corpus.efforts.get(k, 0)) == 0:
        n_probes = corpus.efforts[k] = _count_probes(corpus, _like_new_rows(corpus), k)
    return _search(corpus, queries, k, n_probes)


def _like_new_rows(corpus: Corpus) -> Array:
    """Make points that are not in the corpus, each half-way from a row to its last neighbour."""
    assert corpus.graph.lists
    rows = spaced(corpus.eligible, _N_TESTED)
    last = corpus.graph.lists.indices[rows, -1]
    return (corpus.points[rows] + corpus.points[np.where(last >= 0, last, rows)]) / 2


def _count_probes(corpus: Corpus, tests: Array, k: int) -> int:
    """Find how many cells these queries must scan, to match the fit's recall."""
    _, truth = nearest_targets(corpus.space, corpus.targets, tests, k)
    aim, n_probes = (corpus.graph.recall or 1.0) - _SLACK, _FEWEST_PROBES
    while True:
        recall = measure_recall(_search(corpus, tests, k, n_probes)[1], truth)
        if recall >= aim or n_probes >= min(_MOST_PROBES, len(corpus.cells.centers)):
            break
        n_probes *= 2
    warn_if_low(recall, aim, f"For new rows like these, fit with {option('neighbors', 'exact')}")
    return n_probes


def _search(corpus: Corpus, queries: Array, k: int, n_probes: int) -> Lists:
    cells, graph, points = corpus.cells, corpus.graph, corpus.points
    n_probes = min(n_probes, len(cells.centers))
    probes = nearest_targets(corpus.space, corpus.centers, queries, n_probes)[0].clip(0)
    starts, members = scan_lists(len(queries), k), Groups.between(cells.order, cells.bounds)

    def visit(rows: slice) -> None:
        visits, cuts = grouped(flat := probes[rows].ravel())
        visitors, blocks = Groups.between(visits // n_probes, cuts), flat[visits[cuts[:-1]]]
        lists = starts[0][rows], starts[1][rows]
        scan(lists, k, queries[rows], visitors, points, members.some(blocks))

    over_slices(visit, len(queries), 1, 1 << 14)
    indices, squared = empty_lists(len(queries), k + _EXTRA_CANDIDATES, points.dtype)
    over_rows(
        loops.walk_to_nearest, len(queries), indices, squared, queries, points, starts[0],
        arrays(graph.weights)[:2], graph.order, graph.rank, grain=32,
    )  # fmt: skip
    indices[~corpus.space.has_direction(queries)] = -1
    return select_nearest(indices, corpus.space.neighbor_distances(squared), k, None)
