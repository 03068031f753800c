"""A column of numbers or of categories as features."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError, option
from .notation import Notation, parse
from .squashing import find_limits, squash

# The features are dense, because only those can be searched fast. This bounds a column's width,
# and is the number of bits in the digest that gives further categories their codes.
WIDEST_CODE = 512


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of numbers or of vectors. Each array has an entry for each number in a cell."""

    name: str
    fill: Array | None  # None refuses blanks
    mean: Array
    deviation: Array
    limits: Array  # beyond which values are wild, and are squashed
    notation: Notation = Notation()

    @classmethod
    def learn(cls, name: str, values: Array, notation: Notation) -> "Numbers":
        """Learn the fill, the limits and the scale from values that were read in this notation."""
        values = _as_block(name, values)
        is_blank = np.isnan(values)
        fill = np.nanmedian(np.where(is_blank.all(axis=0), 0.0, values), axis=0)
        limits = find_limits(values)
        values = squash(np.where(is_blank, fill, values), limits)
        deviation = np.where(np.ptp(values, axis=0) > 0, values.std(axis=0), 1.0)
        return cls(name, fill, values.mean(axis=0), deviation, limits, notation)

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
        return (squash(values, self.limits) - self.mean) / self.deviation


@dataclass(frozen=True, eq=False)
class Categories:
    """A column of categories, each as a unit vector. An unseen category is the zero vector.

    Each category has a feature of its own. If there are too many for that, each has a code of
    pseudo-random signs, and such codes are nearly orthogonal too.
    """

    name: str
    categories: Array

    @classmethod
    def learn(cls, name: str, cells: Array) -> "Categories":
        # Readers differ on the space after a comma.
        return cls(name, np.array(sorted(set(map(str.strip, as_texts(cells)))), object))

    @property
    def width(self) -> int:
        return min(len(self.categories), WIDEST_CODE)

    @property
    def treatment(self) -> str:
        if len(self.categories) <= WIDEST_CODE:
            return "one feature for each category"
        return f"a code of {WIDEST_CODE} features for each category"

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
        if len(self.categories) <= WIDEST_CODE:
            return codes[:, None] == np.arange(self.width)
        present, which = np.unique(codes, return_inverse=True)
        vectors = _sign_codes(self.categories[present])
        vectors[present < 0] = 0
        return vectors[which]


def _sign_codes(names: Array) -> Array:
    """Give each name a unit vector whose signs are the bits of its digest."""
    digests = [hashlib.sha512(name.encode(errors="surrogatepass")).digest() for name in names]
    bits = np.unpackbits(np.frombuffer(b"".join(digests), np.uint8)).reshape(len(names), -1)
    return (2 * bits.astype(np.float32) - 1) / np.float32(WIDEST_CODE**0.5)


def as_texts(cells: Array) -> list[str]:
    """Return cells as text, with "" for NaN."""
    return cells.tolist() if cells.dtype == object else [str(x) * (x == x) for x in cells.tolist()]


def _as_block(name: str, values: Array) -> Array:
    block = np.asarray(values[:, None] if values.ndim == 1 else values, np.float64)
    if (is_infinite := np.isinf(block).any(axis=1)).any():
        raise InputError(
            f"Column {name!r} is infinite in row {is_infinite.argmax()}. Correct or blank it."
        )
    return block
