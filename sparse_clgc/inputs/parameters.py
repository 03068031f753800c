"""The one table of parameters, which makes the arguments, the options and the reference."""

import csv
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from functools import wraps
from numbers import Integral
from typing import Any

from ..core.options import (
    COUNT,
    LEAST_MU,
    MAX_ITER,
    MOST_MU,
    NOT_NEGATIVE,
    RULES,
    SHARE,
    GraphOptions,
    Rule,
    SolveOptions,
    draw_seed,
    one_of,
)
from ..core.runtime.errors import option, warn
from ..core.runtime.threads import using_threads
from .messages import recording

DEFAULT_TOL = 1e-6
COLUMN_NAMES = Rule(
    "a name, or a list of names",
    lambda value: isinstance(value, str | list | tuple),
    lambda text: next(csv.reader([text]), None),
)
_ANYTHING = Rule("anything", lambda _: True)


@dataclass(frozen=True)
class Method:
    """One estimator's formula, task and parameters."""

    name: str
    parameters: tuple[str, ...]  # those that a user may set
    formula: str = "lgc"  # from U and v to F
    learner: str | None = None  # a kernel method fits this in place of the solve
    task: str = "classes"
    defaults: dict[str, Any] = field(default_factory=dict)  # where they are not CLGC's

    @property
    def solves_for_ones(self) -> bool:
        return self.formula != "lgc"

    @property
    def pinned(self) -> bool:
        """Whether Σ is infinite on the labelled rows."""
        return "mu" not in self.parameters and not self.learner


GRAPH_PARAMETERS = (
    "prepare", "text_columns", "text_model", "n_neighbors", "metric", "affinity", "neighbors",
    "recall", "n_jobs", "random_state", "verbose",
)  # fmt: skip
SOLVER_PARAMETERS = ("solver", "tol", "max_iter")
_VALUES = (*GRAPH_PARAMETERS, *SOLVER_PARAMETERS, "feature_weight")
_CLASSES = (*GRAPH_PARAMETERS, *SOLVER_PARAMETERS, "eta", "class_prior", "decision", "unlabeled")
_PINNED = (*_CLASSES, "feature_weight", "laplacian", "power")
_HELD = (*_PINNED, "mu", "mu_unlabeled")
_KERNEL = (*_CLASSES, "laplacian", "power", "gamma_a", "gamma_i", "n_components")
METHODS = {
    method.name: method
    for method in (
        Method("CLGC", _HELD, "clgc"),
        Method("LGC", _HELD, defaults={"mu_unlabeled": None}),
        Method("GFHF", _PINNED),
        Method(
            "RMGT", (*_CLASSES, "feature_weight"), "rmgt", defaults={"laplacian": "unnormalized"}
        ),
        Method("RMGTHOR", _PINNED, "clgc"),
        Method("LapRLS", _KERNEL, learner="laprls", defaults={"feature_weight": 0.0}),
        Method("LapSVM", _KERNEL, learner="lapsvm", defaults={"feature_weight": 0.0}),
        Method("GraphRegressor", _VALUES, task="regression"),
        Method("MultiLabelCLGC", _VALUES, task="multilabel"),
    )
}


