"""How labels, and features from another file, meet the rows.

An id that both sides have wins, and then the digest of a row. Row numbers and positions serve only
when nothing speaks against them.
"""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ...core.runtime.errors import InputError, option, warn
from ...inputs.messages import some
from ...inputs.preparation.notation import parse
from ...inputs.spelling import canonical, is_plain_integer, outline
from ...inputs.unknown import is_unknown
from .dataset import Dataset, Request, loosely
from .label_files import LabelFile, read_label_file
from .moved_rows import are_in_place, check_rewritten, join_by_digest, no_row_found
from .numbers import as_text, spelt
from .own_tables import names_new_classes
from .roles import shared_column
from .table import Table
from .writing import as_written

# A labelling tool's export has these columns, beside an `id` that numbers its tasks.
_TOOL_COLUMNS = {"annotationid", "leadtime"}
_MOST_ROWS = 2000
_ROUNDED = re.compile(r"(?i)\d([.,]\d+)?e\+\d+").fullmatch
# A spreadsheet respells dates, times, amounts and long numbers beyond recognition.
_RESPELT = re.compile(r"\d[-/:]\d|\d\.\d+\.\d|\d[-/ ][A-Za-z]{3}\b|\d ?%|\dE\+\d|^#[A-Z#]")


def row_of_id(data: Dataset, shared: str | None = None) -> dict[str, int]:
    """Return the row of each id, as `canonical` spells it."""
    ids = data.keys[shared] if shared else data.ids or range(data.X.shape[0])
    return {canonical(name): row for row, name in enumerate(ids)}


def join_labels(data: Dataset, table: Table, request: Request, add_nodes: bool) -> list[str]:
    """Return a label for each row of `data`.

    With `add_nodes`, a graph gains the ids that it lacks.
    """
    shared = shared_column(table, list(data.keys), request)
    row_of = row_of_id(data, shared) if table.names[1:] else {}
    file = read_label_file(table, request, row_of, data, shared)
    data.notes += table.notes
    if names_new_classes(list(map(loosely, table.names))):
        data.new_classes.update(cell.strip() for cell in file.cells if cell.strip())
    cells = None
    if file.digests and data.digests is not None:
        rows = [row_of.get(key, -1) for key in file.keys or [""] * len(file.cells)]
        if shared or (file.key_name and _has_lasting_ids(data, request)):
            check_rewritten(file, rows, data)
            if any(are_in_place(file, rows, data)):
                # The digests bear the ids out, so a shown cell that differs was merely rewritten.
                file = replace(file, others={}, is_confirmed=True)
        elif (cells := join_by_digest(file, rows, data)) is None:
            if request.count_from is None:
                raise no_row_found(file)
            check_rewritten(file, rows, data)
    if cells is None:
        cells = _join_by_keys(file, data, request, row_of, shared, add_nodes)
    if file.is_result and isinstance(data.labels, list):
        _warn_of_contradictions(file.source, cells, data, request.marker)
    return cells


def _has_lasting_ids(data: Dataset, request: Request) -> bool:
    """Tell whether the data's ids stay with their rows, as row numbers and a reset index do not."""
    if not data.ids or data.is_numbered or request.count_from is not None:
        return False
    are_numbers = all(is_plain_integer(str(name)) for name in data.ids)
    return bool(request.id_column) or not (are_numbers and data.is_indexed)


def _warn_of_contradictions(source: str, cells: list[str], data: Dataset, marker: str) -> None:
    """Warn where an earlier output overrules the data's own label, which may be the newer one."""

    def meaning(cell: str) -> Any:
        number = parse(cell, ".")
        return f"{number:.12g}" if number == number else set(map(canonical, cell.split("|")))

    clashes = [
        f"row {data.ids[row] if data.ids else row} is {own!r} in the data and {cell!r} there"
        for row, (own, cell) in enumerate(zip(data.labels, cells))
        if own and cell and own != cell and meaning(own) != meaning(cell)
        if not is_unknown(own, marker) and not is_unknown(cell, marker)
    ]
    if clashes:
        warn(
            f"{len(clashes):,} labels in {source} overrule the data's own: "
            f"{'; '.join(clashes[:5])}. If they are out of date, delete them from {source}."
        )


