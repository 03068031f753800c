"""Read a table of features, column by column as `roles.py` assigns them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.preparation.notation import is_column_of_numbers, is_missing
from .dataset import Dataset, RawCells, Request, loosely
from .footers import without_footer
from .numbers import BadCell, as_numpy, as_text, is_text, spelt
from .own_tables import given_cells
from .roles import Roles, roles_in_data
from .table import Table, as_ids

_FEWEST_COUNTED = 10  # with fewer rows, a column may count or sum them by chance
_SAMPLED_CELLS = 5000  # so many cells of a column tell numbers from categories


def read_features(
    table: Table, request: Request, need_ids: bool, shared: Sequence[str] = ()
) -> Dataset:
    """Read the rows to label. `shared` are the columns on which files of labels are joined."""
    roles = roles_in_data(table, request, need_ids, shared)
    data, cells = _read_cells(table, roles, request)
    columns = dict(zip(roles.others, cells))
    if roles.ids is not None:
        data.ids = as_ids(columns[roles.ids])
        data.is_indexed = (
            roles.ids in table.index_columns and loosely(table.names[roles.ids]) != "id"
        )
    if roles.groups is not None:
        data.groups = _interned(columns[roles.groups])
    if roles.labels is not None:
        verdicts = {loosely(table.names[at]): _interned(columns[at]) for at in roles.verdicts}
        labels = _interned(columns[roles.labels])
        data.labels = given_cells(labels, verdicts, table.source, data.notes, data.ids)
    data.compared = {table.names[place]: columns[place] for place in roles.compared}
    data.shown = {table.names[place]: as_text(columns[place]) for place in roles.shown}
    data.keys = {table.names[place]: as_text(columns[place]) for place in roles.keys}
    data.kind = "partitions" if table.partitions else ""
    is_chosen = bool(request.fitted or request.columns)
    _set_counters_aside(data, leave_out=not is_chosen, keep_keys=need_ids and not data.ids)
    return data


def _interned(column: Any) -> list[str]:
    """Return the cells as text. Equal cells share one object, which saves much memory."""
    if not is_text(column):
        return as_text(column)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return np.array(as_text(encoded.dictionary), object)[as_numpy(encoded.indices)].tolist()


def _read_cells(table: Table, roles: Roles, request: Request) -> tuple[Dataset, list[Any]]:
    """Read the features, and `roles.others`. Complete numbers take a much faster way."""
    if request.prepare is not True and not roles.texts:
        try:
            X, names, cells = table.read(roles.features, roles.others, at_once=not request.prepare)
        except RawCells:
            if not request.prepare:
                raise
        else:
            _refuse_totals([X], table.source)
            return Dataset(X, feature_names=names, notes=table.notes), cells
    table.numeric = set()
    return _read_raw(table, roles, request)


def _read_raw(table: Table, roles: Roles, request: Request) -> tuple[Dataset, list[Any]]:
    used = roles.features + roles.texts
    lines, cells = table.whole(used + roles.others, 1 + max(used))
    if not request.links:  # a node needs no features
        lines, cells = without_footer(table, roles, lines, cells)
    table.numbers.settle(cells[: len(roles.features)])
    raw = {}
    for place, column in zip(used, cells):
        try:
            raw[table.names[place]] = _as_raw(table, column, place in roles.texts, request)
        except BadCell as bad:
            cure = " Correct it, or leave the column out with --exclude." * bad.can_be_prepared
            raise InputError(f"{table.where(lines[bad.row], place)}: {bad}{cure}") from None
    _refuse_totals([x for x in raw.values() if x.dtype.kind == "f"], table.source)
    others = cells[len(used) :]
    if len(raw) > 1 and (row := _find_empty_row(raw, dict(zip(roles.others, others)), roles)) >= 0:
        raise InputError(
            f"{table.where(lines[row])} has no id and no value. If it holds units or a rule, "
            "remove it; if it is a row to label, give it an id."
        )
    return Dataset(np.empty((len(lines), 0)), notes=table.notes, raw=raw), others


def _as_raw(table: Table, column: Any, as_words: bool, request: Request) -> Array:
    """Return a column as numbers with NaN, as vectors, or as text."""
    if not as_words and (request.fitted or not request.prepare or _holds_numbers(column)):
        try:
            values = table.numbers.convert(column.combine_chunks(), blanks=bool(request.prepare))
            return values[:, 0] if values.shape[1] == 1 else values
        except BadCell as bad:
            # A typed column that holds no numbers, such as dates, is prepared from its text.
            if is_text(column) or request.fitted or not request.prepare or not bad.can_be_prepared:
                raise
    return np.array(_interned(column), object)


def _holds_numbers(column: Any) -> bool:
    if not is_text(column):
        return True
    sample = column.take(np.arange(0, len(column), 1 + len(column) // _SAMPLED_CELLS))
    return is_column_of_numbers(Counter(as_text(sample)))


def _find_empty_row(raw: dict[str, Array], others: dict[int, Any], roles: Roles) -> int:
    """Find a row with neither an id nor a value, or return -1.

    In a table without ids only the first row counts, which is where units stand.
    """
    rows = [0]
    if roles.ids is not None:
        rows = [row for row, name in enumerate(as_text(others[roles.ids])) if is_missing(name)]
    for row in rows:
        if all(is_missing(spelt(cells[row])) for cells in raw.values() if cells.ndim == 1):
            return row if all(cells.ndim == 1 for cells in raw.values()) else -1
    return -1


def _refuse_totals(columns: list[Array], source: str) -> None:
    if not columns or len(columns[0]) < _FEWEST_COUNTED:
        return
    tail = np.column_stack([x[-10:] for x in columns])
    if not (np.abs(tail[-1]) > 3 * np.fmax.reduce(np.abs(tail[:-1]))).any():
        return
    sums = np.hstack([np.nansum(x[:-1], axis=0, dtype=np.float64) for x in columns])
    if (np.isclose(tail[-1], sums, 1e-3) | np.isnan(tail[-1])).all():
        raise InputError(f"The last row of {source} is the total of the others. Remove it.")


def _set_counters_aside(data: Dataset, leave_out: bool, keep_keys: bool) -> None:
    """Take out of the features any column that only counts the rows, as an index does."""
    names = data.feature_names or []
    columns = dict(zip(names, data.X.T)) | data.raw
    counters = []
    for name, values in columns.items():
        if values.dtype.kind != "f" or values.ndim != 1 or len(values) < 3:
            continue
        head = values[:200]
        if (np.diff(head) == 1).all() and (np.diff(values) == 1).all():
            counters += [name] if len(values) >= _FEWEST_COUNTED else []
        elif (head % 1).any() or len(set(head.tolist())) < max(len(head), _FEWEST_COUNTED):
            continue
        if keep_keys:
            data.keys[name] = list(map(spelt, values.tolist()))
    if leave_out and 0 < len(counters) < len(columns):
        data.notes.append(f"left out as a row counter: {some(counters)}")
        data.raw = {name: values for name, values in data.raw.items() if name not in counters}
        if names:
            data.feature_names = [name for name in names if name not in counters]
            data.X = data.X[:, [name not in counters for name in names]]
