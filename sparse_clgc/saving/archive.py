"""The saved file: arrays and settings in, the same out. docs/saved-files.md has the format."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.threads import row_slices
from .forms import ensure
from .npz import read_npz
from .replacing import replacing

FORMAT, VERSION = "sparse-clgc", 6
_LAST_UNSUMMED = 2
PathLike = str | os.PathLike[str]


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Save nested dicts and lists of numbers, text, arrays and sparse matrices."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "content": _encode(content, "", arrays)}
    header["checksum"] = _checksum(header, arrays)
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, **arrays)


def read_archive(path: PathLike) -> dict[str, Any]:
    """Read what was saved, with the format's "version" added."""
    arrays = read_npz(path)
    try:
        header = json.loads(arrays.pop("header").tobytes())
        ours, version = header["format"] == FORMAT, int(header["version"])
    except (KeyError, OverflowError, RecursionError, TypeError, ValueError):
        ours = False
    if not ours:
        raise InputError(
            f"{path} is not a model or graph that sparse-clgc saved, or is damaged. "
            "Copy or save it again."
        )
    if version > VERSION:
        raise InputError(
            f"{path} was saved by a newer sparse-clgc, in format version {version}; this one "
            f"reads up to version {VERSION}. Upgrade sparse-clgc."
        )
    with reporting_damage(path):
        if version > _LAST_UNSUMMED or "checksum" in header:
            ensure(header.get("checksum") == _checksum(header, arrays), "its checksum differs")
        return _decode(header["content"], arrays) | {"version": version}


def damaged(path: PathLike, error: Exception) -> InputError:
    """Make the error for a damaged file."""
    fault = str(error) if isinstance(error, InputError) else repr(error)
    return InputError(f"{path} is damaged ({fault}). Copy or save it again.")


@contextmanager
def reporting_damage(path: PathLike) -> Iterator[None]:
    """Report any error inside as damage to the file."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise damaged(path, error) from None


def _checksum(header: dict[str, Any], arrays: dict[str, Array]) -> int:
    """Compute one checksum over the whole content.

    The zip's own sums cover each member alone, and any tool that repacks it renews them.
    """
    checksum = zlib.crc32(json.dumps([header["version"], header["content"]]).encode())
    for name, array in sorted(arrays.items()):
        checksum = zlib.crc32(json.dumps([name, array.dtype.str, array.shape]).encode(), checksum)
        array = np.atleast_1d(array)
        for rows in row_slices(len(array), array[:1].size):
            checksum = zlib.crc32(array[rows].tobytes(), checksum)
    return checksum


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """Turn a value into JSON, in which each object has one key that says what it stands for."""

    def inner(item: Any, key: Any) -> Any:
        return _encode(item, f"{name}.{key}".lstrip("."), arrays)

    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return {"dict": [[inner(key, "key"), inner(item, key)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return [inner(item, place) for place, item in enumerate(value)]
    if sparse.issparse(value):
        stored = {"data": value.data[: value.nnz], "indices": value.indices[: value.nnz]}
        parts = (inner(part, key) for key, part in (stored | {"indptr": value.indptr}).items())
        return {"csr": [*parts, list(map(int, value.shape))]}
    if isinstance(value, np.ndarray):
        if value.dtype.hasobject:
            return {"objects": inner(value.tolist(), "objects")}
        arrays[name] = value
        return {"array": name}
    raise InputError(
        f"{name} holds a {type(value).__name__}, which cannot be saved. Use numbers or text."
    )


def _decode(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content, arrays)
    if kind == "csr":
        data, indices, indptr, shape = content
        ensure(indices.dtype.kind == indptr.dtype.kind == "i", "a sparse matrix has no indices")
        rises = (indptr[1:] >= indptr[:-1]).all()
        ensure(rises and indptr[-1] == len(data), "a sparse matrix's rows do not add up")
        matrix = sparse.csr_array((data, indices, indptr), tuple(shape))
        matrix.check_format()  # the kernels do not check indices
        return matrix
    if kind == "array":
        return arrays[content]
    return np.array(content, object) if kind == "objects" else dict(content)
