"""A first guess for every row, from one point for each class."""

from collections.abc import Callable

import numpy as np

from ...runtime.arrays import Array, squared_norms
from ..confidence import as_probabilities, margin_unit, normalise
from .propagation import total_influence

_NEAREST = 10  # rows, from which a prototype spreads over the graph
_SPREAD_WEIGHT = 0.5
# Names lie apart from the texts, and some farther than others. This part of that is forgiven.
_FORGIVEN = 0.7
_SHARPNESS = 2.0


def score_prototypes(
    points: Array, rows: Array, smooth: Callable[[Array], Array], spread: Callable[[Array], Array]
) -> Array:
    """`smooth` averages values over a few steps of the graph, and `spread` over many.

    The guess has three parts: a row's nearness to each prototype; the reach of the rows nearest
    to it; and the nearness to the mean of the rows that those two give it.
    """
    products, halves = rows @ points.T, squared_norms(points) / 2
    place = max(0, len(rows) - _NEAREST)
    reach = spread(products >= np.partition(products, place, axis=0)[place])
    reach /= reach.sum(axis=0)
    reach /= total_influence(reach)[:, None]
    near = _in_margins(smooth(products - (1 - _FORGIVEN) * halves))
    first = _in_margins(near + _SPREAD_WEIGHT * _in_margins(reach))

    members = smooth(as_probabilities(_SHARPNESS * first)) ** 2
    normalise(members)
    means = members.T @ rows / (members.sum(axis=0)[:, None] + 1e-9)
    return first + _in_margins(smooth(rows @ means.T - squared_norms(means) / 2))


def _in_margins(scores: Array) -> Array:
    return (scores * margin_unit(scores)).astype(np.float32)
