"""The last solution, as the first guess of a fit with a few more rows or labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..labels import Labels
from ..linalg.blocks import ratio
from ..system import Array, Laplacian
from .equation import Equation

# Up to here the copy is smaller than the solver's blocks, which are freed before it is made.
_MOST_COLUMNS = 32
# A model holds the copy for as long as it lives: at most 128 MB.
_MOST_CELLS = 1 << 25


@dataclass(frozen=True)
class Restart:
    # The solution over L's smoothest vector. That hardly moves when a row's degree does.
    smooth: Array
    reached: Array
    labels: Labels

    @staticmethod
    def smoothest(laplacian: Laplacian, n_columns: int) -> Array | None:
        """That vector in the user's order, or None if the solution is too large to keep."""
        if n_columns > _MOST_COLUMNS or n_columns * len(laplacian.order) > _MOST_CELLS:
            return None
        return laplacian.near_null[laplacian.rank]

    @classmethod
    def of(
        cls, solved: Array, smoothest: Array | None, reached: Array, labels: Labels
    ) -> "Restart | None":
        if smoothest is None:
            return None
        factors = ratio(np.ones(1), smoothest)
        smooth = np.empty(solved.shape, np.float32)
        with np.errstate(over="ignore"):  # the solver sets such a guess aside
            np.multiply(solved, factors[:, None], out=smooth)
        return cls(smooth, reached, labels.effective)

    def __reduce__(self) -> tuple[Any, ...]:
        """It is not worth a larger pickle, and comes back as None."""
        return type(None), ()

    def guess(self, equation: Equation, laplacian: Laplacian, reached: Array) -> Array | None:
        """For the same rows and any after them, which start at the mean of their neighbours."""
        n_old, n_columns = self.smooth.shape
        if equation.n_columns != n_columns or not self._keeps_labels(equation.labels.effective):
            return None
        guess = np.zeros((len(reached), n_columns))
        guess[:n_old] = self.smooth
        edges = laplacian.weights[laplacian.rank[n_old:]]
        edges.indices = laplacian.order[edges.indices]
        with np.errstate(invalid="ignore"):
            guess[n_old:] = ratio(edges @ guess, (edges @ (np.arange(len(guess)) < n_old))[:, None])
            guess *= laplacian.near_null[laplacian.rank, None]
        # New rows can cut old ones off. Their values would shrink to the tolerance, and not to 0.
        guess[np.flatnonzero(self.reached & ~reached[:n_old])] = 0.0
        return guess

    def _keeps_labels(self, labels: Labels) -> bool:
        """Or a trace of a lost label would stay on rows that its class no longer reaches."""
        _, among_labels = labels.find(self.labels.rows)
        return np.array_equal(labels.codes[among_labels], self.labels.codes)
