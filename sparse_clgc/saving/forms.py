"""Hold the content of a saved file against the form that it should have.

A form is a type, a dict of forms, or one of the classes here.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.errors import InputError

Sizes = dict[str, int]  # by axis. An axis has one length throughout a file.


@dataclass(frozen=True)
class Shaped:
    """An array."""

    axes: str  # their names, with spaces between
    kinds: str | None = "f"  # of dtype; None for any
    types: tuple[type, ...] = (np.ndarray,)


@dataclass(frozen=True)
class Count:
    """A whole number that is the length of an axis."""

    axis: str


@dataclass(frozen=True)
class Each:
    """A list, all of whose items have the form."""

    form: Any
    axis: str | None = None


@dataclass(frozen=True)
class Or:
    """A value of the `plain` type, or else of the form."""

    plain: type
    form: Any


def maybe(form: Any) -> Or:
    """Return a form that also allows None."""
    return Or(type(None), form)


def shaped_sparse(axes: str) -> Shaped:
    """Return the form of a sparse matrix with these axes."""
    return Shaped(axes, "biuf", (sparse.csr_array,))


def check_form(value: Any, form: Any, sizes: Sizes, name: str) -> None:
    """Raise an InputError that names the first part that is amiss. It adds to `sizes`."""
    if isinstance(form, Or):
        if not isinstance(value, form.plain):
            check_form(value, form.form, sizes, name)
    elif isinstance(form, dict):
        check_form(value, dict, sizes, name)
        for key, inner in form.items():
            path = f"{name}.{key}".lstrip(".")
            ensure(key in value, f"{path} is missing")
            check_form(value[key], inner, sizes, path)
    elif isinstance(form, Each):
        check_form(value, list, sizes, name)
        if form.axis:
            check_axis(len(value), form.axis, sizes, name)
        for item in value:
            check_form(item, form.form, sizes, name)
    elif isinstance(form, Count):
        check_form(value, int, sizes, name)
        check_axis(value, form.axis, sizes, name)
    elif isinstance(form, Shaped):
        axes = form.axes.split()
        check_form(value, form.types, sizes, name)
        ensure(value.ndim == len(axes), f"{name} has the shape {value.shape}")
        ensure(form.kinds is None or value.dtype.kind in form.kinds, f"{name} holds {value.dtype}")
        for axis, length in zip(axes, value.shape):
            check_axis(length, axis, sizes, name)
    else:
        ensure(isinstance(value, form), f"{name} is of the wrong type")


def check_axis(length: int, axis: str, sizes: Sizes, name: str) -> None:
    """Refuse a length that differs from the axis's length elsewhere in the file."""
    expected = sizes.setdefault(axis, length)
    ensure(length == expected, f"{name} has {length:,} {axis}, and other parts {expected:,}")


def ensure(sound: Any, fault: str) -> None:
    """Raise an InputError with this `fault`, unless `sound` is true."""
    if not sound:
        raise InputError(fault)
