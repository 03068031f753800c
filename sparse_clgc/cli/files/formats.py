"""Open a file as a `Table`, whatever its format."""

from ...core.runtime.errors import InputError
from .dataset import Request
from .excel import Sheet
from .opening import InputFile
from .table import Table
from .text import TextTable
from .typed import JsonTable, ParquetTable


def open_table(source: InputFile, request: Request, of_labels: bool = False) -> Table:
    """Open a file as the kind of `Table` that its format needs."""
    if of_labels:  # --delimiter, --decimal and --header describe the data, and not this file
        names = request.label_column, request.id_column
        request = Request(*names, encoding=request.encoding, sheet=request.sheet)
    if source.kind == "text":
        return TextTable(source, request, of_labels)
    if source.kind == "parquet":
        return ParquetTable(source.name, source.path)
    if source.kind == "jsonl":
        return JsonTable(source, request.encoding)
    if source.kind == "xlsx":
        return Sheet(source, request, of_labels)
    raise InputError(f"{source.name} must be a table: CSV, xlsx, Parquet or JSON Lines.")
