"""A first guess for every row, from one point for each class."""

from collections.abc import Callable

import numpy as np

from ....core.runtime.arrays import Array, squared_norms
from ..probabilities import as_probabilities, margin_unit, normalise
from .propagation import total_influence

_NEAREST = 10  # rows, from which a prototype spreads over the graph
_SPREAD_WEIGHT = 0.5
# Names lie apart from the texts, and some farther than others. This part of that is forgiven.
_FORGIVEN = 0.7
_SHARPNESS = 2.0
_LEAST_SIZE = 0.03  # of a class that is present, against the class of a typical row


def score_prototypes(
    points: Array,
    rows: Array,
    is_seen: Array,
    smooth: Callable[[Array], Array],
    spread: Callable[[Array], Array],
) -> Array:
    """Score the rows' coordinates for each class, from one point a class.

    The score has three parts: a row's nearness to each prototype; the reach of the rows nearest
    to it; and the nearness to the mean of the rows that those two give it. The last two would
    find rows for any class, so they are only for the classes that are present.

    `is_seen` marks the classes that are known to be present. `smooth` averages values over a few
    steps of the graph, and `spread` over many.
    """
    products, halves = rows @ points.T, squared_norms(points) / 2
    near = _in_margins(smooth(products - (1 - _FORGIVEN) * halves))
    present = np.flatnonzero(is_seen | _lead_enough_rows(near))
    scores = np.full(near.shape, -np.inf, np.float32)
    if len(present) < 2:
        return near
    products, place = products[:, present], max(0, len(rows) - _NEAREST)
    reach = spread(products >= np.partition(products, place, axis=0)[place])
    reach /= reach.sum(axis=0)
    reach /= total_influence(reach)[:, None]
    first = _in_margins(_in_margins(near[:, present]) + _SPREAD_WEIGHT * _in_margins(reach))

    members = smooth(as_probabilities(_SHARPNESS * first)) ** 2
    normalise(members)
    means = members.T @ rows / (members.sum(axis=0)[:, None] + 1e-9)
    found = first + _in_margins(smooth(rows @ means.T - squared_norms(means) / 2))
    scores[:, present] = found
    return np.maximum(scores, found.min(axis=1, keepdims=True) - 1)


def _lead_enough_rows(near: Array) -> Array:
    """Tell which classes are the nearest to more than a trace of the rows."""
    sizes = np.bincount(near.argmax(axis=1), minlength=near.shape[1])
    return sizes >= _LEAST_SIZE * (sizes @ sizes) / sizes.sum()


def _in_margins(scores: Array) -> Array:
    return (scores * margin_unit(scores)).astype(np.float32)
