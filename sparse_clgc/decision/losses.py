"""The stacker's loss for each task. Each returns its value and its gradient in the scores."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit, log_softmax

from ..runtime.arrays import Array

Loss = Callable[[Array], tuple[float, Array]]  # one of these, given its targets and weights


def class_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return the log loss of one class a row."""
    logs = log_softmax(scores, axis=1)
    value = -weights @ np.einsum("ij,ij->i", targets, logs)
    return value, weights[:, None] * (np.exp(logs) - targets)


def label_set_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return the log loss of labels that are each present or absent."""
    surprise = np.logaddexp(0, scores) - targets * scores
    return np.sum(weights * surprise), weights * (expit(scores) - targets)


def squared_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    """Return half the squared error of real values."""
    errors = scores - targets
    return np.sum(weights * errors**2) / 2, weights * errors
