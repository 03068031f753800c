"""Files that hold one matrix: .npy, SciPy's .npz, Matrix Market and svmlight."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..limits import MAX_SPARSE_COLUMNS, fit_bytes
from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory
from ..runtime.npz import read_npy, read_npz
from .dataset import Dataset, check_shape, some
from .text import open_bytes


def check_sparse_shape(source: str, shape: Any, entries: int = 0) -> None:
    n_rows, n_columns = map(int, shape)
    needed = fit_bytes(n_rows, 0, 2, 1) + 32 * entries
    ensure_memory(needed, f"{source}, with {n_rows:,} rows,", "Check the size that it declares.")
    if n_columns > max(MAX_SPARSE_COLUMNS, n_rows):
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_SPARSE_COLUMNS:,}. "
            "Drop the unused ones, or hash them into fewer."
        )


def _dense(X: Any, source: str) -> Dataset:
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(
            f"{source} holds {X.dtype} in the shape {X.shape}. Features must be numbers, with "
            "one row for each thing to label: try X.reshape(len(X), -1)."
        )
    check_shape(source, 0, X.shape[1])
    return Dataset(X)


def npy(path: Path, source: str) -> Dataset:
    return _dense(read_npy(path), source)


def npz(path: Path, source: str) -> Dataset:
    arrays = read_npz(path)
    if len(arrays) == 1:
        return _dense(arrays.popitem()[1], source)
    if not {"format", "shape", "data"} <= set(arrays):
        raise InputError(
            f"{source} holds the arrays {some(arrays)}, and not one matrix. Save the features "
            "alone, with numpy.save or scipy.sparse.save_npz. A saved model goes to `predict`."
        )
    check_sparse_shape(source, arrays["shape"], arrays["data"].size)
    del arrays
    try:
        matrix = sparse.load_npz(path)
        getattr(matrix, "check_format", lambda: None)()
    except (KeyError, NotImplementedError, TypeError, ValueError) as error:
        raise InputError(f"{source} is not a sound SciPy sparse matrix ({error}).") from None
    return Dataset(sparse.csr_array(matrix))


def matrix_market(path: Path, source: str) -> Dataset:
    from scipy.io import mmread

    with open_bytes(path, source) as stream:
        head = stream.read(1 << 20).splitlines()
        sizes: list[bytes] = next(
            (line.split() for line in head if line.strip() and line[:1] != b"%"), []
        )
        if not (2 <= len(sizes) <= 3 and all(size.isdigit() for size in sizes)):
            raise InputError(f"{source} is not a Matrix Market file: it declares no size.")
        if len(sizes) == 2:
            check_shape(source, int(sizes[0]), int(sizes[1]))
        else:
            check_sparse_shape(source, sizes[:2], int(sizes[2]))
        stream.seek(0)
        try:
            return Dataset(mmread(stream, spmatrix=False))
        except (ValueError, OverflowError) as error:
            raise InputError(f"{source} is not a sound Matrix Market file: {error}") from None


def svmlight(path: Path, source: str) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    with open_bytes(path, source) as stream:
        try:
            # Guessing the base would shift the columns between one file and the next.
            X, y = load_svmlight_file(stream, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{source} is not a sound svmlight file: {error}") from None
    check_sparse_shape(source, X.shape)
    return Dataset(sparse.csr_array(X), labels=y.astype(int) if np.all(y % 1 == 0) else y)