def _join_by_keys(
    file: LabelFile,
    data: Dataset,
    request: Request,
    row_of: dict[str, int],
    shared: str | None,
    add_nodes: bool,
) -> list[str]:
    """Join the labels by ids, row numbers or positions."""
    if file.keys is None:
        check_positions(file.source, len(file.cells), data)
        return file.cells
    if len(row_of) < data.X.shape[0]:
        _refuse_repeats(data.keys[shared] if shared else data.ids or [], file.keys)
    keys, is_settled = set(file.keys), shared or file.is_ours or request.count_from is not None
    if file.is_ours and not (file.is_confirmed or request.id_column) and request.count_from is None:
        _check_same_ids(file.source, file.keys, row_of, data)
    if not is_settled and (data.is_numbered or not data.ids):
        _check_no_other_ids(file.source, keys, data)
    if not is_settled and not data.ids:
        if keys.isdisjoint(row_of) and len(file.cells) == len(row_of) and not file.key_name:
            _check_not_shuffled(file.source, file.keys)
            check_positions(file.source, len(file.cells), data)
            check_agreement(file, list(range(len(file.cells))), data)
            data.notes.append(f"{file.source} shares no ids with the data, so rows go by position")
            return file.cells
        _check_row_numbers(file.source, keys, row_of, data)
    is_tested = check_agreement(file, [row_of.get(key, -1) for key in file.keys], data)
    if _TOOL_COLUMNS & set(file.others) and not (is_settled or is_tested or request.id_column):
        raise InputError(
            f"The ids in {file.source} look like a labelling tool's task numbers. Name a column "
            "that identifies a row in both files with --id-column, or pass --count-from."
        )
    _check_spelling(file.source, keys - row_of.keys(), row_of)
    if add_nodes and data.kind == "edges" and not keys.isdisjoint(row_of):
        _add_nodes(data, [key for key in dict.fromkeys(file.keys) if key and key not in row_of])
        row_of = row_of_id(data)
    return _by_id(file.source, file.keys, file.cells, row_of, data)


def _check_same_ids(source: str, keys: list[str], row_of: dict[str, int], data: Dataset) -> None:
    """Refuse a file of ours whose ids are not this run's.

    The run that wrote the file may have taken its ids from elsewhere than this one does.
    """
    if data.is_indexed or not data.ids:
        is_counted = len(keys) == len(row_of) and keys == list(map(str, range(len(keys))))
        if set(keys) - {"", *row_of} or (is_counted and keys != list(row_of)):
            raise InputError(
                f"{source} was written with other ids than the data has now. Name their column "
                "with --id-column, or pass --count-from 0 if they are row numbers."
            )


def _add_nodes(data: Dataset, names: list[str]) -> None:
    if names and data.ids:
        kind = type(data.ids[0]) if all(map(is_plain_integer, names)) else str
        data.ids = list(map(kind, data.ids + names))
        data.X.resize(len(data.ids), len(data.ids))
        data.notes.append(f"{len(names):,} nodes have no edge: {some(names, 5)}")


def _check_spelling(source: str, strays: set[str], row_of: dict[str, int]) -> None:
    """Refuse ids that a spreadsheet has altered, as 007 into 7. Their labels would be lost."""
    known = set(map(outline, row_of)) if strays else ()
    if odd := [name for name in strays if name and (outline(name) in known or _ROUNDED(name))]:
        raise InputError(
            f"The ids {some(sorted(odd), 3)} in {source} are not spelt as in the data. Spell them "
            "alike; in a spreadsheet, import that column as text."
        )


def check_positions(source: str, length: int, data: Dataset) -> None:
    """Refuse a file without ids, unless it can meet the rows by position."""
    n_rows = data.X.shape[0]
    if data.kind in ("partitions", "edges"):
        raise InputError(
            f"{source} has no ids, and the data's rows have no order of their own. Give it an id "
            "column, and name that with --id-column."
        )
    if length != n_rows:
        raise InputError(
            f"{source} has {length:,} rows and no ids, and the data has {n_rows:,}. Give it one "
            "row for each, or an id column (see also --labels-header)."
        )


