"""Write a table as an Excel workbook that a person can read and fill in."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...core.runtime.arrays import Array, spaced
from ...core.runtime.errors import InputError
from ...inputs.messages import require

# Excel's own limits. The header takes one of its rows.
MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
CONFIRMATION = "guess_ok"  # the column in which any mark says that the guess is right
_NARROWEST, _WIDEST = 10, 80  # characters; longer text is wrapped
_LONGEST_NUMBER = 10**15  # Excel rounds whole numbers from here on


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
    openpyxl = require("openpyxl", "excel")
    book = openpyxl.Workbook(write_only=True)
    sheet, n_rows = book.create_sheet("rows"), len(next(iter(columns.values())))
    letters = {x: openpyxl.utils.get_column_letter(at + 1) for at, x in enumerate(columns)}
    cells = _Cells(openpyxl, sheet)
    styles = []
    for name, values in columns.items():
        samples = [name, *spaced(values, 1000).tolist(), *(classes if name == "label" else ())]
        longest = max(8 if isinstance(x, float) else len(str(x)) for x in samples)
        sheet.column_dimensions[letters[name]].width = min(max(longest + 3, _NARROWEST), _WIDEST)
        styles.append(cells.to_fill_in if name in ("label", CONFIRMATION) else cells.plain)
    sheet.freeze_panes = "A2"
    sheet.auto_filter.ref = f"A1:{[*letters.values()][-1]}{n_rows + 1}"
    if "label" in columns and len(classes):
        _offer(openpyxl, sheet, letters["label"], n_rows, f"classes!$A$1:$A${len(classes)}")
    if CONFIRMATION in columns:
        hint = "Type x if the guess is right. Otherwise choose or type the label."
        _offer(openpyxl, sheet, letters[CONFIRMATION], n_rows, '"x"', hint)

    sheet.append([cells.make(name, cells.header) for name in columns])
    for row in zip(*(values.tolist() for values in columns.values())):
        sheet.append([cells.make(value, style) for value, style in zip(row, styles)])
    if "label" in columns and len(classes):
        listed = book.create_sheet("classes")
        listed.sheet_state = "hidden"
        for name in classes:
            listed.append([cells.make(str(name), cells.plain)])
    book.save(path)


def _offer(openpyxl: Any, sheet: Any, letter: str, n_rows: int, items: str, hint: str = "") -> None:
    """Give a column a drop-down list that also accepts other text."""
    rule = openpyxl.worksheet.datavalidation.DataValidation(
        "list", items, allow_blank=True, showErrorMessage=False, showInputMessage=bool(hint)
    )
    rule.prompt = hint or None
    rule.add(f"{letter}2:{letter}{max(n_rows, 1) + 1}")  # a range cannot be empty
    sheet.data_validations.append(rule)


class _Cells:
    """Makes the cells of one sheet, in a few styles."""

    def __init__(self, openpyxl: Any, sheet: Any) -> None:
        self._library, self._sheet, styles = openpyxl.cell, sheet, openpyxl.styles
        wrapped = styles.Alignment(wrap_text=True, vertical="top")
        self.header = {"font": styles.Font(bold=True)}
        self.plain = {"alignment": wrapped}
        # The format of text keeps Excel from turning a typed 007 or 1-2 into a number or a date.
        shaded = styles.PatternFill("solid", fgColor="FFF9E6")
        self.to_fill_in = {"alignment": wrapped, "fill": shaded, "number_format": "@"}

    def make(self, value: Any, style: dict[str, Any]) -> Any:
        if isinstance(value, float):
            value = round(value, 6) if math.isfinite(value) else None
        elif isinstance(value, int) and abs(value) >= _LONGEST_NUMBER:
            value = str(value)
        if isinstance(value, str):  # the format cannot hold control characters
            value = self._library.cell.ILLEGAL_CHARACTERS_RE.sub(" ", value[:_MOST_CHARACTERS])
        cell = self._library.WriteOnlyCell(self._sheet, value)
        if isinstance(value, str):
            cell.data_type = "s"  # never a formula or an error, whatever it starts with
        for name, setting in style.items():
            setattr(cell, name, setting)
        return cell
