"""Which rows to label next."""

import heapq

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..estimators.base import GraphEstimator, fit_of
from ..estimators.parameters import settings_of
from ..fitting.fit import Fit
from ..graph.embedding import diffusion_embedding
from ..runtime.errors import InputError
from ..runtime.threads import row_slices
from ..system import Array

_POOL = 4000
# The field that is covered is this many times more local than the reach of a label.
_LOCALITY = 20
_SOFTNESS = 0.3
_STEP = 500


def suggest(model: GraphEstimator, n: int = 10) -> Array:
    """The numbers of `n` unlabelled rows to label next, most useful first.

    Unreached islands come first, largest first. Each further row is the one that stands for
    the most uncertain rows that no label, and no earlier suggestion, stands for yet.
    """
    fit = fit_of(model)
    settings = settings_of(model)
    if not isinstance(n, int | np.integer) or n < 1:
        raise InputError(f"n must be a whole number of at least 1; got {n!r}.")
    with settings.applied():
        is_open = np.ones(fit.problem.graph.n_rows, bool)
        is_open[fit.problem.labels.rows] = False
        islands = _island_centres(fit, is_open)
        # A swarm of tiny islands must not take the whole batch.
        if len(islands) > n:
            islands = islands[: max((n + 1) // 2, round(n * np.mean(~fit.reached)))]
        is_open[islands] = False
        return np.append(
            islands, _cover(fit, is_open, n - len(islands), settings.draw_seed())
        ).astype(np.intp)


def _island_centres(fit: Fit, is_open: Array) -> Array:
    """The best-connected row of each unreached island."""
    graph = fit.problem.graph
    lost = np.flatnonzero((~fit.reached & is_open)[graph.order])
    if not len(lost):
        return lost
    lost = lost[np.argsort(-graph.degree[lost], kind="stable")]
    _, island = connected_components(graph.weights[lost][:, lost], directed=False)
    _, first, size = np.unique(island, return_index=True, return_counts=True)
    return graph.order[lost[first[np.argsort(-size, kind="stable")]]]


def _cover(fit: Fit, is_open: Array, count: int, seed: int) -> Array:
    """Greedily pick the rows that most raise how well labels cover the doubtful rows of a pool."""
    graph = fit.problem.graph
    rng = np.random.default_rng(seed)
    # One label settles an island, so its other rows are only a last resort.
    candidates = is_open & fit.reached if np.sum(is_open & fit.reached) >= count else is_open
    pool = rng.permutation(np.flatnonzero(candidates))[: max(_POOL, 2 * count)]
    count = min(count, len(pool))
    if not count:
        return pool[:0]
    eta = 1 + _LOCALITY * (fit.report["eta"] - 1)
    rows = np.append(pool, rng.permutation(np.flatnonzero(~is_open))[: 10 * _POOL])
    points = diffusion_embedding(graph, eta, rows, seed).astype(np.float32)
    doubt = 1.001 - fit.confidence[pool[:_POOL]]

    def similarity(places: slice) -> Array:
        return np.exp((points[places] @ points[: len(doubt)].T - 1) / _SOFTNESS)

    covered = np.zeros(len(doubt))
    for place in range(len(pool), len(rows), _STEP):
        covered = np.maximum(covered, similarity(slice(place, place + _STEP)).max(axis=0))

    def gains(places: slice) -> Array:
        return np.maximum(similarity(places) - covered, 0) @ doubt

    first = np.concatenate([gains(places) for places in row_slices(len(pool), 1, _STEP)])
    queue = sorted(zip(-first, range(len(pool))))
    chosen: list[int] = []
    # Gains only fall, so a row whose fresh gain still leads the queue is the best.
    while len(chosen) < count:
        _, place = heapq.heappop(queue)
        (gain,) = gains(one := slice(place, place + 1))
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, place))
        else:
            chosen.append(place)
            covered = np.maximum(covered, similarity(one)[0])
    return pool[chosen]
