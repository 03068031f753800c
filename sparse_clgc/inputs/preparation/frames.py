"""A table's raw columns, from a file or from a pandas or polars frame. Neither is imported."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError

_VECTORS = (list, tuple, np.ndarray)
_SAMPLED = 50_000


@dataclass(frozen=True, eq=False)
class RawTable:
    """A column is numbers with NaN for blanks, in one or two dimensions; datetime64; or text."""

    columns: Mapping[str, Array]
    categorical: frozenset[str] = frozenset()  # columns of text that may look like numbers
    whole: Any = None  # the same as one matrix or frame, if that exists already
    is_named: bool = True

    @classmethod
    def from_matrix(cls, X: Array, names: list[str] | None = None) -> "RawTable":
        columns = dict(zip(names or map(str, range(X.shape[1])), X.T))
        if X.dtype.kind not in "biuf":
            return cls({name: _read_cells(x, name) for name, x in columns.items()}, is_named=False)
        return cls(columns, whole=X, is_named=names is not None)

    @classmethod
    def stack(cls, parts: list["RawTable"]) -> "RawTable":
        """Put the rows of several tables together.

        A column that is text in one part becomes text in all.
        """
        parts = [part for part in parts if part.columns] or parts
        columns = {}
        for name in parts[0].columns:
            pieces = [part.columns[name] for part in parts]
            is_text = any(piece.dtype == object for piece in pieces)
            columns[name] = np.concatenate([_read_cells(x, name) if is_text else x for x in pieces])
        return replace(parts[0], columns=columns, whole=None)

    def sample(self, n_parts: int) -> "RawTable":
        """Draw this part's share of the rows from which a table in `n_parts` is prepared."""
        rows = np.sort(
            np.random.default_rng(0).permutation(self.shape[0])[: 1 + _SAMPLED // n_parts]
        )
        return replace(
            self, columns={name: x[rows] for name, x in self.columns.items()}, whole=None
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(next(iter(self.columns.values()), ())), len(self.columns)

    @property
    def is_numeric(self) -> bool:
        return all(column.dtype.kind in "biuf" for column in self.columns.values())

    @cached_property
    def matrix(self) -> Any:
        """The numeric columns side by side."""
        return np.column_stack([*self.columns.values()]) if self.whole is None else self.whole

    @property
    def scalar_columns(self) -> dict[str, Array]:
        """The columns, with one of vectors split into "column[0]" and so on."""
        split = {}
        for name, column in self.columns.items():
            if column.ndim == 1:
                split[name] = column
            else:
                split |= {f"{name}[{place}]": part for place, part in enumerate(column.T)}
        return split

    @property
    def feature_names(self) -> Array | None:
        """The names of the columns of `matrix`, if the table has names."""
        return np.array(list(self.scalar_columns), object) if self.is_named else None


def is_from(library: str, value: Any) -> bool:
    """Tell whether a value is a frame or Series of this library, without importing it."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, module.DataFrame | module.Series)


def read_frame(X: Any) -> Any:
    """Turn a frame into a `RawTable`, and a Series of vectors into a matrix.

    Anything else stays as it is.
    """
    if (
        not (is_from("pandas", X) or is_from("polars", X))
        or hasattr(X, "sparse")
        or not min(X.shape)
    ):
        return X
    if len(X.shape) == 1:
        cells = _read_series(X, "X")
        return cells if cells.ndim == 2 else X
    names = list(map(str, X.columns))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"X has several columns named {twice!r}. Keep one of them.")
    columns = {name: _read_series(X[key], name) for name, key in zip(names, X.columns)}
    categorical = frozenset(name for name, kind in zip(names, X.dtypes) if _is_categorical(kind))
    is_plain = all(column.ndim == 1 and column.dtype.kind in "biuf" for column in columns.values())
    is_plain = is_plain and all(isinstance(kind, np.dtype) for kind in X.dtypes)
    is_named = any(isinstance(key, str) for key in X.columns)
    return RawTable(columns, categorical, X.to_numpy() if is_plain else None, is_named)


def _is_categorical(kind: Any) -> bool:
    return str(kind).startswith(("category", "Categorical", "Enum"))


def _read_series(series: Any, name: str) -> Array:
    cells = series.to_numpy()
    if cells.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in {name!r}. Split it into two columns.")
    if cells.dtype.kind == "m":
        return cells / np.timedelta64(1, "s")
    if cells.dtype.kind in "biufM" and not _is_categorical(series.dtype):
        return cells
    is_blank = series.isna() if hasattr(series, "isna") else series.is_null()
    cells = cells.astype(object)
    cells[is_blank.to_numpy()] = None
    return _read_cells(cells, name)


def _read_cells(cells: Array, name: str) -> Array:
    """Return vectors as the rows of a matrix, and anything else as text, with "" for blanks."""
    width = next((np.size(cell) for cell in cells if isinstance(cell, _VECTORS)), None)
    if width is None:
        return np.array(["" if x is None or x != x else str(x) for x in cells.tolist()], object)
    for row, cell in enumerate(cells):
        if not isinstance(cell, _VECTORS) or np.size(cell) != width:
            raise InputError(
                f"The column {name!r} holds vectors of {width:,} numbers, but row {row} does not. "
                "Give every row a vector of the same length, or drop the row."
            )
    vectors = np.array([np.ravel(cell) for cell in cells])
    try:
        return vectors if vectors.dtype.kind in "biuf" else vectors.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"The column {name!r} holds lists that are not of numbers. Leave it out."
        ) from None
