"""How messages are worded for Python and for the command, and how progress is shown."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib import import_module
from shlex import quote
from types import ModuleType
from typing import Any

from ..core.runtime.errors import spelling_options
from ..core.runtime.progress import observed_by

_in_command = ContextVar("in_command", default=False)


@contextmanager
def command_wording() -> Iterator[None]:
    """Make the messages inside name the command's options, and not Python's parameters."""
    token = _in_command.set(True)
    try:
        with spelling_options(_as_flag):
            yield
    finally:
        _in_command.reset(token)


def wording(in_python: str, by_command: str) -> str:
    """Choose the words for a user of Python or of the command, whichever is running."""
    return by_command if _in_command.get() else in_python


def flag(name: str) -> str:
    """Return the command's option for a parameter."""
    return "--" + name.replace("_", "-")


def _as_flag(name: str, value: Any) -> str:
    if value is ... or value is True:
        return flag(name)
    return f"{flag(name)} {quote('' if value is None else str(value))}"


def shows_bars(verbose: bool) -> bool:
    """Tell whether to draw progress bars, which would only litter a log."""
    return verbose and sys.stderr is not None and sys.stderr.isatty()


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


@dataclass
class _Recorder:
    """The observer that times the stages of a fit, and draws their progress bars."""

    verbose: bool
    seconds: dict[str, float] = field(default_factory=dict)
    bar: Any = None

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        if self.verbose:
            from tqdm import tqdm

            self.bar = tqdm(desc=name, bar_format="{desc:<11}{elapsed}{postfix}")
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[name] = self.seconds.get(name, 0.0) + time.perf_counter() - start
            if self.bar is not None:
                self.bar.close()
                self.bar = None

    def progress(self, detail: str) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(detail, refresh=False)
            self.bar.update()


@contextmanager
def recording(verbose: int) -> Iterator[dict[str, float]]:
    """Collect the seconds of each `stage` and their "total", with progress bars if `verbose`."""
    recorder = _Recorder(bool(verbose))
    start = time.perf_counter()
    try:
        with observed_by(recorder):
            yield recorder.seconds
    finally:
        recorder.seconds["total"] = time.perf_counter() - start
