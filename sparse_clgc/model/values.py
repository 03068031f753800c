"""The user's y where it holds real values, or several labels a row."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array, as_dense
from ..core.runtime.errors import InputError, as_input_error, warn
from ..inputs.label_errors import check_labels_named
from ..inputs.labels import check_length, raveled, read_labels
from ..inputs.messages import wording
from ..inputs.unknown import find_likely_markers


@dataclass(frozen=True)
class Values:
    """The counterpart of `Labels` for the other tasks.

    Its `shares` are dense, and hold real values, or 1, 0 and NaN for each class.
    """

    classes: Array | None
    rows: Array
    shares: Array
    n_rows: int

    @classmethod
    def from_matrix(cls, classes: Array | None, matrix: Array) -> "Values":
        rows = np.flatnonzero(~np.isnan(matrix).all(axis=1))
        return cls(classes, rows, matrix[rows], len(matrix))

    @property
    def complete(self) -> Array:
        """The rows of which everything is given."""
        return self.rows[~np.isnan(self.shares).any(axis=1)]

    def select(self, answers: Array, weights: Any) -> tuple[Array, Array | None]:
        """Return the answers and the weights of the rows whose values are known."""
        check_length(self.n_rows, len(answers))
        return answers[self.rows], None if weights is None else np.asarray(weights)[self.rows]


def read_values(y: Any) -> Values:
    """Read the y of a regression, in which NaN or None is unknown."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if hasattr(y, "isna"):
        y = y.astype(object).where(~y.isna(), np.nan)
    with as_input_error(
        "y must hold numbers, with NaN or None where unknown; for classes, use CLGC: "
    ):
        if np.iscomplexobj(y := np.asarray(y)):
            raise InputError("Complex data not supported. Fit each part on its own.")
        values = y.astype(np.float64)
    if values.ndim == 2 and values.shape[1] == 1:
        values = raveled(values)
    if values.ndim != 1:
        raise InputError(f"y must have one value a row, and it has the shape {values.shape}.")
    if np.isinf(values).any():
        raise InputError(f"y has infinity in row {np.isinf(values).argmax()}. Unknown is NaN.")
    if np.isnan(values).all():
        raise InputError("y has no values: it is NaN in every row. Give at least one.")
    _warn_of_marker(values[~np.isnan(values)])
    return Values.from_matrix(None, values[:, None])


def _warn_of_marker(values: Array) -> None:
    """Warn if the least value looks like a marker, such as -999, and the others are far above."""
    least = values.min()
    others = values[values > least]
    if len(others) < 2 or len(values) - len(others) < 2:
        return
    is_apart = others.min() >= 0 or others.min() - least > np.ptp(others)
    if is_apart and find_likely_markers([least]) and least < 0:
        cure = wording("replace it with NaN", f"pass --unlabeled={least:g}")
        warn(
            f"{least:g} is read as a value, in {len(values) - len(others):,} rows. If it marks "
            f"unknown values, {cure}."
        )


def read_label_sets(y: Any, names: Array | None = None) -> Values:
    """Read a y with several labels a row, from a matrix or from sets."""
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    rows = y.tolist() if getattr(y, "ndim", 0) == 1 and not sparse.issparse(y) else y
    if isinstance(rows, list | tuple) and _are_sets(rows):
        names, matrix = _from_sets(rows, names)
    else:
        if hasattr(y, "isna"):
            y = y.astype(object).where(~y.isna(), np.nan)
        with as_input_error("y must be a matrix of 0, 1 and NaN, or a set of labels a row: "):
            matrix = np.array(as_dense(y), np.float64)
        if matrix.ndim != 2:
            raise InputError(
                f"y has the shape {matrix.shape}. Give a column of 0, 1 and NaN for each label, "
                "or a set of labels for each row. For one class a row, use CLGC."
            )
        names = np.asarray(getattr(y, "columns", np.arange(matrix.shape[1])))
    if len(odd := np.argwhere((matrix != 0) & (matrix != 1) & ~np.isnan(matrix))):
        row, column = odd[0]
        raise InputError(
            f"y holds {matrix[row, column]:g} in row {row}, column {column}. Use 1 for a label "
            "that the row has, 0 for one that it has not, and NaN where that is unknown."
        )
    if not np.nansum(matrix):
        raise InputError("y has no labels: give at least one row a label.")
    check_labels_named(dict(zip(names.tolist(), np.nansum(matrix, axis=0).tolist())))
    return Values.from_matrix(names, matrix)


def _are_sets(rows: Any) -> bool:
    """Tell whether y has a set of labels a row.

    Lists of numbers that are all as long are the rows of a matrix.
    """
    if any(row is None or isinstance(row, set | frozenset | dict | str) for row in rows):
        return True
    if not all(isinstance(row, Iterable) for row in rows):
        return any(isinstance(row, Iterable) for row in rows)
    has_text = any(isinstance(name, str) for row in rows for name in row)
    return has_text or len(set(map(len, rows))) > 1


def _from_sets(rows: Any, names: Array | None) -> tuple[Array, Array]:
    """Turn sets and dicts of labels into a matrix.

    A set is complete. A dict from label to 1 or 0 says nothing of the other labels.
    """
    for number, row in enumerate(rows):
        if isinstance(row, str):
            raise InputError(f"Row {number} of y is the text {row!r}. Make it a set of labels.")
    known = {number: row for number, row in enumerate(rows) if isinstance(row, Iterable)}
    if names is None:
        names = read_labels(
            np.array([name for row in known.values() for name in row], object), None
        ).classes
    column_of = {name: column for column, name in enumerate(names.tolist())}
    matrix = np.full((len(rows), len(names)), np.nan)
    for number, row in known.items():
        if not isinstance(row, dict):
            matrix[number], row = 0.0, dict.fromkeys(row, 1.0)
        for name in column_of.keys() & row.keys():
            matrix[number, column_of[name]] = row[name]
    return names, matrix
