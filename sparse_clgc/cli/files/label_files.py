"""Read a file of labels: its labels, and the ids by which they meet the rows."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.spelling import canonical
from .dataset import Dataset, Request, loosely
from .header import settle_label_header, without_header
from .numbers import as_text
from .own_tables import given_cells, is_ours
from .roles import are_swapped, compared_names, roles_in_labels, warn_of_captions
from .table import Grid, Table, as_ids
from .writing import as_written


@dataclass(frozen=True)
class LabelFile:
    """The cells of a file of labels, before they are joined to the rows."""

    source: str
    cells: list[str]
    keys: list[str] | None = None  # what may be each cell's id, as `canonical` spells it
    key_name: str | None = None  # if a name says that `keys` are ids
    is_ours: bool = False  # a sheet or a result, whose row numbers are known to count from 0
    others: dict[str, Any] = field(default_factory=dict)  # by loose name; read if the data has them


def read_label_file(
    table: Table, request: Request, ids: Container[str], data: Dataset, shared: str | None
) -> LabelFile:
    """Read the labels for `data`, whose rows have `ids`. `request.label_column` is this file's."""
    n_rows = data.X.shape[0]
    if len(table.names) == 1:
        return LabelFile(table.source, _read_single_column(table, request, n_rows))
    settle_label_header(table, request, ids, shared)
    roles = roles_in_labels(table, request, shared)
    assert roles.labels is not None
    if isinstance(table, Grid):
        table.keeps_blank_rows = False
    key_place = roles.spare[0] if roles.ids is None else roles.ids
    further = compared_names(table, roles)
    compared = [further[name] for name in map(loosely, data.compared) if name in further]
    places = [roles.labels, key_place, *roles.verdicts, *compared]
    columns = dict(zip(places, table.whole(places)[1]))

    verdicts = {loosely(table.names[place]): as_text(columns[place]) for place in roles.verdicts}
    cells = given_cells(as_text(columns[roles.labels]), verdicts, table.source, table.notes)
    keys = list(map(canonical, as_ids(columns[key_place])))
    if not request.label_column and are_swapped(table, roles, keys, cells, ids):
        cells, keys = keys, list(map(canonical, cells))
    if roles.ids is None and len(cells) != n_rows:
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Name the one that "
            "identifies a row with --id-column."
        )
    warn_of_captions(table, roles, cells, request)
    ours = roles.id_name == "id" and is_ours(list(map(loosely, table.names)))
    if isinstance(table, Grid):  # in text, we put an apostrophe before what a spreadsheet would run
        cells = list(map(as_written, cells))
        keys = [key if key in ids and not ours else canonical(as_written(key)) for key in keys]
    others = {name: columns.get(place) for name, place in further.items()}
    return LabelFile(table.source, cells, keys, roles.id_name, ours, others)


def _read_single_column(table: Table, request: Request, n_rows: int) -> list[str]:
    if not isinstance(table, Grid):
        return as_text(table.whole([0])[1][0])
    table.keeps_blank_rows = True  # here, a blank line is an unlabelled row
    return without_header(table, as_text(table.whole([0])[1][0]), request, n_rows)
