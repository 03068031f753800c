"""The method's own solve as a source, under one of three rules."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from ...labels import Labels
from ...runtime.arrays import Array
from ...solver.formulas import Scores
from ..confidence import top_two
from ..examples import N_FOLDS, Folds
from ..rows import Part

_TINY = 1e-290
_CUT_OFF = 1e-7  # with less of the usual influence, a row hangs on next to nothing
_WEAKEST = 0.02


class Evidence(NamedTuple):
    values: Array  # of about unit size in every row, however far it is from the labels
    strength: Array  # the influence of all labels together
    noise: Array  # the solver's error in `values`


@dataclass(frozen=True)
class Balanced:
    """U less its background. It favours equal shares and does not force them.

    The background is Eq. 8's correction for a uniform ω, v (U'1)' / 1'v. Far from the labels it
    would outweigh them, so it is held to the row's own influence.
    """

    factors: Array  # one a class
    level: Array  # U'1 / 1'v

    def __call__(self, part: Part) -> Evidence:
        values, level = part.values * self.factors, self.level * self.factors
        strength = total_influence(values)
        values /= strength[:, None]
        full = np.abs(part.response) * np.abs(level).sum()
        values -= np.outer(part.response / np.maximum(strength, full), level)
        return Evidence(values, strength, part.noise / strength)


@dataclass(frozen=True)
class Scaled:
    """U with a factor for each class, under which the classes get their shares."""

    offsets: Array

    def __call__(self, part: Part) -> Evidence:
        strength = total_influence(part.values)
        values = softmax(log_influence(part.values) + self.offsets, axis=1)
        return Evidence(values, strength, part.noise / strength)


@dataclass(frozen=True)
class Argmax:
    """The paper's rule. Where the class totals outweigh the labels, the evidence is near level."""

    scores: Callable[[Part], Scores]
    mean_strength: float
    faint: float = 1e-4  # with less of the mean strength, F follows the totals and no label

    def __call__(self, part: Part) -> Evidence:
        scores = self.scores(part).centred
        strength = total_influence(part.values)
        correction = scores - part.values
        correction -= correction.mean(axis=1, keepdims=True)
        outweighed = total_influence(correction) / strength
        lead = scores - top_two(scores)[1][:, None]
        size = np.maximum(strength, -lead.mean(axis=1)) * np.clip(outweighed, 1, 1 / self.faint)
        lost = (strength < self.faint * self.mean_strength) & (outweighed > 1)
        noise = np.where(lost | (strength <= part.noise), np.inf, part.noise / size)
        return Evidence(lead / size[:, None], strength, noise)


def total_influence(influence: Array) -> Array:
    return np.einsum("ij->i", np.abs(influence)) + _TINY


def log_influence(influence: Array) -> Array:
    """log(U / ΣU), continued in order through the zero and negative U of higher powers."""
    portions = influence / total_influence(influence)[:, None]
    return np.log(np.maximum(portions, 0) + 1e-12 * np.exp(portions))


@dataclass(frozen=True)
class Propagation:
    rule: Callable[[Part], Evidence]
    usual: float  # the median strength
    has_others: bool  # which can answer where it cannot

    def __call__(self, part: Part) -> Array:
        return self.weigh(part)[0].values

    def weigh(self, part: Part) -> tuple[Evidence, Array]:
        """It also says where no label is felt, or the solver's error is all that there is."""
        values, strength, noise = self.rule(part)
        is_error = top_two(np.abs(part.values))[1] <= 2 * part.noise
        silent = self.has_others & (~part.reached | is_error | (strength < _CUT_OFF * self.usual))
        values[silent] = 0.0
        return Evidence(values, strength, np.where(is_error, np.inf, noise)), silent

    def firmness(self, strength: Array) -> Array:
        """A cluster that the labels hardly reach is unanimous even when it is wrong."""
        return np.clip(strength / self.usual, _WEAKEST, 1)


def without_own_fold(
    rows: Part, labels: Labels, folds: Folds, targets: Array
) -> tuple[Part, Array]:
    """The examples' `rows` as the other labels see them, and which examples could be spared.

    At a row of class y, every other class's column of U is already free of its label. Its own
    column is not. But each fold has a column that holds the influence of its labels together, and
    taking that away takes the row's own label with it. What it also takes of the other labels is
    put back at its mean.
    """
    fold = folds.fold[folds.leaders]
    in_fold = (np.eye(N_FOLDS)[folds.fold] * labels.weights[:, None]).T @ labels.shares
    lost = (in_fold / np.maximum(labels.counts, 1e-300))[fold]
    last_fold = rows.values.sum(axis=1) - rows.by_fold.sum(axis=1)
    of_fold = np.column_stack([rows.by_fold, last_fold])[np.arange(len(fold)), fold]
    left = 1 - np.einsum("ij,ij->i", lost, targets)
    spared = left > 1e-6
    own = (of_fold - np.einsum("ij,ij->i", lost, rows.values)) / np.where(spared, left, 1)
    influence = rows.values - targets * own[:, None]
    influence = np.where(targets > 0, np.maximum(influence, 0) * spared[:, None], influence)
    return replace(rows, values=influence), spared
