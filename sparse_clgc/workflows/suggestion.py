"""Which rows to label first, and next."""

import heapq
from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..core.graph.weighted import automatic_eta, hops_to
from ..core.operators import diffusion_embedding
from ..core.options import COUNT
from ..core.runtime.arrays import Array, unit_rows
from ..core.runtime.errors import InputError, option, warn
from ..core.runtime.threads import row_slices, serial_blas
from ..graphs.graph import as_graph
from ..inputs.coordinates import MANY_FEATURES
from ..inputs.data_graph import DataGraph
from ..inputs.labels import check_length, read_labels
from ..inputs.messages import some, wording
from ..model.fit import Fit
from ..model.problem import by_row

_POOL = 4000
# The field that is covered is this many times more local than the reach of a label.
_LOCALITY = 20
_FIRST_LOCALITY = 6
# Similarity is exp((cosine - 1) / this).
_SOFTNESS = 0.3
_STEP = 500


def suggest(model: Any, n: int = 10, *, y: Any = None, seek: Any = None) -> Array:
    """List the rows to label next, the most useful first.

    Islands that no label reaches come first. Each further row stands for many doubtful rows that no
    label or earlier suggestion stands for yet.

    Parameters
    ----------
    model : fitted estimator, Graph or features
        Pass the data itself until you have labels of two classes.
    n : int, default=10
        The number of rows to list.
    y : array-like of shape (n_rows,), optional
        Any labels so far, if `model` is the data.
    seek : class, optional
        List the rows that are likeliest to be of this class instead.

    Returns
    -------
    ndarray of shape (n,)
        Row numbers.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> digit[suggest(model, 3, seek=7)].tolist()
    [7, 7, 7]
    """
    COUNT.check("n", n)
    if hasattr(model, "get_params"):
        from ..estimators import open_classifier

        if y is not None:
            raise InputError("A model has its labels already: leave out y, or call refit(y) first.")
        settings, fit = open_classifier(model)
        if seek is not None:
            return likeliest_rows(fit, n, seek)
        with settings.applied():
            return next_rows(fit, n, settings.draw_seed())
    if seek is not None:
        raise InputError(
            "seek needs a fitted model. With examples of one class alone, use relevance."
        )
    graph = as_graph(model)
    (y,) = by_row(graph, y=y)
    known = np.empty(0, int)
    if y is not None:
        labels = read_labels(y, "auto")
        check_length(labels.n_rows, graph.n_rows)
        known = labels.rows
    return first_rows(graph, known, n, 0)


def likeliest_rows(fit: Fit, n: int, sought: Any) -> Array:
    """List the unlabelled rows that are likeliest to be of one class."""
    names = fit.classes.tolist()
    if not np.isscalar(sought) or sought not in names:
        raise InputError(
            f"{option('seek', sought)} is none of the classes {some(names)}. Label a row of it "
            "first."
        )
    rows = np.flatnonzero(~fit.problem.labels.mask)
    # A row that is only a guess stands at equal shares, which is high for a rare class.
    is_known = fit.confidence[rows] > (1 + 1e-4) / len(names)
    return rows[
        np.argsort(
            -fit.chances(rows, np.full((len(rows), 1), names.index(sought)))[:, 0] * is_known,
            kind="stable",
        )[:n]
    ]


def first_rows(graph: DataGraph, known: Array, n: int, seed: int) -> Array:
    """Choose the rows that cover the data best.

    With no classes to go by, every row is as much in doubt as any other.
    """
    is_open = np.ones(graph.n_rows, bool)
    is_open[known] = False
    # Labels would have to reach as far as they do from any rows of that number.
    trial = np.random.default_rng(seed).permutation(graph.n_rows)[: n + len(known)]
    hops = hops_to(graph, trial)
    eta = automatic_eta(np.bincount(hops[hops >= 0]), 1, 1)
    eta = 1 + _FIRST_LOCALITY * (eta - 1)
    return _cover(graph, eta, np.ones(graph.n_rows), is_open, is_open, n, seed, by_features=True)


