"""A factor for each class's column, worked out from a sample of the rows."""

import numpy as np

from ..system import Array
from .kernels import top_two

# A class may count with this many times the usual labels per row...
_ALLOWANCE = 2.0
# ...but with the usual once it has this many, which only a labeller's habit explains...
_HABIT = 7.0
# ...and in the end with less, because its labels cover its ground more evenly than theirs do.
_LEAST = 0.5


def label_count_factors(sample: Array, mass: Array, counts: Array) -> Array:
    """Keep a class from winning rows only because it was labelled more often.

    Unequal counts may also mirror the classes, and then they are left alone: what is capped is
    labels per row, with the rows estimated as if every class had the same total influence.
    """
    labelled = counts > 0
    if np.ptp(counts[labelled]) == 0:
        return np.ones(len(counts))
    sizes = np.bincount(top_two(sample / np.where(mass > 0, mass, 1))[0], minlength=len(mass)) + 1
    density = counts / sizes
    usual = np.exp(np.median(np.log(density[labelled])))
    excess = np.maximum(density / usual, 1)
    return np.minimum(1, np.clip(_HABIT / excess, _LEAST, _ALLOWANCE) / excess)


def log_shares(influence: Array, strength: Array) -> Array:
    """log(U / ΣU), continued in order through the zero and negative U of higher powers."""
    shares = influence / strength[:, None]
    return np.log(np.maximum(shares, 0) + 1e-12 * np.exp(shares))


def prior_offsets(logs: Array, prior: Array) -> Array:
    """Log-factors under which the argmax of `logs` gives each class its share of the rows.

    Each class in turn would move to the offset that gives it exactly its share; here all
    move together, part of the way, and the best round is kept.
    """
    n_rows, n_classes = logs.shape
    wanted = prior * n_rows
    places = np.clip(n_rows - np.round(wanted).astype(int), 1, max(1, n_rows - 1))
    offsets = kept = np.where(prior > 0, 0.0, -1e3)
    least = np.inf
    for _ in range(60):
        shifted = logs + offsets
        best, first, second = top_two(shifted)
        misplaced = np.abs(np.bincount(best, minlength=n_classes) - wanted).sum() / 2
        if misplaced < least:
            least, kept = misplaced, offsets
        if misplaced <= max(0.002 * n_rows, n_classes / 4):
            break
        leads = np.subtract(shifted.T, first, order="C")
        leads[best, np.arange(n_rows)] = first - second
        cuts = list(map(_between, leads, places))
        offsets = offsets - np.where(prior > 0, cuts, 0) * (0.5 if n_classes == 2 else 0.65)
    return kept


def _between(values: Array, count: int) -> float:
    """Half-way from the `count` least values to the rest."""
    parted = np.partition(values, count - 1)
    return (parted[count - 1] + (parted[count:] if count < len(values) else parted).min()) / 2
