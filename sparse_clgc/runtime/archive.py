"""The saved file: arrays and settings in, the same out. docs/saved-files.md has the format."""

import json
import os
from typing import Any

import numpy as np
from scipy import sparse

from ..system import Array
from .errors import InputError
from .files import replacing
from .npz import read_npz

FORMAT, VERSION = "sparse-clgc", 2
PathLike = str | os.PathLike[str]


def write_archive(path: PathLike, content: dict[str, Any]) -> None:
    """Save nested dicts and lists of numbers, text, arrays and sparse matrices."""
    arrays: dict[str, Any] = {}
    header = {"format": FORMAT, "version": VERSION, "content": _encode(content, "", arrays)}
    arrays["header"] = np.frombuffer(json.dumps(header).encode(), np.uint8)
    with replacing(path) as draft, draft.open("wb") as stream:
        np.savez(stream, **arrays)


def read_archive(path: PathLike) -> dict[str, Any]:
    arrays = read_npz(path)
    try:
        header = json.loads(arrays["header"].tobytes())
        ours, version = header["format"] == FORMAT, int(header["version"])
    except (KeyError, TypeError, ValueError):
        ours = False
    if not ours:
        raise InputError(f"{path} is not a model or graph that sparse-clgc saved.")
    if version > VERSION:
        raise InputError(
            f"{path} was saved by a newer sparse-clgc, in format version {version}; this one "
            f"reads up to version {VERSION}. Upgrade sparse-clgc."
        )
    try:
        return _decode(header["content"], arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise damaged(path, error) from None


def damaged(path: PathLike, error: Exception) -> InputError:
    return InputError(f"{path} is damaged ({error!r}). Copy or save it again.")


def _encode(value: Any, name: str, arrays: dict[str, Array]) -> Any:
    """JSON for `value`. Each JSON object has one key, which says what it stands for."""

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
        parts = (inner(getattr(value, part), part) for part in ("data", "indices", "indptr"))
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
        matrix = sparse.csr_array(tuple(content[:3]), tuple(content[3]))
        matrix.check_format()  # the kernels do not check indices
        return matrix
    if kind == "array":
        return arrays[content]
    return np.array(content, object) if kind == "objects" else dict(content)
