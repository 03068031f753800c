"""Kernel ridge regression on the labels, in a metric learnt from all rows.

The kernel is exp(-distance). Among many features it acts as a linear model, and among few it
follows curved borders, and neither depends much on its bandwidth.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, sparse

from ....core.runtime.arrays import Array, squared_distances, squared_norms
from ....core.runtime.threads import over_slices, row_slices
from ..examples import Examples, are_far
from ..rows import RowBlock
from ..stacker import Source

# A pass over all rows compares each with every anchor.
_FEWEST_ANCHORS, _MOST_ANCHORS, _COMPARISONS = 500, 3000, 3e8
# The first passes through the labels, and the second suits those that contradict their neighbours.
_RIDGES = (0.01, 0.3)
FEWEST_TO_CHOOSE = 30  # with fewer examples, the choice of a ridge would be chance
_STRETCH, _MOST_STRETCH = 4.0, 8.0  # of a direction's variance, by the means' spread along it
_ASSIGNED_LABELS = 3.0  # the mean of the rows that a class is assigned counts as this many labels
_GRAPH_ROWS = 50  # and its mean by the graph as this many sampled rows


@dataclass(frozen=True)
class KernelModel:
    """A fitted kernel ridge regression."""

    metric: Array  # to points between which the kernel's bandwidth is 1
    anchors: Array  # the labelled points
    coefficients: Array

    def __call__(self, rows: RowBlock) -> Array:
        scores = np.empty((len(rows), self.coefficients.shape[1]), np.float32)
        intercept = self.coefficients.sum(axis=0)

        def fill(some: slice) -> None:
            points = rows.coordinates[some] @ self.metric
            scores[some] = laplace_kernel(points, self.anchors) @ self.coefficients + intercept

        cells = max(1 << 18, 256 * len(self.anchors))
        over_slices(fill, len(rows), len(self.anchors) + len(self.metric), cells)
        return scores

    def for_classes(self, classes: Array) -> "KernelModel":
        return replace(self, coefficients=self.coefficients[:, classes])


@dataclass(frozen=True)
class KernelRidge:
    """The examples and the ridge from which a `KernelModel` is fitted."""

    examples: Examples  # those that become anchors
    ridge: float
    # Each class's mean over all the rows that the graph gives it, where the sample is too small.
    graph_means: Array | None = None

    @classmethod
    def choose(cls, examples: Examples, n_rows: int) -> "KernelRidge":
        """Choose the anchors, and the ridge that best predicts examples that are left out."""
        count = int(np.clip(_COMPARISONS / n_rows, _FEWEST_ANCHORS, _MOST_ANCHORS))
        some, ridge = examples.first(_FEWEST_ANCHORS), _RIDGES[0]
        if len(some.targets) >= max(FEWEST_TO_CHOOSE, 2 * some.targets.shape[1]):
            ridge = min(_RIDGES, key=lambda x: np.sum((cls(some, x).fit()[1] - some.targets) ** 2))
        n_classes = examples.targets.shape[1]  # as many anchors are kept for the classes' means
        return cls(examples.first(max(count - n_classes, n_classes)), ridge)

    def source(self, examples: Examples, assigned: Array | None = None) -> Source:
        """Fit the source. `examples` begin with the anchors.

        With classes `assigned` to the sample's rows, it also learns a metric.
        """
        model, left_out = self.fit() if assigned is None else self.fit_in_learnt_metric(assigned)
        return Source(model, np.vstack([left_out, model(examples.rows[len(left_out) :])]))

    def fit(self) -> tuple[KernelModel, Array]:
        """Return the model in the plain metric, and each example's scores had it been left out."""
        examples, points = self.examples, self.examples.rows.coordinates
        return self._solve(points, examples.targets, examples.weights, np.eye(points.shape[1]))

    def fit_in_learnt_metric(self, assigned: Array) -> tuple[KernelModel, Array]:
        """Fit with the help of the classes that the stacker assigns to the sample's rows.

        They give a metric, and a mean for each class. The fewer labels a class has, the more its
        mean counts: its examples move towards it, and it becomes an anchor itself.
        """
        examples, sample = self.examples, self.examples.sample.coordinates
        n_classes = examples.targets.shape[1]
        sizes, sums = add_up_by_class(sample, assigned, n_classes)
        means = (sums / np.maximum(sizes, 1)[:, None]).astype(np.float32)
        metric = _discriminant_metric(sample, assigned, means)
        if self.graph_means is not None:
            means = (sums + _GRAPH_ROWS * self.graph_means) / (sizes + _GRAPH_ROWS)[:, None]

        targets = sparse.csr_array(examples.targets * ~are_far(examples.rows)[:, None])
        weighted, points = targets.T * examples.weights, examples.rows.coordinates
        counts = weighted.sum(axis=1)
        labelled_means = weighted @ points / np.maximum(counts, 1e-12)[:, None]
        trust = (sizes > 0) * (counts > 0) * _ASSIGNED_LABELS / (_ASSIGNED_LABELS + counts)
        moved = points + targets @ (trust[:, None] * (means - labelled_means))
        known = np.flatnonzero(trust)
        model, left_out = self._solve(
            np.vstack([moved, means[known]], dtype=np.float32),
            np.vstack([examples.targets, known[:, None] == np.arange(n_classes)]),
            np.append(examples.weights, trust[known]),
            metric,
        )
        return model, left_out[: len(moved)]

    def _solve(
        self, points: Array, targets: Array, weights: Array, metric: Array
    ) -> tuple[KernelModel, Array]:
        """Fit the model, and score each point as if it had been left out.

        Leaving one out is exact, and needs no second fit (Rifkin and Lippert, 2007).
        """
        some = self.examples.sample.coordinates[:1000] @ metric
        bandwidth = np.sqrt(2 * some.var(axis=0).sum()) or 1.0  # the usual distance between rows
        metric = (metric / bandwidth).astype(np.float32)
        anchors = points @ metric
        precise = anchors.astype(np.float64)
        system = np.empty((len(anchors), len(anchors)), np.float32)
        for rows in row_slices(*system.shape):
            system[rows] = laplace_kernel(precise[rows], precise) + 1  # the 1 is an intercept
        system[np.diag_indices_from(system)] += self.ridge / weights.clip(1e-12, 3)
        factor = linalg.cholesky(system.T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve((factor, False), targets, check_finite=False)
        # Without a label, its class would lose ground on all rows alike. That is given back.
        effects = linalg.cho_solve(
            (factor, False), laplace_kernel(some / bandwidth, precise).mean(axis=0) + 1
        )
        inverse_factor, _ = linalg.lapack.strtri(factor, overwrite_c=True)
        residuals = coefficients * ((1 - effects) / squared_norms(inverse_factor))[:, None]
        model = KernelModel(metric, anchors, coefficients.astype(np.float32))
        return model, (targets - residuals).astype(np.float32)


def add_up_by_class(points: Array, codes: Array, n_classes: int) -> tuple[Array, Array]:
    """Return the number of points in each class, and their sum."""
    entries = np.ones(len(codes), np.float32), codes, np.arange(len(codes) + 1)
    membership = sparse.csc_array(entries, (n_classes, len(codes)))
    return np.bincount(codes, minlength=n_classes), membership @ points


def _discriminant_metric(points: Array, codes: Array, means: Array) -> Array:
    """Whiten the spread within the classes, and stretch the directions that part their means."""
    offsets, residuals = means - points.mean(axis=0, dtype=np.float64), points - means[codes]
    between = (offsets.T * np.bincount(codes, minlength=len(means))) @ offsets / len(points)
    within = (residuals.T @ residuals).astype(np.float64) / len(points)
    # The estimate of the spread is shrunk half-way to a sphere.
    sphere = max(np.mean(np.diag(within)), 1e-4 * np.trace(between), 1e-6)
    ratios, directions = linalg.eigh(between, (within + sphere * np.eye(len(within))) / 2)
    return directions * np.sqrt(np.clip(1 + _STRETCH * ratios, 1, _MOST_STRETCH))


def laplace_kernel(points: Array, anchors: Array) -> Array:
    """Return exp(-distance) from each point to each anchor."""
    values = squared_distances(points, anchors)
    np.sqrt(values, out=values)
    return np.exp(np.negative(values, out=values), out=values)
