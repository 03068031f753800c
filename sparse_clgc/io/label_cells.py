"""Cells of text as labels."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.messages import warn
from ..system import Array
from ..unknown import is_unknown

# Whether the text comes back letter for letter from an int64.
is_plain_integer = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch


def marker_value(marker: str) -> Any:
    """--unlabeled as the estimators' parameter."""
    return int(marker) if is_plain_integer(marker) else marker or None


def as_labels(cells: Any, marker: str) -> Any:
    """y, with None for the cells that are empty or hold `marker`. Numeric arrays pass through."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "SU" or cells.ndim != 1:
            return cells
        cells = cells.astype(str).tolist()
    values = label_values(set(cells), marker)
    return np.array([values.get(cell) for cell in cells], object)


def real_values(cells: Any, marker: str, decimal: str | None) -> Array:
    """y for a regression, with NaN for the cells that are empty or hold `marker`."""
    import pyarrow as pa

    from .numbers import BadCell, NumberReader, parse

    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return np.where(cells == parse(marker, "."), np.nan, cells)
    rows = [row for row, cell in enumerate(cells) if not is_unknown(cell, marker)]
    column = pa.array([cells[row] for row in rows], pa.string())
    reader = NumberReader(decimal, "\t")
    reader.settle([column])
    values = np.full(len(cells), np.nan)
    try:
        values[rows] = reader.convert(column)[:, 0]
    except BadCell as bad:
        raise InputError(f"The value of row {rows[bad.row]}: {bad}") from None
    return values


def label_sets(cells: Any, marker: str) -> Any:
    """y from cells such as a|b. `[]` is no label at all, and a|? leaves the others unknown."""
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        return cells.astype(np.float64)

    def labels_in(cell: str) -> set[str] | dict[str, int] | None:
        if cell == "?" or is_unknown(cell, marker):
            return None
        names = {name.strip() for name in cell.split("|")} - {"", "[]"}
        return dict.fromkeys(names - {"?"}, 1) if "?" in names else names

    return [labels_in(str(cell).strip()) for cell in cells]


def label_values(cells: Iterable[str], marker: str) -> dict[str, Any]:
    """The class that each cell stands for. Unknown ones, and empty lists, are absent."""
    known = [cell for cell in cells if cell != "[]" and not is_unknown(cell, marker)]
    # numpy.savetxt writes the class 2 as 2.000000000000000000e+00.
    plain = {cell: str(int(float(cell))) if _is_saved_integer(cell) else cell for cell in known}
    whole = all(map(is_plain_integer, plain.values()))
    return {cell: int(plain[cell]) if whole else cell for cell in known}


def _is_saved_integer(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d\.\d{6,}e\+0\d", cell)) and float(cell).is_integer()


def warn_of_two_markers(cells: Any) -> None:
    distinct = set() if isinstance(cells, np.ndarray) else set(cells)
    unknown = {cell for cell in distinct if is_unknown(cell, "-1")}
    marked = {cell for cell in unknown if cell.strip()}
    if marked and unknown - marked:
        warn(
            f"{sum(map(marked.__contains__, cells)):,} labels are -1, which is read as unknown, "
            "while other rows have no label at all. If -1 is a class, pass unlabeled=None; if "
            "not, unlabeled=-1 silences this."
        )
