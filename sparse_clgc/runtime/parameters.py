"""The one table of parameters, which makes the arguments, the options and the reference."""

import csv
import inspect
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from math import isfinite
from numbers import Integral, Real
from typing import Any

from .messages import InputError, option, recording, warn
from .threads import using_threads

# The solvers square Σ's entries, and float64 ends near 10^±308.
LEAST_MU, MOST_MU = 1e-100, 1e100


@dataclass(frozen=True)
class Rule:
    """What a parameter may be."""

    wanted: str
    allows: Callable[[Any], Any]
    parse: Callable[[str], Any] = str  # from the command line
    choices: tuple[str, ...] | None = None

    def check(self, name: str, value: Any) -> None:
        if not self.allows(value):
            raise InputError(f"{option(name)} must be {self.wanted}; got {value!r}.")

    def or_auto(self) -> "Rule":
        return Rule(
            f'"auto" or {self.wanted}',
            lambda value: value == "auto" if isinstance(value, str) else self.allows(value),
            lambda text: text if text == "auto" else self.parse(text),
        )

    def or_none(self) -> "Rule":
        return replace(self, allows=lambda value: value is None or self.allows(value))


def _one_of(*names: str) -> Rule:
    wanted = "one of " + ", ".join(map(repr, names))
    return Rule(wanted, lambda value: isinstance(value, str) and value in names, choices=names)


def _whole(wanted: str, allows: Callable[[Any], bool]) -> Rule:
    return Rule(
        wanted, lambda v: isinstance(v, Integral) and type(v) is not bool and allows(v), int
    )


def _number(wanted: str, allows: Callable[[Any], bool]) -> Rule:
    def is_allowed(value: Any) -> bool:
        return (
            isinstance(value, Real)
            and type(value) is not bool
            and isfinite(value)
            and allows(value)
        )

    return Rule(wanted, is_allowed, float)


COUNT = _whole("a whole number of at least 1", lambda value: value >= 1)
SHARE = _number("a number from 0 to 1", lambda value: 0 <= value <= 1)
CHANCE = _number("a number between 0 and 1", lambda value: 0 < value < 1)
COLUMN_NAMES = Rule(
    "a name, or a list of names",
    lambda value: isinstance(value, str | list | tuple),
    lambda text: next(csv.reader([text]), None),
)
_POSITIVE = _number("a finite number above 0", lambda value: value > 0)
_NOT_NEGATIVE = _number("a finite number of at least 0", lambda value: value >= 0)
_ANYTHING = Rule("anything", lambda _: True)
_SEED = Rule(
    "a whole number from 0 to 2³² - 1, a RandomState or None",
    lambda v: (
        v is None or hasattr(v, "randint") or (isinstance(v, Integral) and 0 <= int(v) < 2**32)
    ),
    int,
)


