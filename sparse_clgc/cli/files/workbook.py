"""Write a table as an Excel workbook that a person can read and fill in."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.runtime.arrays import Array, spaced
from ...core.runtime.errors import InputError
from ...inputs.messages import require
from .sheet_names import OUR_LIST, OUR_SHEET

# Excel's own limits. The header takes one of its rows.
MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
CONFIRMATION = "guess_ok"  # the column in which any mark says that the guess is right
_NARROWEST, _WIDEST = 10, 79  # characters; longer text is wrapped
_LONGEST_NUMBER = 10**15  # Excel rounds whole numbers from here on
_PLAIN = {"text_wrap": True, "valign": "top"}
# The format of text keeps Excel from turning a typed 007 or 1-2 into a number or a date.
_TO_FILL_IN = _PLAIN | {"bg_color": "#FFF9E6", "num_format": "@"}


def is_workbook(name: str | None) -> bool:
    """Tell whether a file's name is that of an Excel workbook."""
    return (name or "").lower().endswith(".xlsx")


def check_workbook_size(name: str, n_rows: int, n_columns: int = 1) -> None:
    """Refuse a table that Excel could not open."""
    if n_rows > MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise InputError(
            f"{name} would have {n_rows:,} rows, and a workbook holds at most {MOST_ROWS:,} rows "
            f"and {_MOST_COLUMNS:,} columns. Write a .csv or .parquet file instead."
        )


def write_workbook(path: Path, columns: dict[str, Array], classes: Sequence[Any] = ()) -> None:
    """Write the columns under a frozen header. A column `label` gets the `classes` as a list."""
    xlsxwriter = require("xlsxwriter", "excel")
    try:
        with xlsxwriter.Workbook(path, {"use_zip64": True}) as book:
            sheet = book.add_worksheet(OUR_SHEET)
            for place, (name, values) in enumerate(columns.items()):
                _write_column(book, sheet, place, name, values, classes if name == "label" else ())
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(values), len(columns) - 1)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, such as that of a full disk


def _write_column(
    book: Any, sheet: Any, place: int, name: str, values: Array, classes: Sequence[Any]
) -> None:
    samples = [name, *spaced(values, 1000).tolist(), *classes]
    longest = max(8 if isinstance(x, float) else len(str(x)) for x in samples)
    sheet.set_column(place, place, min(max(longest + 3, _NARROWEST), _WIDEST))
    _write_cell(sheet, 0, place, name, book.add_format({"bold": True}))
    style = book.add_format(_TO_FILL_IN if name in ("label", CONFIRMATION) else _PLAIN)
    # As in CSV, only our scores are rounded. A regression's values are objects, and stay whole.
    for row, value in enumerate((values.round(6) if values.dtype.kind == "f" else values).tolist()):
        _write_cell(sheet, 1 + row, place, value, style)

    cells = 1, place, max(len(values), 1), place
    drop_down = {"validate": "list", "show_error": False}  # it also accepts other text
    if len(classes):
        listed = book.add_worksheet(OUR_LIST)
        listed.hide()
        for row, label in enumerate(classes):
            _write_cell(listed, row, 0, str(label), None)
        sheet.data_validation(*cells, drop_down | {"source": f"={OUR_LIST}!$A$1:$A${len(classes)}"})
    if name == CONFIRMATION:
        hint = "Type x if the guess is right. Otherwise choose or type the label."
        sheet.data_validation(*cells, drop_down | {"source": ["x"], "input_message": hint})


def _write_cell(sheet: Any, row: int, column: int, value: Any, style: Any) -> None:
    """Write a value by its type, so that text never becomes a formula or a link."""
    if value is None or value == "" or (isinstance(value, float) and not math.isfinite(value)):
        sheet.write_blank(row, column, None, style)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, style)
    elif isinstance(value, float) or (isinstance(value, int) and abs(value) < _LONGEST_NUMBER):
        sheet.write_number(row, column, value, style)
    else:
        sheet.write_string(row, column, str(value)[:_MOST_CHARACTERS], style)
