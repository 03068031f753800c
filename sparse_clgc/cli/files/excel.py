"""A worksheet, whose numbers stay numbers."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ...core.runtime.errors import InputError
from ...core.runtime.limits import ensure_memory
from ...inputs.messages import require, some
from .dataset import Request
from .numbers import NumberReader, as_column, is_text, spelt
from .opening import InputFile
from .table import SAMPLE_ROWS, Batch, Grid

# openpyxl's streaming reader shows none of these.
_MERGED = re.compile(r'<mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_FORMULA = re.compile(
    r'<c\b([^>]*\br="([A-Z]+)(\d+)"[^>]*)>\s*<f\b[^>]*(?:/>|>[^<]*</f>)\s*(<v>[^<]+)?'
)
_UNCALCULATED = "the formula was never calculated, and has no saved value"
_STALE = re.compile(rb'fullCalcOnLoad="(1|true)"')


class Sheet(Grid):
    """A `Table` that is one sheet of a workbook."""

    def __init__(self, source: InputFile, request: Request) -> None:
        self.source = source.name
        self.rows: list[list[Any]] = []
        self.flaws: list[tuple[int, int, str]] = []  # line, column and what is wrong
        try:
            note = self._load(source, request)
        except (zipfile.BadZipFile, KeyError, SyntaxError, OSError) as error:
            raise InputError(f"{self.source} is not an xlsx file, or damaged ({error}).") from None
        filled = (line for line, row in enumerate(self.rows, 1) if row)
        lines = [1, *(line for line in islice(filled, SAMPLE_ROWS) if line > 1)][: len(self.rows)]
        width = max((len(self.rows[line - 1]) for line in lines), default=0)
        top = [(line, list(map(spelt, _padded(self.rows[line - 1], width)))) for line in lines]
        super().__init__(source.name, top, request, NumberReader(request.decimal, "\t"))
        self.notes += note

    def _load(self, source: InputFile, request: Request) -> list[str]:
        openpyxl = require("openpyxl", "excel")
        with (
            zipfile.ZipFile(source.path) as bundle,
            source.path.open("rb") as stream,
            warnings.catch_warnings(action="ignore"),
        ):
            unpacked = sum(member.file_size for member in bundle.infolist())
            ensure_memory(3 * unpacked, f"Reading {source.name}", "Save the sheet as CSV.")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            if not (titles := [sheet.title for sheet in book.worksheets]):
                raise InputError(
                    f"{source.name} has no worksheet that can be read. If it is Strict Open XML, "
                    "save it as an ordinary Excel workbook, or as CSV."
                )
            if (title := request.sheet or titles[0]) not in titles:
                raise InputError(f"{source.name} has no sheet {title!r}. It has {some(titles)}.")
            n_visible = sum(sheet.sheet_state == "visible" for sheet in book.worksheets)
            self._read_cells(book[title], request.marker)
            markup = bundle.read(book[title]._worksheet_path).decode(errors="replace")  # noqa: SLF001
            is_stale = any(_STALE.search(bundle.read(x)) for x in bundle.namelist() if "book" in x)
        markup = re.sub(r"(</?)\w+:", r"\1", markup)  # without namespace prefixes
        place_of = openpyxl.utils.column_index_from_string
        for attributes, letters, line, value in _FORMULA.findall(markup):
            # A writer that cannot calculate stores 0, and asks for a calculation on opening.
            if value in ("", "<v>0") if is_stale else not value and 't="str"' not in attributes:
                self.flaws.append((int(line), place_of(letters) - 1, _UNCALCULATED))
        for letters, first, last in _MERGED.findall(markup):
            self._fill_down(place_of(letters) - 1, int(first), int(last))
        return [f"read the sheet {title!r} (--sheet picks another)"] if n_visible > 1 else []

    def _read_cells(self, sheet: Any, marker: str) -> None:
        sheet.reset_dimensions()  # the declared ones are often wrong
        for line, row in enumerate(sheet.iter_rows(), 1):
            self.rows.append(values := list(map(_value, row)))
            while values and values[-1] in (None, ""):
                values.pop()
            for column, cell in enumerate(row):
                if cell.data_type == "e" and cell.value not in ("#N/A", marker):
                    self.flaws.append((line, column, f"the cell holds the error {cell.value}"))

    def _fill_down(self, column: int, first: int, last: int) -> None:
        """Copy a cell that is merged over several rows into each of them."""
        rows = self.rows[first - 1 : last]
        for row in rows[1:] if rows and len(rows[0]) > column else ():
            if row:
                row[:] = _padded(row, column + 1)
                row[column] = rows[0][column]

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        for line, column, flaw in self.flaws:
            if line >= self.first_line and column in columns:
                raise InputError(
                    f"{self.where(line, column)}: {flaw}. Let a spreadsheet program compute and "
                    "save the workbook, or correct the cell."
                )
        rows = self.rows[self.first_line - 1 :]
        for line, row in enumerate(rows, self.first_line):
            if len(row) > self.width:
                raise InputError(f"{self.where(line)} has a cell beside the table. Remove it.")
        values = list(zip(*(_padded(row, self.width) for row in rows)))
        cells = list(map(as_column, values))
        if any(is_text(x) and float in map(type, column) for x, column in zip(cells, values)):
            self.numbers.mark = "."  # or 1.234, among text, could be taken for thousands
        if cells:
            yield self.filled((self.first_line + np.arange(len(rows)), cells), columns)


def _padded(row: list[Any], width: int) -> list[Any]:
    return row + [None] * (width - len(row))


def _value(cell: Any) -> Any:
    value = cell.value
    if type(value) not in (int, float) or value != int(value):
        return value
    # An id shown as 00041 is stored as 41, with a format of zeros.
    if len(zeros := cell.number_format) > 1 and set(zeros) == {"0"}:
        return f"{int(value):0{len(zeros)}d}"
    return int(value) if abs(value) < 2**53 else float(value)
