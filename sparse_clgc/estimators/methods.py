"""One estimator for each of the seven methods."""

from dataclasses import dataclass

from ..fitting.fit import Fit
from ..fitting.settings import METHODS, Settings
from .base import GraphEstimator, with_fit
from .parameters import CLGCParameters


@dataclass(kw_only=True, eq=False, repr=False)
class CLGC(GraphEstimator, CLGCParameters):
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
    neighbors : {"auto", "exact", "blocks", "approximate"}, default="auto"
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
    feature_weight : float or "auto", default="auto"
        Under `decision="auto"`, how far a model of the features counts: from 0, the graph
        alone, to 1. "auto" goes by held-out labels and by the edges that each side cuts.
    solver : {"auto", "amg", "cg", "dense"}, default="auto"
    tol : float, default=1e-6
    max_iter : int, default=2000
    unlabeled : object, default="auto"
        Marks an unknown class in y, as None, NaN and empty text always do. "auto" is -1, but
        refuses a y of numbers that has both -1 and blanks.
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
    novelty_ : ndarray of shape (n_rows,)
        From 0 to 1, and high where a row is like none of the classes.
    reached_ : ndarray of shape (n_rows,)
        False where no path leads to a label, so that the class is a guess.
    audit_threshold_ : float
        The least confidence that the last `audit` of this fit covers; 0 without one.
    graph_ : Graph
    n_iter_ : int
    report_ : dict
        What each "auto" became, residuals, recall and seconds by stage.
    """


@dataclass(kw_only=True, eq=False, repr=False)
class LGC(GraphEstimator):
    """Local and Global Consistency: minimises tr(F'LF + (F - Y)'Σ(F - Y)).

    Parameters and attributes are those of `CLGC`, but `mu_unlabeled=None` means Σ = μI.
    """

    laplacian: str = Settings.laplacian
    power: int = Settings.power
    mu: float = Settings.mu
    mu_unlabeled: float | None = None
    feature_weight: float | str = Settings.feature_weight
    _method = METHODS["LGC"]


@dataclass(kw_only=True, eq=False, repr=False)
class GFHF(GraphEstimator):
    """Gaussian Fields and Harmonic Functions: minimises tr(F'LF) with F = Y on labelled rows.

    Parameters and attributes are those of `CLGC`, without `mu` and `mu_unlabeled`.
    """

    laplacian: str = Settings.laplacian
    power: int = Settings.power
    feature_weight: float | str = Settings.feature_weight
    _method = METHODS["GFHF"]


@dataclass(kw_only=True, eq=False, repr=False)
class RMGT(GraphEstimator):
    """Robust Multi-class Graph Transduction: `GFHF` with columns that sum to nω.

    It always takes the unnormalised Laplacian at power 1. The rest is as in `GFHF`.
    """

    feature_weight: float | str = Settings.feature_weight
    _method = METHODS["RMGT"]


@dataclass(kw_only=True, eq=False, repr=False)
class RMGTHOR(GraphEstimator):
    """`RMGT` with Higher Order Regularisation: any Laplacian and power, and rows that sum to 1.

    Parameters and attributes are those of `GFHF`.
    """

    laplacian: str = Settings.laplacian
    power: int = Settings.power
    feature_weight: float | str = Settings.feature_weight
    _method = METHODS["RMGTHOR"]


@dataclass(kw_only=True, eq=False, repr=False)
class _Manifold(GraphEstimator):
    laplacian: str = Settings.laplacian
    power: int = Settings.power
    gamma_a: float = Settings.gamma_a
    gamma_i: float = Settings.gamma_i
    n_components: int = Settings.n_components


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

    _method = METHODS["LapRLS"]


@dataclass(kw_only=True, eq=False, repr=False)
class LapSVM(_Manifold):
    """Laplacian SVM: `LapRLS` with the squared hinge loss, one class against the rest.

    It is solved in the primal, with no intercept. Parameters are those of `LapRLS`.
    """

    _method = METHODS["LapSVM"]


ESTIMATORS: dict[str, type[GraphEstimator]] = {
    cls.__name__: cls for cls in (CLGC, LGC, GFHF, RMGT, RMGTHOR, LapRLS, LapSVM)
}


def estimator_of(settings: Settings, fit: Fit | None = None) -> GraphEstimator:
    model = ESTIMATORS[settings.method.name](**settings.parameters)
    return model if fit is None else with_fit(model, fit)
