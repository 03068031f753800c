"""The estimators' parameters, and the way from them to `Settings`."""

from dataclasses import dataclass
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from ..fitting.settings import METHODS, Method, Settings
from ..runtime.parameters import check_parameters


@dataclass(kw_only=True, eq=False, repr=False)
class CommonParameters(BaseEstimator):
    """Those of the graph and the solver, which every estimator takes."""

    n_neighbors: int = Settings.n_neighbors
    metric: str = Settings.metric
    affinity: str = Settings.affinity
    neighbors: str = Settings.neighbors
    solver: str = Settings.solver
    tol: float = Settings.tol
    max_iter: int = Settings.max_iter
    n_jobs: int | None = Settings.n_jobs
    random_state: Any = Settings.random_state
    verbose: int = Settings.verbose


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(CommonParameters):
    """Those that every method for classes takes."""

    _method: ClassVar[Method]

    eta: float | str = Settings.eta
    class_prior: Any = Settings.class_prior
    decision: str = Settings.decision
    unlabeled: Any = Settings.unlabeled


@dataclass(kw_only=True, eq=False, repr=False)
class CLGCParameters(Parameters):
    _method = METHODS["CLGC"]

    laplacian: str = Settings.laplacian
    power: int = Settings.power
    mu: float = Settings.mu
    mu_unlabeled: float | None = Settings.mu_unlabeled
    feature_weight: float | str = Settings.feature_weight


def settings_of(model: Parameters) -> Settings:
    """The model's parameters as they are now, checked."""
    check_parameters(**model.get_params())
    method = model._method  # noqa: SLF001
    return Settings.of(method, **{name: getattr(model, name) for name in method.parameters})