def _parameter(default: Any, rule: Rule, meaning: str) -> Any:
    return field(default=default, metadata={"rule": rule, "meaning": meaning})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """What to do with a problem: a method and its parameters."""

    method: Method = field(default_factory=lambda: METHODS["CLGC"])
    standardize: bool = False  # only the command sets it
    prepare: bool | str = _parameter(
        "auto",
        Rule("True or False", lambda value: value in (True, False)).or_auto(),
        "Encode categories, dates and amounts, fill blanks, standardise, and leave out "
        "identifiers. "
        '"auto" does so for a table or a frame, unless its columns are numbers in one unit.',
    )
    text_columns: Any = _parameter((), COLUMN_NAMES, "Columns whose words are features, by TF-IDF.")
    text_model: str | None = _parameter(
        None,
        Rule("a name or a folder", lambda value: isinstance(value, str | os.PathLike)).or_none(),
        "A sentence-transformers model that embeds the text in place of TF-IDF.",
    )
    n_neighbors: int = _parameter(
        10, RULES["n_neighbors"], "The number of nearest rows that each row is joined to."
    )
    metric: str = _parameter(
        "auto",
        RULES["metric"],
        'The distance between rows: "euclidean", "cosine", or another of pynndescent\'s that takes '
        'no arguments. "precomputed" says that X holds distances, dense or as '
        'KNeighborsTransformer gives them. "auto" is the cosine for text alone and otherwise '
        "euclidean, and refuses an X that looks like a graph's own matrix.",
    )
    affinity: str = _parameter(
        "local",
        RULES["affinity"],
        'The weight of an edge. "local" is exp(-4 d² / (sᵢ sⱼ)), where s is the distance to the '
        'last neighbour. "rbf" is the paper\'s kernel, and "connectivity" is 1. "precomputed" says '
        "that X holds the weights.",
    )
    neighbors: str = _parameter(
        "auto",
        RULES["neighbors"],
        'The search for neighbours: "blocks" suits many dense rows, "inverted" many sparse ones, '
        'and "approximate" is pynndescent.',
    )
    recall: float | str = _parameter(
        "auto",
        RULES["recall"],
        'The share of true neighbours that an inexact search aims at. "auto" is enough for labels.',
    )
    laplacian: str = _parameter(
        "normalized",
        RULES["laplacian"],
        'The Laplacian L: "normalized" is ηI - D^-½ W D^-½, and "unnormalized" is ηD - W.',
    )
    eta: float | str = _parameter(
        "auto",
        RULES["eta"].or_auto(),
        "The η in L. The nearer it is to 1, the farther a label reaches.",
    )
    power: int = _parameter(1, RULES["power"], "The power of L.")
    mu: float = _parameter(
        0.1,
        RULES["mu"],
        "How closely a labelled row is held to its label. This is Σ on those rows.",
    )
    mu_unlabeled: float | None = _parameter(
        0.0, NOT_NEGATIVE.or_none(), "Σ on the unlabelled rows. In LGC, None makes it equal to mu."
    )
    class_prior: Any = _parameter(
        "auto",
        _ANYTHING,
        'The shares of the classes, ω. Under "auto", ω is uniform in `scores_`, and the labels '
        'follow an estimate of the shares. "uniform" says that the classes are equal, and "labels" '
        "that they are as among the labels. Or give a dict or a list (cat=0.7,dog=0.3 or 0.7,0.3 "
        "by the command). The labels then get those shares, so give them only if you know them.",
    )
    decision: str = _parameter(
        "auto",
        one_of("auto", "argmax", "scaled"),
        'How scores become classes. "auto" stacks all sources. "argmax" is the paper\'s rule, and '
        '"scaled" gives each class its share. Those two use the graph alone.',
    )
    feature_weight: float | str = _parameter(
        "auto",
        SHARE.or_auto(),
        "The share of the stacker's weight that goes to other sources than the graph.",
    )
    gamma_a: float = _parameter(
        1e-4, RULES["gamma_a"], "The weight of the kernel norm, in LapRLS and LapSVM."
    )
    gamma_i: float = _parameter(
        1.0, RULES["gamma_i"], "The weight of the graph, in LapRLS and LapSVM."
    )
    n_components: int = _parameter(
        2000, COUNT, "The rank of the Nyström kernel, in LapRLS and LapSVM."
    )
    solver: str = _parameter(
        "auto",
        RULES["solver"],
        '"amg" is CG under multigrid, and "cg" is plain CG. "dense" is exact, up to 15,000 rows.',
    )
    tol: float | str = _parameter(
        "auto",
        RULES["tol"].or_auto(),
        "The bound on each column's relative residual in the scores, or on its error at a power "
        'above 1. "auto" is 1e-6, but lets a large fit find its labels by a rough solve.',
    )
    max_iter: int = _parameter(MAX_ITER, RULES["max_iter"], "The solver's limit on iterations.")
    unlabeled: Any = _parameter(
        "auto",
        _ANYTHING,
        'Marks an unknown class, as None, NaN and empty text always do. "auto" is -1, but refuses '
        "numbers that have both -1 and blanks. None makes -1 a class.",
    )
    n_jobs: int | None = _parameter(
        -1,
        RULES["n_jobs"],
        "The number of threads, or -1 for all. pynndescent repeats exactly only at one number.",
    )
    random_state: Any = _parameter(
        0, RULES["random_state"], "The seed of the search and of the workflows."
    )
    verbose: int = _parameter(
        0,
        Rule("0 or 1", lambda value: isinstance(value, Integral), int),
        "Show progress on a terminal.",
    )
    n_shards: int | str = _parameter(
        "auto",
        COUNT.or_auto(),
        "On a cluster, the parts that the rows are cut into, of at least 250 rows each.",
    )

    @classmethod
    def checked(cls, method: str = "CLGC", **parameters: Any) -> "Settings":
        check_parameters(**parameters)
        for name, least in (("mu", LEAST_MU), ("mu_unlabeled", 0.0)):
            if (given := parameters.get(name)) and not least <= float(given) <= MOST_MU:
                parameters[name] = min(max(float(given), least), MOST_MU)
                warn(
                    f"{option(name, given)} is beyond what the solvers can compute with, so "
                    f"{parameters[name]:g} is used. Choose a value nearer to 1."
                )
        return cls(method=METHODS[method], **(METHODS[method].defaults | parameters))

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.method.parameters}

    @property
    def graph(self) -> GraphOptions:
        return GraphOptions(*(getattr(self, name.name) for name in fields(GraphOptions)))

    @property
    def solving(self) -> SolveOptions:
        tol = DEFAULT_TOL if isinstance(self.tol, str) else self.tol
        return SolveOptions(self.laplacian, self.power, self.solver, tol, self.max_iter)

    @property
    def sigma_unlabelled(self) -> float:
        if self.mu_unlabeled is None:
            return 0.0 if self.method.solves_for_ones else self.mu
        return self.mu_unlabeled

    def draw_seed(self) -> int:
        return draw_seed(self.random_state)

    @contextmanager
    def applied(self) -> Iterator[dict[str, float]]:
        """Work under `n_jobs` and `verbose`. It yields the seconds by stage."""
        with using_threads(self.n_jobs), recording(self.verbose) as seconds:
            yield seconds


