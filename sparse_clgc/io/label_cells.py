"""Cells of text as labels."""

import re
from collections import Counter, defaultdict
from typing import Any
from unicodedata import normalize

import numpy as np

from ..runtime.messages import warn
from ..system import Array
from .dataset import some
from .numbers import NumberReader, parse

_LOOKS_UNKNOWN = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "-1", "unknown",
                  "unlabeled", "unlabelled", "unassigned", "missing"}  # fmt: skip


def is_plain_integer(text: str) -> bool:
    """Whether the text comes back letter for letter from an int64."""
    return re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) is not None


def marker_value(marker: str) -> Any:
    """--unlabeled as the estimators' parameter."""
    return int(marker) if is_plain_integer(marker) else marker or None


def as_labels(cells: Any, marker: str) -> Any:
    """y, with None for the cells that are empty or hold `marker`. Numeric arrays pass through."""
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "SU" or cells.ndim != 1:
            return cells
        cells = cells.astype(str).tolist()
    values = label_values(Counter(cells), marker)
    return np.array([values.get(cell) for cell in cells], object)


def real_values(cells: Any, marker: str, decimal: str | None) -> Array:
    """y for a regression, with NaN for the cells that are empty or hold `marker`."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf":
        return np.where(cells == parse(marker, "."), np.nan, cells)
    rows = [row for row, cell in enumerate(cells) if cell.strip() not in ("", marker)]
    values = np.full(len(cells), np.nan)
    reader = NumberReader(
        decimal, ";" if decimal is None and any("," in cells[row] for row in rows) else ",", []
    )
    values[rows] = reader.convert(
        [cells[row] for row in rows], lambda place: f"The value of row {rows[place]}"
    )
    return values


def label_sets(cells: Any, marker: str) -> Any:
    """y from cells such as a|b. `[]` is no label at all, and a|? leaves the others unknown."""
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        return cells.astype(np.float64)

    def labels_in(cell: str) -> set[str] | dict[str, int] | None:
        if cell in ("", marker, "?"):
            return None
        names = {name.strip() for name in cell.split("|")} - {"", "[]"}
        return dict.fromkeys(names - {"?"}, 1) if "?" in names else names

    return [labels_in(str(cell).strip()) for cell in cells]


def label_values(counts: dict[str, int], marker: str) -> dict[str, Any]:
    """The class that each cell stands for, from how often each occurs. Unknown ones are absent."""
    unknown = {"", marker, f"{marker}.0"} if is_plain_integer(marker) else {"", marker}
    counts = {cell: count for cell, count in counts.items() if cell.strip() not in unknown}
    _warn_of_slips(counts)
    whole = all(map(is_plain_integer, counts))
    return {cell: int(cell) if whole else cell for cell in counts}


def _warn_of_slips(counts: dict[str, int]) -> None:
    spellings = defaultdict(list)
    for name, count in counts.items():
        plain = re.sub(r"\.0*$", "", "".join(normalize("NFKC", name).split()).casefold())
        spellings[plain].append(name)
        if plain in _LOOKS_UNKNOWN:
            warn(
                f"{name!r} is read as a class, with {count:,} rows. If it marks unlabelled rows, "
                f"pass --unlabeled={name!r}."
            )
    for names in [names for names in spellings.values() if len(names) > 1][:5]:
        warn(
            f"The classes {some(names)} differ only in case, spaces or spelling, and are kept "
            "apart. If they are one class, spell it one way."
        )
