"""Checks on the entries of a user's matrix."""

from typing import Any

import numpy as np
from scipy import sparse

from .errors import InputError, as_input_error
from .threads import over_slices


def checked_matrix(X: Any, name: str = "X", first_row: int = 0) -> Any:
    """Return X as an array or a canonical CSR array of finite numbers, copied only if needed."""
    with as_input_error(f"{name} must be a matrix of numbers: "):
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"{name} must be a matrix of real numbers, and has the shape {X.shape} and the type "
            f"{X.dtype}. Convert it, or use the estimators, which prepare tables and text."
        )
    if sparse.issparse(X) and not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    problem, cure = f"{name} has NaN or infinity", "Fill it in or drop the row."
    refuse_entries(X, lambda values: ~np.isfinite(values), problem, cure, first_row)
    return X


def refuse_entries(X: Any, is_bad: Any, problem: str, cure: str, first_row: int = 0) -> None:
    """Raise an InputError that names the first entry for which `is_bad`."""
    if sparse.issparse(X):
        entries = np.flatnonzero(is_bad(X.data))
        if not len(entries):
            return
        row, column = np.searchsorted(X.indptr, entries[0], "right") - 1, X.indices[entries[0]]
    else:
        rows = np.concatenate(over_slices(lambda part: is_bad(X[part]).any(axis=1), *X.shape))
        if not rows.any():
            return
        row = rows.argmax()
        column = is_bad(X[row]).argmax()
    raise InputError(
        f"{problem}: row {first_row + row}, column {column} is {X[row, column]}. {cure}"
    )