PARAMETERS = {entry.name: entry for entry in fields(Settings) if entry.metadata}


def check_parameters(**parameters: Any) -> None:
    """Refuse any value that its parameter's rule does not allow."""
    for name, value in parameters.items():
        PARAMETERS[name].metadata["rule"].check(name, value)


def takes(names: Sequence[str], **defaults: Any) -> Callable[[Any], Any]:
    """Show a function's ``**parameters`` as these keywords, and fill in their defaults."""
    defaults = {name: defaults.get(name, PARAMETERS[name].default) for name in names}

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        more = [inspect.Parameter(name, kind, default=value) for name, value in defaults.items()]

        @wraps(function)
        def with_defaults(*args: Any, **given: Any) -> Any:
            shown.bind(*args, **given)
            return function(*args, **(defaults | given))

        shown = with_defaults.__signature__ = signature.replace(parameters=own + more)  # type: ignore[attr-defined]
        return with_defaults

    return decorate


def describe_parameters(names: Sequence[str], **defaults: Any) -> str:
    """Describe some parameters as a section of a docstring."""
    lines = ["Parameters", "----------"]
    for name in names:
        entry = PARAMETERS[name]
        lines += [f"{name} : default={defaults.get(name, entry.default)!r}"]
        lines += [f"    {entry.metadata['meaning']}"]
    return "\n".join(lines)
