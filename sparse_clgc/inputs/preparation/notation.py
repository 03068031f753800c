"""Numbers, amounts and dates, as people write them."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ..messages import some
from ..unknown import MISSING_WORDS
from .screening import hardly_repeat
from .times import are_times, is_time, read_times

_SPACES = "[ '’\u00a0\u202f\u2009]"
_TRUTH = {"true": 1.0, "false": 0.0}
_GRAMMAR = {
    mark: re.compile(
        rf"[+-]?(\d*|[1-9]\d{{0,2}}(([{other}]|{_SPACES})\d{{3}})+)([{mark}]\d*)?([eE][+-]?\d+)?"
    )
    for mark, other in (".,", ",.")
}
_UNIT = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿¢]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|%)"
_AMOUNT = re.compile(rf"(\()?([-+\u2212]?)\s*({_UNIT})?\s*(.*?)\s*({_UNIT})?(?(1)\))")
# A number with a sign, a bracket or a unit around it. A code such as A17 or 17B is none.
_DRESSED_NUMBER = re.compile(
    r"(?:[^\w#]{1,2}|[^\W\d]{1,3}\.? )?\d+(?:[,.' ]\d{3})*[.,]\d+ ?[^\d\s]{0,4}"
    r"|[(<>~\u2013]?\d+(?:[-+)]| [^\d\s]{1,4})|[<>~\u2013]\d+"
)
_DAYS = (
    "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%Y/%m/%d",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%B %d, %Y", "%Y-%m",
)  # fmt: skip
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# A stray word among this many different numbers is a slip, and does not make a category.
NUMBERS_A_SLIP = 50
# Among numbers that repeat, words are slips if they fill no more than a few rows, or one row in
# a hundred, and if the numbers outnumber them several times.
_FEW_ROWS, _ROWS_A_SLIP, _CLEAR_MAJORITY = 3, 100, 4


def parse(cell: str, mark: str) -> float:
    """Return the cell's value under a decimal mark, or NaN."""
    cell = cell.strip().replace("\u2212", "-")
    if not _GRAMMAR[mark].fullmatch(cell):
        return _TRUTH.get(cell.lower(), math.nan)
    try:
        return float(re.sub(rf"[^\deE+\-{mark}]", "", cell).replace(",", "."))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number under either decimal mark."""
    return any(not math.isnan(parse(cell, mark)) for mark in _GRAMMAR)


def is_missing(cell: str) -> bool:
    """Tell whether a cell is blank, or a usual word for a missing value."""
    return not cell.strip() or cell.strip().casefold() in MISSING_WORDS


def are_blank(cells: Array) -> Array:
    """Tell which cells of a raw column are missing."""
    if cells.dtype == object:
        return np.fromiter(map(is_missing, cells), bool, len(cells))
    return cells != cells


def is_vector(cell: str) -> bool:
    """Tell whether the cell starts as a list of numbers does, such as "[0.1, 0.2]"."""
    return re.match(r"\s*\[\s*[-+.\d][-+.\deE]*[,\s]+[-+.\d]", cell) is not None


def is_column_of_numbers(counts: Mapping[str, int]) -> bool:
    """Tell whether a column holds numbers or vectors, but for a few stray cells.

    `counts` has the number of rows for each distinct cell. Missing cells do not count.
    """
    filled = {cell: count for cell, count in counts.items() if not is_missing(cell)}
    words = [cell for cell in filled if not is_number(cell) and not is_vector(cell)]
    return not words or (_are_strays(words, filled) and not _has_codes(filled))


def _are_strays(words: Collection[str], counts: Mapping[str, int]) -> bool:
    """Tell whether these cells are too few to make categories of a column with these counts."""
    if len(words) <= len(counts) / NUMBERS_A_SLIP:
        return True
    n_words = sum(counts[word] for word in words)
    n_numbers = sum(counts.values()) - n_words
    are_few = n_words <= max(_FEW_ROWS, n_numbers / _ROWS_A_SLIP)
    return are_few and n_numbers >= _CLEAR_MAJORITY * n_words


def _has_codes(cells: Collection[str]) -> bool:
    """Tell whether some cells have leading zeros, as postcodes do and measurements do not."""
    return any(re.fullmatch(r"0\d+", cell.strip()) for cell in cells)


@dataclass(frozen=True)
class Notation:
    """How a column's text stands for numbers. A date is its days since 1970."""

    mark: str = "."  # before the decimals
    unit: str = ""  # a currency, or %
    dates: str | None = None  # "iso", or a format of `strptime`
    times: bool = False  # durations or times of day, which are read as seconds

    @property
    def treatment(self) -> str:
        return "" if self.meaning == "numbers" else f"read as {self.meaning}, "

    @property
    def meaning(self) -> str:
        if self.dates or self.times:
            return "dates" if self.dates else "times"
        return f"{self.unit} amounts" if self.unit else "numbers"

    def read_column(self, name: str, cells: Array) -> Array:
        if cells.dtype.kind == "M" and self.dates:
            return (cells - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        if cells.dtype.kind in "biuf" and (not self.dates or np.isnan(cells).all()):
            return cells
        texts = list(map(str, cells.tolist()))
        distinct = set(texts)
        values = read_times(distinct) if self.times else {x: self.read_cell(x) for x in distinct}
        if odd := {
            cell for cell, value in values.items() if value != value and not is_missing(cell)
        }:
            row = next(row for row, cell in enumerate(texts) if cell in odd)
            raise InputError(
                f"Column {name!r} holds {self.meaning}, and row {row} has {texts[row][:60]!r}. "
                "Correct or blank it."
            )
        return np.fromiter(map(values.__getitem__, texts), float, len(texts))

    def read_cell(self, cell: str) -> float:
        """Return a cell's value, or NaN if it is not in this notation."""
        if self.dates:
            days = _read_date(cell.strip(), self.dates)
            return days if days == days else _read_date(cell.strip(), "iso")
        if (parts := _AMOUNT.fullmatch(cell.strip())) is None:
            return math.nan
        bracket, sign, before, number, after = parts.groups()
        # Without a currency, brackets may mean a negative number or may not.
        if (before or after or self.unit) != self.unit or (bracket and not self.unit):
            return math.nan
        return parse(("-" if bracket else sign) + number, self.mark)


def find_notation(name: str, cells: Array) -> Notation | None:
    """Find how a column spells its numbers, or return None if its text stands for none."""
    if cells.dtype != object:
        return Notation(dates="iso" if cells.dtype.kind == "M" else None)
    counts = Counter(cells)
    distinct = sorted(cell for cell in counts if not is_missing(cell))
    sample = distinct[:: 1 + len(distinct) // 2000]
    if _has_codes(sample):
        return None
    if are_times(sample):
        words = [cell for cell in sample if not is_time(cell)]
        return Notation(times=True) if _are_strays(words, {x: counts[x] for x in sample}) else None
    amounts = filter(None, (_AMOUNT.fullmatch(cell.strip()) for cell in sample))
    units = sorted({parts[3] or parts[5] for parts in amounts if is_number(parts[4])} - {None})
    candidates = [Notation(mark, unit) for unit in units or [""] for mark in ".,"]
    candidates += [Notation(dates=x) for x in ("iso", *(x + y for x in _DAYS for y in _TIMES))]
    readings = {}
    for notation in candidates:
        if any(
            notation.read_cell(x) == notation.read_cell(x) for x in sample[:: 1 + len(sample) // 4]
        ):
            readings[notation] = np.array([notation.read_cell(cell) for cell in sample])
    misses = {notation: np.isnan(values).sum() for notation, values in readings.items()}
    if len(units) > 1 and np.isfinite([*readings.values()]).any(axis=0).all():
        raise InputError(f"Column {name!r} mixes {some(units)}. Convert it to one unit.")
    if not readings:
        return None
    best, *others = (x for x in readings if misses[x] == min(misses.values()))
    words = [cell for cell, value in zip(sample, readings[best]) if np.isnan(value)]
    # A short column that can be no category may hold one slip too.
    is_lone = len(words) == 1 and hardly_repeat(len(distinct), len(cells))
    if not is_lone and not _are_strays(words, {cell: counts[cell] for cell in sample}):
        return None
    # Of "1,234" and "1.234", only the second in a currency is commonly meant both ways.
    is_open = best.dates or (best.unit not in ("", "%") and any("." in cell for cell in sample))
    for other in others if is_open else ():
        if len(differing := np.flatnonzero(np.abs(readings[other] - readings[best]) > 0)):
            raise InputError(
                f"Column {name!r} can be read in two ways, as {sample[differing[0]]!r} shows. "
                "Write dates as 2024-12-31, and amounts as plain numbers."
            )
    return best


def refuse_unread_numbers(name: str, cells: Array) -> None:
    """Refuse a column of text that holds numbers in a notation that is not read, such as 1.18-."""
    sample = [cell.strip() for cell in cells[:: 1 + len(cells) // 2000] if not is_missing(cell)]
    odd = [cell for cell in sample if not is_number(cell) and _DRESSED_NUMBER.fullmatch(cell)]
    if odd and len(odd) + sum(map(is_number, sample)) >= 0.9 * len(sample):
        row = next(row for row, cell in enumerate(cells) if cell.strip() == odd[0])
        raise InputError(
            f"Column {name!r} looks like numbers, but row {row} has {odd[0]!r}, which is in a "
            "notation that is not read. Write plain numbers such as -1.18, or leave the column out."
        )


def _read_date(cell: str, form: str) -> float:
    try:
        if form == "iso" and cell[4:5] != "-":
            return math.nan
        time = datetime.fromisoformat(cell) if form == "iso" else datetime.strptime(cell, form)
    except ValueError:
        return math.nan
    return (time.replace(tzinfo=time.tzinfo or UTC) - _EPOCH).total_seconds() / 86_400
