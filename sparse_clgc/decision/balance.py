"""Stages that set the classes' columns of U against each other."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from .kernels import top_two


@dataclass(frozen=True)
class LabelCap:
    """Keep a class from winning rows only because it was labelled more often.

    Unequal counts may also mirror the classes, and then they are left alone: what is capped is
    labels per row, with the rows estimated as if every class had the same total influence.
    """

    allowance: float = 2.0  # a class may count with this many times the usual labels per row,
    habit: float = 7.0  # but with the usual at this many, which only a labeller's habit explains,
    least: float = 0.5  # and in the end with less, since its labels cover its ground more evenly

    def factors(self, sample: Array, total_influence: Array, counts: Array) -> Array:
        labelled = counts > 0
        if np.ptp(counts[labelled]) == 0:
            return np.ones(len(counts))
        winners = top_two(sample / np.where(total_influence > 0, total_influence, 1))[0]
        density = counts / (np.bincount(winners, minlength=len(counts)) + 1)
        usual = np.exp(np.median(np.log(density[labelled])))
        excess = np.maximum(density / usual, 1)
        return np.minimum(1, np.clip(self.habit / excess, self.least, self.allowance) / excess)


@dataclass(frozen=True)
class Background:
    """Eq. 8's correction for a uniform ω, v (U'1)' / 1'v: what a class's labels give every row.

    Far from the labels it would outweigh them, so it is held to a part of the row's influence.
    """

    most: float = 1.0  # at 10, a rare class takes over: over 50 points on such data

    def of(self, response: Array, strength: Array, level: Array) -> Array:
        """What to take from U / strength, where `level` is U'1 / 1'v."""
        full = np.abs(response) * np.abs(level).sum()
        return np.outer(response / np.maximum(strength, full / self.most), level)


@dataclass(frozen=True)
class ShareMatching:
    """Log-factors under which the argmax gives each class its share of the rows.

    Each class in turn would move to the offset that gives it exactly its share; here all
    move together, part of the way, and the best round is kept.
    """

    n_rounds: int = 60
    tolerance: float = 0.002  # of the rows, in the wrong classes
    damping: float = 0.65  # two classes only trade with each other, and each goes half-way

    def offsets(self, logs: Array, prior: Array) -> Array:
        n_rows, n_classes = logs.shape
        wanted = prior * n_rows
        places = np.clip(n_rows - np.round(wanted).astype(int), 1, max(1, n_rows - 1))
        damping = 0.5 if n_classes == 2 else self.damping
        offsets = kept = np.where(prior > 0, 0.0, -1e3)
        least = np.inf
        for _ in range(self.n_rounds):
            shifted = logs + offsets
            best, first, second = top_two(shifted)
            misplaced = np.abs(np.bincount(best, minlength=n_classes) - wanted).sum() / 2
            if misplaced < least:
                least = misplaced
                kept = offsets
            if misplaced <= max(self.tolerance * n_rows, n_classes / 4):
                break
            leads = np.subtract(shifted.T, first, order="C")
            leads[best, np.arange(n_rows)] = first - second
            cuts = list(map(_between, leads, places))
            offsets = offsets - damping * np.where(prior > 0, cuts, 0)
        return kept


def _between(values: Array, count: int) -> float:
    """Half-way from the `count` least values to the rest."""
    parted = np.partition(values, count - 1)
    return (parted[count - 1] + (parted[count:] if count < len(values) else parted).min()) / 2
