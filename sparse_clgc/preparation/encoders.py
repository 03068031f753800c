"""A column of numbers or of categories as features."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.messages import InputError, option
from .notation import Notation, parse

# The features are dense, because only those can be searched fast. This bounds their width.
MOST_CATEGORIES = 64


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of numbers or of vectors. Each array has an entry for each number in a cell."""

    name: str
    fill: Array | None  # None refuses blanks
    mean: Array
    deviation: Array
    notation: Notation = Notation()

    @classmethod
    def learn(cls, name: str, values: Array, notation: Notation) -> "Numbers":
        """`values` have been read in that notation."""
        values = _as_block(name, values)
        is_blank = np.isnan(values)
        fill = np.nanmedian(np.where(is_blank.all(axis=0), 0.0, values), axis=0)
        values = np.where(is_blank, fill, values)
        deviation = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
        return cls(name, fill, values.mean(axis=0), deviation, notation)

    @property
    def width(self) -> int:
        return len(self.mean)

    def __call__(self, values: Array) -> Array:
        values = _as_block(self.name, self.notation.read_column(self.name, values))
        if values.shape[1] != self.width:
            raise InputError(
                f"Column {self.name!r} has {values.shape[1]:,} numbers a row, and had "
                f"{self.width:,} in the fit. Make it the same way as then."
            )
        is_blank = np.isnan(values)
        if self.fill is not None:
            values = np.where(is_blank, self.fill, values)
        elif is_blank.any():
            raise InputError(
                f"Column {self.name!r} is blank in row {is_blank.any(axis=1).argmax()}. "
                f"Fill it in, or fit with {option('prepare', True)}."
            )
        return (values - self.mean) / self.deviation


@dataclass(frozen=True, eq=False)
class Categories:
    """One feature for each common category. A rare or unseen one is equally far from them all."""

    name: str
    categories: Array

    @classmethod
    def learn(cls, name: str, cells: Array) -> "Categories":
        counts = Counter(map(str.strip, cells))  # readers differ on the space after a comma
        # Ties go by name, so that the order of the rows does not matter.
        common = sorted(counts, key=lambda category: (-counts[category], category))
        return cls(name, np.array(sorted(common[:MOST_CATEGORIES]), object))

    @property
    def width(self) -> int:
        return len(self.categories)

    def __call__(self, cells: Array) -> Array:
        # A frame's reader may have made 7 of the category "007", or True of "true".
        place_of: dict[Any, int] = {
            parse(name, "."): place for place, name in enumerate(self.categories)
        }
        place_of = {number: place for number, place in place_of.items() if number == number}
        place_of |= {name: place for place, name in enumerate(self.categories)}
        texts = as_texts(cells)
        places = {x: place_of.get(x.strip(), place_of.get(parse(x, "."), -1)) for x in set(texts)}
        codes = np.fromiter(map(places.__getitem__, texts), int, len(texts))
        return codes[:, None] == np.arange(self.width)


def as_texts(cells: Array) -> list[str]:
    return cells.tolist() if cells.dtype == object else [str(x) * (x == x) for x in cells.tolist()]


def _as_block(name: str, values: Array) -> Array:
    block = np.asarray(values[:, None] if values.ndim == 1 else values, np.float64)
    if (is_infinite := np.isinf(block).any(axis=1)).any():
        raise InputError(
            f"Column {name!r} is infinite in row {is_infinite.argmax()}. Correct or blank it."
        )
    return block
