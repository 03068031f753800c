"""What to do with a problem: a method and its parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ..decision.decide import Stages
from ..graph.weighted import GraphOptions
from ..methods.manifold import Learner, laprls, lapsvm
from ..methods.propagation import Formula, clgc, lgc, rmgt
from ..runtime.messages import recording, warn
from ..runtime.parameters import check_parameters, seed_of
from ..runtime.threads import using_threads

_SHARED = (
    "n_neighbors", "metric", "affinity", "neighbors", "eta", "class_prior", "decision", "solver",
    "tol", "max_iter", "unlabeled", "n_jobs", "random_state", "verbose",
)  # fmt: skip
_PINNED = (*_SHARED, "feature_weight", "laplacian", "power")
_HELD = (*_PINNED, "mu", "mu_unlabeled")
_KERNEL = (*_SHARED, "laplacian", "power", "gamma_a", "gamma_i", "n_components")
# The solvers square Σ's entries, and float64 ends near 10^±308.
LEAST_MU, MOST_MU = 1e-100, 1e100


@dataclass(frozen=True)
class Method:
    name: str
    parameters: tuple[str, ...]  # those that a user may set
    formula: Formula = lgc  # from U and v to F
    learner: Learner | None = None  # a kernel method fits this in place of the solve
    defaults: dict[str, Any] = field(default_factory=dict)  # where they are not CLGC's

    @property
    def solves_for_ones(self) -> bool:
        return self.formula is not lgc

    @property
    def pinned(self) -> bool:
        """Whether Σ is infinite on the labelled rows."""
        return "mu" not in self.parameters and not self.learner


METHODS = {
    method.name: method
    for method in (
        Method("CLGC", _HELD, clgc),
        Method("LGC", _HELD, lgc, defaults={"mu_unlabeled": None}),
        Method("GFHF", _PINNED, lgc),
        Method("RMGT", (*_SHARED, "feature_weight"), rmgt, defaults={"laplacian": "unnormalized"}),
        Method("RMGTHOR", _PINNED, clgc),
        Method("LapRLS", _KERNEL, learner=laprls, defaults={"feature_weight": 0.0}),
        Method("LapSVM", _KERNEL, learner=lapsvm, defaults={"feature_weight": 0.0}),
    )
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The estimators' parameters, with their defaults. docs/python.md explains each."""

    method: Method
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
    unlabeled: Any = "auto"
    n_jobs: int | None = -1
    random_state: Any = 0
    verbose: int = 0
    feature_weight: float | str = "auto"
    laplacian: str = "normalized"
    power: int = 1
    mu: float = 0.1
    mu_unlabeled: float | None = 0.0
    gamma_a: float = 1e-4
    gamma_i: float = 1.0
    n_components: int = 2000
    stages: Stages = Stages()

    @classmethod
    def of(cls, method: Method, **parameters: Any) -> "Settings":
        check_parameters(**parameters)
        for name, least in (("mu", LEAST_MU), ("mu_unlabeled", 0.0)):
            if (given := parameters.get(name)) and not least <= float(given) <= MOST_MU:
                parameters[name] = min(max(float(given), least), MOST_MU)
                warn(
                    f"{name}={given:g} is beyond what the solvers can compute with, so "
                    f"{parameters[name]:g} is used. Choose a value nearer to 1."
                )
        return cls(method=method, **(method.defaults | parameters))

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.method.parameters}

    @property
    def graph(self) -> GraphOptions:
        return GraphOptions(self.n_neighbors, self.metric, self.affinity, self.neighbors)

    @property
    def sigma_unlabelled(self) -> float:
        """None means Σ = μI in LGC, and 0 in CLGC."""
        if self.mu_unlabeled is None:
            return self.mu if self.method.formula is lgc else 0.0
        return self.mu_unlabeled

    def draw_seed(self) -> int:
        return seed_of(self.random_state)

    @contextmanager
    def applied(self) -> Iterator[dict[str, float]]:
        """Work under `n_jobs` and `verbose`. It yields the seconds by stage."""
        with using_threads(self.n_jobs), recording(self.verbose) as seconds:
            yield seconds
