"""The estimators' parameters, and the way from them to `Settings`."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from ..fitting.settings import METHODS, Method, Settings
from ..graph.weighted import GraphOptions
from ..runtime.parameters import check_parameters


@dataclass(kw_only=True, eq=False, repr=False)
class Parameters(BaseEstimator):
    """Those that every method takes."""

    _method: ClassVar[Method]

    n_neighbors: int = GraphOptions.n_neighbors
    metric: str = GraphOptions.metric
    affinity: str = GraphOptions.affinity
    neighbors: str = GraphOptions.neighbors
    eta: float | str = "auto"
    class_prior: Any = "uniform"
    decision: str = "auto"
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int = 2000
    unlabeled: Any = -1
    n_jobs: int | None = -1
    random_state: Any = 0
    verbose: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class CLGCParameters(Parameters):
    _method = METHODS["CLGC"]

    laplacian: str = "normalized"
    power: int = 1
    mu: float = 0.1
    mu_unlabeled: float = 0.0
    feature_weight: float | str = "auto"


def settings_of(model: Parameters) -> Settings:
    """The model's parameters as they are now, checked."""
    check_parameters(**model.get_params())
    names = [field.name for field in fields(Settings) if hasattr(model, field.name)]
    values = {name: getattr(model, name) for name in names if name not in ("method", "stages")}
    return Settings(method=model._method, **values)  # noqa: SLF001
