"""What the stacker believes before any label is held out. With few labels, that is all it has."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...core.runtime.arrays import Array
from .probabilities import as_probabilities, top_two, winners
from .rows import SolvedBlock
from .stacker import ScoresBySource, Weights
from .store import RowStore, fetch, walk_from, without_inputs

# The graph's share of the weight, by the share of its edges that its own classes cut. Under the
# clean cut the classes lie apart in the graph, and the features can only do harm.
_CLEAN_CUT = 0.01
_SHARE_BY_CUT = {0.0: 0.98, _CLEAN_CUT: 0.75, 0.12: 0.6, 0.27: 0.2}
LEAST_GRAPH_SHARE = min(_SHARE_BY_CUT.values())
# The expected error is this multiple of the cut and of the share of rows that the sources
# dispute, and never less than the least.
_ERROR_FACTOR, _LEAST_ERROR = 0.6, 0.005


def measure_cut(
    store: RowStore, rows: SolvedBlock, scores: Callable[[SolvedBlock], Array]
) -> float:
    """Measure how often a step from these rows changes the graph's class, against random ones."""
    ends, walk = walk_from(store, rows.keys)
    own, steps = winners(scores(rows)), walk.tocoo()
    other = winners(scores(fetch(store, ends, without_inputs)))
    changes = steps.data @ (own[steps.row] != other[steps.col]) / len(rows)
    return float(changes / (1 - 1 / rows.influence.shape[1]))


def graph_share(cut: float) -> float:
    """Return the prior share of a graph that was built from the features."""
    return float(np.interp(cut, list(_SHARE_BY_CUT), list(_SHARE_BY_CUT.values())))


def separation(cut: float) -> float:
    """Say, from 0 to 1, how cleanly the classes lie apart in the graph."""
    return max(0.0, 1 - cut / _CLEAN_CUT)


def expected_accuracy(sampled: ScoresBySource, shares: dict[str, float], cut: float) -> float:
    """Guess the accuracy without any label: the more the sources dispute, the lower it is."""
    n_rows, n_classes = sampled["graph"].shape
    others = {name: share for name, share in shares.items() if name != "graph"}
    disputed = min(1.0, 3 * cut)
    if others:
        together = Weights(others, np.zeros(n_classes)).combine(sampled, n_rows)
        own, other = winners(sampled["graph"]), winners(together)
        disputed = float(np.sum((own != other) & (other >= 0)) / max(np.sum(other >= 0), 1))
    error = _LEAST_ERROR + _ERROR_FACTOR * (cut + disputed)
    return max(1 - error, 1.1 / n_classes)


def mean_confidence(weights: Weights, sampled: ScoresBySource) -> float:
    """Return the mean of the rows' largest probabilities under these weights."""
    return _mean_top(weights.combine(sampled, len(next(iter(sampled.values())))))


def with_confidence(weights: Weights, sampled: ScoresBySource, confidence: float) -> Weights:
    """Scale all weights alike, until the sampled rows have this mean confidence."""
    unit = replace(weights.scaled(1 / weights.total), offsets=0 * weights.offsets)
    scores = unit.combine(sampled, len(next(iter(sampled.values()))))
    low, high = 0.05, 50.0  # the bounds of the total weight
    for _ in range(10):
        middle = np.sqrt(low * high)
        is_short = _mean_top(middle * scores + weights.offsets) < confidence
        low, high = (middle, high) if is_short else (low, middle)
    return weights.scaled(float(np.sqrt(low * high)) / weights.total)


def _mean_top(log_odds: Array) -> float:
    return float(top_two(as_probabilities(log_odds))[1].mean())
