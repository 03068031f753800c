"""The files that hold tables: the data, and labels beside it."""

from collections.abc import Sequence
from dataclasses import replace

from ..runtime.errors import InputError
from .columns import read_features, settle_header
from .dataset import Dataset, Request
from .edges import read_edges
from .excel import Sheet
from .label_files import shared_column
from .sources import Source
from .table import Table
from .text import TextTable
from .typed import JsonTable, ParquetTable


def open_table(source: Source, request: Request, of_labels: bool = False) -> Table:
    if of_labels:  # the options of spelling are the data's
        request = Request(request.label_column, request.id_column, encoding=request.encoding)
    if source.kind == "text":
        return TextTable(source, request, of_labels)
    if source.kind == "parquet":
        return ParquetTable(source.name, source.path)
    if source.kind == "jsonl":
        return JsonTable(source, request.encoding)
    if source.kind == "xlsx":
        return Sheet(source, request)
    raise InputError(f"{source.name} must be a table: CSV, xlsx, Parquet or JSON Lines.")


def read_table(
    source: Source, request: Request, label_tables: Sequence[tuple[Table, Request]], need_ids: bool
) -> Dataset:
    table = open_table(source, request)
    if request.edges:
        return replace(read_edges(table, request), kind="edges")
    settle_header(table, request)
    shared = [shared_column(labels, table.names, own) for labels, own in label_tables]
    return read_features(table, request, need_ids, [name for name in shared if name])
