"""The classes' shares of the rows: offsets that meet given ones, and labels that a class lacks."""

import numpy as np
from scipy.special import expit, xlogy

from ...core.runtime.arrays import Array, ratio
from .examples import rank_in_class
from .probabilities import margins, top_two, winners
from .sources.propagation import total_influence

_ROUNDS = 60
_TOLERANCE = 0.002  # of the rows, in the wrong classes
# Twice the log of the odds, beforehand, that a class was labelled as densely as the others.
_DOUBT = 10.0
_SPREAD = 0.5  # of the log of the labels' density, because the regions are rough


def find_regions(influence: Array, totals: Array) -> Array:
    """Return scores by which a class leads where it would if all had the same total influence."""
    scaled = influence / np.where(totals > 0, totals, np.inf)
    return scaled / total_influence(scaled)[:, None]


def count_missing_labels(sampled: Array, labelled: Array, targets: Array, counts: Array) -> Array:
    """Estimate how many labels each class lacks, where its region holds fewer than is usual.

    `sampled` and `labelled` are the regions of a sample's rows and of the held-out examples. A
    class that is truly rare also gets a large region, but the labels of other classes lie in it.
    """
    sizes = np.bincount(sampled[sampled >= 0], minlength=len(counts)).clip(1)
    # Of very many labels, an example stands for several.
    stands_for = targets @ ratio(counts, targets.sum(axis=0))
    found = np.bincount(labelled + 1, stands_for, len(counts) + 1)[1:].clip(1)
    usual = np.quantile(found / sizes, 0.5, weights=found, method="inverted_cdf")
    expected = np.maximum(sizes * usual, found)
    noise = 1 / (1 + _SPREAD**2 * found)
    deviance = 2 * noise * (xlogy(found, found / expected) - found + expected)
    # The stacker cannot hold out a sole label, so there the region counts in any case.
    belief = np.maximum(expit((deviance - _DOUBT) / 2), noise * (counts < 2))
    # Chance alone leaves a region short by about the root of what is expected.
    return (counts > 0) * belief * np.maximum(expected - found - np.sqrt(expected), 0)


def choose_pseudo_labels(scores: Array, counts: Array) -> tuple[Array, Array]:
    """Choose up to `counts` rows for each class, from the surer half of the rows that it leads.

    Returns the rows and their classes.
    """
    best = winners(scores)
    rows = np.flatnonzero(best >= 0)
    rank = rank_in_class(best[rows], -margins(scores)[rows])
    rows = rows[rank < np.bincount(best[rows])[best[rows]] / 2]
    rows = rows[rank_in_class(best[rows], rows) + 1 <= counts[best[rows]]]
    return rows, best[rows]


def match_shares(logs: Array, prior: Array) -> Array:
    """Find offsets under which the argmax gives each class its share of the rows.

    Each class in turn would move to the offset that gives it exactly its share; here all
    move together, part of the way, and the best round is kept.
    """
    n_rows, n_classes = logs.shape
    wanted = prior * n_rows
    places = np.clip(n_rows - np.round(wanted).astype(int), 1, max(1, n_rows - 1))
    damping = 0.5 if n_classes == 2 else 0.65  # two classes only trade with each other
    offsets = kept = np.where(prior > 0, 0.0, -1e3)
    least = np.inf
    for _ in range(_ROUNDS):
        shifted = logs + offsets
        best, first, second = top_two(shifted)
        misplaced = np.abs(np.bincount(best, minlength=n_classes) - wanted).sum() / 2
        if misplaced < least:
            least = misplaced
            kept = offsets
        if misplaced <= max(_TOLERANCE * n_rows, n_classes / 4):
            break
        leads = np.subtract(shifted.T, first, order="C")
        leads[best, np.arange(n_rows)] = first - second
        cuts = list(map(_between, leads, places))
        offsets = offsets - damping * np.where(prior > 0, cuts, 0)
    return kept


def _between(values: Array, count: int) -> float:
    """Return the point half-way from the `count` least values to the rest."""
    parted = np.partition(values, count - 1)
    return (parted[count - 1] + (parted[count:] if count < len(values) else parted).min()) / 2
