"""Which columns of a table are the id, the label and the features."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..preparation.notation import NUMBERS_A_SLIP, is_missing, is_number
from ..runtime.arrays import Array
from ..runtime.messages import InputError, some
from .dataset import Dataset, Request, loosely, whole_columns
from .edges import read_edges
from .excel import Sheet
from .label_cells import find_verdicts, without_overruled
from .label_files import shared_column
from .numbers import BadCell, as_numpy, as_text, is_text, is_vector, spelt
from .opening import InputFile
from .table import Grid, RawCells, Table, as_ids
from .text import TextTable
from .typed import JsonTable, ParquetTable

_FEWEST_COUNTED = 10  # rows, below which a column may count or sum them by chance
_MOST_COMPARED = 8  # columns, which stay in memory to test a join


def settle_header(table: Table, request: Request) -> None:
    if not isinstance(table, Grid):
        return
    headed = table.seems_headed() if request.header is None else request.header
    if headed is None and any(map(is_number, table.first_row)):
        raise table.refuse_unclear_header()
    if headed is False:
        table.notes.append("no header was found, so columns go by number (see --header)")
    else:
        table.take_header()


def read_features(
    table: Table, request: Request, need_ids: bool, shared: Sequence[str] = ()
) -> Dataset:
    """`shared` are the columns on which files of labels are joined."""
    texts = table.find(request.text_columns)
    chosen = table.find(whole_columns(request.fitted or [], table.names) or request.columns)
    excluded, shown, keys = map(table.find, (request.exclude, request.show, list(shared)))
    named = {"ids": request.id_column, "labels": request.label_column}
    named["groups"] = request.group_column
    plain = list(map(loosely, table.names))
    offered = {name for place, name in enumerate(plain) if place not in excluded}
    if request.labels_elsewhere and loosely(request.label_column or "") not in offered:
        del named["labels"]
    roles = {role: table.find([name])[0] for role, name in named.items() if name}
    if clash := [table.names[place] for place in chosen + texts if place in roles.values()]:
        raise InputError(f"The column {some(clash)} cannot be a feature and an id, label or group.")
    called_id = [place for place, name in enumerate(plain) if name == "id"]
    if "ids" not in roles:
        indexes = [c for c in table.index_columns if _names_rows(table.sample(c), need_ids)]
        taken = {*roles.values(), *excluded, *chosen, *texts}
        if free := [place for place in called_id + keys + indexes if place not in taken]:
            roles["ids"] = free[0]
            name = table.names[free[0]]
            table.notes.append(
                f"ids are from the {f'column {name!r}' if name else 'unnamed column'}"
            )
    taken = {*roles.values(), *excluded, *keys, *texts}
    if request.prepare is not True and not request.shows_features:
        taken |= {place for place in shown if not _holds_numbers(table.sample(place))}
    aside = {*table.index_columns, *called_id, *table.find(table.partitions)} - taken
    features = [place for place in chosen if place not in excluded + texts]
    if not chosen and not request.features and (request.prepare is True or not texts):
        features = [c for c in range(len(table.names)) if c not in taken and c not in aside]
        if aside:
            listed = some(table.names[place] for place in sorted(aside))
            table.notes.append(f"left out as an index or unnamed: {listed}")
    table.find([table.names[place] for place in features])  # predict matches by name: no repeats
    if not (features or texts or request.features or request.links):
        raise InputError(
            f"{table.source} has no feature columns, only {some(table.names)}. "
            "If it is an edge list, pass --edges."
        )
    if need_ids and "ids" not in roles:  # any of these could be what the labels call an id
        unused = set(range(len(table.names))) - {*features, *roles.values(), *texts}
        keys = sorted({*keys, *sorted(unused)[:20]})
    common = set(map(loosely, request.compared))
    compared = [c for c, name in enumerate(plain) if name in common and c != roles.get("labels")]
    compared = sorted(compared, key=features.__contains__)[:_MOST_COMPARED]
    verdicts = find_verdicts(plain, roles.get("labels"))
    others = [*roles.values(), *shown, *keys, *compared, *verdicts]
    data, cells = _read_cells(table, features, texts, others, request)
    column = dict(zip(others, cells))
    for role, place in roles.items():
        setattr(data, role, as_ids(column[place]) if role == "ids" else _shared(column[place]))
    for place in verdicts:
        data.labels = without_overruled(
            data.labels, _shared(column[place]), table.source, data.notes
        )
    data.compared = {table.names[place]: column[place] for place in compared}
    data.shown = {table.names[place]: as_text(column[place]) for place in shown}
    data.keys = {table.names[place]: as_text(column[place]) for place in keys}
    data.is_indexed = roles.get("ids") in set(table.index_columns) - set(called_id)
    data.kind = "partitions" if table.partitions else ""
    _set_counters_aside(data, leave_out=not chosen, keep_keys=need_ids and not data.ids)
    return data


def _shared(column: Any) -> list[str]:
    """Equal cells as one object, since a million labels have a few spellings."""
    if not is_text(column):
        return as_text(column)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return np.array(as_text(encoded.dictionary), object)[as_numpy(encoded.indices)].tolist()


def _holds_numbers(cells: list[str]) -> bool:
    return all(is_vector(cell) or all(map(is_number, cell.split("|"))) for cell in cells)


def _names_rows(cells: list[str], need_ids: bool) -> bool:
    """An index of numbers is seldom meant as ids, unless something refers to the rows."""
    is_named = not _holds_numbers(cells) and len(set(cells)) == len(cells)
    return all(map(str.strip, cells)) and (need_ids or is_named)


def _read_cells(
    table: Table, features: list[int], texts: list[int], others: list[int], request: Request
) -> tuple[Dataset, list[Any]]:
    """Complete numbers go straight into one array, which is much faster."""
    if request.prepare is not True and not texts:
        try:
            X, names, cells = table.read(features, others, at_once=not request.prepare)
        except RawCells:
            if not request.prepare:
                raise
        else:
            _refuse_totals([X], table.source)
            return Dataset(X, feature_names=names, notes=table.notes), cells
    table.numeric = set()
    return _read_raw(table, features, texts, others, request)


def _read_raw(
    table: Table, features: list[int], texts: list[int], others: list[int], request: Request
) -> tuple[Dataset, list[Any]]:
    used = features + texts
    places, cells = table.whole(used + others, 1 + max(used))
    table.numbers.settle(cells[: len(features)])
    raw = {}
    for place, column in zip(used, cells):
        try:
            raw[table.names[place]] = _as_raw(table, column, place in texts, request)
        except BadCell as bad:
            cure = " Correct it, or leave the column out with --exclude." * bad.can_be_prepared
            raise InputError(f"{table.where(places[bad.row], place)}: {bad}{cure}") from None
    _refuse_totals([x for x in raw.values() if x.dtype.kind == "f"], table.source)
    return Dataset(np.empty((len(places), 0)), notes=table.notes, raw=raw), cells[len(used) :]


def _as_raw(table: Table, column: Any, as_words: bool, request: Request) -> Array:
    """Numbers with NaN, vectors, or text."""
    step = max(1, len(column) // 1000)
    cells = set(as_text(column.take(np.arange(0, len(column), step)))) if is_text(column) else ()
    present = [cell for cell in cells if not is_missing(cell)]
    n_words = sum(not is_number(cell) and not is_vector(cell) for cell in present)
    is_numeric = n_words <= len(present) / NUMBERS_A_SLIP
    if not as_words and (is_numeric or request.fitted or not request.prepare):
        try:
            values = table.numbers.convert(column.combine_chunks(), blanks=bool(request.prepare))
            return values[:, 0] if values.shape[1] == 1 else values
        except BadCell as bad:
            is_strict = len(present) >= NUMBERS_A_SLIP or request.fitted or not request.prepare
            if is_strict or not bad.can_be_prepared:
                raise
    return np.array(_shared(column), object)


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
    """A column that only counts the rows is an index under another name."""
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


def open_table(source: InputFile, request: Request, of_labels: bool = False) -> Table:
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
    source: InputFile,
    request: Request,
    label_tables: Sequence[tuple[Table, Request]],
    need_ids: bool,
) -> Dataset:
    table = open_table(source, request)
    if request.edges:
        return replace(read_edges(table, request), kind="edges")
    settle_header(table, request)
    shared = [shared_column(labels, table.names, own) for labels, own in label_tables]
    return read_features(table, request, need_ids, [name for name in shared if name])
