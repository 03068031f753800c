"""What users are told: errors, warnings and progress. Any other ValueError is a fault of ours."""

import inspect
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from shlex import quote
from types import FrameType, ModuleType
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


@dataclass
class _Recorder:
    """The timings and the progress bar of the running fit."""

    verbose: bool
    seconds: dict[str, float] = field(default_factory=dict)
    bar: Any = None


_recorder: ContextVar[_Recorder | None] = ContextVar("recorder", default=None)
_in_command = ContextVar("in_command", default=False)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line of the stack that is the user's."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame and frame.f_globals.get("__name__", "").startswith("sparse_clgc"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


@contextmanager
def command_wording() -> Iterator[None]:
    """Make the messages inside name the command's options, and not Python's parameters."""
    token = _in_command.set(True)
    try:
        yield
    finally:
        _in_command.reset(token)


def wording(in_python: str, by_command: str) -> str:
    """Choose the words for a user of Python or of the command, whichever is running."""
    return by_command if _in_command.get() else in_python


def flag(name: str) -> str:
    """Return the command's option for a parameter."""
    return "--" + name.replace("_", "-")


def option(name: str, value: Any = ...) -> str:
    """Spell a parameter, with its value if one is given, as the user would type it."""
    if value is ...:
        return wording(name, flag(name))
    typed = flag(name) if value is True else f"{flag(name)} {quote(str(value))}"
    literal = f'"{value}"' if isinstance(value, str) else repr(value)
    return wording(f"{name}={literal}", f"{flag(name)} ''" if value is None else typed)


def shows_bars(verbose: bool) -> bool:
    """Tell whether to draw progress bars, which would only litter a log."""
    return verbose and sys.stderr is not None and sys.stderr.isatty()


def announce(message: str) -> None:
    """Tell the user why they are about to wait."""
    print(f"sparse-clgc: {message}", file=sys.stderr, flush=True)


def some(names: Any, most: int = 8) -> str:
    """List the first few names for a message, and count the rest."""
    names = list(names)
    shown = ", ".join(repr(name[:40] if isinstance(name, str) else name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise ImportError(
            f"This needs {module.partition('.')[0]}. Install it from the sparse-clgc checkout "
            f'with: pip install ".[{extra}]" (the extra is sparse-clgc[{extra}])'
        ) from error


@contextmanager
def recording(verbose: int) -> Iterator[dict[str, float]]:
    """Collect the seconds of each `stage` and their "total", with progress bars if `verbose`."""
    recorder = _Recorder(bool(verbose))
    token = _recorder.set(recorder)
    start = time.perf_counter()
    try:
        yield recorder.seconds
    finally:
        recorder.seconds["total"] = time.perf_counter() - start
        _recorder.reset(token)


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Time one step of a fit."""
    recorder = _recorder.get() or _Recorder(False)
    if recorder.verbose:
        from tqdm import tqdm

        recorder.bar = tqdm(desc=name, bar_format="{desc:<11}{elapsed}{postfix}")
    start = time.perf_counter()
    try:
        yield
    finally:
        recorder.seconds[name] = recorder.seconds.get(name, 0.0) + time.perf_counter() - start
        if recorder.bar is not None:
            recorder.bar.close()
            recorder.bar = None


def progress(detail: str) -> None:
    """Show how far the current stage has come."""
    recorder = _recorder.get()
    if recorder and recorder.bar is not None:
        recorder.bar.set_postfix_str(detail, refresh=False)
        recorder.bar.update()
