"""Read a file of labels: its labels, and the ids by which they meet the rows."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.spelling import canonical
from .dataset import Dataset, Request, loosely
from .digests import read_digests
from .header import settle_label_header, without_header
from .numbers import as_text
from .own_tables import given_cells, is_ours, is_result
from .roles import are_swapped, compared_names, roles_in_labels, warn_of_captions
from .table import Grid, Table, as_ids
from .writing import as_written
from .written_guesses import check_guesses_kept


@dataclass(frozen=True)
class LabelFile:
    """The cells of a file of labels, before they are joined to the rows."""

    source: str
    cells: list[str]
    keys: list[str] | None = None  # what may be each cell's id, as `canonical` spells it
    key_name: str | None = None  # set if the column's name says that `keys` are ids
    is_ours: bool = False  # a sheet or a result, whose row numbers are known to count from 0
    others: dict[str, Any] = field(default_factory=dict)  # further columns, which test the join
    digests: list[int | None] = field(default_factory=list)  # empty if the file has none
    is_confirmed: bool = False  # digests have shown that `keys` are the data's ids
    is_result: bool = False  # the output of an earlier run

    def name_of(self, place: int) -> str:
        """Return the id of the cell at this place, or else the place, for a message."""
        return self.keys[place] if self.keys else str(place)


def read_label_file(
    table: Table, request: Request, ids: Container[str], data: Dataset, shared: str | None
) -> LabelFile:
    """Read the labels for `data`, whose rows have `ids`. `request.label_column` is this file's."""
    n_rows = data.X.shape[0]
    if len(table.names) == 1:
        return LabelFile(table.source, request.rename(_read_single_column(table, request, n_rows)))
    settle_label_header(table, request, ids, shared)
    roles = roles_in_labels(table, request, shared)
    assert roles.labels is not None
    if isinstance(table, Grid):
        table.keeps_blank_rows = False
    plain = list(map(loosely, table.names))
    key_places = roles.spare[:1] if roles.ids is None else [roles.ids]
    digest_places = [plain.index("digest")] if "digest" in plain else []
    further = compared_names(table, roles)
    compared = [further[name] for name in map(loosely, data.compared) if name in further]
    places = [roles.labels, *key_places, *digest_places, *roles.verdicts, *compared]
    columns = dict(zip(places, table.whole(places)[1]))

    keys = [canonical(key) for place in key_places for key in as_ids(columns[place])]
    digests = [x for place in digest_places for x in read_digests(as_text(columns[place]))]
    digests = digests if any(digest is not None for digest in digests) else []
    verdicts = {plain[place]: as_text(columns[place]) for place in roles.verdicts}
    cells = given_cells(as_text(columns[roles.labels]), verdicts, table.source, table.notes, keys)
    if digests and {"status", "guess", "confidence"} <= verdicts.keys():
        check_guesses_kept(table.source, digests, verdicts, keys or [*map(str, range(len(cells)))])
    if keys and not request.label_column and are_swapped(table, roles, keys, cells, ids):
        cells, keys = keys, list(map(canonical, cells))
    if roles.ids is None and len(cells) != n_rows and not digests:
        raise InputError(
            f"{table.source} has the columns {some(table.names)}. Name the one that "
            "identifies a row with --id-column."
        )
    warn_of_captions(table, roles, cells, request)
    ours = roles.id_name == "id" and is_ours(plain)
    if isinstance(table, Grid):  # in text, we put an apostrophe before what a spreadsheet would run
        cells = list(map(as_written, cells))
        keys = [key if key in ids and not ours else canonical(as_written(key)) for key in keys]
    others = {name: columns.get(place) for name, place in further.items()}
    return LabelFile(
        table.source,
        request.rename(cells),
        keys or None,
        roles.id_name,
        ours,
        others,
        digests,
        is_result=is_result(verdicts),
    )


def _read_single_column(table: Table, request: Request, n_rows: int) -> list[str]:
    if not isinstance(table, Grid):
        return as_text(table.whole([0])[1][0])
    table.keeps_blank_rows = True  # here, a blank line is an unlabelled row
    return without_header(table, as_text(table.whole([0])[1][0]), request, n_rows)
