"""The parameters of a graph and of a solve, and the values that each may take."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Integral, Real
from typing import Any

from .runtime.errors import InputError, option

MAX_ITER = 2000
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


def one_of(*names: str) -> Rule:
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
POSITIVE = _number("a finite number above 0", lambda value: value > 0)
NOT_NEGATIVE = _number("a finite number of at least 0", lambda value: value >= 0)
_SEED = Rule(
    "a whole number from 0 to 2³² - 1, a RandomState or None",
    lambda v: (
        v is None or hasattr(v, "randint") or (isinstance(v, Integral) and 0 <= int(v) < 2**32)
    ),
    int,
)

RULES = {
    "n_neighbors": COUNT,
    "metric": Rule('a name, such as "euclidean" or "cosine"', lambda value: isinstance(value, str)),
    "affinity": one_of("local", "rbf", "connectivity", "precomputed"),
    "neighbors": one_of("auto", "exact", "blocks", "inverted", "approximate"),
    "recall": _number("a number from 0.5 to 1", lambda value: 0.5 <= value <= 1).or_auto(),
    "laplacian": one_of("normalized", "unnormalized"),
    "eta": _number("a number of at least 1, such as 1.01", lambda value: value >= 1),
    "power": _whole("a whole number from 1 to 5", lambda value: 1 <= value <= 5),
    "mu": POSITIVE,
    "gamma_a": POSITIVE,
    "gamma_i": NOT_NEGATIVE,
    "solver": one_of("auto", "amg", "cg", "dense"),
    "tol": CHANCE,
    "max_iter": COUNT,
    "n_jobs": _whole("a number of threads, or -1 for all", lambda value: value != 0).or_none(),
    "random_state": _SEED,
}


def check_options(**options: Any) -> None:
    """Refuse any value that its parameter's rule does not allow."""
    for name, value in options.items():
        RULES[name].check(name, value)


def draw_seed(random_state: Any) -> int:
    """Draw a seed from a number, a RandomState or None, as scikit-learn reads them."""
    import numpy as np  # late, because the command's --help reads this file

    if isinstance(random_state, Integral):
        random_state = np.random.RandomState(int(random_state))
    return int((random_state or np.random).randint(2**31 - 1))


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
class SolveOptions:
    """The parameters that choose L's kind and power, and how its system is solved."""

    laplacian: str
    power: int
    solver: str
    tol: float
    max_iter: int | None = None  # None where the user has no such parameter

    @property
    def iteration_limit(self) -> int:
        return self.max_iter or MAX_ITER
