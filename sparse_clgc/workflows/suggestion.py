"""Which rows to label next."""

import heapq

import numpy as np
from scipy.sparse.csgraph import connected_components
from sklearn.utils.validation import check_is_fitted

from ..estimators.base import GraphEstimator
from ..graph.build import seed_of
from ..graph.embedding import diffusion_embedding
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
    check_is_fitted(model)
    if not isinstance(n, int | np.integer) or n < 1:
        raise ValueError(f"n must be a whole number of at least 1; got {n!r}.")
    with model._working():
        is_open = np.ones(model.graph_.n_rows, bool)
        is_open[model._labels.rows] = False
        islands = _island_centres(model, is_open)
        # A swarm of tiny islands must not take the whole batch.
        if len(islands) > n:
            islands = islands[: max((n + 1) // 2, round(n * np.mean(~model.reached_)))]
        is_open[islands] = False
        return np.append(islands, _cover(model, is_open, n - len(islands))).astype(np.intp)


def _island_centres(model: GraphEstimator, is_open: Array) -> Array:
    """The best-connected row of each unreached island."""
    graph = model.graph_
    lost = np.flatnonzero((~model.reached_ & is_open)[graph._order])
    if not len(lost):
        return lost
    lost = lost[np.argsort(-graph._degree[lost], kind="stable")]
    _, island = connected_components(graph._weights[lost][:, lost], directed=False)
    _, first, size = np.unique(island, return_index=True, return_counts=True)
    return graph._order[lost[first[np.argsort(-size, kind="stable")]]]


def _cover(model: GraphEstimator, is_open: Array, count: int) -> Array:
    """Greedily pick the rows that most raise how well labels cover the doubtful rows of a pool."""
    seed, graph = seed_of(model.random_state), model.graph_
    rng = np.random.default_rng(seed)
    # One label settles an island, so its other rows are only a last resort.
    candidates = is_open & model.reached_ if np.sum(is_open & model.reached_) >= count else is_open
    pool = rng.permutation(np.flatnonzero(candidates))[: max(_POOL, 2 * count)]
    count = min(count, len(pool))
    if not count:
        return pool[:0]
    eta = 1 + _LOCALITY * (model.report_["eta"] - 1)
    rows = np.append(pool, rng.permutation(np.flatnonzero(~is_open))[: 10 * _POOL])
    points = diffusion_embedding(graph, eta, rows, seed).astype(np.float32)
    doubt = 1.001 - model.confidence_[pool[:_POOL]]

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
