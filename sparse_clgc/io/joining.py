"""How labels, and features from another file, meet the rows.

An id that both sides have wins. Row numbers and positions serve only when nothing speaks against
them.
"""

from collections import Counter
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.messages import some, warn
from ..unknown import is_unknown
from .dataset import Dataset, Request
from .label_files import LabelFile
from .writing import as_inert_text


def row_of_id(data: Dataset, shared: str | None = None) -> dict[str, int]:
    ids = data.keys[shared] if shared else data.ids or range(data.X.shape[0])
    return {str(name).strip(): row for row, name in enumerate(ids)}


def joined(
    file: LabelFile, data: Dataset, row_of: dict[str, int], shared: str | None, request: Request
) -> list[str]:
    """One cell for each row of `data`."""
    if file.keys is None:
        check_positions(file.source, len(file.cells), data)
        return file.cells
    if len(row_of) < data.X.shape[0]:
        _refuse_repeats(data.keys[shared] if shared else data.ids or [], file.keys)
    keys, is_settled = set(file.keys), shared or file.is_ours or request.count_from is not None
    if not is_settled and (data.is_numbered or not data.ids):
        _check_no_other_ids(file.source, keys, data)
    if not is_settled and not data.ids:
        if keys.isdisjoint(row_of) and len(file.cells) == len(row_of) and not file.key_name:
            _check_not_shuffled(file.source, file.keys)
            check_positions(file.source, len(file.cells), data)
            data.notes.append(f"{file.source} shares no ids with the data, so rows go by position")
            return file.cells
        _check_row_numbers(file.source, keys, row_of, data)
    return _by_id(file.source, file.keys, file.cells, row_of, data)


def check_positions(source: str, length: int, data: Dataset) -> None:
    n_rows = data.X.shape[0]
    if data.kind in ("partitions", "edges"):
        raise InputError(
            f"{source} has no ids, and the data's rows have no order of their own. Give it an id "
            "column, and name that with id_column=."
        )
    if length != n_rows:
        raise InputError(
            f"{source} has {length:,} rows and no ids, and the data has {n_rows:,}. Give it one "
            "row for each, or an id column (see also labels_header=)."
        )


def aligned(source: str, features: Dataset, data: Dataset) -> Any:
    """The rows of `features`, in the order of `data`."""
    if not (features.ids and data.ids):
        check_positions(source, features.X.shape[0], data)
        _check_not_shuffled(source, list(map(str, features.ids or ())))
        return features.X
    row_of, wanted = row_of_id(features), [str(name).strip() for name in data.ids]
    if len(row_of) < len(features.ids):
        _refuse_repeats(features.ids, wanted)
    if lost := [name for name in wanted if name not in row_of]:
        raise InputError(f"{source} has no row for the ids {some(lost, 5)}. Add or remove them.")
    return features.X[[row_of[name] for name in wanted]]


def overlaid(layers: list[Any], marker: str, notes: list[str]) -> Any:
    """The cells of several files. Where two label one row, the later counts, as a correction."""
    if len(layers) == 1:
        return layers[0]
    if any(isinstance(layer, np.ndarray) for layer in layers):
        raise InputError("An array of labels cannot be combined with others. Use CSV files.")
    known = {cell for layer in layers for cell in set(layer) if not is_unknown(cell, marker)}
    cells, corrections = list(layers[0]), 0
    for layer in layers[1:]:
        for row, cell in enumerate(layer):
            if cell in known:
                corrections += cells[row] in known and cells[row].strip() != cell.strip()
                cells[row] = cell
    if corrections:
        notes.append(f"{corrections:,} labels were changed by a later file")
    return cells


def _refuse_repeats(ids: list[Any], wanted: list[str]) -> None:
    counts = Counter(str(name).strip() for name in ids)
    if twice := [name for name in dict.fromkeys(wanted) if counts[name] > 1]:
        raise InputError(f"The files cannot be joined, because these ids repeat: {some(twice)}.")


def _check_no_other_ids(source: str, keys: set[str], data: Dataset) -> None:
    for name, cells in data.keys.items():
        values = {cell.strip() for cell in cells}
        is_row_number = cells == list(map(str, data.ids or range(len(cells))))
        if len(values) == len(cells) and 2 * len(keys & values) > len(keys) and not is_row_number:
            if "0" in keys and "0" not in values:
                continue
            raise InputError(
                f"The ids in {source} could be row numbers, or values of the column {name!r}. "
                f"Pass id_column={name!r}, or count_from=0 if they are row numbers from 0."
            )


def _check_not_shuffled(source: str, keys: list[str]) -> None:
    numbers = [int(key) for key in keys if key.isdecimal()]
    if len(numbers) == len(set(keys)) == len(keys) and numbers != sorted(numbers):
        raise InputError(
            f"{source} has ids that are out of order, and the data has none to match them with. "
            "Name the data's id column with id_column=."
        )


def _check_row_numbers(source: str, keys: set[str], row_of: dict[str, int], data: Dataset) -> None:
    strays = keys - row_of.keys()
    from_one = str(len(row_of)) in keys and "0" not in keys
    if from_one or len(keys) > len(strays) > len(keys) / 2 or data.kind == "partitions":
        raise InputError(
            f"The data has no ids, and those in {source} do not look like its row numbers, 0 to "
            f"{len(row_of) - 1:,}. Pass count_from=1 or count_from=0 if they are row numbers, or "
            "name the data's id column with id_column=."
        )
    if data.kind == "mtx" and "0" not in keys:
        warn(
            f"Matrix Market counts rows from 1, and the ids in {source} are taken to count from 0. "
            "Pass count_from=1 if they count as the file does, or count_from=0."
        )


def _by_id(
    source: str, keys: list[str], values: list[str], row_of: dict[str, int], data: Dataset
) -> list[str]:
    cells, strays, repeats = [""] * data.X.shape[0], [], 0
    for key, value in zip(keys, values):
        # What we write has an apostrophe before text that a spreadsheet would run.
        key = key if key in row_of else as_written(key)
        value = as_written(value)
        if key not in row_of:
            strays.append(key)
        elif value.strip():
            if (earlier := cells[row_of[key]]) and earlier != value:
                raise InputError(
                    f"{source} labels {key!r} as both {earlier!r} and {value!r}. Keep one."
                )
            cells[row_of[key]] = value
            repeats += bool(earlier)
    if len(strays) == len(keys):
        raise InputError(
            f"No id in {source} ({some(keys, 3)}) is among the rows' ids ({some(row_of, 3)}). "
            "Name the id column with id_column=, and spell the ids alike."
        )
    if strays:
        data.notes.append(f"{len(strays):,} ids in {source} are not in the data: {some(strays, 5)}")
    if repeats:
        data.notes.append(f"{repeats:,} labels in {source} are repeated")
    return cells


def as_written(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and as_inert_text(cell[1:]) == cell else cell
