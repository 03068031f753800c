"""The stages of a long job, reported to an observer that the caller supplies."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Protocol


class Observer(Protocol):
    """Whatever wants to know how far the work has come, such as a timer or a progress bar."""

    def stage(self, name: str) -> AbstractContextManager[None]:
        """Return a context that lasts as long as this stage of the work."""

    def progress(self, detail: str) -> None:
        """Take note of how far the current stage has come."""


_observer: ContextVar[Observer | None] = ContextVar("observer", default=None)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    """Report the work inside to `observer`."""
    token = _observer.set(observer)
    try:
        yield
    finally:
        _observer.reset(token)


def stage(name: str) -> AbstractContextManager[None]:
    """Mark one step of the work."""
    observer = _observer.get()
    return observer.stage(name) if observer else nullcontext()


def progress(detail: str) -> None:
    """Report how far the current stage has come."""
    if observer := _observer.get():
        observer.progress(detail)
