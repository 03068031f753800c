"""What to do with a problem: a method and its parameters."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from ..decision.decide import Stages
from ..graph.weighted import GraphOptions
from ..methods.manifold import Learner, laprls, lapsvm
from ..methods.propagation import Formula, clgc, lgc, rmgt
from ..runtime.messages import recording
from ..runtime.parameters import seed_of
from ..runtime.threads import using_threads


@dataclass(frozen=True)
class Method:
    name: str
    formula: Formula = lgc  # from U and v to F
    pinned: bool = False  # whether Σ is infinite on the labelled rows
    learner: Learner | None = None  # a kernel method fits this in place of the solve
    has_power: bool = True

    @property
    def solves_for_ones(self) -> bool:
        return self.formula is not lgc

    @property
    def has_mu(self) -> bool:
        return not (self.pinned or self.learner)


METHODS = {
    method.name: method
    for method in (
        Method("CLGC", clgc),
        Method("LGC", lgc),
        Method("GFHF", lgc, pinned=True),
        Method("RMGT", rmgt, pinned=True, has_power=False),
        Method("RMGTHOR", clgc, pinned=True),
        Method("LapRLS", learner=laprls),
        Method("LapSVM", learner=lapsvm),
    )
}


@dataclass(frozen=True, kw_only=True)
class Settings:
    """An estimator's parameters, checked. The defaults stand in where a method has no choice."""

    method: Method
    n_neighbors: int
    metric: str
    affinity: str
    neighbors: str
    eta: float | str
    class_prior: Any
    decision: str
    solver: str
    tol: float
    max_iter: int
    unlabeled: Any
    n_jobs: int | None
    random_state: Any
    verbose: int
    laplacian: str = "unnormalized"
    power: int = 1
    mu: float = 1.0
    mu_unlabeled: float | None = 0.0
    feature_weight: float | str = 0.0
    gamma_a: float = 0.0
    gamma_i: float = 0.0
    n_components: int = 0
    stages: Stages = Stages()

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
