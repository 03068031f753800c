"""A worksheet, whose numbers stay numbers."""

import zipfile
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from ...core.runtime.errors import InputError
from ...core.runtime.limits import ensure_memory
from ...inputs.messages import require
from .dataset import Request
from .numbers import NumberReader, as_column, is_text, spelt
from .opening import InputFile
from .sheet_markup import SheetMarkup
from .sheet_names import choose_sheet, list_sheets, open_workbook
from .table import SAMPLE_ROWS, Batch, Grid

_UNCALCULATED = "the formula was never calculated, and has no saved value"


class Sheet(Grid):
    """A `Table` that is one sheet of a workbook."""

    def __init__(self, source: InputFile, request: Request, of_labels: bool = False) -> None:
        self.rows: list[list[Any]] = []
        self.flaws: list[tuple[int, int, str]] = []  # line, column and what is wrong
        with open_workbook(source.name, source.path) as book, zipfile.ZipFile(source.path) as parts:
            title = choose_sheet(source.name, book, request.sheet, of_labels)
            has_others = len(list_sheets(book)) > 1
            sheet = book.get_sheet_by_name(title, load_merged_cells=True)
            self._read_cells(sheet, request.marker)
            self._apply_markup(SheetMarkup(parts, title))
            for (first, column), (last, _) in sheet.merged_cell_ranges:
                self._fill_down(column, first + 1, last + 1)
        filled = (line for line, row in enumerate(self.rows, 1) if row)
        lines = [1, *(line for line in islice(filled, SAMPLE_ROWS) if line > 1)][: len(self.rows)]
        width = max((len(self.rows[line - 1]) for line in lines), default=0)
        top = [(line, list(map(spelt, _padded(self.rows[line - 1], width)))) for line in lines]
        super().__init__(source.name, top, request, NumberReader(request.decimal, "\t"))
        if has_others:
            self.notes.append(f"read the sheet {title!r} of {source.name} (--sheet picks another)")

    def _read_cells(self, sheet: Any, marker: str) -> None:
        error_type = require("python_calamine", "excel").CellError
        n_cells = (sheet.total_height + 1) * (sheet.total_width + 1)
        ensure_memory(16 * n_cells, f"Reading {sheet.name!r}", "Remove cells far from the table.")
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        for line, row in enumerate(rows, 1):
            for column, cell in enumerate(row):
                if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
                    row[column] = int(cell)
                elif type(cell) is error_type:
                    row[column] = cell.value
                    if cell.value not in ("#N/A", marker):
                        self.flaws.append((line, column, f"the cell holds the error {cell.value}"))
            while row and row[-1] in (None, ""):
                row.pop()
            self.rows.append(row)

    def _apply_markup(self, markup: SheetMarkup) -> None:
        self.flaws += [(row + 1, at, _UNCALCULATED) for row, at in markup.uncalculated_formulas()]
        for row, column, width in markup.padded_numbers():
            cells = self.rows[row] if row < len(self.rows) else []
            if column < len(cells) and type(cells[column]) is int:
                cells[column] = f"{cells[column]:0{width}d}"
        if all(len(row) <= 1 for row in self.rows):  # in a single column, a blank is a row
            self.rows += [[] for _ in range(len(self.rows), min(markup.count_rows(), 1 << 20))]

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
            self.numbers.mark = "."  # otherwise 1.234 among text could be taken for thousands
        if cells:
            yield self.filled((self.first_line + np.arange(len(rows)), cells), columns)


def _padded(row: list[Any], width: int) -> list[Any]:
    return row + [None] * (width - len(row))
