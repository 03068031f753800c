"""The estimators that learn a kernel function of the features, kept smooth on the graph."""

from dataclasses import dataclass

import numpy as np

from ..graph.build import seed_of
from ..graph.kernel import choose_landmarks, kernel_columns, roughness
from ..graph.laplacian import make_laplacian
from ..methods.manifold import laprls, lapsvm, regularized_basis, ridge, smooth_modes
from ..methods.propagation import Scores
from ..runtime.memory import ensure_memory
from ..runtime.messages import stage
from .base import GraphEstimator
from .inference import Task


@dataclass(kw_only=True, eq=False, repr=False)
class _Manifold(GraphEstimator):
    laplacian: str = "normalized"
    power: int = 1
    gamma_a: float = 1e-4
    gamma_i: float = 1.0
    n_components: int = 2000
    _learner = staticmethod(laprls)

    def _scores(self, task: Task) -> tuple[Scores, str]:
        name, labels, n_rows = type(self).__name__, task.labels, task.graph.n_rows
        if task.features is None:
            raise ValueError(
                f"{name} needs features for its kernel, and was given only a graph. "
                "Fit it on the features X, or use CLGC."
            )
        rank = n_rows if self.solver == "dense" else min(self.n_components, n_rows)
        ensure_memory(
            8 * rank * (n_rows + 6 * rank + 4 * len(labels.rows)),
            f"{name} on {n_rows:,} rows at rank {rank:,}",
            'Lower n_components with solver="auto", or use CLGC.',
        )
        with stage("setup"):
            landmarks = choose_landmarks(n_rows, labels.rows, rank, seed_of(self.random_state))
            columns = kernel_columns(
                task.features, task.graph.metric, landmarks, task.graph.n_neighbors
            )
            laplacian = make_laplacian(task.graph, self.laplacian, task.eta)
            modes = smooth_modes(columns[landmarks], roughness(columns, laplacian, self.power))
            basis = regularized_basis(*modes, self.gamma_a, self.gamma_i)
        with stage("solve"):
            known = columns[labels.rows] @ basis
            solution = self._learner(known, labels.shares.toarray(), labels.weights, self.max_iter)
            F = columns @ (basis @ solution.values)
            influence = F.copy()
            if self._learner is lapsvm:
                # The decision rules read evidence for a class, from 0 up, and not from -1.
                presence = ridge(known, np.ones((len(known), 1)), labels.weights)
                influence = (F + columns @ (basis @ presence)) / 2
        return Scores(F, 0.0, influence, solution), "dense" if rank == n_rows else "nystrom"


@dataclass(kw_only=True, eq=False, repr=False)
class LapRLS(_Manifold):
    """Laplacian Regularised Least Squares (Belkin, Niyogi and Sindhwani, 2006).

    Minimises Σ ‖f(xᵢ) - yᵢ‖² + γ_A ‖f‖²_K + γ_I tr(F'LF), with the sum over labelled rows and K
    an RBF kernel. It needs features. Parameters and attributes are those of `GFHF`, and:

    Parameters
    ----------
    gamma_a : float, default=1e-4
        The weight of the kernel norm.
    gamma_i : float, default=1.0
        The weight of the graph.
    n_components : int, default=2000
        The rank of the Nyström kernel. With `solver="dense"` the kernel is exact.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class LapSVM(_Manifold):
    """Laplacian SVM: `LapRLS` with the squared hinge loss, one class against the rest.

    It is solved in the primal, with no intercept. Parameters are those of `LapRLS`.
    """

    _learner = staticmethod(lapsvm)
