"""Kernel ridge regression on the labels, in a metric learnt from all rows.

The kernel is exp(-distance). Among many features it acts as a linear model, and among few it
follows curved borders, and neither depends much on its bandwidth.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from ...runtime.arrays import Array, squared_distances, squared_norms
from ...runtime.threads import over_slices
from ..examples import Examples, are_far
from ..rows import RowBlock
from ..stacker import Source

# A pass over all rows compares each with every anchor.
_FEWEST_ANCHORS, _MOST_ANCHORS, _COMPARISONS = 500, 3000, 3e8
# The first passes through the labels, and the second suits those that contradict their neighbours.
_RIDGES = (0.01, 0.3)
FEWEST_TO_CHOOSE = 30  # with fewer examples, the choice of a ridge would be chance
_STRETCH, _MOST_STRETCH = 4.0, 8.0  # of a direction's variance, by the means' spread along it
_GUESSED_LABELS = 3.0  # a class's guessed mean counts as this many labels


@dataclass(frozen=True)
class KernelModel:
    metric: Array  # to points between which the kernel's bandwidth is 1
    anchors: Array  # the labelled points
    coefficients: Array

    def __call__(self, block: RowBlock) -> Array:
        scores = np.empty((len(block), self.coefficients.shape[1]), np.float32)

        def fill(rows: slice) -> None:
            points = block.coordinates[rows] @ self.metric
            scores[rows] = laplace_kernel(points, self.anchors) @ self.coefficients

        cells = max(1 << 19, 256 * len(self.anchors))
        over_slices(fill, len(block), len(self.anchors) + len(self.metric), cells)
        return scores


@dataclass(frozen=True)
class KernelRidge:
    examples: Examples  # those that become anchors
    ridge: float

    @classmethod
    def choose(cls, examples: Examples, n_rows: int) -> "KernelRidge":
        """With the ridge that best predicts examples that are left out."""
        count = int(np.clip(_COMPARISONS / n_rows, _FEWEST_ANCHORS, _MOST_ANCHORS))
        some, ridge = examples.first(_FEWEST_ANCHORS), _RIDGES[0]
        if len(some.targets) >= max(FEWEST_TO_CHOOSE, 2 * some.targets.shape[1]):
            ridge = min(_RIDGES, key=lambda x: np.sum((cls(some, x).fit()[1] - some.targets) ** 2))
        return cls(examples.first(max(count, examples.targets.shape[1])), ridge)

    def source(self, examples: Examples, guesses: Array | None = None) -> Source:
        """`examples` begin with the anchors. With `guesses`, it is in the learnt metric."""
        model, left_out = self.fit() if guesses is None else self.fit_in_learnt_metric(guesses)
        return Source(model, np.vstack([left_out, model(examples.rows[len(left_out) :])]))

    def fit(self) -> tuple[KernelModel, Array]:
        """The model in the plain metric, and each example's scores had it been left out."""
        points = self.examples.rows.coordinates
        return self._solve(points, np.eye(points.shape[1]))

    def fit_in_learnt_metric(self, guesses: Array) -> tuple[KernelModel, Array]:
        """The metric is that of the linear discriminants of the sample's `guesses`.

        It whitens the spread within classes, and stretches the directions that part their means.
        """
        examples, sample = self.examples, self.examples.sample.coordinates
        n_rows, n_classes = len(sample), examples.targets.shape[1]
        entries = np.ones(n_rows, np.float32), (guesses, np.arange(n_rows))
        sizes = np.bincount(guesses, minlength=n_classes)
        means = sparse.csr_array(entries, (n_classes, n_rows)) @ sample
        means /= np.maximum(sizes, 1)[:, None]
        offsets, residuals = means - sample.mean(axis=0, dtype=np.float64), sample - means[guesses]
        between = (offsets.T * sizes) @ offsets / n_rows
        within = (residuals.T @ residuals).astype(np.float64) / n_rows
        # As much sphere as data.
        sphere = max(np.mean(np.diag(within)), 1e-4 * np.trace(between), 1e-6)
        ratios, directions = linalg.eigh(between, (within + sphere * np.eye(len(within))) / 2)
        metric = directions * np.sqrt(np.clip(1 + _STRETCH * ratios, 1, _MOST_STRETCH))

        # Each class's examples move, so that their mean is nearer to that of its rows.
        targets = sparse.csr_array(examples.targets * ~are_far(examples.rows)[:, None])
        weighted, points = targets.T * examples.weights, examples.rows.coordinates
        counts = weighted.sum(axis=1)
        labelled_means = weighted @ points / np.maximum(counts, 1e-12)[:, None]
        trust = (sizes > 0) * (counts > 0) * _GUESSED_LABELS / (_GUESSED_LABELS + counts)
        moved = points + targets @ (trust[:, None] * (means - labelled_means))
        return self._solve(moved.astype(np.float32), metric)

    def _solve(self, points: Array, metric: Array) -> tuple[KernelModel, Array]:
        """Leaving one out is exact, and needs no second fit (Rifkin and Lippert, 2007)."""
        some = self.examples.sample.coordinates[:1000] @ metric
        bandwidth = np.sqrt(2 * some.var(axis=0).sum()) or 1.0  # the usual distance between rows
        metric = (metric / bandwidth).astype(np.float32)
        anchors = points @ metric
        precise = anchors.astype(np.float64)
        system = laplace_kernel(precise, precise).astype(np.float32)
        system[np.diag_indices_from(system)] += self.ridge / self.examples.weights.clip(1e-12, 3)
        factor = linalg.cholesky(system.T, overwrite_a=True, check_finite=False)
        coefficients = linalg.cho_solve((factor, False), self.examples.targets, check_finite=False)
        # Without a label, its class would lose ground on all rows alike. That is given back.
        effects = linalg.cho_solve(
            (factor, False), laplace_kernel(some / bandwidth, precise).mean(axis=0)
        )
        inverse_factor, _ = linalg.lapack.strtri(factor, overwrite_c=True)
        residuals = coefficients * ((1 - effects) / squared_norms(inverse_factor))[:, None]
        model = KernelModel(metric, anchors, coefficients.astype(np.float32))
        return model, (self.examples.targets - residuals).astype(np.float32)


def laplace_kernel(points: Array, anchors: Array) -> Array:
    """exp(-distance) + 1, where the 1 is an intercept."""
    values = squared_distances(points, anchors)
    np.sqrt(values, out=values)
    np.exp(np.negative(values, out=values), out=values)
    values += 1
    return values
