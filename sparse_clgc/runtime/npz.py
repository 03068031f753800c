"""Read NumPy's files without trusting them: no pickles, and no size taken on faith."""

import math
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..system import Array
from .errors import InputError, as_input_error
from .memory import ensure_memory

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, TokenError, SyntaxError)


def declared_bytes(stream: IO[bytes], name: str) -> int:
    """The size that a .npy header declares. The stream is left at the data."""
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except (ValueError, *_DAMAGE) as error:
        raise InputError(f"{name} is not a NumPy array, or is damaged ({error}).") from None
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which are never loaded because they can run "
            "code. Save it again as numbers or as text, for instance with array.astype(str)."
        )
    return math.prod(shape) * dtype.itemsize


def read_npy(path: str | os.PathLike[str]) -> Array:
    """The array, memory-mapped."""
    with open(path, "rb") as stream:
        declared = declared_bytes(stream, os.fspath(path))
        present = os.fstat(stream.fileno()).st_size - stream.tell()
    if declared > present:
        raise InputError(
            f"{path} is truncated: it declares {declared:,} bytes and holds {present:,}. "
            "Copy or save it again."
        )
    return np.load(path, mmap_mode="r" if declared else None, allow_pickle=False)


def read_npz(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Every array in the file, once their declared sizes are known to fit."""
    try:
        with zipfile.ZipFile(path) as bundle:
            declared = 0
            for name in bundle.namelist():
                with bundle.open(name) as stream:
                    declared += declared_bytes(stream, f"{name} in {path}")
            ensure_memory(declared, f"Reading {path}", "Use a larger machine, or fewer rows.")
            arrays = {}
            for name in bundle.namelist():
                with bundle.open(name) as stream, as_input_error(f"{path} is damaged: "):
                    arrays[name.removesuffix(".npy")] = npy.read_array(stream, allow_pickle=False)
            return arrays
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an .npz file, or is truncated or damaged ({error}). "
            "Copy or save it again."
        ) from None
