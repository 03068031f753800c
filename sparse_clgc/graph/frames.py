"""pandas and polars objects as X and y. Neither library is imported."""

import sys
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..system import Array

_VECTORS = (list, tuple, np.ndarray)


def flattened(X: Any) -> Any:
    """A frame as scikit-learn takes it, and anything else as it is.

    A column of vectors becomes "column[0]" and so on, as in Parquet files, and a Series of
    them an array.
    """
    if is_from("pandas", X) or is_from("polars", X):
        if len(X.shape) == 1:
            vectors = _vectors(X, "X")
            return X if vectors is None else vectors
        return _flat_pandas(X) if is_from("pandas", X) else _flat_polars(X)
    return X


def is_from(library: str, value: Any) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, module.DataFrame | module.Series)


def _flat_pandas(frame: Any) -> Any:
    pandas = sys.modules["pandas"]
    parts, start = [], 0
    for place in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]):
        name = frame.columns[place]
        if (vectors := _vectors(frame.iloc[:, place], f"The column {name!r}")) is not None:
            spread = pandas.DataFrame(vectors, frame.index, _part_names(name, vectors))
            parts += [frame.iloc[:, start:place], spread]
            start = int(place) + 1
    if parts:
        frame = pandas.concat([*parts, frame.iloc[:, start:]], axis=1)
    # scikit-learn takes names that are all text, or none of them.
    if len({type(name) is str for name in frame.columns}) > 1:
        frame = frame.set_axis([str(name) for name in frame.columns], axis=1)
    return frame


def _flat_polars(frame: Any) -> Any:
    polars = sys.modules["polars"]
    columns = []
    for column in frame:
        name = column.name
        vectors = None if column.dtype.is_numeric() else _vectors(column, f"The column {name!r}")
        if vectors is None:
            columns.append(column)
        else:
            columns += map(polars.Series, _part_names(name, vectors), vectors.T)
    return polars.DataFrame(columns)


def _part_names(name: Any, vectors: Array) -> list[str]:
    return [f"{name}[{place}]" for place in range(vectors.shape[1])]


def _vectors(column: Any, what: str) -> Array | None:
    """The cells as the rows of a matrix, or None if none is a vector."""
    cells = column.to_numpy()
    width = next((np.size(cell) for cell in cells if isinstance(cell, _VECTORS)), None)
    if width is None:
        return None
    for row, cell in enumerate(cells):
        if not isinstance(cell, _VECTORS) or np.size(cell) != width:
            raise InputError(
                f"{what} holds vectors of {width:,} numbers, but row {row} does not. "
                "Give every row a vector of the same length, or drop the row."
            )
    vectors = np.array([np.ravel(cell) for cell in cells])
    try:
        return vectors if vectors.dtype.kind in "biufc" else vectors.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{what} holds lists that are not of numbers. Leave it out.") from None
