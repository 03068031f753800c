"""A worksheet as rows of text."""

import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory
from ..runtime.messages import require
from .dataset import Request, some
from .records import Record, RecordTable


@contextmanager
def open_sheet(path: Path, source: str, request: Request) -> Iterator[RecordTable]:
    openpyxl = require("openpyxl", "excel")
    try:
        with zipfile.ZipFile(path) as bundle:
            unpacked = sum(member.file_size for member in bundle.infolist())
        ensure_memory(2 * unpacked, f"Reading {source}", "Save the sheet as CSV.")
        with warnings.catch_warnings(), path.open("rb") as stream:
            warnings.filterwarnings("ignore", module="openpyxl")
            with closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as book:
                titles = [sheet.title for sheet in book.worksheets]
                if (title := request.sheet or titles[0]) not in titles:
                    raise InputError(f"{source} has no sheet {title!r}. It has {some(titles)}.")
                table = RecordTable(source, _records(book[title]), request, "\t")
                if len(titles) > 1:
                    table.notes.append(f"read the sheet {title!r} (--sheet picks another)")
                yield table
    except (zipfile.BadZipFile, KeyError, SyntaxError) as error:
        raise InputError(f"{source} is not an xlsx workbook, or is damaged ({error}).") from None


def _records(sheet: Any) -> Iterator[Record]:
    sheet.reset_dimensions()  # the declared ones are often wrong
    width = 0
    for line, row in enumerate(sheet.iter_rows(), 1):
        cells = [_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        width = max(width, len(cells))
        yield line, cells + [""] * (width - len(cells))


def _text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, int | float) and not isinstance(value, bool):
        if value == int(value):
            # An id shown as 00041 is stored as 41, with a format of zeros.
            zeros = cell.number_format if set(cell.number_format) == {"0"} else ""
            return f"{int(value):0{len(zeros)}d}"
        # A fourth decimal keeps 1.234 from looking like thousands.
        return repr(value) + "0" * (repr(value)[-4:-3] == "." and "e" not in repr(value))
    return "" if value is None else str(value)
