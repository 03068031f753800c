"""The three rules, each of which reads the solve as evidence for every class."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.special import softmax

from ..runtime.arrays import Array
from ..solver.formulas import Scores
from .balance import Background
from .kernels import top_two
from .table import Part

_TINY = 1e-290


class Evidence(NamedTuple):
    values: Array  # of about unit size in every row, however far it is from the labels
    strength: Array  # the influence of all labels together
    noise: Array  # the solver's error in `values`


class DecisionRule(Protocol):
    def __call__(self, part: Part) -> Evidence: ...


@dataclass(frozen=True)
class Balanced:
    """U less its background. It favours equal shares and does not force them."""

    factors: Array  # one a class
    level: Array  # U'1 / 1'v
    background: Background | None

    def __call__(self, part: Part) -> Evidence:
        values = part.values * self.factors
        strength = strength_of(values)
        values /= strength[:, None]
        if self.background:
            values -= self.background.of(part.response, strength, self.factors * self.level)
        return Evidence(values, strength, part.noise / strength)


@dataclass(frozen=True)
class Scaled:
    """U with a factor for each class, under which the classes get their shares."""

    offsets: Array

    def __call__(self, part: Part) -> Evidence:
        strength = strength_of(part.values)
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
        strength = strength_of(part.values)
        correction = scores - part.values
        correction -= correction.mean(axis=1, keepdims=True)
        outweighed = strength_of(correction) / strength
        lead = scores - top_two(scores)[1][:, None]
        size = np.maximum(strength, -lead.mean(axis=1)) * np.clip(outweighed, 1, 1 / self.faint)
        lost = (strength < self.faint * self.mean_strength) & (outweighed > 1)
        noise = np.where(lost | (strength <= part.noise), np.inf, part.noise / size)
        return Evidence(lead / size[:, None], strength, noise)


def strength_of(influence: Array) -> Array:
    return np.einsum("ij->i", np.abs(influence)) + _TINY


def log_influence(influence: Array) -> Array:
    """log(U / ΣU), continued in order through the zero and negative U of higher powers."""
    portions = influence / strength_of(influence)[:, None]
    return np.log(np.maximum(portions, 0) + 1e-12 * np.exp(portions))
