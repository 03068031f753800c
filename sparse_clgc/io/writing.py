"""Columns as CSV or Parquet, written whole or not at all."""

import csv
import gzip
import os
import re
import sys
import tempfile
from pathlib import Path
from typing import IO, Any

from ..runtime.errors import InputError
from ..runtime.files import is_stream, replacing
from ..runtime.threads import row_slices
from ..system import Array
from .sources import FOREIGN, SUFFIXES

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_UNWRITTEN = {*FOREIGN, *SUFFIXES, ".bz2", ".xz"} - {".parquet"}


def check_outputs(outputs: list[str], inputs: list[str]) -> None:
    """Refuse, before any work, what could not be written or would destroy something."""
    for place, name in enumerate(outputs):
        path = Path(name)
        for other in (*inputs, *outputs[:place]):
            if _same_file(path, other) and not path.is_char_device():
                role = "an input" if other in inputs else "another output"
                raise InputError(f"{name} is also {role}. Choose another name.")
        if is_stream(name):
            continue
        if path.is_dir() or not path.resolve().parent.is_dir():
            raise InputError(f"{name} cannot be written: it is a folder, or its folder is missing.")
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{name} cannot be written: permission denied.")
        try:  # the draft goes beside it
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"{name} cannot be written in its folder: {error.strerror}.") from None


def _same_file(path: Path, other: str) -> bool:
    if other == "-":
        try:
            return os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        except (OSError, ValueError):
            return False
    both_exist = path.exists() and Path(other).exists()
    return path.samefile(other) if both_exist else path.resolve() == Path(other).resolve()


def check_table_format(name: str) -> None:
    suffix = Path(name).suffix.lower()
    if suffix in _UNWRITTEN:
        raise InputError(
            f"{name}: {suffix} is not written. Tables are written as .csv, .tsv, .csv.gz or "
            ".parquet. Labels for an .h5ad file can also go into an .h5ad copy."
        )


def write_table(name: str | None, columns: dict[str, Array]) -> None:
    """To standard output if there is no `name`."""
    if name is None:
        return _write_text(sys.stdout, columns, ",")
    plain = name.lower().removesuffix(".gz")
    with replacing(name) as draft:
        if plain.endswith(".parquet"):
            from pyarrow import parquet, table

            return parquet.write_table(table(columns), draft)
        opener: Any = open if plain == name.lower() else gzip.open
        with opener(draft, "wt", encoding="utf-8", newline="") as stream:
            _write_text(stream, columns, "\t" if plain.endswith(".tsv") else ",")


def as_inert_text(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run. Numbers stay numbers."""
    if (
        isinstance(cell, str)
        and cell.lstrip(" ")[:1] in (*"=+-@\t\r\n",)
        and not _NUMBER.fullmatch(cell)
    ):
        return "'" + cell
    return cell


class _UnixLines:
    """The csv module quotes a carriage return in a cell only if its own lines end with one."""

    def __init__(self, stream: IO[str]) -> None:
        self.stream = stream

    def write(self, row: str) -> None:
        self.stream.write(row[:-2] + "\n")


def _write_text(stream: IO[str], columns: dict[str, Array], delimiter: str) -> None:
    def cells(values: Array) -> Any:
        if values.dtype.kind == "f":
            return values.round(6).tolist()
        return values.tolist() if values.dtype.kind in "iu" else map(as_inert_text, values.tolist())

    writer = csv.writer(_UnixLines(stream), delimiter=delimiter)
    writer.writerow(columns)
    for rows in row_slices(len(columns["id"]), len(columns)):
        writer.writerows(zip(*(cells(values[rows]) for values in columns.values())))
