"""From scores to classes and probabilities."""

import numpy as np
from scipy.special import softmax

from .system import Array


def probabilities(deviations: Array) -> Array:
    spread = deviations.std(axis=1, keepdims=True)
    return softmax(np.divide(deviations, spread, where=spread > 0, out=0 * deviations), axis=1)
