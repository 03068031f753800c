"""Labels from a second file, joined by id or else by position."""

import csv
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.npz import read_npy
from .columns import Table, find_columns
from .dataset import Dataset, Request, loosely, some
from .numbers import is_number
from .records import RecordTable
from .sources import Source, open_source, with_lines, with_table
from .writing import as_inert_text

_LABEL_NAMES = ("label", "labels", "class", "y", "target", "category")


def read_label_file(name: str, data: Dataset, request: Request) -> Any:
    """One cell for each row of `data`."""
    own = Request(request.label_column, request.id_column, encoding=request.encoding)
    with open_source(name) as source:
        if source.kind == "npy":
            return read_npy(source.path)
        if source.kind == "text" and (cells := with_lines(source, own, _single_column)):
            return _by_position(cells, source, data)
        return with_table(source, own, lambda table: _join(table, source, data, own))


def has_column(name: str, request: Request, column: str) -> bool:
    """Whether to look for `column` in the label file: in any but a sheet of ours."""
    if name == "-" or not Path(name).is_file():
        return True  # it cannot be read twice

    def names(table: Table) -> set[str]:
        return set(map(loosely, table.first_row if isinstance(table, RecordTable) else table.names))

    with open_source(name) as source:
        if source.kind == "npy":
            return True
        found = with_table(source, Request(column, encoding=request.encoding), names)
    return loosely(column) in found or not {"id", "label"} <= found


def overlaid(layers: list[Any], marker: str, notes: list[str]) -> Any:
    """The cells of several files. Where two label one row, the later counts, as a correction."""
    if len(layers) == 1:
        return layers[0]
    if any(isinstance(layer, np.ndarray) for layer in layers):
        raise InputError("A .npy file of labels cannot be combined with others. Use CSV files.")
    cells, corrections = list(layers[0]), 0
    for layer in layers[1:]:
        for row, cell in enumerate(layer):
            if cell.strip() not in ("", marker):
                corrections += cells[row].strip() not in ("", marker, cell.strip())
                cells[row] = cell
    if corrections:
        notes.append(f"{corrections:,} labels were changed by a later file")
    return cells


def mentioned_cells(name: str, request: Request) -> set[str]:
    """Everything in the file that could be an id."""
    own = Request(encoding=request.encoding)

    def cells(table: Table) -> set[str]:
        columns = table.read([], list(range(len(table.names))))[1] if table.names[1:] else []
        return {cell.strip() for column in columns for cell in column}

    with open_source(name) as source:
        if source.kind != "npy" and (found := with_table(source, own, cells)):
            return found
    raise InputError(f"On a cluster, {name} needs two columns: id, or row number, and label.")


def _single_column(lines: Iterator[str]) -> list[str] | None:
    """The lines, if each is one cell: here an empty line is an unlabelled row."""
    lines_seen = []
    for line in lines:
        if not line.startswith('"') and any(mark in line for mark in ",;\t|"):
            return None
        lines_seen.append(line)
    rows = list(csv.reader(lines_seen))
    spaced = all(len(line.split()) == 2 and '"' not in line for line in lines_seen)
    distinct = len({line.split()[0] for line in lines_seen if line.strip()}) == len(lines_seen)
    if any(len(row) > 1 for row in rows) or (spaced and distinct):
        return None
    return ["".join(row) for row in rows]


def _by_position(cells: list[str], source: Source, data: Dataset) -> list[str]:
    n_rows = data.X.shape[0]
    named = loosely(cells[0]) in _LABEL_NAMES and cells[0] not in cells[1:]
    if named or (len(cells) == n_rows + 1 and cells[0] not in cells[1:] and cells[-1].strip()):
        cells = cells[1:]
    if len(cells) < n_rows or any(map(str.strip, cells[n_rows:])) or data.is_graph and data.ids:
        raise InputError(
            f"{source.name} has one column of {len(cells):,} labels for {n_rows:,} rows. Give it "
            "two columns, id and label; or, for features, one line for each row."
        )
    return cells[:n_rows]


def _join(table: Table, source: Source, data: Dataset, request: Request) -> list[str]:
    ids = (
        [name.strip() for name in data.ids] if data.ids else list(map(str, range(data.X.shape[0])))
    )
    row_of = {name: row for row, name in enumerate(ids)}
    if isinstance(table, RecordTable):
        first = table.first_row[0]
        if first not in row_of and not is_number(first) and not set(table.first_row) & set(row_of):
            table.take_header()
    if len(table.names) == 1:
        return _by_position(table.read([], [0])[1][0], source, data)
    keys, values = table.read([], _id_and_label(table, request))[1]
    if len(row_of) < len(ids):
        twice = (name for name, count in Counter(ids).items() if count > 1)
        raise InputError(f"Labels cannot be joined, because these ids repeat: {some(twice)}.")
    # Our own sheets have an apostrophe before an id that a spreadsheet would run.
    row_of = {as_inert_text(name): row for name, row in row_of.items()} | row_of
    cells, strays, repeats = [""] * len(ids), [], 0
    for key, value in zip(map(str.strip, keys), values):
        if key not in row_of:
            strays.append(key)
        elif value.strip():
            if (earlier := cells[row_of[key]]) and earlier != value:
                raise InputError(
                    f"{source.name} labels {key!r} as both {earlier!r} and {value!r}. Keep one."
                )
            cells[row_of[key]], repeats = value, repeats + bool(earlier)
    if len(strays) == len(keys):
        raise InputError(
            f"No id in {source.name} ({some(keys, 3)}) is among the rows' ids ({some(ids, 3)}). "
            "Name the id column with --id-column, and spell the ids alike."
        )
    if strays:
        data.notes.append(
            f"{len(strays):,} ids in {source.name} are not in the data: {some(strays, 5)}"
        )
    if repeats:
        data.notes.append(f"{repeats:,} labels in {source.name} are repeated")
    return cells


def _id_and_label(table: Table, request: Request) -> list[int]:
    plain = list(map(loosely, table.names))

    def named(*names: str | None) -> int | None:
        return next((plain.index(loosely(n)) for n in names if n and loosely(n) in plain), None)

    key, label = named(request.id_column, "id"), named(*_LABEL_NAMES)
    if request.label_column:
        (label,) = find_columns(table.names, [request.label_column], table.source)
    rest = [place for place in range(len(plain)) if place not in (key, label)]
    missing = [key, label].count(None)
    if len(rest) > missing:
        rest = [place for place in rest if place not in table.index_columns]
    if missing and len(rest) != missing:
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Say which hold the id and the "
            "label, with --id-column and --label-column."
        )
    return [rest.pop(0) if place is None else place for place in (key, label)]
