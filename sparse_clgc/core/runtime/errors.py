"""Errors and warnings for the user. Any ValueError but an `InputError` is a fault of ours."""

import inspect
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any


class InputError(ValueError):
    """The data, a file or a parameter cannot be used. The message names the cause and the cure."""


@contextmanager
def as_input_error(prefix: str = "") -> Iterator[None]:
    """Turn a ValueError from a library's own check of the user's input into an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from None


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line of the stack that is the user's."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("sparse_clgc"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def announce(message: str) -> None:
    """Tell the user why they are about to wait."""
    print(f"sparse-clgc: {message}", file=sys.stderr, flush=True)


def _as_keyword(name: str, value: Any) -> str:
    if value is ...:
        return name
    return f'{name}="{value}"' if isinstance(value, str) else f"{name}={value!r}"


_speller: ContextVar[Callable[[str, Any], str]] = ContextVar("speller", default=_as_keyword)


def option(name: str, value: Any = ...) -> str:
    """Spell a parameter, with its value if one is given, as the user would type it."""
    return _speller.get()(name, value)


@contextmanager
def spelling_options(speller: Callable[[str, Any], str]) -> Iterator[None]:
    """Have `option` call `speller`, for a caller whose users do not type Python."""
    token = _speller.set(speller)
    try:
        yield
    finally:
        _speller.reset(token)
