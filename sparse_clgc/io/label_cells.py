"""Cells of text as labels."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from ..runtime.messages import InputError
from ..unknown import is_unknown

# Whether the text comes back letter for letter from an int64.
is_plain_integer = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch
_JSON = re.compile(r"""\{\s*(["'].*)?\}|\[\s*["'{\[].*\]""", re.DOTALL)
_BIT = r"([01](\.0*)?|[Tt]rue|[Ff]alse)"
_LIST = re.compile(rf"\[[-+.,\deE\s]+\]|[\[({{]?\s*{_BIT}([,;|\s]+{_BIT})+\s*[\])}}]?")


def marker_value(marker: str) -> Any:
    """--unlabeled as the estimators' parameter, to which "auto" is no marker."""
    return int(marker) if is_plain_integer(marker) else None if marker in ("", "auto") else marker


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

    from ..preparation.notation import parse
    from .numbers import BadCell, NumberReader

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
    names = {cell: cell.strip() for cell in known}  # nobody sees those spaces in a sheet
    # numpy.savetxt writes the class 2 as 2.000000000000000000e+00.
    plain = {cell: str(int(float(x))) if _is_saved_integer(x) else x for cell, x in names.items()}
    if any(map(is_plain_integer, names.values())):  # pandas saves a sheet with blanks as 2.0
        plain = {cell: name.removesuffix(".0") for cell, name in plain.items()}
    whole = all(map(is_plain_integer, plain.values()))
    return {cell: int(name) for cell, name in plain.items()} if whole else names


def _is_saved_integer(cell: str) -> bool:
    return bool(re.fullmatch(r"-?\d\.\d{6,}e\+0\d", cell)) and float(cell).is_integer()


def check_cells(layers: list[Any], unlabeled: str | None) -> None:
    """Refuse what is no class, or may be none. Each layer has the cells of one source."""
    arrays = [x for x in layers if isinstance(x, np.ndarray)]
    sets = [set(x) for x in layers if not isinstance(x, np.ndarray)]
    sets += [{str(x) if x == x else "" for x in np.unique(y)} for y in arrays if y.ndim == 1]
    marker = "-1" if unlabeled is None else unlabeled
    known = sorted(cell.strip() for cell in label_values(set().union(*sets), marker))
    lists = known if all(map(_LIST.fullmatch, known)) else []
    if odd := next(filter(_JSON.fullmatch, known), None) or next(iter(lists), None):
        raise InputError(
            f"The label {odd[:60]!r} is a structure (JSON, or a list of numbers), and not a "
            "class's name. Put the name alone in each cell, or a|b with --task multilabel."
        )
    if unlabeled is None and all(re.fullmatch(r"[-+.\deE]+", cell) for cell in known):
        for cells in sets:
            if len({not cell.strip() for cell in cells if is_unknown(cell, marker)}) == 2:
                raise InputError(
                    "Some labels are -1 while other rows have none, so -1 could be a class. If -1 "
                    "is a class, pass --unlabeled ''; if it is unknown too, pass --unlabeled -1."
                )


def find_verdicts(names: list[str], label: int | None) -> list[int]:
    """The columns that may overrule a label: `status` in our output, and Prodigy's `answer`."""
    if label is None or names[label] not in ("label", "labels", "value", "accept"):
        return []
    return [place for place, name in enumerate(names) if name in ("status", "answer")]


def without_overruled(
    cells: list[str], verdicts: list[str], source: str, notes: list[str]
) -> list[str]:
    words = {cell: cell.strip().lower() for cell in set(verdicts)}
    is_prodigy = set(words.values()) <= {"accept", "reject", "ignore", ""}
    overruling = ("reject", "ignore") if is_prodigy else ("inferred",)
    if not (void := {cell for cell, word in words.items() if word in overruling}):
        return cells
    notes.append(
        f"{sum(map(void.__contains__, verdicts)):,} rows of {source} are marked "
        f"{' or '.join(overruling)}, and are not taken as labels"
        + ("" if is_prodigy else " (to keep one, change its status to given)")
    )
    return ["" if verdict in void else cell for cell, verdict in zip(cells, verdicts)]
