"""Cells of text as labels."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.label_errors import check_sources_agree
from ...inputs.spelling import canonical, is_plain_integer
from ...inputs.unknown import is_unknown

_JSON = re.compile(r"""\{\s*(["'].*)?\}|\[\s*["'{\[].*\]""", re.DOTALL)
_BIT = r"([01](\.0*)?|[Tt]rue|[Ff]alse)"
_LIST = re.compile(rf"\[[-+.,\deE\s]+\]|[\[({{]?\s*{_BIT}([,;|\s]+{_BIT})+\s*[\])}}]?")


def marker_value(marker: str) -> Any:
    """Turn the text of --unlabeled into the estimators' parameter."""
    return int(marker) if is_plain_integer(marker) else None if marker in ("", "auto") else marker


def as_labels(cells: Any, marker: str) -> Any:
    """Turn cells into y, with None where they are empty or hold `marker`.

    Numeric arrays pass through.
    """
    if isinstance(cells, np.ndarray):
        if cells.dtype.kind not in "SU" or cells.ndim != 1:
            return cells
        cells = cells.astype(str).tolist()
    values = label_values(set(cells), marker)
    return np.array([values.get(cell) for cell in cells], object)


def real_values(cells: Any, marker: str, decimal: str | None) -> Array:
    """Turn cells into y for a regression, with NaN where they are empty or hold `marker`."""
    import pyarrow as pa

    from ...inputs.preparation.notation import parse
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
    """Turn cells such as a|b into sets.

    `[]` is no label at all, and a|? leaves the others unknown.
    """
    if isinstance(cells, np.ndarray) and cells.ndim == 2:
        return cells.astype(np.float64)

    def labels_in(cell: str) -> set[str] | dict[str, int] | None:
        if cell == "?" or is_unknown(cell, marker):
            return None
        names = set(map(canonical, cell.split("|"))) - {"", "[]"}
        return dict.fromkeys(names - {"?"}, 1) if "?" in names else names

    return [labels_in(str(cell).strip()) for cell in cells]


def label_values(cells: Iterable[str], marker: str) -> dict[str, Any]:
    """Return the class that each cell stands for. Unknown cells, and empty lists, are absent."""
    known = [cell for cell in cells if cell != "[]" and not is_unknown(cell, marker)]
    names = {cell: canonical(cell) for cell in known}
    # Classes that are all written as 1.0 and 2.0, or beside 2.5, are versions or grades.
    as_typed = {cell: cell.strip() for cell in known if re.fullmatch(r"\s*-?\d+\.\d+\s*", cell)}
    if len(as_typed) == len(known) or not all(is_plain_integer(names[cell]) for cell in as_typed):
        return names | as_typed
    are_integers = all(map(is_plain_integer, names.values()))
    return {cell: int(name) for cell, name in names.items()} if are_integers else names


def count_cells(cells: Any) -> Counter[str]:
    """Count the cells of one source of labels. A matrix of shares has none."""
    if not isinstance(cells, np.ndarray):
        return Counter(cells)
    values, counts = np.unique(cells if cells.ndim == 1 else [], return_counts=True)
    return Counter({str(x) if x == x else "": count for x, count in zip(values, counts.tolist())})


def check_cells(sources: dict[str, Counter[str]], unlabeled: str | None) -> None:
    """Refuse what is no class, or may be none. `sources` has the counted cells of each file."""
    marker = "-1" if unlabeled is None else unlabeled
    values = label_values(set().union(*sources.values()), marker)
    known = sorted(cell.strip() for cell in values)
    lists = known if all(map(_LIST.fullmatch, known)) else []
    if odd := next(filter(_JSON.fullmatch, known), None) or next(iter(lists), None):
        raise InputError(
            f"The label {odd[:60]!r} is a structure (JSON, or a list of numbers), and not a "
            "class's name. Put the name alone in each cell, or a|b with --task multilabel."
        )
    if unlabeled is None and all(re.fullmatch(r"[-+.\deE]+", cell) for cell in known):
        for cells in sources.values():
            if len({not cell.strip() for cell in cells if is_unknown(cell, marker)}) == 2:
                raise InputError(
                    "Some labels are -1 while other rows have none, so -1 could be a class. If -1 "
                    "is a class, pass --unlabeled ''; if it is unknown too, pass --unlabeled -1."
                )
    check_sources_agree(
        {
            source: {cell: count for cell, count in cells.items() if cell in values}
            for source, cells in reversed(sources.items())
        }
    )