def aligned(source: str, features: Dataset, data: Dataset) -> Any:
    """Return the rows of `features`, in the order of `data`."""
    if not (features.ids and data.ids):
        check_positions(source, features.X.shape[0], data)
        _check_not_shuffled(source, list(map(str, features.ids or ())))
        return features.X
    row_of, wanted = row_of_id(features), [canonical(name) for name in data.ids]
    if len(row_of) < len(features.ids):
        _refuse_repeats(features.ids, wanted)
    if lost := [name for name in wanted if name not in row_of]:
        raise InputError(f"{source} has no row for the ids {some(lost, 5)}. Add or remove them.")
    return features.X[[row_of[name] for name in wanted]]


def link_rows(source: str, edges: Dataset, data: Dataset, request: Request) -> Any:
    """Make W from an edge list among the rows of `data`.

    A row that it does not name has no edge.
    """
    row_of, nodes, n_rows = row_of_id(data), list(row_of_id(edges)), data.X.shape[0]
    if len(row_of) < n_rows:
        _refuse_repeats(data.ids or [], nodes)
    if not data.ids and request.count_from is None:
        _check_no_other_ids(source, set(nodes), data)
        _check_row_numbers(source, set(nodes), row_of, data)
        if nodes[0].isdecimal() and "0" not in nodes and str(n_rows - 1) not in nodes:
            raise InputError(
                f"The nodes in {source} may count the rows from 0 or 1. Pass --count-from."
            )
    strays = [name for name in nodes if name not in row_of]
    _check_spelling(source, set(strays), row_of)
    if 2 * len(strays) > len(nodes):
        raise InputError(
            f"Most nodes in {source} ({some(strays, 3)}) are not among the rows' ids "
            f"({some(row_of, 3)}). Name the id column with --id-column, and spell the ids alike."
        )
    data.notes += edges.notes
    if strays:
        data.notes.append(
            f"{len(strays):,} nodes in {source} have no row, so their edges are left out: "
            f"{some(strays, 5)}"
        )
    rows = np.array([row_of.get(name, -1) for name in nodes])
    kept = np.flatnonzero(rows >= 0)
    placing = sparse.csr_array((np.ones(len(kept)), (rows[kept], kept)), (n_rows, len(nodes)))
    return placing @ edges.X @ placing.T


def overlaid(layers: list[Any], marker: str, notes: list[str]) -> Any:
    """Combine the labels of several files. Where two label one row, the later one counts."""
    if len(layers) == 1:
        return layers[0]
    if any(isinstance(x, np.ndarray) and {x.shape} != {(len(y),) for y in layers} for x in layers):
        raise InputError("To be combined with others, an array must have one label for each row.")
    layers = [list(map(spelt, x.tolist())) if isinstance(x, np.ndarray) else x for x in layers]
    known = {cell for layer in layers for cell in set(layer) if not is_unknown(cell, marker)}
    # An earlier file did not know of the nodes that a later one added.
    cells, corrections = layers[0] + [""] * (len(layers[-1]) - len(layers[0])), 0
    for layer in layers[1:]:
        for row, cell in enumerate(layer):
            if cell in known:
                corrections += cells[row] in known and canonical(cells[row]) != canonical(cell)
                cells[row] = cell
    if corrections:
        notes.append(f"{corrections:,} labels were changed by a later file")
    return cells


def _refuse_repeats(ids: list[Any], wanted: list[str]) -> None:
    counts = Counter(canonical(name) for name in ids)
    if twice := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise InputError(f"The files cannot be joined, because these ids repeat: {some(twice)}.")


def _check_no_other_ids(source: str, keys: set[str], data: Dataset) -> None:
    for name, cells in data.keys.items():
        values = set(map(canonical, cells))
        is_row_number = cells == list(map(str, data.ids or range(len(cells))))
        if len(values) == len(cells) and 2 * len(keys & values) > len(keys) and not is_row_number:
            if "0" in keys and "0" not in values:
                continue
            raise InputError(
                f"The ids in {source} could be row numbers, or values of the column {name!r}. "
                f"Pass {option('id_column', name)}, or --count-from 0 if they are row numbers "
                "from 0."
            )


