"""What each parameter may be."""

from collections.abc import Callable
from math import isfinite
from numbers import Integral, Real
from typing import Any

from .errors import InputError

CHOICES = {
    "affinity": ("local", "rbf", "connectivity", "precomputed"),
    "neighbors": ("auto", "exact", "blocks", "approximate"),
    "laplacian": ("normalized", "unnormalized"),
    "decision": ("auto", "argmax", "scaled"),
    "solver": ("auto", "amg", "cg", "dense"),
}


def _whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def _number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


_Rule = tuple[Callable[[Any], bool], str]
_COUNT: _Rule = (lambda v: _whole(v) and v >= 1, "a whole number of at least 1")
_POSITIVE: _Rule = (lambda v: _number(v) and v > 0, "a finite number above 0")
_NOT_NEGATIVE: _Rule = (lambda v: _number(v) and v >= 0, "a finite number of at least 0")
_RULES: dict[str, _Rule] = {
    "n_neighbors": _COUNT,
    "max_iter": _COUNT,
    "n_components": _COUNT,
    "n_shards": (lambda v: v == "auto" or _COUNT[0](v), f'"auto" or {_COUNT[1]}'),
    "mu": _POSITIVE,
    "gamma_a": _POSITIVE,
    "gamma_i": _NOT_NEGATIVE,
    "mu_unlabeled": (lambda v: v is None or _NOT_NEGATIVE[0](v), _NOT_NEGATIVE[1]),
    "metric": (lambda v: isinstance(v, str), 'a name, such as "euclidean" or "cosine"'),
    "eta": (
        lambda v: v == "auto" if isinstance(v, str) else _number(v) and v >= 1,
        '"auto" or a number of at least 1, such as 1.01',
    ),
    "feature_weight": (
        lambda v: v == "auto" if isinstance(v, str) else _number(v) and 0 <= v <= 1,
        '"auto" or a number from 0 to 1',
    ),
    "power": (lambda v: _whole(v) and 1 <= v <= 5, "a whole number from 1 to 5"),
    "tol": (lambda v: _number(v) and 0 < v < 1, "a number between 0 and 1, such as 1e-6"),
    "n_jobs": (lambda v: v is None or (_whole(v) and v != 0), "a number of threads, or -1 for all"),
    "random_state": (
        lambda v: (
            v is None or hasattr(v, "randint") or (isinstance(v, Integral) and 0 <= int(v) < 2**32)
        ),
        "a whole number from 0 to 2³² - 1, a RandomState or None",
    ),
    "verbose": (lambda v: isinstance(v, Integral), "0 or 1"),
}


def check_parameters(**parameters: Any) -> None:
    """Raise an InputError for the first parameter that breaks its rule."""
    for name, value in parameters.items():
        if name in CHOICES and not (isinstance(value, str) and value in CHOICES[name]):
            allowed = ", ".join(map(repr, CHOICES[name]))
            raise InputError(f"{name} must be one of {allowed}; got {value!r}.")
        if name in _RULES and not _RULES[name][0](value):
            raise InputError(f"{name} must be {_RULES[name][1]}; got {value!r}.")


def check_count(name: str, value: Any) -> None:
    if not _COUNT[0](value):
        raise InputError(f"{name} must be {_COUNT[1]}; got {value!r}.")


def seed_of(random_state: Any) -> int:
    import numpy as np

    if random_state is None:
        random_state = np.random  # NumPy's global generator, as in scikit-learn
    elif isinstance(random_state, Integral):
        random_state = np.random.RandomState(int(random_state))
    return int(random_state.randint(2**31 - 1))
