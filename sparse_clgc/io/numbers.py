"""Numbers as people spell them. One decimal mark holds for a whole file."""

import math
import re
from collections.abc import Callable

import numpy as np

from ..runtime.errors import InputError
from ..system import Array

_SPACES = "[ '’\u00a0\u202f\u2009]"
_TRUTH = {"true": 1.0, "false": 0.0}
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(([{other}]|{_SPACES})\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}


def parse(cell: str, mark: str) -> float:
    """The cell's value under a decimal mark, or NaN."""
    cell = cell.strip().replace("\u2212", "-")
    if not _GRAMMAR[mark].fullmatch(cell):
        return _TRUTH.get(cell.lower(), math.nan)
    try:
        return float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    return any(not math.isnan(parse(cell, mark)) for mark in _GRAMMAR)


class NumberReader:
    """Takes the decimal mark from the first cell that can be read in only one way."""

    def __init__(self, mark: str | None, delimiter: str, notes: list[str]) -> None:
        self.mark, self.delimiter, self.notes = mark, delimiter, notes

    def convert(self, cells: list[str], where: Callable[[int], str]) -> Array:
        """The values, or a ValueError that says `where` the first bad cell is."""
        joined = "\0".join(cells)
        if self.mark is None and ("." in joined or "," in joined):
            self._settle(cells, where)
        mark = self.mark or "."
        try:
            if "_" in joined or (mark == "," and "." in joined):
                raise ValueError("Python would misread these")
            plain = joined.replace(",", ".").split("\0") if mark == "," else cells
            values = np.fromiter(map(float, plain), np.float64, len(cells))
        except ValueError:
            values = np.array([parse(cell, mark) for cell in cells])
        if len(bad := np.flatnonzero(~np.isfinite(values))):
            raise InputError(f"{where(bad[0])}: {self._complaint(cells[bad[0]])}")
        return values

    def _settle(self, cells: list[str], where: Callable[[int], str]) -> None:
        unclear = []
        for place, cell in enumerate(cells):
            if "." in cell or "," in cell:
                marks = [mark for mark in _GRAMMAR if not math.isnan(parse(cell, mark))]
                if len(marks) == 1:
                    self.mark = marks[0]
                    return
                unclear += [place] * bool(marks)
        # Only cells like 1,234 or 1.234. A comma between fields rules out a decimal comma.
        for place in unclear:
            if self.delimiter == ";" or ("," in cells[place] and self.delimiter != ","):
                raise InputError(
                    f"{where(place)}: {cells[place]!r} is ambiguous, since its mark may separate "
                    "decimals or thousands. Pass --decimal . or --decimal ,"
                )
        if example := next((cells[place] for place in unclear if "," in cells[place]), None):
            self.notes.append(
                f"commas as in {example!r} separate thousands (else pass --decimal ,)"
            )
        self.mark = "." if unclear else None

    def _complaint(self, cell: str) -> str:
        if not cell.strip():
            return "the cell is empty. Fill it in, or leave the column out with --exclude."
        if is_number(cell) and math.isnan(parse(cell, self.mark or ".")):
            return (
                f"{cell!r} does not fit the decimal mark {self.mark!r} of the other numbers. "
                "Use one mark throughout, or pass --decimal."
            )
        return (
            f"{cell[:60]!r} is not a finite number. Correct it; or, if the column is text, leave "
            "it out with --exclude, or name it with --id-column or --label-column."
        )