def _check_not_shuffled(source: str, keys: list[str]) -> None:
    numbers = [int(key) for key in keys if key.isdecimal()]
    if len(numbers) == len(set(keys)) == len(keys) and numbers != sorted(numbers):
        raise InputError(
            f"{source} has ids that are out of order, and the data has none to match them with. "
            "Name the data's id column with --id-column."
        )


def _check_row_numbers(source: str, keys: set[str], row_of: dict[str, int], data: Dataset) -> None:
    strays = set(filter(str.isdecimal, keys - row_of.keys()))
    if (strays and not keys.isdisjoint(row_of)) or data.kind == "partitions":
        raise InputError(
            f"The data has no ids, and those in {source} do not look like its row numbers, 0 to "
            f"{len(row_of) - 1:,}. Pass --count-from 1 or --count-from 0 if they are row "
            "numbers, or "
            "name the data's id column with --id-column."
        )
    if data.kind == "mtx" and "0" not in keys:
        raise InputError(
            f"Matrix Market counts rows from 1, and the ids in {source} may count from 0 or 1. "
            "Pass --count-from 1 if they count as the file does, or --count-from 0."
        )


def _by_id(
    source: str, keys: list[str], values: list[str], row_of: dict[str, int], data: Dataset
) -> list[str]:
    cells, strays, repeats = [""] * data.X.shape[0], [], 0
    for key, value in zip(keys, values):
        if key not in row_of:
            strays.append(key)
        elif value.strip():
            if (earlier := cells[row_of[key]]) and canonical(earlier) != canonical(value):
                raise InputError(
                    f"{source} labels {key!r} as both {earlier!r} and {value!r}. Keep one."
                )
            cells[row_of[key]] = value
            repeats += bool(earlier)
    if len(strays) == len(keys):
        raise InputError(
            f"No id in {source} ({some(keys, 3)}) is among the rows' ids ({some(row_of, 3)}). "
            "Name the id column with --id-column, and spell the ids alike."
        )
    if strays:
        data.notes.append(f"{len(strays):,} ids in {source} are not in the data: {some(strays, 5)}")
    if repeats:
        data.notes.append(f"{repeats:,} labels in {source} are repeated")
    return cells


def check_agreement(file: LabelFile, rows: list[int], data: Dataset) -> bool:
    """Refuse a join that other shared columns contradict, and tell whether any could test it.

    `rows` has each label's row in `data`, or -1.
    """
    places = [at for at, row in enumerate(rows) if row >= 0 and file.cells[at].strip()]
    places = places[:: 1 + len(places) // _MOST_ROWS]
    names = [name for name in data.compared if loosely(name) in file.others and places]
    for name in names:
        ours = as_text(data.compared[name].take([rows[at] for at in places]))
        theirs = map(as_written, as_text(file.others[loosely(name)].take(places)))
        pairs = [(a, b) for a, b in zip(theirs, ours) if a.strip() and b.strip()]
        odd = [(a, b) for a, b in pairs if not _are_alike(a, b)]
        # A person may have edited a few cells, but hardly into the values of other rows.
        elsewhere = set(as_text(data.compared[name].unique())) if odd else ()
        moved = [(a, b) for a, b in odd if a in elsewhere]
        changed = [(a, b) for a, b in odd if not _RESPELT.search(a) and not _RESPELT.search(b)]
        if moved or 2 * len(changed) > len(pairs):
            cell, own = (moved or changed)[0]
            raise InputError(
                f"The ids in {file.source} are not those of the data: its column {name!r} has "
                f"{cell[:40]!r} where the row that it meets has {own[:40]!r}. Name a column that "
                f"identifies a row in both with --id-column, or remove {name!r} if the ids hold."
            )
    return bool(names)


def _are_alike(cell: str, own: str) -> bool:
    """Tell whether two cells are equal but for case, spaces, punctuation and rounding."""
    numbers = [(parse(cell, first), parse(own, second)) for first in ".," for second in ".,"]
    if gaps := [abs(a - b) - 1e-6 * abs(b) for a, b in numbers if a == a and b == b]:
        decimals = re.search(r"[.,](\d+)", cell)
        return min(gaps) <= 0.5 * 10.0 ** -len(decimals[1] if decimals else "")
    return re.sub(r"\W", "", cell).casefold() == re.sub(r"\W", "", own).casefold()