@dataclass(frozen=True)
class GraphOptions:
    """The parameters that make a graph."""

    n_neighbors: int
    metric: str
    affinity: str
    neighbors: str
    recall: float | str

    @property
    def precomputed(self) -> bool:
        """Whether X holds distances or weights, and not features."""
        return "precomputed" in (self.metric, self.affinity)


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
        10, COUNT, "The number of nearest rows that each row is joined to."
    )
    metric: str = _parameter(
        "euclidean",
        Rule('a name, such as "euclidean" or "cosine"', lambda value: isinstance(value, str)),
        'The distance between rows: "euclidean", "cosine", or another of pynndescent\'s that takes '
        'no arguments. "precomputed" says that X holds distances, dense or as '
        "KNeighborsTransformer gives them.",
    )
    affinity: str = _parameter(
        "local",
        _one_of("local", "rbf", "connectivity", "precomputed"),
        'The weight of an edge. "local" is exp(-4 d² / (sᵢ sⱼ)), where s is the distance to the '
        'last neighbour. "rbf" is the paper\'s kernel, and "connectivity" is 1. "precomputed" says '
        "that X holds the weights.",
    )
    neighbors: str = _parameter(
        "auto",
        _one_of("auto", "exact", "blocks", "approximate"),
        "The method of the search for neighbours.",
    )
    recall: float | str = _parameter(
        "auto",
        _number("a number from 0.5 to 1", lambda value: 0.5 <= value <= 1).or_auto(),
        'The share of true neighbours that an inexact search aims at. "auto" is enough for labels.',
    )
    laplacian: str = _parameter(
        "normalized",
        _one_of("normalized", "unnormalized"),
        'The Laplacian L: "normalized" is ηI - D^-½ W D^-½, and "unnormalized" is ηD - W.',
    )
    eta: float | str = _parameter(
        "auto",
        _number("a number of at least 1, such as 1.01", lambda value: value >= 1).or_auto(),
        "The η in L. The nearer it is to 1, the farther a label reaches.",
    )
    power: int = _parameter(
        1, _whole("a whole number from 1 to 5", lambda value: 1 <= value <= 5), "The power of L."
    )
    mu: float = _parameter(
        0.1, _POSITIVE, "How closely a labelled row is held to its label. This is Σ on those rows."
    )
    mu_unlabeled: float | None = _parameter(
        0.0, _NOT_NEGATIVE.or_none(), "Σ on the unlabelled rows. In LGC, None makes it equal to mu."
    )
    class_prior: Any = _parameter(
        "uniform",
        _ANYTHING,
        'The shares of the classes, ω: "uniform", "labels" for those among the labels, or your own '
        "as a dict or a list (cat=0.7,dog=0.3 or 0.7,0.3 by the command). Unequal shares are "
        "enforced, so give them only if you know them.",
    )
    decision: str = _parameter(
        "auto",
        _one_of("auto", "argmax", "scaled"),
        'How scores become classes. "auto" stacks all sources. "argmax" is the paper\'s rule, and '
        '"scaled" gives each class its share. Those two use the graph alone.',
    )
    feature_weight: float | str = _parameter(
        "auto",
        SHARE.or_auto(),
        "The share of the stacker's weight that goes to other sources than the graph.",
    )
    gamma_a: float = _parameter(
        1e-4, _POSITIVE, "The weight of the kernel norm, in LapRLS and LapSVM."
    )
    gamma_i: float = _parameter(
        1.0, _NOT_NEGATIVE, "The weight of the graph, in LapRLS and LapSVM."
    )
    n_components: int = _parameter(
        2000, COUNT, "The rank of the Nyström kernel, in LapRLS and LapSVM."
    )
    solver: str = _parameter(
        "auto",
        _one_of("auto", "amg", "cg", "dense"),
        '"amg" is CG under multigrid, and "cg" is plain CG. "dense" is exact, up to 15,000 rows.',
    )
    tol: float = _parameter(
        1e-6,
        CHANCE,
        "The bound on each column's relative residual in the scores, or on its error at a power "
        "above 1.",
    )
    max_iter: int = _parameter(2000, COUNT, "The solver's limit on iterations.")
    unlabeled: Any = _parameter(
        "auto",
        _ANYTHING,
        'Marks an unknown class, as None, NaN and empty text always do. "auto" is -1, but refuses '
        "numbers that have both -1 and blanks. None makes -1 a class.",
    )
    n_jobs: int | None = _parameter(
        -1,
        _whole("a number of threads, or -1 for all", lambda value: value != 0).or_none(),
        "The number of threads, or -1 for all. pynndescent repeats exactly only at one number.",
    )
    random_state: Any = _parameter(0, _SEED, "The seed of the search and of the workflows.")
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
    def sigma_unlabelled(self) -> float:
        if self.mu_unlabeled is None:
            return 0.0 if self.method.solves_for_ones else self.mu
        return self.mu_unlabeled

    def draw_seed(self) -> int:
        import numpy as np

        state = self.random_state
        if isinstance(state, Integral):
            state = np.random.RandomState(int(state))
        # None is NumPy's global generator, as in scikit-learn.
        return int((state or np.random).randint(2**31 - 1))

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
