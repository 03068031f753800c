"""Open a workbook, and choose which of its sheets to read."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...core.runtime.errors import InputError
from ...core.runtime.limits import ensure_memory
from ...inputs.messages import require, some

OUR_SHEET, OUR_LIST = "rows", "classes"  # the sheets of a workbook that we write


@contextmanager
def open_workbook(name: str, path: Path) -> Iterator[Any]:
    """Yield the workbook as python-calamine reads it, and report any damage as bad input."""
    calamine = require("python_calamine", "excel")
    try:
        with zipfile.ZipFile(path) as bundle:
            unpacked = sum(member.file_size for member in bundle.infolist())
        ensure_memory(3 * unpacked, f"Reading {name}", "Save the sheet as CSV.")
        with path.open("rb") as stream, calamine.CalamineWorkbook.from_filelike(stream) as book:
            yield book
    except (calamine.CalamineError, zipfile.BadZipFile, SyntaxError, OSError) as error:
        raise InputError(f"{name} is not an xlsx file, or damaged ({error}).") from None


def list_sheets(book: Any) -> dict[str, bool]:
    """Tell for each worksheet whether it is visible. Our own hidden list is left out."""
    calamine = require("python_calamine", "excel")
    sheets = [x for x in book.sheets_metadata if x.typ == calamine.SheetTypeEnum.WorkSheet]
    visible = {sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible for sheet in sheets}
    return {title: shown for title, shown in visible.items() if shown or title != OUR_LIST}


def choose_sheet(name: str, book: Any, wanted: str | None, of_labels: bool) -> str:
    """Choose the `wanted` sheet if the workbook has it, and else the first visible one.

    Labels come from the sheet that we wrote, even if a pivot table was put in front of it.
    """
    sheets = list_sheets(book)
    if wanted in sheets:
        return wanted
    if of_labels and sheets.get(OUR_SHEET):
        top = book.get_sheet_by_name(OUR_SHEET, load_merged_cells=False).to_python(nrows=1)
        if top and {"guess", "proposed"} & set(top[0]):
            return OUR_SHEET
    if not any(sheets.values()):
        raise InputError(f"{name} has no visible worksheet. Save its table as CSV.")
    return next(title for title, is_visible in sheets.items() if is_visible)


def read_titles(name: str, path: Path) -> list[str]:
    """List the titles of a workbook's sheets."""
    with open_workbook(name, path) as book:
        return list(list_sheets(book))


def check_sheet_exists(wanted: str, workbooks: Sequence[tuple[str, Path]]) -> None:
    """Refuse a --sheet that none of a run's workbooks has."""
    titles = {name: read_titles(name, path) for name, path in workbooks}
    if titles and not any(wanted in own for own in titles.values()):
        raise InputError(
            " ".join(f"{x} has no sheet {wanted!r}. It has {some(titles[x])}." for x in titles)
        )


@contextmanager
def naming_sheets(name: str, path: Path) -> Iterator[None]:
    """Add a workbook's sheets to any error about it, since the wrong one may have been read."""
    try:
        yield
    except InputError as error:
        is_about_it = name in str(error) and "no sheet" not in str(error)
        if is_about_it and len(titles := read_titles(name, path)) > 1:
            raise InputError(
                f"{error} {name} has the sheets {some(titles)}, of which --sheet picks one."
            ) from None
        raise
