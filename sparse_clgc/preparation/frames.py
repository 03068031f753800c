"""A pandas or polars frame as the columns that a `Preparation` takes. Neither is imported."""

from contextlib import suppress
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..system import Array
from .encoders import Categories, Numbers
from .table import Preparation


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def columns_of(frame: Any, preparation: Preparation) -> dict[str, Array]:
    """Those that the frame has of the needed ones."""
    encoders = {encoder.name: encoder for encoder in preparation.encoders}
    needed = set(preparation.names)
    columns = {}
    for key in frame.columns:
        if (name := str(key)) not in needed:
            continue
        series, encoder = frame[key], encoders.get(name)
        if is_frame(series):
            raise InputError(f"X has several columns named {name!r}. Keep one of them.")
        if isinstance(encoder, Numbers):
            columns[name] = _numbers(series, encoder)
        else:
            spellings = _spellings(encoder) if encoder else {}
            columns[name] = np.array([_text(cell, spellings) for cell in _cells(series)], object)
    return columns


def _cells(series: Any) -> list[Any]:
    """With None for every kind of blank."""
    is_blank = series.isna() if hasattr(series, "isna") else series.is_null()
    return [None if blank else cell for cell, blank in zip(series.to_list(), is_blank.to_list())]


def _numbers(series: Any, encoder: Numbers) -> Array:
    values = series.to_numpy()
    if values.dtype.kind in "biuf":
        return values.astype(np.float64)
    blank = np.full(encoder.width, np.nan)
    rows = []
    for row, cell in enumerate(_cells(series)):
        is_blank = cell is None or (isinstance(cell, str) and not cell.strip())
        try:
            rows.append(blank if is_blank else np.asarray(cell, np.float64).reshape(encoder.width))
        except (TypeError, ValueError):
            raise InputError(
                f"Column {encoder.name!r} had {encoder.width:,} number(s) a row in the fit, and "
                f"row {row} holds {cell!r:.60}. Correct or blank it."
            ) from None
    return np.array(rows)


def _spellings(encoder: Categories) -> dict[float, str]:
    """A frame's reader may have made 7 of the category "007", or True of "true"."""
    spellings = {}
    for category in encoder.categories:
        with suppress(ValueError):
            spellings[float({"false": 0, "true": 1}.get(category.lower(), category))] = category
    return spellings


def _text(cell: Any, spellings: dict[float, str]) -> str:
    if isinstance(cell, int | float):
        return "" if cell != cell else spellings.get(cell, str(cell))
    return "" if cell is None else str(cell)
