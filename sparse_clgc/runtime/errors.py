"""The error for bad input. Any other ValueError is a fault of ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The data, a file or a parameter cannot be used. The message names the cause and the cure."""


@contextmanager
def as_input_error(prefix: str = "") -> Iterator[None]:
    """Around a library's own check of the user's input, whose ValueError is an InputError."""
    try:
        yield
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{prefix}{error}") from None
