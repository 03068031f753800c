"""What a task hands back."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, is_dataclass
from functools import wraps
from typing import Any

import numpy as np
from dask.sizeof import sizeof
from scipy import sparse

from ..runtime.errors import InputError
from ..system import Array

Inbox = Mapping[int, Any]  # parcels by their sender's number, in rising order


@dataclass(frozen=True)
class Step:
    """A task never changes its arguments: Dask may run it again, after it has lost a worker."""

    kept: Any = None  # stays on the worker, for later tasks
    mail: Mapping[int, Any] = field(default_factory=dict)  # parcels for other tasks, by number
    note: Any = None  # goes to the client, so it is small


@sizeof.register(Step)
def _bytes(value: Any) -> int:
    """Dask decides what to move and what to spill by size, and cannot see into a record."""
    if is_dataclass(value) or sparse.issparse(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    is_short = isinstance(value, list | tuple) and len(value) < 10_000
    return sum(map(_bytes, value)) if is_short else sizeof(value)


def reporting_bad_input(task: Callable[..., Step]) -> Callable[..., Step]:
    """Raise the task's InputError on the client alone, without a trace in the worker's log."""

    @wraps(task)
    def run(*args: Any, **constants: Any) -> Step:
        try:
            return task(*args, **constants)
        except InputError as error:
            return Step(note=InputError(str(error)))

    return run


def bounds_of(lengths: Any) -> Array:
    """Where each of some consecutive ranges starts, and where the last one ends."""
    return np.cumsum([0, *lengths])


def by_owner(positions: Array, bounds: Array) -> dict[int, Array]:
    """For each range of `bounds`, the places in `positions` that fall into it, if any do."""
    owners = np.searchsorted(bounds, positions, "right") - 1
    order = np.argsort(owners, kind="stable")
    numbers, starts = np.unique(owners[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts[1:])))


def stacked(inbox: Inbox) -> list[Any]:
    """Parcels that are tuples of arrays, joined place by place."""
    return [
        sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        for parts in zip(*inbox.values())
    ]
