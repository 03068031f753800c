"""Write columns as CSV, Parquet or a workbook, whole or not at all."""

import csv
import gzip
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...core.runtime.threads import row_slices
from ...inputs.messages import require
from ...saving.replacing import replacing
from .opening import FOREIGN, SUFFIXES
from .workbook import check_workbook_size, is_workbook, write_workbook

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_UNWRITTEN = {*FOREIGN, *SUFFIXES, ".bz2", ".xz"} - {".parquet", ".xlsx"}


def check_table_format(name: str) -> None:
    """Refuse a name whose suffix promises a format that is not written."""
    suffix = Path(name).suffix.lower()
    if is_workbook(name):
        require("xlsxwriter", "excel")
    if suffix in _UNWRITTEN:
        raise InputError(
            f"{name}: {suffix} is not written. Tables are written as .csv, .tsv, .csv.gz, .xlsx or "
            ".parquet. Labels for an .h5ad file can also go into an .h5ad copy."
        )


def write_table(name: str | None, columns: dict[str, Array], classes: Sequence[Any] = ()) -> None:
    """Write to the file `name`, or else to standard output. A workbook offers the `classes`."""
    if name is None:
        return _write_text(sys.stdout, columns, ",")
    plain = name.lower().removesuffix(".gz")
    with replacing(name) as draft:
        if is_workbook(name):
            check_workbook_size(name, len(next(iter(columns.values()))), len(columns))
            return write_workbook(draft, columns, classes)
        if plain.endswith(".parquet"):
            from pyarrow import parquet, table

            return parquet.write_table(table(columns), draft)
        opener: Any = open if plain == name.lower() else gzip.open
        with opener(draft, "wt", encoding="utf-8", newline="") as stream:
            _write_text(stream, columns, "\t" if plain.endswith(".tsv") else ",")


def as_inert_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    # Such text gets one more apostrophe if it has some already, so that `as_written` is exact.
    is_live = isinstance(cell, str) and cell.lstrip("' ")[:1] in (*"=+-@\t\r\n",)
    return "'" + cell if is_live and not _NUMBER.fullmatch(cell.lstrip("'")) else cell


def as_written(cell: str) -> str:
    """Undo `as_inert_text`."""
    return cell[1:] if cell[:1] == "'" and as_inert_text(cell[1:]) == cell else cell


class _UnixLines:
    """Ends each row with a bare newline.

    The csv module must write CRLF, or it would not quote a carriage return within a cell.
    """

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream

    def write(self, row: str) -> None:
        self.stream.write(row[:-2] + "\n")


def _write_text(stream: IO[str], columns: dict[str, Array], delimiter: str) -> None:
    def cells(name: str, values: Array) -> Any:
        if values.dtype.kind == "f":
            return values.round(6).tolist()
        is_inert = values.dtype.kind in "iu" or name == "digest"
        return values.tolist() if is_inert else map(as_inert_text, values.tolist())

    writer = csv.writer(_UnixLines(stream), delimiter=delimiter)
    writer.writerow(map(as_inert_text, columns))
    for rows in row_slices(len(next(iter(columns.values()))), len(columns)):
        writer.writerows(zip(*(cells(name, values[rows]) for name, values in columns.items())))
