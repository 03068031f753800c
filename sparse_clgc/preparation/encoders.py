"""A column of numbers or of categories as features."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..runtime.errors import InputError
from ..system import Array

# The features are dense, because only those can be searched fast. This bounds their width.
MOST_CATEGORIES = 64


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column of numbers or of vectors. Each array has an entry for each number in a cell."""

    name: str
    fill: Array | None  # None refuses blanks
    mean: Array
    deviation: Array

    @classmethod
    def learn(cls, name: str, values: Array) -> "Numbers":
        from sklearn.impute import SimpleImputer
        from sklearn.preprocessing import StandardScaler

        values = _as_block(name, values)
        imputer = SimpleImputer(strategy="median", keep_empty_features=True)
        scaler = StandardScaler().fit(imputer.fit_transform(values))
        return cls(name, imputer.statistics_, scaler.mean_, scaler.scale_)

    @classmethod
    def unchanged(cls, name: str, values: Array) -> "Numbers":
        width = _as_block(name, values).shape[1]
        return cls(name, None, np.zeros(width), np.ones(width))

    @property
    def width(self) -> int:
        return len(self.mean)

    def __call__(self, values: Array) -> Array:
        values = _as_block(self.name, values)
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
                "Fill it in, or fit with prepare=True."
            )
        return (values - self.mean) / self.deviation


@dataclass(frozen=True, eq=False)
class Categories:
    """One feature for each common category. A rare or unseen one is equally far from them all."""

    name: str
    categories: Array

    @classmethod
    def learn(cls, name: str, cells: Array) -> "Categories":
        counts = Counter(_stripped(cells))
        # Ties go by name, so that the order of the rows does not matter.
        common = sorted(counts, key=lambda category: (-counts[category], category))
        return cls(name, np.array(sorted(common[:MOST_CATEGORIES]), object))

    @property
    def width(self) -> int:
        return len(self.categories)

    def __call__(self, cells: Array) -> Array:
        from sklearn.preprocessing import OneHotEncoder

        encoder = OneHotEncoder(
            categories=[self.categories], handle_unknown="ignore", dtype=np.float32
        )
        # Its output can be set to a frame for the whole process, which cannot be sparse.
        encoder.set_output(transform="default")
        encoder.fit(self.categories[:, None])
        return encoder.transform(_stripped(cells)[:, None]).toarray()


def _stripped(cells: Array) -> Array:
    """Readers differ on the space after a comma."""
    return np.array([cell.strip() for cell in cells], object)


def _as_block(name: str, values: Array) -> Array:
    if values.dtype == object:
        raise InputError(
            f"Column {name!r} holds text, and held numbers in the fit. Correct or blank its text."
        )
    block = np.asarray(values[:, None] if values.ndim == 1 else values, np.float64)
    if (is_infinite := np.isinf(block).any(axis=1)).any():
        raise InputError(
            f"Column {name!r} is infinite in row {is_infinite.argmax()}. Correct or blank it."
        )
    return block
