"""A model of the features: kernel ridge regression on the labels, in a metric learnt from all rows.

The kernel is exp(-distance). Among many features it acts as a linear model, and among few it
follows curved borders, and neither depends much on its bandwidth.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from ..runtime.arrays import Array, squared_norms
from ..runtime.threads import over_slices


@dataclass(frozen=True)
class FeatureModel:
    """A score for each class, from a row's coordinates."""

    metric: Array  # to points between which the kernel's bandwidth is 1
    anchors: Array  # the labelled points
    coefficients: Array

    def __call__(self, coordinates: Array) -> Array:
        scores = np.empty((len(coordinates), self.coefficients.shape[1]))

        def fill(rows: slice) -> None:
            scores[rows] = (
                laplace_kernel(coordinates[rows] @ self.metric, self.anchors) @ self.coefficients
            )

        over_slices(fill, len(coordinates), len(self.anchors) + len(self.metric), 1 << 19)
        return scores


@dataclass(frozen=True)
class Examples:
    """Labelled rows."""

    coordinates: Array
    targets: Array  # Y
    weights: Array  # with a mean of 1


@dataclass(frozen=True)
class KernelRidge:
    ridge: float = 0.01  # small enough to pass through the labels
    noisy_ridge: float = 0.3  # for labels that contradict their neighbours
    fewest_to_choose: int = 30  # with fewer labels, the choice would be chance
    most_to_choose: int = 1000  # and with more, two more factorisations cost too much

    def tuned(self, examples: Examples, sample: Array) -> "KernelRidge":
        """With the noisy ridge, if that clearly predicts left-out labels better."""
        if not self.fewest_to_choose <= len(examples.targets) <= self.most_to_choose:
            return self
        noisy = replace(self, ridge=self.noisy_ridge)
        errors = [
            examples.weights
            @ squared_norms(model.fit_and_hold_out(examples, sample)[1] - examples.targets)
            for model in (self, noisy)
        ]
        return noisy if errors[1] < 0.97 * errors[0] else self

    def fit(self, examples: Examples, metric: Array, sample: Array) -> FeatureModel:
        metric, anchors, system = self._system(examples, metric, sample)
        factor = linalg.cho_factor(system, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve(factor, examples.targets, check_finite=False)
        return FeatureModel(metric, anchors, coefficients.astype(np.float32))

    def fit_and_hold_out(self, examples: Examples, sample: Array) -> tuple[FeatureModel, Array]:
        """The model in the plain metric, and each example's scores had it been left out.

        Those are exact, and need no second fit (Rifkin and Lippert, 2007).
        """
        metric, anchors, system = self._system(examples, np.eye(sample.shape[1]), sample)
        factor = linalg.cholesky(system, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve((factor, False), examples.targets, check_finite=False)
        some = sample[:: 1 + len(sample) // 1000] @ metric
        # Without a label, its class would lose ground on all rows alike. That is given back.
        mean_effects = linalg.cho_solve((factor, False), laplace_kernel(some, anchors).mean(axis=0))
        inverse_factor, _ = linalg.lapack.strtri(factor, overwrite_c=True)
        residuals = coefficients / squared_norms(inverse_factor)[:, None]
        left_out = examples.targets - residuals * (1 - mean_effects)[:, None]
        return FeatureModel(metric, anchors, coefficients.astype(np.float32)), left_out

    def _system(
        self, examples: Examples, metric: Array, sample: Array
    ) -> tuple[Array, Array, Array]:
        some = sample[:: 1 + len(sample) // 1000] @ metric
        bandwidth = np.sqrt(2 * some.var(axis=0).sum()) or 1.0  # the usual distance between rows
        metric = (metric / bandwidth).astype(np.float32)
        anchors = examples.coordinates @ metric
        precise = anchors.astype(np.float64)
        system = laplace_kernel(precise, precise).astype(np.float32)
        system[np.diag_indices_from(system)] += self.ridge / np.clip(examples.weights, 1e-12, 3)
        return metric, anchors, system.T


class Scatter(NamedTuple):
    """Of rows about the means of their classes."""

    sizes: Array
    means: Array
    between: Array
    within: Array

    @classmethod
    def of(cls, coordinates: Array, codes: Array, n_classes: int) -> "Scatter":
        n_rows = len(codes)
        entries = (np.ones(n_rows, np.float32), (codes, np.arange(n_rows)))
        sizes = np.bincount(codes, minlength=n_classes)
        means = sparse.csr_array(entries, (n_classes, n_rows)) @ coordinates
        means /= np.maximum(sizes, 1)[:, None]
        offsets = means - coordinates.mean(axis=0, dtype=np.float64)
        residuals = coordinates - means[codes]
        within = (residuals.T @ residuals).astype(np.float64) / n_rows
        return cls(sizes, means, (offsets.T * sizes) @ offsets / n_rows, within)


@dataclass(frozen=True)
class MetricLearning:
    """Linear discriminants of all rows' first guesses, as a metric.

    It whitens the spread within classes, and stretches the directions that part their means.
    """

    shrinkage: float = 1.0  # of the spread towards a sphere: as much sphere as data
    stretch: float = 4.0  # of a direction's variance, by the spread of the means along it,
    most_stretch: float = 8.0  # up to this; halving or doubling any of these moves under 0.4 points
    guessed_labels: float = 3.0  # a class's guessed mean counts as this many labels
    few_labels: int = 500  # up to here the guesses are poor enough to repay a second round

    def n_rounds(self, n_labels: int) -> int:
        return 2 if n_labels <= self.few_labels else 1

    def learn(self, sample: Array, guesses: Array, examples: Examples) -> tuple[Array, Examples]:
        """The metric, and the examples moved so that each class's mean is nearer its rows'."""
        sizes, means, between, within = Scatter.of(sample, guesses, examples.targets.shape[1])
        sphere = self.shrinkage * max(np.mean(np.diag(within)), 1e-4 * np.trace(between), 1e-6)
        within[np.diag_indices_from(within)] += sphere
        ratios, directions = linalg.eigh(between, within / (1 + self.shrinkage))
        metric = directions * np.sqrt(np.clip(1 + self.stretch * ratios, 1, self.most_stretch))

        weighted = examples.targets * examples.weights[:, None]
        counts = weighted.sum(axis=0)
        labelled_means = weighted.T @ examples.coordinates / np.maximum(counts, 1e-12)[:, None]
        trust = (sizes > 0) * self.guessed_labels / (self.guessed_labels + counts)
        shifts = examples.targets @ (trust[:, None] * (means - labelled_means))
        moved = (examples.coordinates + shifts).astype(np.float32)
        return metric, Examples(moved, examples.targets, examples.weights)


def squared_distances(points: Array, anchors: Array) -> Array:
    # The norms ride in the product, which saves two passes over its result.
    left = np.column_stack([points, squared_norms(points), np.ones(len(points), points.dtype)])
    right = np.column_stack(
        [-2 * anchors, np.ones(len(anchors), anchors.dtype), squared_norms(anchors)]
    )
    squared = left @ right.T
    return np.maximum(squared, 0, out=squared)


def laplace_kernel(points: Array, anchors: Array) -> Array:
    """exp(-distance) + 1, where the 1 is an intercept."""
    values = squared_distances(points, anchors)
    np.sqrt(values, out=values)
    np.exp(np.negative(values, out=values), out=values)
    values += 1
    return values
