"""The rows that a decision works on, in parts, so that it need not know where they are."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, scramble
from ..runtime.threads import over_slices, row_slices

T = TypeVar("T")
_WRITTEN = ("values", "scores", "strength", "undecided", "novelty")


@dataclass(frozen=True)
class Part:
    """Some rows, with one entry a row in every field. What is absent has no columns."""

    keys: Array  # name the rows in `Labels`
    draws: Array  # put them in a random order
    originals: Array  # the key of the first row that is equal to each
    degree: Array
    reached: Array
    coordinates: Array
    # In the user's own graph: the coordinates averaged over it, and the labels of the rows near by.
    one_hop: Array
    two_hops: Array
    linked_labels: Array
    # From the solve.
    response: Array  # v, or its like: how an equal pull on all rows would show in U
    by_fold: Array  # the influence of each fold of the labels but the last
    noise: Array  # the solver's error in U
    # Steps write into these.
    values: Any  # the influence U at first, then votes, and the probabilities in the end
    scores: Array  # the method's F
    strength: Array  # the influence of all labels together
    undecided: Array
    novelty: Array

    @classmethod
    def create(cls, n_rows: int, **given: Array | None) -> "Part":
        absent = np.empty((n_rows, 0), np.float32)
        found = {name: column for name, column in given.items() if column is not None}
        return cls(**{entry.name: found.get(entry.name, absent) for entry in fields(cls)})

    def with_solution(self, solved: tuple[Any, Array, Array], noise: Array | None) -> "Part":
        """`solved` is U, v and the folds' columns."""
        influence, response, by_fold = solved
        return replace(
            self,
            response=response,
            by_fold=by_fold,
            noise=np.zeros(len(self)) if noise is None else noise,
            values=influence,
            scores=np.zeros(
                influence.shape if isinstance(influence, np.ndarray) else (len(self), 0)
            ),
            strength=np.zeros(len(self)),
            undecided=np.zeros(len(self), bool),
            novelty=np.zeros(len(self)),
        )

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, rows: slice | Array) -> "Part":
        return Part(*(column[rows] for column in vars(self).values()))

    def copy(self) -> "Part":
        """A part on which a step leaves this one unchanged."""
        return replace(self, **{name: getattr(self, name).copy() for name in _WRITTEN})

    def pieces(self) -> list[slice]:
        """A few rows each, so that a step's temporaries stay small."""
        width = max(self.values.shape[1], self.coordinates.shape[1] // 8, 8)
        return list(row_slices(len(self), min(width, 512)))

    def map(self, step: Callable[["Part"], T]) -> list[T]:
        """Run a step on each of the `pieces`, on all threads."""
        pieces = self.pieces()
        return over_slices(lambda one: step(self[pieces[one.start]]), len(pieces), 1, 1)


class Rows(Protocol):
    def read(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that changes nothing on every part."""

    def write(self, step: Callable[[Part], T]) -> list[T]:
        """Run a step that writes into every part."""

    def edges(self, keys: Array) -> sparse.csr_array:
        """These rows of W, with a column for each key."""

    def smooth(self, pull: float) -> None:
        """Average `values` by `N_STEPS` of `smoothing.step`."""

    def unify_copies(self) -> None:
        """Give every copy the `values` of its original."""


def fetch(table: Rows, keys: Array, *names: str) -> Part:
    """The rows that have these keys, in their order; with only these fields, if any are named."""
    found = join_parts(table.read(partial(_take_keys, np.unique(keys), names)))
    order = np.argsort(found.keys)
    return found[order[np.searchsorted(found.keys, keys, sorter=order)]]


def draw_sample(table: Rows, share: float) -> Part:
    """About this share of the reached rows, in the order of their draws."""
    found = join_parts(table.read(partial(_take_share, share)))
    return found[np.argsort(found.draws)]


def join_parts(parts: list[Part]) -> Part:
    return Part(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))


def _take_keys(keys: Array, names: tuple[str, ...], part: Part) -> Part:
    if names:
        part = Part.create(len(part), **{name: getattr(part, name) for name in ("keys", *names)})
    return _take(part, np.append(keys, -1)[np.searchsorted(keys, part.keys)] == part.keys)


def _take_share(share: float, part: Part) -> Part:
    return _take(part, part.reached & (scramble(part.draws) < share * 2.0**64))


def _take(part: Part, is_wanted: Array) -> Part:
    """Without the scores, which are as large as U and which no source reads."""
    return replace(part, scores=part.scores[:, :0])[np.flatnonzero(is_wanted)]


def with_keys(rows: sparse.csr_array, column_keys: Array, n_rows: int) -> sparse.csr_array:
    """Some rows of an engine's own W, as `Rows.edges` gives them."""
    return sparse.csr_array(
        (rows.data, column_keys[rows.indices], rows.indptr), (rows.shape[0], n_rows)
    )
