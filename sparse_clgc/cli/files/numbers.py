"""Cells as numbers, as people spell them. One decimal mark holds for a whole file."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.runtime.arrays import Array
from ...inputs.preparation.notation import is_missing, is_number, is_vector, parse

_TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_text(column: Any) -> bool:
    """Tell whether an Arrow column holds text."""
    return column.type in (pa.string(), pa.large_string())


def as_numpy(numbers: Any) -> Array:
    """Convert Arrow's numbers, with NaN for nulls.

    This spares the slow import of pandas where it can.
    """
    is_plain = isinstance(numbers, pa.Array) and not numbers.null_count
    return np.from_dlpack(numbers) if is_plain else numbers.to_numpy(zero_copy_only=False)


def as_text(column: Any) -> list[str]:
    """Return a column's cells as a CSV file would hold them."""
    if pa.types.is_timestamp(column.type) and column.type.unit == "ns":
        # Python's own times end at microseconds, and Arrow would need pandas for finer ones.
        column = column.cast(pa.timestamp("us", column.type.tz), safe=False)
    if _is_time(column.type):
        column = pa.array(_as_seconds(column), from_pandas=True)
    if not is_text(column):
        return list(map(spelt, column.to_pylist()))
    return column.to_pylist() if not column.null_count else [x or "" for x in column.to_pylist()]


def _is_time(kind: Any) -> bool:
    return pa.types.is_duration(kind) or pa.types.is_time(kind)


def _as_seconds(times: Any) -> Array:
    """Convert durations or times of day to seconds, with NaN for nulls."""
    ticks = times.cast(pa.int32() if times.type.bit_width == 32 else pa.int64())
    return _as_floats(ticks) / _TICKS_A_SECOND[times.type.unit]


def as_column(cells: Sequence[Any]) -> pa.Array:
    """Make an Arrow column of numbers or lists if all cells are those, and otherwise of text."""
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(pa.ArrowException, OverflowError):
        if kinds <= {int, float} or kinds == {list}:
            return pa.array(cells)
    # JSON can spell half of a surrogate pair, which is no text that Arrow takes.
    return pa.array([spelt(cell).encode(errors="backslashreplace") for cell in cells], pa.string())


def spelt(cell: Any) -> str:
    """Return one cell as text."""
    if cell is None or cell != cell:
        return ""
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list):
        return "|".join(map(spelt, cell)) or "[]"
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


class BadCell(Exception):
    """A cell that should be a number and is not."""

    def __init__(self, row: int, complaint: str, can_be_prepared: bool = False) -> None:
        super().__init__(complaint)
        self.row = row
        self.can_be_prepared = can_be_prepared


class NumberReader:
    """Takes the decimal mark from the first cell that can be read in only one way."""

    def __init__(self, mark: str | None = None, delimiter: str = ",") -> None:
        self.mark = mark
        self.delimiter = delimiter
        self.notes: list[str] = []

    def settle(self, columns: Iterable[Any]) -> None:
        for column in filter(is_text, columns if self.mark is None else ()):
            marked = pc.or_(pc.match_substring(column, "."), pc.match_substring(column, ","))
            for cell in map(str, column.filter(marked)):
                marks = [mark for mark in ".," if not math.isnan(parse(cell, mark))]
                if len(marks) == 1:
                    self.mark = marks[0]
                    return
                if not marks:
                    break  # a column of text

    def convert(self, column: Any, blanks: bool = False) -> Array:
        """Return a row of numbers for each cell, which may be a list.

        With `blanks`, a missing one is NaN.
        """
        if isinstance(column, pa.ExtensionArray):
            column = column.storage
        if is_text(column) and len(column) and is_vector(str(column[0])):
            column = pc.split_pattern_regex(pc.utf8_trim(column, "[] \r\n"), r"[,\s]+")
        if _is_time(column.type):
            column = pa.array(_as_seconds(column), from_pandas=True)
        if pa.types.is_map(column.type):
            raise BadCell(0, "it holds maps. Leave it out with --exclude.")
        if hasattr(column, "value_lengths"):
            return _vectors(column)
        if pa.types.is_temporal(column.type) or pa.types.is_nested(column.type):
            raise BadCell(0, f"it holds {column.type}, and not numbers.", True)
        values = self._floats(column)
        for row in np.flatnonzero(~np.isfinite(values)):
            cell = spelt(column[row].as_py())
            if not (blanks and is_missing(cell)):
                raise self._complaint(int(row), cell)
        return values[:, None]

    def _floats(self, column: Any) -> Array:
        plain = column
        if is_text(column) and self.mark is None:
            self._decide_unclear(column)
        if is_text(column) and self.mark == ",":
            plain = pc.replace_substring(pc.replace_substring(column, ".", "_"), ",", ".")
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            return _as_floats(plain)
        cells = as_text(column)
        values = {cell: parse(cell, self.mark or ".") for cell in set(cells)}
        return np.fromiter(map(values.__getitem__, cells), float, len(cells))

    def _decide_unclear(self, column: Any) -> None:
        """Settle the decimal mark, or ask for it.

        Only cells like 1,234 or 1.234 were seen. A comma between fields is no decimal mark.
        """
        for mark in ",.":
            rows = pc.indices_nonzero(pc.match_substring(column, mark))
            if not len(rows) or not is_number(cell := str(column[row := rows[0].as_py()])):
                continue
            if self.delimiter == ";" or (mark == "," and self.delimiter != ","):
                raise BadCell(
                    row,
                    f"{cell!r} is ambiguous, since its mark may separate decimals or thousands. "
                    "Pass --decimal '.' or --decimal ','",
                )
            if mark == ",":
                self.notes.append(f"commas as in {cell!r} separate thousands (see --decimal)")
            self.mark = "."

    def _complaint(self, row: int, cell: str) -> BadCell:
        if is_number(cell) and math.isnan(parse(cell, self.mark or ".")):
            return BadCell(
                row,
                f"{cell!r} does not fit the decimal mark {self.mark!r} of the other numbers. "
                "Use one mark throughout, or pass --decimal.",
            )
        what = f"{cell[:60]!r} is not a finite number." if cell.strip() else "the cell is empty."
        return BadCell(row, what, can_be_prepared=True)


def _as_floats(column: Any) -> Array:
    if column.type not in (pa.float64(), pa.float32()):
        column = column.cast(pa.float64(), safe=False)
    return as_numpy(column)


def _vectors(column: Any) -> Array:
    lengths = column.value_lengths().fill_null(0).to_numpy()
    cure = "Every row needs an embedding, all of one length; or leave it out with --exclude."
    if len(odd := np.flatnonzero((lengths != lengths[:1]) | (lengths == 0))):
        raise BadCell(odd[0], f"the list has {lengths[odd[0]]} numbers. {cure}")
    try:
        values = _as_floats(column.flatten()).reshape(len(column), lengths.max(initial=0))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise BadCell(0, f"the lists hold other things than numbers. {cure}") from None
    if len(odd := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise BadCell(odd[0], f"the list has a blank or an infinite number. {cure}")
    return values
