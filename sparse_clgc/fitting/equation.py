"""The linear system that a graph method solves: Σ and the right-hand sides, for any rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..methods.propagation import ones_column
from ..system import Array, Laplacian
from .settings import Settings


@dataclass(frozen=True)
class Equation:
    """(Lᵖ + Σ) [U | v] = [ΣY | 1]. Methods without class totals leave v out."""

    settings: Settings
    labels: Labels
    prior: Array
    eta: float

    @property
    def n_columns(self) -> int:
        return len(self.prior) + self.settings.method.solves_for_ones

    def terms(
        self, keys: Array, reached: Array, laplacian: Laplacian
    ) -> tuple[Array, sparse.csc_array]:
        """Σ and the right-hand sides of the rows that have these `keys`."""
        settings = self.settings
        here, among_labels = self.labels.find(keys)
        hold = self._hold()
        sigma = np.full(len(keys), float(settings.sigma_unlabelled))
        if self.labels.sample_weight is not None:
            sigma *= self.labels.sample_weight[keys]
        own_hold = hold[among_labels]
        sigma[here] = np.where(own_hold > 0, np.inf, 0.0) if settings.method.pinned else own_hold
        rhs = _placed(here, own_hold, len(keys)) @ self.labels.shares[among_labels]

        loose = _undetermined(sigma, reached, laplacian)
        if len(loose):
            sigma[loose] = np.inf
            priors = sparse.csr_array(np.tile(self.prior, (len(loose), 1)))
            rhs = rhs + _placed(loose, np.ones(len(loose)), len(keys)) @ priors
        columns = [sparse.csc_array(rhs)]
        if settings.method.solves_for_ones:
            # At this size, v's error counts as much as that of a column of U.
            columns.append(ones_column(sigma, hold.sum() / (self.labels.n_rows * len(self.prior))))
        return sigma, sparse.hstack(columns, format="csc")

    def split(self, solved: Array, degree: Array) -> tuple[Array, Array]:
        """U and v. A method without v gets the Laplacian's smoothest vector in its place."""
        n_classes = len(self.prior)
        if self.settings.method.solves_for_ones:
            return solved[:, :n_classes], solved[:, n_classes].copy()
        is_normalized = self.settings.laplacian == "normalized"
        return solved[:, :n_classes], np.sqrt(degree) if is_normalized else np.ones(len(degree))

    def _hold(self) -> Array:
        """The factor of each labelled row in ΣY. A pinned row holds Y itself."""
        weights = self.labels.weights
        return 1.0 * (weights > 0) if self.settings.method.pinned else self.settings.mu * weights


def _placed(rows: Array, factors: Array, n_rows: int) -> sparse.csc_array:
    """The matrix that sends row i of another to `rows[i]`, times `factors[i]`."""
    return sparse.csc_array((factors, rows, np.arange(len(rows) + 1)), (n_rows, len(rows)))


def _undetermined(sigma: Array, reached: Array, laplacian: Laplacian) -> Array:
    """The rows that would make the system singular, such as islands at η = 1."""
    loose = np.flatnonzero(~reached)
    if laplacian.eta > 1:
        loose = loose[laplacian.diagonal[laplacian.rank[loose]] == 0]
    return loose[sigma[loose] == 0]
