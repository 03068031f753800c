"""The method's own solve as a source, under one of three rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import softmax

from ....core.equations import SplitScores
from ....core.runtime.arrays import Array
from ....inputs.labels import Labels
from ..examples import N_FOLDS, Folds
from ..probabilities import top_two
from ..rows import SolvedBlock

# A rule gives scores of about unit size in every row, however far that is from the labels, and
# the solver's error in them.
GraphRule = Callable[[SolvedBlock], tuple[Array, Array]]
_TINY = 1e-290
# With less than this share of the mean influence, F follows the class totals and no label.
_FAINT = 1e-4


@dataclass(frozen=True)
class Balanced:
    """Each class's share of a row's influence U, after Eq. 8's correction for equal classes.

    That correction is v (U'1)' / 1'v. Far from the labels it would outweigh them, so here it is
    never larger than the row's own influence. It favours equal shares, and does not force them.
    """

    factors: Array  # by which each class's labels count
    level: Array  # U'1 / 1'v
    total_level: float  # of all classes, by their factors

    def __call__(self, rows: SolvedBlock) -> tuple[Array, Array]:
        values, level = rows.influence * self.factors, self.level * self.factors
        total = total_influence(values) + rows.left_out
        values /= total[:, None]
        full = np.abs(rows.response) * self.total_level
        values -= np.outer(rows.response / np.maximum(total, full), level)
        return values, rows.noise / total

    def for_classes(self, classes: Array) -> "Balanced":
        return replace(self, factors=self.factors[classes], level=self.level[classes])


@dataclass(frozen=True)
class Scaled:
    """The influence U, with factors under which the classes get the shares that were asked."""

    offsets: Array  # the logs of those factors

    def __call__(self, rows: SolvedBlock) -> tuple[Array, Array]:
        values = softmax(log_influence(rows.influence) + self.offsets, axis=1)
        return values, rows.noise / total_influence(rows.influence)

    def for_classes(self, classes: Array) -> "Scaled":
        return Scaled(self.offsets[classes])


@dataclass(frozen=True)
class Argmax:
    """The paper's rule, F itself. Where the class totals outweigh the labels, it is near level."""

    scores: Callable[[SolvedBlock], SplitScores]
    mean_influence: float

    def __call__(self, rows: SolvedBlock) -> tuple[Array, Array]:
        scores, total = self.scores(rows).centred, total_influence(rows.influence)
        correction = scores - rows.influence
        correction -= correction.mean(axis=1, keepdims=True)
        outweighed = total_influence(correction) / total
        lead = scores - top_two(scores)[1][:, None]
        size = np.maximum(total, -lead.mean(axis=1)) * np.clip(outweighed, 1, 1 / _FAINT)
        is_lost = (total < _FAINT * self.mean_influence) & (outweighed > 1)
        error = np.where(is_lost | (total <= rows.noise), np.inf, rows.noise / size)
        return lead / size[:, None], error


def total_influence(influence: Array) -> Array:
    """Add up the influence of all classes in each row. The result is never zero."""
    return np.einsum("ij->i", np.abs(influence)) + _TINY


def log_influence(influence: Array) -> Array:
    """Return log(U / ΣU), continued in order through the zero and negative U of higher powers."""
    portions = influence / total_influence(influence)[:, None]
    return np.log(np.maximum(portions, 0) + 1e-12 * np.exp(portions))


def measure_density(rows: SolvedBlock) -> Array:
    """Measure how densely labels lie around each row, or give 0 where only the error is left.

    That is their total influence over v, which is the influence that all rows would have.
    """
    is_felt = rows.reached & (top_two(np.abs(rows.influence))[1] > 2 * rows.noise)
    total = total_influence(rows.influence) + rows.left_out
    return is_felt * total / np.maximum(np.abs(rows.response), 1e-100)


def without_own_fold(
    rows: SolvedBlock, labels: Labels, folds: Folds, targets: Array
) -> tuple[SolvedBlock, Array]:
    """Return the examples' `rows` as the other labels see them, and which could be held out.

    At a row of class y, every other class's column of U is already free of its label. Its own
    column is not. But each fold has a column that holds the influence of its labels together, and
    taking that away takes the row's own label with it. What it also takes of the other labels is
    put back at its mean.
    """
    fold = folds.fold[folds.leaders]
    in_fold = (np.eye(N_FOLDS)[folds.fold] * labels.weights[:, None]).T @ labels.shares
    lost = (in_fold / np.maximum(labels.counts, 1e-300))[fold]
    last_fold = rows.influence.sum(axis=1) - rows.by_fold.sum(axis=1)
    of_fold = np.column_stack([rows.by_fold, last_fold])[np.arange(len(fold)), fold]
    left = 1 - np.einsum("ij,ij->i", lost, targets)
    is_held_out = left > 1e-6
    own = (of_fold - np.einsum("ij,ij->i", lost, rows.influence)) / np.where(is_held_out, left, 1)
    influence = rows.influence - targets * own[:, None]
    influence = np.where(targets > 0, np.maximum(influence, 0) * is_held_out[:, None], influence)
    return replace(rows, influence=influence), is_held_out
