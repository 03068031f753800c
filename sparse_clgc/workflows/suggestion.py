"""Which rows to label first, and next."""

from typing import Any

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..fitting.fit import Fit
from ..fitting.problem import by_row
from ..graph.coordinates import MANY_FEATURES
from ..graph.embedding import diffusion_embedding, unit_rows
from ..graph.graph import as_graph, unwrap
from ..graph.laplacian import automatic_eta, hops_to
from ..graph.weighted import WeightedGraph
from ..labels import check_length, read_labels
from ..runtime.errors import InputError
from ..runtime.messages import warn
from ..runtime.parameters import check_count
from ..runtime.threads import serial_blas
from ..system import Array
from .coverage import best_cover

_POOL = 4000
# The field that is covered is this many times more local than the reach of a label.
_LOCALITY = 20
_FIRST_LOCALITY = 6


def suggest(model: Any, n: int = 10, *, y: Any = None) -> Array:
    """The numbers of `n` unlabelled rows to label next, most useful first.

    `model` is a fitted estimator. Unreached islands then come first, largest first. Each further
    row stands for the most uncertain rows that no label or earlier suggestion stands for yet.

    Before there are labels of two classes, pass X or its `Graph` instead, with any labels as `y`.
    """
    check_count("n", n)
    if hasattr(model, "get_params"):
        from ..estimators.base import fit_of
        from ..estimators.parameters import settings_of

        if y is not None:
            raise InputError("A model has its labels already: leave out y, or call refit(y) first.")
        fit, settings = fit_of(model), settings_of(model)
        with settings.applied():
            return next_rows(fit, n, settings.draw_seed())
    given = as_graph(model)
    graph, (y,) = unwrap(given), by_row(given, y=y)
    known = np.empty(0, int)
    if y is not None:
        labels = read_labels(y, "auto")
        check_length(labels.n_rows, graph.n_rows)
        known = labels.rows
    return first_rows(graph, known, n, 0)


def first_rows(graph: WeightedGraph, known: Array, n: int, seed: int) -> Array:
    """With no classes to go by, every row is as much in doubt as any other."""
    is_open = np.ones(graph.n_rows, bool)
    is_open[known] = False
    # Labels would have to reach as far as they do from any rows of that number.
    trial = np.random.default_rng(seed).permutation(graph.n_rows)[: n + len(known)]
    hops = hops_to(graph, trial)
    eta = automatic_eta(np.bincount(hops[hops >= 0]), 1, 1)
    eta = 1 + _FIRST_LOCALITY * (eta - 1)
    return _cover(graph, eta, np.ones(graph.n_rows), is_open, is_open, n, seed, by_features=True)


def next_rows(fit: Fit, n: int, seed: int) -> Array:
    _warn_of_unseen_classes(fit)
    graph = fit.problem.graph
    is_open = ~fit.problem.labels.mask
    islands = _island_centres(graph, is_open & ~fit.reached)
    # A swarm of tiny islands must not take the whole batch.
    if len(islands) > n:
        islands = islands[: max((n + 1) // 2, round(n * np.mean(~fit.reached)))]
    is_open[islands] = False
    count = n - len(islands)
    # One label settles an island, so its other rows are only a last resort.
    wanted = is_open & fit.reached if np.sum(is_open & fit.reached) >= count else is_open
    doubt = 1.001 - fit.confidence
    eta = 1 + _LOCALITY * (fit.report["eta"] - 1)
    # The features help to find the classes. After that, they mislead where the graph decides.
    by_features = _n_unseen(fit) >= 1 or fit.report["feature_weight"] > 0.5
    others = _cover(graph, eta, doubt, is_open, wanted, count, seed, by_features)
    return np.append(islands, others).astype(np.intp)


def _island_centres(graph: WeightedGraph, is_lost: Array) -> Array:
    """The best-connected row of each unreached island."""
    lost = np.flatnonzero(is_lost[graph.order])
    if not len(lost):
        return lost
    lost = lost[np.argsort(-graph.degree[lost], kind="stable")]
    _, island = connected_components(graph.weights[lost][:, lost], directed=False)
    _, first, size = np.unique(island, return_index=True, return_counts=True)
    return graph.order[lost[first[np.argsort(-size, kind="stable")]]]


def _cover(
    graph: WeightedGraph,
    eta: float,
    doubt: Array,
    is_open: Array,
    wanted: Array,
    count: int,
    seed: int,
    by_features: bool,
) -> Array:
    """The `wanted` rows that most raise how well labels cover the doubtful rows of a pool."""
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
    """Chao's lower bound (1984), in its unbiased form. Equal counts were chosen: no evidence."""
    counts = np.bincount(fit.problem.labels.codes)
    once, twice = np.sum(counts == 1), np.sum(counts == 2)
    return float(once * (once - 1) / (2 * (twice + 1))) if np.ptp(counts) else 0.0


def _warn_of_unseen_classes(fit: Fit) -> None:
    if (unseen := _n_unseen(fit)) >= 1:
        counts = np.bincount(fit.problem.labels.codes)
        once = np.sum(counts == 1)
        warn(
            f"Some classes are probably still unseen, at least {unseen:.0f} or so: {once:,} of the "
            f"{len(counts):,} classes have only one label. Expect new ones among these rows."
        )
    elif fit.report["held_out"] >= 10:
        # Of the known classes' rows, a tenth are over 0.9, as far as the held-out labels can tell.
        strange = np.mean(fit.novelty[fit.reached] > 0.9)
        if strange > 0.1 + 3 * np.sqrt(0.1 * 0.9 / min(fit.report["held_out"], 200)):
            warn(
                f"Some classes are probably still unseen: {strange:.0%} of the rows are like none "
                "of the labels (see novelty_). Expect new classes among these rows."
            )
