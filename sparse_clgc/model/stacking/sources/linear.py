"""Ridge regression on the labels, from any of a row's inputs."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ....core.runtime.arrays import Array
from ....core.runtime.threads import over_items, row_slices
from ..examples import Examples
from ..rows import RowBlock
from ..stacker import Source
from .kernel import FEWEST_TO_CHOOSE

_RIDGES = np.geomspace(0.003, 30, 9)
_USUAL_RIDGE = 0.3
_SLICE_ROWS = 2048


@dataclass(frozen=True)
class LinearModel:
    """A fitted linear model of some of a row's inputs."""

    inputs: list[str]  # of a `RowBlock`
    coefficients: Array
    intercept: Array
    limits: Array  # the least and the greatest score: a far outlier says no more than a label

    def __call__(self, rows: RowBlock) -> Array:
        columns = [rows.inputs[name] for name in self.inputs]
        points = np.hstack(columns) if len(columns) > 1 else columns[0]
        return np.clip(points @ self.coefficients + self.intercept, *self.limits)

    def for_classes(self, classes: Array) -> "LinearModel":
        coefficients, intercept = self.coefficients[:, classes], self.intercept[classes]
        return replace(self, coefficients=coefficients, intercept=intercept)


def fit_linear(examples: Examples, *inputs: str) -> Source:
    """Fit a ridge regression on these inputs of the examples.

    Each input has the same spread. The ridge is that which best predicts left-out examples.
    """
    spreads = [examples.sample.inputs[x][:1000].var(axis=0).sum() * len(inputs) for x in inputs]
    columns = [examples.rows.inputs[name] for name in inputs]
    scale = np.repeat([(x or 1.0) ** -0.5 for x in spreads], [x.shape[1] for x in columns])
    weights, targets = examples.weights.clip(max=3), examples.targets
    A = np.hstack(columns) * scale.astype(np.float64)
    center, usual = np.average(A, 0, weights), np.average(targets, 0, weights)
    A -= center
    weighted = A * np.sqrt(weights)[:, None]
    if len(A) < A.shape[1]:
        _, roots, axes = np.linalg.svd(weighted, full_matrices=False)
        variances, axes = roots**2, axes.T
    else:
        variances, axes = np.linalg.eigh(weighted.T @ weighted)
    rotated = np.empty((len(A), axes.shape[1]))

    def rotate(rows: slice) -> Array:
        """Turn some examples onto the axes, and return their part of the moments."""
        rotated[rows] = A[rows] @ axes
        return (rotated[rows].T * weights[rows]) @ (targets[rows] - usual)

    # A slice must be long enough to repay its own copy of the moments.
    slices = list(row_slices(len(A), 1, _SLICE_ROWS))
    moments = sum(over_items(rotate, slices))

    limits = np.array([targets.min(), targets.max()]) + np.ptp(targets) * np.array([-0.25, 0.25])
    limits = limits.astype(np.float32)

    def left_out(ridge: float, rows: slice) -> Array:
        shrunk = rotated[rows] / (variances + ridge)
        leverage = weights[rows] * (
            np.einsum("ij,ij->i", shrunk, rotated[rows]) + 1 / weights.sum()
        )
        residuals = targets[rows] - usual - shrunk @ moments
        return np.clip(targets[rows] - residuals / np.maximum(1 - leverage, 1e-9)[:, None], *limits)

    ridge, some = _USUAL_RIDGE, slice(3000)
    if len(A) >= FEWEST_TO_CHOOSE:
        errors = over_items(lambda x: np.sum((left_out(x, some) - targets[some]) ** 2), [*_RIDGES])
        ridge = _RIDGES[np.argmin(errors)]
    coefficients = axes @ (moments / (variances + ridge)[:, None])
    precision = np.result_type(np.float32, *columns)
    model = LinearModel(
        list(inputs),
        (scale[:, None] * coefficients).astype(precision),
        (usual - center @ coefficients).astype(precision),
        limits,
    )
    return Source(model, np.vstack(over_items(partial(left_out, ridge), slices)))
