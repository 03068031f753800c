"""The share of the true neighbours that a search has found."""

import numpy as np

from ...runtime.messages import warn
from ...system import Array

_LOW_RECALL = 0.9


def recall_of(found: Array, truth: Array) -> float:
    """By distance and not by index, so that one tied neighbour is as good as another."""
    exists = np.isfinite(truth)
    farthest = np.where(exists, truth, 0).max(axis=1, keepdims=True)
    hits = exists & (found <= farthest * (1 + 1e-5))
    return float(hits.sum() / exists.sum()) if exists.any() else 1.0


def warn_if_low(recall: float, cure: str) -> None:
    if recall < _LOW_RECALL:
        warn(
            f"The approximate search found only {recall:.0%} of the true neighbours (its recall). "
            f"{cure}, raise n_neighbors, or reduce the features, say by PCA."
        )
