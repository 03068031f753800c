"""Generated data of any size, and seeded draws of labels."""

from typing import Any

import numpy as np

from ..runtime.threads import row_slices
from ..system import Array


def mixture(n_rows: int) -> tuple[Array, Array]:
    """Ten overlapping Gaussians in 8 dimensions, bent into 32 features."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n_rows)
    latent = rng.normal(size=(10, 8))[y] * 1.5 + rng.normal(size=(n_rows, 8))
    mixing = rng.normal(size=(8, 32))
    X = np.empty((n_rows, 32), np.float32)
    for rows in row_slices(n_rows, 32):
        X[rows] = np.tanh(latent[rows] @ mixing / 4) + 0.02 * rng.normal(size=X[rows].shape)
    return X, y


def moons(n_rows: int) -> tuple[Array, Array]:
    from sklearn.datasets import make_moons

    return make_moons(n_rows, noise=0.1, random_state=0)


def draw_labels(truth: Array, per_class: Any, seed: int = 0) -> Array:
    """`truth` with -1 in all but `per_class` rows of each class (one count, or one a class)."""
    rng = np.random.default_rng(seed)
    classes = np.unique(truth)
    y = np.full(len(truth), -1)
    for name, count in zip(classes, np.broadcast_to(per_class, len(classes))):
        y[rng.choice(np.flatnonzero(truth == name), count, replace=False)] = name
    return y


def accuracy(predicted: Array, truth: Array, y: Array) -> float:
    """The share of the unlabelled rows that is right."""
    return float(np.mean((predicted == truth)[y < 0]))
