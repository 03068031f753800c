"""Follow labelled rows by their digests, when the data has changed since a file was written."""

from collections import Counter, defaultdict

import numpy as np

from ...core.runtime.errors import InputError, warn
from ...inputs.messages import some
from .dataset import Dataset
from .label_files import LabelFile

_FEWEST_RENUMBERED = 3  # rows, since two may have been rewritten into each other


def join_by_digest(file: LabelFile, rows: list[int], data: Dataset) -> list[str] | None:
    """Return a label for each row of `data`, or None if it has none of the file's rows.

    `rows` has the row that each label's number names today, or -1. Among copies, a label stays on
    that row if it can.
    """
    copies = _find_copies(file, data)
    if not copies:
        return None
    stayed = are_in_place(file, rows, data)
    # A row that a person has added has no digest. Its number holds if no other row has moved.
    none_moved = all(is_in_place for is_in_place, x in zip(stayed, file.digests) if x is not None)
    labelled = [place for place, cell in enumerate(file.cells) if cell.strip()]
    cells, gone = [""] * data.X.shape[0], []
    for place in sorted(labelled, key=lambda place: not stayed[place]):
        digest, label = file.digests[place], file.cells[place]
        if stayed[place] or (digest is None and none_moved and rows[place] >= 0):
            candidates = [rows[place]]
        else:
            candidates = copies.get(digest, [])
        free = next((row for row in candidates if not cells[row]), None)
        if free is not None:
            cells[free] = label
        elif not candidates:
            gone.append(place)
        elif all(cells[row].strip() != label.strip() for row in candidates):
            raise InputError(
                f"{file.source} labels {file.name_of(place)!r}, or a copy of that row, as both "
                f"{cells[candidates[0]]!r} and {label!r}. Keep one."
            )
    if gone and len(gone) == len(labelled):
        raise no_row_found(file)
    if gone:
        warn(
            f"{len(gone):,} labels in {file.source} are left out, because their rows are gone from "
            f"the data or have changed (ids {some(map(file.name_of, gone), 5)})."
        )
    return cells


def no_row_found(file: LabelFile) -> InputError:
    """Make the error for a file none of whose labelled rows is in the data."""
    return InputError(
        f"No labelled row of {file.source} is in the data, by its digest. Use the feature columns "
        "of the run that wrote it (see --exclude), or name a column of ids with --id-column. If "
        "the columns have changed and no row has moved, pass --count-from 0."
    )


def check_rewritten(file: LabelFile, rows: list[int], data: Dataset) -> None:
    """Warn of labelled rows whose features have changed. `rows` are those that the ids name."""
    copies, stayed = _find_copies(file, data), are_in_place(file, rows, data)
    if not copies:
        data.notes.append(
            f"no digest in {file.source} matches, so the columns have changed, and its labels go "
            "by the ids alone"
        )
        return
    known = (place for place, digest in enumerate(file.digests) if digest is not None)
    changed = [place for place in known if rows[place] >= 0 and not stayed[place]]
    if not (labelled := [place for place in changed if file.cells[place].strip()]):
        return
    counts = Counter(file.digests)
    digests = [file.digests[place] for place in changed]
    n_moved = sum(len(copies.get(digest, ())) == counts[digest] == 1 for digest in digests)
    ids = some(map(file.name_of, labelled), 5)
    if n_moved >= _FEWEST_RENUMBERED and 2 * n_moved > len(changed):
        raise InputError(
            f"{n_moved:,} rows of {file.source} are in the data under other ids, so the ids {ids} "
            "now name other rows. Pass --count-from 0 to find the rows by their digests, or name "
            "a column of lasting ids with --id-column."
        )
    warn(
        f"{len(labelled):,} labelled rows have changed since {file.source} was written (ids {ids})."
        " They keep their labels, so check that those still hold."
    )


def _find_copies(file: LabelFile, data: Dataset) -> dict[int | None, list[int]]:
    """Return the data's rows for each of the file's digests that the data has."""
    assert data.digests is not None
    wanted = np.array([digest for digest in file.digests if digest is not None], np.uint64)
    rows = np.flatnonzero(np.isin(data.digests, wanted))
    copies: dict[int | None, list[int]] = defaultdict(list)
    for row, digest in zip(rows.tolist(), data.digests[rows].tolist()):
        copies[digest].append(row)
    return copies


def are_in_place(file: LabelFile, rows: list[int], data: Dataset) -> list[bool]:
    """Tell for each row of the file whether the data's row in `rows` has the same digest."""
    assert data.digests is not None
    found = data.digests[rows].tolist()
    return [row >= 0 and now == then for row, now, then in zip(rows, found, file.digests)]
