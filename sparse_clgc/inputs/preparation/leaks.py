"""Refuse a feature that is a copy of y, blanks and all.

Such a column sets the labelled rows apart from all the others, so the labels reach nothing.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ..messages import wording
from .notation import are_blank

# Fewer unlabelled rows than this may share a value, other than a blank, by chance.
_FEWEST_MARKED = 10
# Nearly every column differs within this many unlabelled rows, and costs no more than that.
_FIRST_ROWS = 50


def refuse_copy_of_y(columns: Mapping[str, Array], labels: Any) -> None:
    """Raise an InputError that names a column which repeats the `Labels` or `Values`."""
    for rows, answers in _targets(labels):
        unlabelled = np.delete(np.arange(labels.n_rows), rows)
        if not len(rows) or not len(unlabelled):
            continue
        for name, cells in columns.items():
            if cells.ndim == 1 and _is_copy(cells, unlabelled, rows, answers):
                raise InputError(
                    f"Column {name!r} is a copy of the labels: it tells them apart, and says "
                    "nothing where they are unknown. "
                    + wording("Drop it from X.", "Leave it out with --exclude.")
                )


def _targets(labels: Any) -> Iterator[tuple[Array, Array]]:
    """Yield what a column could copy, as rows and their answers. Classes are whole numbers."""
    if sparse.issparse(labels.shares):
        yield labels.rows, labels.codes
    elif labels.classes is None:
        yield labels.rows, labels.shares[:, 0]
    else:  # several labels a row, which may be copied as sets or one by one
        marks = np.nan_to_num(labels.shares, nan=-1).astype(np.int8)
        yield labels.rows, np.unique(marks, axis=0, return_inverse=True)[1].ravel()
        for mark in marks.T:
            yield labels.rows[mark >= 0], mark[mark >= 0]


def _is_copy(cells: Array, unlabelled: Array, rows: Array, answers: Array) -> bool:
    """Tell whether the cells say nothing on the unlabelled rows, and match the answers."""
    if len(_markers(cells[unlabelled[:_FIRST_ROWS]])) > 1:
        return False
    markers = _markers(cells[unlabelled])
    if len(markers) > 1 or (markers and len(unlabelled) < _FEWEST_MARKED):
        return False
    given = cells[rows]
    if markers & _markers(given):
        return False
    # The column may date from an earlier round, and lack the newest labels.
    is_filled = ~are_blank(given)
    return 2 * is_filled.sum() > len(rows) and _match(given[is_filled], answers[is_filled])


def _markers(cells: Array) -> set[Any]:
    """Give the distinct cells that are not blank."""
    return set(cells[~are_blank(cells)].tolist())


def _match(cells: Array, answers: Array) -> bool:
    """Tell whether each value of the cells stands for one answer, and each answer has one value."""
    if answers.dtype.kind == "f" and cells.dtype.kind in "biuf":
        # Any two measurements pair off, so a copy must also rise or fall with the answers.
        steps = np.diff(cells[np.argsort(answers)].astype(np.float64))
        if (steps > 0).any() and (steps < 0).any():
            return False
    values, targets = cells.tolist(), answers.tolist()
    return len(set(zip(values, targets))) == len(set(values)) == len(set(targets))
