"""The estimators that spread labels over the graph alone."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..graph.laplacian import make_laplacian, sharpened_laplacian
from ..labels import Labels
from ..methods.propagation import Scores, clgc, lgc, rmgt
from ..runtime.messages import stage
from ..solvers import prepare
from ..system import Array, Laplacian, System
from .base import GraphEstimator
from .diagnostics import check_convergence
from .inference import Task


class _Propagation(GraphEstimator):
    _method = staticmethod(clgc)

    def _sigma(self) -> tuple[float, float]:
        """Σ on the labelled rows and on the others. By default, labels are pinned."""
        return np.inf, 0.0

    def _scores(self, task: Task) -> tuple[Scores, str]:
        kind, power = self._smoothness
        with stage("setup"):
            laplacian = make_laplacian(task.graph, kind, task.eta)
            sigma, load = fidelity(task.labels, task.reached, task.prior, laplacian, *self._sigma())
            solver = prepare(System(laplacian, sigma, power), self.solver, self.tol, self.max_iter)
        with stage("solve"):
            return self._method(solver, load, task.prior), solver.route

    @property
    def _sharpens(self) -> bool:
        return self._smoothness[1] == 1

    @property
    def _decision_tol(self) -> float:
        return min(100 * self.tol, 0.1)

    def _sharpened_influence(self, task: Task) -> tuple[Array, Array | None]:
        laplacian, tol = sharpened_laplacian(task.graph, task.eta), self._decision_tol
        sigma, load = fidelity(task.labels, task.reached, task.prior, laplacian, *self._sigma())
        solver = prepare(System(laplacian, sigma), self.solver, tol, self.max_iter)
        del laplacian  # its weights are as large as the graph
        solution = solver.solve(load)
        check_convergence(solution, tol, 1)
        return solution.values, solution.noise


def fidelity(
    labels: Labels, reached: Array, prior: Array, laplacian: Laplacian,
    labelled: float, unlabelled: float,
) -> tuple[Array, sparse.sparray]:  # fmt: skip
    """Σ and ΣY. Rows that nothing determines, such as islands at η = 1, are pinned to ω."""
    sigma = np.full(labels.n_rows, float(unlabelled))
    if labels.sample_weight is not None:
        sigma *= labels.sample_weight
    pinned = np.isinf(labelled)
    strength = (labels.weights > 0) * 1.0 if pinned else labelled * labels.weights
    sigma[labels.rows] = np.where(strength > 0, np.inf, 0.0) if pinned else strength
    load = labels.spread(strength)

    loose = np.flatnonzero(~reached)
    if laplacian.eta > 1:
        loose = loose[laplacian.diagonal[laplacian.rank[loose]] == 0]
    loose = loose[sigma[loose] == 0]
    if len(loose):
        sigma[loose] = np.inf
        marks = sparse.csc_array((np.ones(len(loose)), (loose, 0 * loose)), (len(sigma), 1))
        load = load + marks @ sparse.csc_array(prior[None])
    return sigma, load


@dataclass(kw_only=True, eq=False, repr=False)
class CLGC(_Propagation):
    """Constrained Local and Global Consistency (Sousa and Batista, 2016).

    Minimises tr(F'LF + (F - Y)'Σ(F - Y)) over the F whose rows sum to 1 and whose columns
    sum to nω.

    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> CLGC(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']

    Parameters
    ----------
    n_neighbors : int, default=10
        Two rows are joined if either is among the other's nearest.
    metric : str, default="euclidean"
        "cosine", another of pynndescent's metrics, or "precomputed" if X holds distances.
    affinity : {"local", "rbf", "connectivity", "precomputed"}, default="local"
        The edge weights. With "precomputed", X is W.
    neighbors : {"auto", "exact", "approximate"}, default="auto"
    laplacian : {"normalized", "unnormalized"}, default="normalized"
    eta : float or "auto", default="auto"
        At least 1. The nearer to 1, the farther a label reaches.
    power : int, default=1
        L is raised to this power, from 1 to 5.
    mu, mu_unlabeled : float, default=0.1 and 0.0
        Σ on the labelled and on the unlabelled rows.
    class_prior : "uniform", "labels", mapping or array, default="uniform"
        ω, the expected share of each class.
    decision : {"auto", "argmax", "scaled"}, default="auto"
        How scores become classes. "argmax" is the paper's rule, and "scaled" meets ω.
    solver : {"auto", "amg", "cg", "dense"}, default="auto"
    tol : float, default=1e-6
    max_iter : int, default=2000
    unlabeled : object, default=-1
        Marks an unknown class in y, as None, NaN and empty text always do.
    n_jobs : int, default=-1
    random_state : int, RandomState or None, default=0
    verbose : int, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_rows,)
        A class for every row. Given labels are kept.
    scores_ : ndarray of shape (n_rows, n_classes)
        The method's own F, whatever `decision` is. It is not a probability.
    label_distributions_ : ndarray of shape (n_rows, n_classes)
        Probabilities.
    confidence_ : ndarray of shape (n_rows,)
        An estimate of the chance that `transduction_` is right.
    reached_ : ndarray of shape (n_rows,)
        False where no path leads to a label, so that the class is a guess.
    graph_ : Graph
    n_iter_ : int
    report_ : dict
        What each "auto" became, residuals, recall and seconds by stage.
    """

    laplacian: str = "normalized"
    power: int = 1
    mu: float = 0.1
    mu_unlabeled: float = 0.0

    def _sigma(self) -> tuple[float, float]:
        return self.mu, self.mu_unlabeled or 0.0


@dataclass(kw_only=True, eq=False, repr=False)
class LGC(_Propagation):
    """Local and Global Consistency: minimises tr(F'LF + (F - Y)'Σ(F - Y)).

    Parameters and attributes are those of `CLGC`, but `mu_unlabeled=None` means Σ = μI.
    """

    laplacian: str = "normalized"
    power: int = 1
    mu: float = 0.1
    mu_unlabeled: float | None = None
    _method = staticmethod(lgc)

    def _sigma(self) -> tuple[float, float]:
        return self.mu, self.mu if self.mu_unlabeled is None else self.mu_unlabeled


@dataclass(kw_only=True, eq=False, repr=False)
class GFHF(_Propagation):
    """Gaussian Fields and Harmonic Functions: minimises tr(F'LF) with F = Y on labelled rows.

    Parameters and attributes are those of `CLGC`, without `mu` and `mu_unlabeled`.
    """

    laplacian: str = "normalized"
    power: int = 1
    _method = staticmethod(lgc)


@dataclass(kw_only=True, eq=False, repr=False)
class RMGT(_Propagation):
    """Robust Multi-class Graph Transduction: `GFHF` with columns that sum to nω.

    It always takes the unnormalised Laplacian at power 1. The rest is as in `GFHF`.
    """

    _method = staticmethod(rmgt)


@dataclass(kw_only=True, eq=False, repr=False)
class RMGTHOR(_Propagation):
    """`RMGT` with Higher Order Regularisation: any Laplacian and power, and rows that sum to 1.

    Parameters and attributes are those of `GFHF`.
    """

    laplacian: str = "normalized"
    power: int = 1
