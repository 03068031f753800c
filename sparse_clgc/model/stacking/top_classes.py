"""Rows × classes, of which only each row's largest entries are kept."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.jit import kernel
from ...core.runtime.limits import ensure_memory
from ...core.runtime.threads import over_rows

N_KEPT = 32
_FEWEST_CLASSES, _FEWEST_CELLS = 100, 5_000_000
_N_CANDIDATES = 4  # of each row, that the other sources may choose between


def is_too_wide(n_rows: int, n_classes: int) -> bool:
    """Tell whether to keep `TopClasses` in place of the full array."""
    return n_classes > _FEWEST_CLASSES and n_rows * n_classes > _FEWEST_CELLS


@dataclass(frozen=True)
class TopClasses:
    """An array of rows × classes that keeps each row's largest entries, and the row's total.

    Its rows read and write as those of an array. What is not kept is spread evenly.
    """

    codes: Array  # rows × N_KEPT, largest first
    largest: Array
    total: Array  # of each row
    n_classes: int

    @classmethod
    def create(cls, n_rows: int, n_classes: int) -> "TopClasses":
        shape = n_rows, N_KEPT
        return cls(np.zeros(shape, np.int32), np.full(shape, -np.inf), np.zeros(n_rows), n_classes)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.total), self.n_classes

    def __len__(self) -> int:
        return len(self.total)

    def __getitem__(self, rows: Any) -> Array:
        codes = self.codes[rows]
        full = np.repeat(self._rest(rows)[..., None], self.n_classes, axis=-1)
        np.put_along_axis(full, codes, self.largest[rows], -1)
        return full

    def __setitem__(self, rows: Any, new: "Array | TopClasses") -> None:
        if not isinstance(new, TopClasses):
            full, new = new, TopClasses.create(*new.shape)
            new.add_columns(0, full)
        self.codes[rows], self.largest[rows] = new.codes, new.largest
        self.total[rows] = new.total

    def take(self, rows: Array) -> "TopClasses":
        """Return a copy of some rows, without filling in the other classes."""
        return TopClasses(self.codes[rows], self.largest[rows], self.total[rows], self.n_classes)

    def candidates(self) -> Array:
        """List the classes that are among the first few of any row, and at least `N_KEPT`."""
        return np.union1d(self.codes[:, :_N_CANDIDATES], self.codes[0])

    def columns(self, classes: Array) -> Array:
        """Return the columns of these classes."""
        places = np.full(self.n_classes, len(classes))  # a spare column takes the other classes
        places[classes] = np.arange(len(classes))
        block = np.repeat(self._rest(slice(None))[:, None], len(classes) + 1, axis=1)
        np.put_along_axis(block, places[self.codes], self.largest, 1)
        return block[:, :-1]

    def set_columns(self, classes: Array, block: Array, total: Any) -> None:
        """Give all rows these entries for some classes, and this total over all classes."""
        self.largest[:] = -np.inf
        self.add_columns(0, block)
        self.codes[:], self.total[:] = classes[self.codes], total

    def __array__(self, *_: Any, **__: Any) -> Array:
        task = f"The full array of {len(self):,} rows and {self.n_classes:,} classes"
        ensure_memory(8 * len(self) * self.n_classes, task, "Use the labels and their confidence.")
        return self[:]

    def argmax(self, axis: int) -> Array:
        return self.codes[:, 0].astype(np.intp)

    def add_columns(self, first: int, block: Array) -> None:
        """Offer every row the entries of the classes from `first` on."""
        kept = self.codes, self.largest, self.total
        over_rows(_keep_largest, len(self), *kept, np.ascontiguousarray(block), first)

    def _rest(self, rows: Any) -> Array:
        largest = self.largest[rows]
        rest = (self.total[rows] - largest.sum(axis=-1)) / (self.n_classes - N_KEPT)
        return np.clip(rest, 0, largest[..., -1])


@kernel
def _keep_largest(
    codes: Array, largest: Array, total: Array, block: Array, first: int, start: int, stop: int
) -> None:
    for row in range(start, stop):
        added, least = 0.0, largest[row, -1]
        for column in range(block.shape[1]):
            value = block[row, column]
            added += value
            if value > least:
                place = N_KEPT - 1
                while place and largest[row, place - 1] < value:
                    codes[row, place], largest[row, place] = (
                        codes[row, place - 1],
                        largest[row, place - 1],
                    )
                    place -= 1
                codes[row, place], largest[row, place] = first + column, value
                least = largest[row, -1]
        total[row] += added
