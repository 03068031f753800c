"""Files that hold one matrix: .npy, SciPy's .npz, Matrix Market and svmlight."""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...core.runtime.limits import MAX_SPARSE_COLUMNS, ensure_memory, fit_bytes
from ...inputs.messages import flag, some
from ...saving.npz import read_npy, read_npz
from .dataset import Dataset, Request, check_shape
from .opening import InputFile


def check_sparse_shape(source: str, shape: Any, entries: int = 0) -> None:
    """Refuse a sparse matrix whose declared size is beyond the limits or the memory."""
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


def _npy(source: InputFile, request: Request) -> Dataset:
    return _dense(_read_array(source), source.name)


def _read_array(source: InputFile) -> Array:
    """Map an .npy file. A temporary one is loaded, since Windows cannot delete a mapped file."""
    mapped = read_npy(source.path)
    return np.array(mapped) if source.is_temporary else mapped


def _npz(source: InputFile, request: Request) -> Dataset:
    arrays = read_npz(source.path)
    if {"format", "shape", "data"} <= set(arrays):
        check_sparse_shape(source.name, arrays["shape"], arrays["data"].size)
        del arrays
        try:
            matrix = sparse.load_npz(source.path)
            getattr(matrix, "check_format", lambda: None)()
        except (KeyError, NotImplementedError, TypeError, ValueError) as error:
            raise InputError(f"{source.name} is not a sound sparse matrix ({error}).") from None
        return Dataset(sparse.csr_array(matrix))
    matrices = [name for name, array in arrays.items() if array.ndim == 2 or len(arrays) == 1]
    name = request.use_rep or (matrices[0] if len(matrices) == 1 else None)
    data = _dense(_named(arrays, name, source, "use_rep"), source.name)
    data.notes += [f"using the array {name!r} (see --use-rep)"] * (len(arrays) > 1)
    if request.label_column:
        data.labels = _named(arrays, request.label_column, source, "label_column")
    for role, option in (("ids", "id_column"), ("groups", "group_column")):
        if name := getattr(request, option):
            cells = _named(arrays, name, source, option)
            if cells.shape != data.X.shape[:1]:
                raise InputError(f"{name!r} in {source.name} must have one entry for each row.")
            setattr(data, role, (cells if cells.dtype.kind == "i" else cells.astype(str)).tolist())
    return data


def _named(arrays: dict[str, Array], name: str | None, source: InputFile, option: str) -> Array:
    if name not in arrays:
        raise InputError(
            f"{source.name} holds the arrays {some(arrays)}. Name one with {flag(option)}. "
            "A saved model goes to `predict`."
        )
    return arrays[name]


def read_label_array(source: InputFile, request: Request) -> Array:
    """Read labels from an .npy file, or from the named or only array of an .npz file."""
    if source.kind == "npy":
        return _read_array(source)
    arrays = read_npz(source.path)
    name = request.label_column or (next(iter(arrays)) if len(arrays) == 1 else None)
    return _named(arrays, name, source, "label_column")


def _matrix_market(source: InputFile, request: Request) -> Dataset:
    """Read a Matrix Market file.

    It is checked first, since SciPy's reader kills the process on much bad input.
    """
    from scipy.io import mmread

    with source.bytes() as stream:
        content = stream.read() + b"\n"
    head = re.match(
        rb"(?i)%%MatrixMarket +matrix .*\n(?:\s*%.*\n)*+\s*(\d+(?:[ \t]+\d+){1,2})\s", content
    )
    if not head:
        raise InputError(
            f"{source.name} is not a Matrix Market matrix: it must start with a line such as "
            "'%%MatrixMarket matrix coordinate real general', and then declare its size."
        )
    sizes = list(map(int, head[1].split()))
    if len(sizes) == 2:
        check_shape(source.name, *sizes)
    else:
        check_sparse_shape(source.name, sizes[:2], sizes[2])
    if odd := re.compile(rb"[,\0]").search(content, head.end()):
        raise InputError(f"{source.name} has {odd[0].decode()!r} among its numbers. Write 2.5.")
    try:
        X = mmread(io.BytesIO(content), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"{source.name} is not a sound Matrix Market file: {error}") from None
    # 10x Genomics writes a column for each cell, and lists the cells in a file beside it.
    prefix = re.sub(r"(matrix)?\.mtx.*", "", source.path.name)
    lists = [source.path.with_name(f"{prefix}barcodes.tsv{end}") for end in ("", ".gz")]
    cells = []
    for path in filter(Path.exists, lists):
        with InputFile(str(path), path).text("utf-8") as text:
            cells = [line.split()[0] for line in text if line.strip()]
    if request.edges or not (len(cells) == X.shape[1] or b"%metadata_json" in head[0]):
        return Dataset(X)
    note = f"{source.name} is from 10x Genomics, so its columns are the cells to label"
    return Dataset(X.T, cells if len(cells) == X.shape[1] else None, notes=[note], kind="10x")


def _svmlight(source: InputFile, request: Request) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    with source.bytes() as stream:
        is_signed = re.search(rb"(?m)^\+1 ", stream.read(1 << 20))
        stream.seek(0)
        try:
            # Guessing the base would shift the columns between one file and the next.
            X, y = load_svmlight_file(stream, zero_based=True)
        except (ValueError, OverflowError) as error:
            raise InputError(f"{source.name} is not a sound svmlight file: {error}") from None
    check_sparse_shape(source.name, X.shape)
    is_transductive = set(y) == {-1, 0, 1} and (is_signed or np.sum(y == 0) > np.sum(y == -1))
    if is_transductive and request.unlabeled is None:
        raise InputError(
            f"{source.name} has the labels -1, 0 and 1. Pass --unlabeled 0 if 0 is unknown, as in "
            "SVMlight, or --unlabeled -1 if -1 is."
        )
    return Dataset(sparse.csr_array(X), labels=y.astype(int) if np.all(y % 1 == 0) else y)


MATRICES = {"npy": _npy, "npz": _npz, "mtx": _matrix_market, "svmlight": _svmlight}
