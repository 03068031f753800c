"""A file of labels: its header, and which of its columns hold the labels and the ids."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..runtime.messages import InputError, some
from .dataset import Dataset, Request, loosely
from .label_cells import find_verdicts, without_overruled
from .numbers import as_text
from .table import Grid, Table, as_ids
from .writing import as_written

LABEL_NAMES = ("label", "labels", "class", "y", "target", "category")
_OUR_COLUMNS = {"confidence", "proposed", "status", "guess", "runnerup", "given", "doubt"}


@dataclass(frozen=True)
class LabelFile:
    source: str
    cells: list[str]
    keys: list[str] | None = None  # what may be each cell's id
    key_name: str | None = None  # if a name says that `keys` are ids
    is_ours: bool = False  # a sheet or a result, whose row numbers are known to count from 0
    others: dict[str, Any] = field(default_factory=dict)  # by loose name; read if the data has them


def first_row(table: Table) -> list[str]:
    return table.first_row if isinstance(table, Grid) else table.names


def is_sheet(table: Table) -> bool:
    """Whether we wrote it for a person to fill in. Its other columns are then only shown."""
    found = set(map(loosely, first_row(table)))
    return {"id", "label"} <= found and not found.isdisjoint(("guess", "proposed"))


def has_column(table: Table, column: str, in_data: bool) -> bool:
    """Whether to look for the label column in the file, given whether the data has it."""
    found = set(map(loosely, first_row(table)))
    if in_data:
        return loosely(column) in found and not is_sheet(table)
    return loosely(column) in found or not {"id", "label"} <= found


def shared_column(table: Table, data_names: Sequence[str], request: Request) -> str | None:
    """The data's name for the file's id column, if both name it and the user has named none."""
    plain = list(map(loosely, first_row(table)))
    if len(plain) < 2 or {"id", loosely(request.id_column or "id")} & set(plain):
        return None
    label = _label_place(first_row(table), request)
    excluded = set(map(loosely, request.exclude or ()))
    own = {loosely(name): name for name in data_names if not name.isdigit()}
    places = [
        place
        for place, name in enumerate(plain)
        if name in own and place != label and (not place or name not in excluded)
        if name and not name.startswith(("unnamed", "indexlevel"))
    ]
    # With two columns, a label such as "a" in a first row that is no header must not count.
    if len(plain) == 2 and label is None and places == [1]:
        cells = table.sample(1)[isinstance(table, Grid) :]
        places = places if len(set(cells)) == len(cells) and plain[1] not in cells else []
        places = places if all(map(str.isdigit, cells)) or len(plain[1]) > 1 else []
    if len(places) > 1 and len(plain) > 2:
        raise InputError(
            f"{table.source} and the data share the columns {some(own[plain[p]] for p in places)}. "
            "Name the one that identifies a row with --id-column."
        )
    return own[plain[places[0]]] if places else None


def read_label_file(
    table: Table, request: Request, ids: Container[str], data: Dataset, shared: str | None
) -> LabelFile:
    """`request.label_column` is this file's."""
    n_rows = data.X.shape[0]
    if len(table.names) == 1:
        return LabelFile(table.source, _single_column(table, request, n_rows))
    if isinstance(table, Grid):
        headed = request.labels_header
        names = {"id", "label", loosely(shared or "id")}
        if (table.seems_headed(names, ids) if headed is None else headed) is not False:
            table.take_header()
    plain = list(map(loosely, table.names))
    key_name = next(
        (x for x in (request.id_column, "id", shared) if x and loosely(x) in plain), None
    )
    key = plain.index(loosely(key_name)) if key_name else None
    label = _label_place(table.names, request)
    if request.label_column:
        (label,) = table.find([request.label_column])
    rest = [place for place in range(len(plain)) if place not in (key, label)]
    if len(rest) > [key, label].count(None):
        rest = [place for place in rest if place not in table.index_columns] or rest
    if key is None and len(rest) == 1 + (label is None):
        key = rest.pop(0)
    if label is None and (key is None or len(rest) != 1):
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Say which hold the id and the "
            "label, with --id-column and --label-column."
        )
    if isinstance(table, Grid):
        table.keeps_blank_rows = False
    wanted = [rest[0] if label is None else label, rest[0] if key is None else key]
    verdicts = [] if is_sheet(table) else find_verdicts(plain, label)
    skipped = {plain[c] for c in (*wanted, *table.index_columns)} | {"id", *_OUR_COLUMNS}
    further = {loosely(as_written(x)): c for c, x in enumerate(plain) if x not in skipped}
    places = wanted + verdicts + [further[x] for x in map(loosely, data.compared) if x in further]
    columns = dict(zip(places, table.whole(places)[1]))
    cells, keys = as_text(columns[wanted[0]]), [str(x).strip() for x in as_ids(columns[wanted[1]])]
    for place in verdicts:
        cells = without_overruled(cells, as_text(columns[place]), table.source, table.notes)
    if label is None and key_name is None and _are_swapped(keys, cells, ids):
        cells, keys = keys, [name.strip() for name in cells]
    if key is None and len(cells) != n_rows:
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Name the one that "
            "identifies a row with --id-column."
        )
    is_ours = key_name == "id" and not {"confidence", "proposed", "status"}.isdisjoint(plain)
    if isinstance(table, Grid):  # in text, we put an apostrophe before what a spreadsheet would run
        cells = list(map(as_written, cells))
        keys = [x if x in ids and not is_ours else as_written(x).strip() for x in keys]
    others = {name: columns.get(place) for name, place in further.items()}
    return LabelFile(table.source, cells, keys, key_name, is_ours, others)


def _are_swapped(keys: list[str], cells: list[str], ids: Container[str]) -> bool:
    """Whether, of two columns without names, the first is the label and the second the id."""

    def are_known(column: list[str]) -> bool:
        return 2 * sum(cell.strip() in ids for cell in column) > len(column)

    if are_known(keys) or len(set(cells)) < len(cells):
        return False
    return are_known(cells) or len(set(keys)) < len(keys)


def _label_place(names: list[str], request: Request) -> int | None:
    plain = list(map(loosely, names))
    wanted = [loosely(request.label_column)] if request.label_column else LABEL_NAMES
    return next((plain.index(name) for name in wanted if name in plain), None)


def _single_column(table: Table, request: Request, n_rows: int) -> list[str]:
    """Here a blank line is an unlabelled row, and the number of rows can settle the header."""
    if not isinstance(table, Grid):
        return as_text(table.whole([0])[1][0])
    table.keeps_blank_rows = True
    cells = as_text(table.whole([0])[1][0])
    last = max(row for row, cell in enumerate(cells) if cell.strip())
    if table.spare_rows is not None:
        lengths = range(len(cells) - table.spare_rows, len(cells) + 1)
    else:  # a worksheet does not keep the blank rows at its end
        has_gaps = not all(map(str.strip, cells[:last]))
        lengths = range(last + 1, max(len(cells), n_rows + 1 if has_gaps else 0) + 1)
    headed = request.labels_header
    if headed is None and cells[0] == "0" and n_rows + 1 == len(cells) == lengths[0]:
        headed = True  # pandas' name for a column without one
    if headed is None and cells[0].strip() and cells[0] not in cells[1:]:
        headed = table.seems_headed(LABEL_NAMES)
        if headed is None and n_rows + 1 in lengths:
            if n_rows in lengths and (table.spare_rows is not None or len(cells) != n_rows + 1):
                raise table.refuse_unclear_header("labels_header")
            headed = True
    start = int(bool(headed))
    return (cells + [""] * n_rows)[start:][:n_rows] if n_rows + start in lengths else cells[start:]
