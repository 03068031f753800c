"""The rows that a decision works on, in parts, so that it need not know where they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from ..runtime.arrays import Array
from ..runtime.threads import over_rows, row_slices

T = TypeVar("T")


@dataclass(frozen=True)
class Part:
    """Some rows, with one entry a row in every field. Steps write into the last six."""

    keys: Array  # name the rows in `Labels`, and draw the sample
    originals: Array  # the key of the first row that is equal to each
    coordinates: Array  # with no columns if there are no features
    reached: Array
    response: Array  # v, or its like: how an equal pull on all rows would show in U
    by_fold: Array  # the influence of each fold of the labels but the last
    noise: Array  # the solver's error in U
    values: Array  # the influence U at first, then votes, and the probabilities in the end
    scores: Array  # the method's F
    strength: Array  # the influence of all labels together
    own_margin: Array  # of the votes, before any smoothing
    undecided: Array
    novelty: Array

    @classmethod
    def of(
        cls,
        keys: Array,
        originals: Array,
        coordinates: Array | None,
        reached: Array,
        solved: tuple[Array, Array, Array],
        noise: Array | None,
    ) -> "Part":
        """Rows as the solve leaves them. `solved` is U, v and the folds' columns."""
        n_rows = len(keys)
        influence, response, by_fold = solved
        return cls(
            keys=keys,
            originals=originals,
            coordinates=np.empty((n_rows, 0), np.float32) if coordinates is None else coordinates,
            reached=reached,
            response=response,
            by_fold=by_fold,
            noise=np.zeros(n_rows) if noise is None else noise,
            values=influence,
            scores=np.zeros(influence.shape),
            strength=np.zeros(n_rows),
            own_margin=np.zeros(n_rows),
            undecided=np.zeros(n_rows, bool),
            novelty=np.zeros(n_rows),
        )

    @classmethod
    def joined(cls, parts: list["Part"]) -> "Part":
        """In the order of the keys, however the rows were spread."""
        columns = zip(*(vars(part).values() for part in parts))
        whole = cls(*map(np.concatenate, columns))
        is_sorted = np.all(whole.keys[1:] > whole.keys[:-1])
        return whole if is_sorted else whole[np.argsort(whole.keys)]

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "Part":
        return Part(*(column[rows] for column in vars(self).values()))

    def at(self, keys: Array) -> "Part":
        """The rows that have these keys, from a part that is `joined`."""
        return self[np.searchsorted(self.keys, keys)]

    def copy(self) -> "Part":
        """A part on which a step leaves this one unchanged."""
        written = ("values", "scores", "strength", "own_margin", "undecided", "novelty")
        return replace(self, **{name: getattr(self, name).copy() for name in written})

    def pieces(self) -> Iterator["Part"]:
        """Views of a few rows each, so that a step's temporaries stay small."""
        width = max(self.values.shape[1], self.coordinates.shape[1] // 8)
        return (self[rows] for rows in row_slices(len(self), width))

    def map(self, step: Callable[["Part"], T]) -> list[T]:
        """Run a step on each of the `pieces`, on all threads."""
        pieces = list(self.pieces())
        groups = over_rows(
            lambda a, b: [step(piece) for piece in pieces[a:b]], len(pieces), grain=1
        )
        return [result for group in groups for result in group]


class Rows(Protocol):
    def read(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that changes nothing on every part."""

    def write(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that writes into every part."""

    def partners(self, keys: Array) -> Array:
        """The key of one neighbour of each of these rows, by `sample.draw_partners`."""

    def smooth(self, n_steps: int, pull: float, exponent: int) -> None:
        """Average `values` by `smoothing.step`, over weights that are raised to `exponent`."""

    def unify_copies(self) -> None:
        """Give every copy the `values` of its original."""
