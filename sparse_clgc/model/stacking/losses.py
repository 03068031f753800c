"""The stacker's loss for each task. Each returns its value and its gradient in the scores."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, logsumexp

from ...core.runtime.arrays import Array
from ...core.runtime.threads import over_slices
from .probabilities import as_probabilities, top_two

Loss = Callable[[Array], tuple[float, Array]]  # one of these, given its targets and weights


def class_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return the log loss of one class a row."""
    slope = np.empty(scores.shape)

    def add_up(rows: slice) -> float:
        shifted = np.subtract(scores[rows], top_two(scores[rows])[1][:, None], out=slope[rows])
        of_label, odds = np.einsum("ij,ij->i", targets[rows], shifted), np.exp(shifted, out=shifted)
        total = np.einsum("ij->i", odds)
        odds *= (weights[rows] / total)[:, None]
        odds -= weights[rows, None] * targets[rows]
        return weights[rows] @ (np.log(total) - of_label)

    return sum(over_slices(add_up, len(scores), scores.shape[1], 1 << 16)), slope


def label_set_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return the log loss of labels that are each present or absent."""
    surprise = np.logaddexp(0, scores) - targets * scores
    return np.sum(weights * surprise), weights * (expit(scores) - targets)


def squared_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return half the squared error of real values."""
    errors = scores - targets
    return np.sum(weights * errors**2) / 2, weights * errors


def guess_loss(log_odds: Array, weight: float, scores: Array) -> tuple[float, Array]:
    """Return the surprise of the rows' guesses, which have these `log_odds` for each class."""
    prior, posterior = as_probabilities(scores), as_probabilities(scores + log_odds)
    value = logsumexp(scores, axis=1).sum() - logsumexp(scores + log_odds, axis=1).sum()
    return weight * value, weight * (prior - posterior)
