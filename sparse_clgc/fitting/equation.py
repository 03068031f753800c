"""The linear system that a graph method solves: Σ and the right-hand sides, for any rows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..decision.held_out import N_FOLDS, Folds
from ..labels import Labels
from ..methods.propagation import ones_column
from ..system import Array, Laplacian
from .settings import Settings


@dataclass(frozen=True)
class Equation:
    """(Lᵖ + Σ) [U | v] = [ΣY | 1], and then the columns of `decision.held_out`.

    Methods without class totals leave v out.
    """

    settings: Settings
    labels: Labels
    prior: Array
    eta: float
    folds: Folds | None

    @property
    def n_own_columns(self) -> int:
        return len(self.prior) + self.settings.method.solves_for_ones

    @property
    def n_columns(self) -> int:
        return self.n_own_columns + (N_FOLDS - 1 if self.folds else 0)

    def terms(
        self, keys: Array, reached: Array, laplacian: Laplacian
    ) -> tuple[Array, sparse.csc_array]:
        """Σ and the right-hand sides of the rows that have these `keys`."""
        settings = self.settings
        here, among_labels = self.labels.effective.find(keys)
        hold = self._hold()
        sigma = np.full(len(keys), float(settings.sigma_unlabelled))
        if self.labels.sample_weight is not None:
            sigma *= self.labels.sample_weight[keys]
        own_hold = hold[among_labels]
        sigma[here] = np.inf if settings.method.pinned else own_hold
        placed = _placed(here, own_hold, len(keys))
        rhs = placed @ self.labels.effective.shares[among_labels]

        loose = _undetermined(sigma, reached, laplacian)
        if len(loose):
            sigma[loose] = np.inf
            priors = sparse.csr_array(np.tile(self.prior, (len(loose), 1)))
            rhs = rhs + _placed(loose, np.ones(len(loose)), len(keys)) @ priors
        columns = [sparse.csc_array(rhs)]
        if settings.method.solves_for_ones:
            # At this size, v's error counts as much as that of a column of U.
            columns.append(ones_column(sigma, hold.sum() / (self.labels.n_rows * len(self.prior))))
        if self.folds:
            membership = sparse.eye_array(N_FOLDS, N_FOLDS - 1, format="csr")
            columns.append(placed @ membership[self.folds.fold[among_labels]])
        return sigma, sparse.hstack(columns, format="csc")

    def split(self, solved: Array, degree: Array) -> tuple[Array, Array, Array]:
        """U, v and the folds. A method without v gets L's smoothest vector in its place."""
        n_classes = len(self.prior)
        if self.settings.method.solves_for_ones:
            response = solved[:, n_classes]
        elif self.settings.laplacian == "normalized":
            response = np.sqrt(degree)
        else:
            response = np.ones(len(degree))
        return solved[:, :n_classes], response, solved[:, self.n_own_columns :]

    def _hold(self) -> Array:
        """The factor of each labelled row in ΣY. A pinned row holds Y itself."""
        weights = self.labels.effective.weights
        return np.ones(len(weights)) if self.settings.method.pinned else self.settings.mu * weights


def _placed(rows: Array, factors: Array, n_rows: int) -> sparse.csc_array:
    """The matrix that sends row i of another to `rows[i]`, times `factors[i]`."""
    entries = factors, rows.astype(np.int32), np.arange(len(rows) + 1, dtype=np.int32)
    return sparse.csc_array(entries, (n_rows, len(rows)))


def _undetermined(sigma: Array, reached: Array, laplacian: Laplacian) -> Array:
    """The rows that would make the system singular, such as islands at η = 1."""
    loose = np.flatnonzero(~reached)
    if laplacian.eta > 1:
        loose = loose[laplacian.diagonal[laplacian.rank[loose]] == 0]
    return loose[sigma[loose] == 0]
