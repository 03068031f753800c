"""Check the user's X."""

from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.errors import InputError, as_input_error
from ..runtime.threads import over_slices, row_slices
from ..system import Array
from .foreign import in_memory, refuse_anndata
from .frames import flattened


def check_matrix(X: Any, min_rows: int = 2, first_row: int = 0) -> Any:
    """X as a numeric array or a canonical CSR array, copied only where it must be."""
    if not is_plain(X):
        X = _converted(X, min_rows)
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    else:
        X = np.asarray(X)
    refuse_entries(
        X,
        lambda values: ~np.isfinite(values),
        "X has NaN or infinity",
        "Fill it in or drop the row.",
        first_row,
    )
    return X


def is_plain(X: Any) -> bool:
    """Whether X needs none of scikit-learn's conversions, whose import takes two seconds."""
    is_array = type(X) in (np.ndarray, np.memmap, sparse.csr_array)
    return is_array and X.ndim == 2 and min(X.shape) > 1 and X.dtype.kind in "biuf"


def _converted(X: Any, min_rows: int) -> Any:
    from sklearn.utils import check_array

    refuse_anndata(X)
    X = flattened(in_memory(X))
    with as_input_error():
        X = check_array(
            X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=min_rows
        )
        return X if X.dtype.kind in "biuf" else X.astype(np.float64)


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


def column_scaling(X: Any) -> tuple[Array, Array]:
    """Each column's mean and standard deviation. Sparse columns keep their zeros, so no mean."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    for rows in row_slices(X.shape[0], X.shape[1], 1 << 23):
        scaler.partial_fit(X[rows].astype(np.float64))
    return scaler.mean_ * scaler.with_mean, scaler.scale_


def pooled_scaling(means: Array, deviations: Array, lengths: Array) -> tuple[Array, Array, Array]:
    """`column_scaling` from that of some parts, and the deviations before zeros became ones."""
    from sklearn.preprocessing import StandardScaler

    # Two rows, one deviation either side of the mean, stand exactly for a part.
    rows = np.vstack([means - deviations, means + deviations])
    scaler = StandardScaler().fit(rows, sample_weight=np.tile(lengths, 2))
    return scaler.mean_, scaler.scale_, np.sqrt(scaler.var_)


def standardized(X: Any, mean: Array, deviation: Array) -> Any:
    if sparse.issparse(X) and not mean.any():
        return sparse.csr_array(X @ sparse.diags_array(1 / deviation)).sorted_indices()
    out = np.empty(X.shape, np.float32)
    for rows in row_slices(*X.shape):
        out[rows] = (X[rows] - mean) / deviation
    return out
