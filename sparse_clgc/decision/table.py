"""The rows that a decision works on, in parts, so that it need not know where they are."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

import numpy as np

from ..runtime.threads import row_slices
from ..system import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """Some rows, with one entry a row in every field. Steps write into the arrays."""

    keys: Array  # name the rows in `Labels`, and draw the sample
    values: Array  # the influence U at first, then votes, and the probabilities in the end
    response: Array  # v, or its like: how an equal pull on all rows would show in U
    noise: Array  # the solver's error in U
    reached: Array
    scores: Array  # the method's F
    strength: Array  # the influence of all labels together
    undecided: Array
    confidence: Array

    @classmethod
    def of(
        cls, keys: Array, influence: Array, response: Array, noise: Array | None, reached: Array
    ) -> "Part":
        """Rows as the solve leaves them."""
        n_rows = len(keys)
        return cls(
            keys=keys,
            values=influence,
            response=response,
            noise=np.zeros(n_rows) if noise is None else noise,
            reached=reached,
            scores=np.zeros(influence.shape),
            strength=np.zeros(n_rows),
            undecided=np.zeros(n_rows, bool),
            confidence=np.zeros(n_rows),
        )

    @classmethod
    def joined(cls, parts: list["Part"]) -> "Part":
        """In the order of the keys, however the rows were spread."""
        columns = zip(*(vars(part).values() for part in parts))
        whole = cls(*map(np.concatenate, columns))
        return whole[np.argsort(whole.keys)]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "Part":
        return Part(*(column[rows] for column in vars(self).values()))

    def copy(self) -> "Part":
        """A part on which a step leaves this one unchanged."""
        written = ("values", "scores", "strength", "undecided", "confidence")
        return replace(self, **{name: getattr(self, name).copy() for name in written})

    def pieces(self) -> Iterator["Part"]:
        """Views of a few rows each, so that a step's temporaries stay small."""
        return (self[rows] for rows in row_slices(*self.values.shape))


class Table(Protocol):
    def read(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that changes nothing on every part."""

    def write(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that writes into every part."""

    def smooth(self, n_steps: int, pull: float) -> None:
        """Average `values` over the graph, by `smoothing.step`."""


def totals(results: Iterable[tuple[Any, ...]]) -> list[Any]:
    """Add up the tuples that the parts returned, place by place."""
    return [sum(values) for values in zip(*results)]