def next_rows(fit: Fit, n: int, seed: int) -> Array:
    """Choose the rows whose labels would teach a fitted model the most."""
    _warn_of_unseen_classes(fit)
    graph = fit.problem.graph
    is_open = ~fit.problem.labels.mask
    islands = _island_centres(graph, is_open & ~fit.answered)
    # A swarm of tiny islands must not take the whole batch.
    if len(islands) > n:
        islands = islands[: max((n + 1) // 2, round(n * np.mean(~fit.answered)))]
    is_open[islands] = False
    count = n - len(islands)
    # One label settles an island, so its other rows are only a last resort.
    wanted = is_open & fit.answered if np.sum(is_open & fit.answered) >= count else is_open
    # A row far from the labels is in doubt however sure it seems: it may be of another class.
    remoteness = fit.novelty**2 if len(fit.problem.labels.rows) else 0.0
    doubt = 1.001 - fit.confidence * (1 - remoteness)
    eta = 1 + _LOCALITY * (fit.resolved.eta - 1)
    # The features help to find the classes. After that, they mislead where the graph decides.
    by_features = _n_unseen(fit) >= 1 or fit.stacker.feature_weight > 0.5
    others = _cover(graph, eta, doubt, is_open, wanted, count, seed, by_features)
    return np.append(islands, others).astype(np.intp)


def _island_centres(graph: DataGraph, is_lost: Array) -> Array:
    """Return the best-connected row of each unreached island."""
    lost = np.flatnonzero(is_lost[graph.order])
    if not len(lost):
        return lost
    lost = lost[np.argsort(-graph.degree[lost], kind="stable")]
    _, island = connected_components(graph.weights[lost][:, lost], directed=False)
    _, first, size = np.unique(island, return_index=True, return_counts=True)
    return graph.order[lost[first[np.argsort(-size, kind="stable")]]]


def _cover(
    graph: DataGraph,
    eta: float,
    doubt: Array,
    is_open: Array,
    wanted: Array,
    count: int,
    seed: int,
    by_features: bool,
) -> Array:
    """Choose the `wanted` rows that best cover a pool of doubtful rows."""
    rng = np.random.default_rng(seed)
    pool = rng.permutation(np.flatnonzero(wanted))[: max(_POOL, 2 * count)]
    if not min(count, len(pool)):
        return pool[:0]
    known = rng.permutation(np.flatnonzero(~is_open))[: 10 * _POOL]
    with serial_blas:
        rows = np.append(pool, known)
        points = diffusion_embedding(graph, eta, rows, seed)
        coordinates = graph.coordinates if by_features else None
        if coordinates is not None and coordinates.shape[1] >= MANY_FEATURES:
            points = unit_rows(np.hstack([points, unit_rows(coordinates[rows])]))
        candidates, chosen = np.split(points.astype(np.float32), [len(pool)])
        return pool[best_cover(candidates, chosen, doubt[pool[:_POOL]], min(count, len(pool)))]


def _n_unseen(fit: Fit) -> float:
    """Estimate how many classes no label shows, by Chao's lower bound (1984) in its unbiased form.

    Equal counts were chosen so, and are no evidence.
    """
    counts = np.bincount(fit.problem.labels.codes)
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    return (
        float(once * (once - 1) / (2 * (twice + 1)))
        if len(counts) and np.ptp(counts) and not fit.problem.weak
        else 0.0
    )


def _warn_of_unseen_classes(fit: Fit) -> None:
    if (unseen := _n_unseen(fit)) >= 1:
        counts = np.bincount(fit.problem.labels.codes)
        once = np.sum(counts == 1)
        warn(
            f"Some classes are probably still unseen, at least {unseen:.0f} or so: {once:,} of the "
            f"{len(counts):,} classes have only one label. Expect new ones among these rows."
        )
    elif fit.resolved.n_held_out >= 10:
        # Of the known classes' rows, a tenth are over 0.9, as far as the held-out labels can tell.
        strange = np.mean(fit.novelty[fit.answered] > 0.9)
        if strange > 0.1 + 3 * np.sqrt(0.1 * 0.9 / min(fit.resolved.n_held_out, 200)):
            warn(
                f"Some classes are probably still unseen: {strange:.0%} of the rows are like none "
                f"of the labels (see {wording('novelty_', '--max-novelty')}). Expect new classes "
                "among these rows."
            )


def best_cover(candidates: Array, chosen: Array, demand: Array, count: int) -> Array:
    """Return the places of `count` candidates, which are unit vectors like the `chosen` ones.

    The first len(demand) candidates are also the rows to be covered, each as far as its demand.
    """

    def similarity(points: Array) -> Array:
        return np.exp((points @ candidates[: len(demand)].T - 1) / _SOFTNESS)

    covered = np.zeros(len(demand), np.float32)
    for rows in row_slices(len(chosen), 1, _STEP):
        covered = np.maximum(covered, similarity(chosen[rows]).max(axis=0))
    demand = demand.astype(np.float32)

    def gains(rows: slice) -> Array:
        return np.maximum(similarity(candidates[rows]) - covered, 0) @ demand

    first = np.concatenate([gains(rows) for rows in row_slices(len(candidates), 1, _STEP)])
    queue = sorted(zip((-first).tolist(), range(len(candidates))))
    picks: list[int] = []
    # Gains only fall, so a row whose fresh gain still leads the queue is the best (Minoux, 1978).
    while len(picks) < count:
        _, place = heapq.heappop(queue)
        gain = float(gains(slice(place, place + 1))[0])
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, place))
        else:
            picks.append(place)
            covered = np.maximum(covered, similarity(candidates[place]))
    return np.array(picks, np.intp)
