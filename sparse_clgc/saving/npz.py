"""Read NumPy's files without trusting them: no pickles, and no size taken on faith."""

import errno
import math
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, as_input_error
from ..core.runtime.limits import describe_bytes, ensure_memory

# A flipped bit can make a member seem encrypted (RuntimeError), or its name not UTF-8.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError)
_BAD_HEADER = (SyntaxError, TokenError, TypeError, ValueError)


def declared_bytes(stream: IO[bytes], name: str) -> int:
    """Return the size that a .npy header declares. The stream is left at the data."""
    try:
        old = npy.read_magic(stream) == (1, 0)
        shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(stream)
    except (*_BAD_HEADER, *_DAMAGE) as error:
        raise InputError(
            f"{name} is not a NumPy array, or is damaged ({error}). Copy or save it again."
        ) from None
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which are never loaded because they can run "
            "code. Save it again as numbers or as text, for instance with array.astype(str)."
        )
    return math.prod(shape) * dtype.itemsize


def read_npy(path: str | os.PathLike[str]) -> Array:
    """Open an .npy file as a memory-mapped array."""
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
    """Read every array in the file, once their declared sizes are known to fit."""
    try:
        with zipfile.ZipFile(path) as bundle:
            declared = sum(_member_bytes(bundle, member, path) for member in bundle.infolist())
            ensure_memory(declared, f"Reading {path}", "Use a larger machine, or fewer rows.")
            arrays = {}
            for name in bundle.namelist():
                with bundle.open(name) as stream, as_input_error(f"{path} is damaged: "):
                    arrays[name.removesuffix(".npy")] = npy.read_array(stream, allow_pickle=False)
            return arrays
    except (OSError, *_DAMAGE) as error:
        # A wrong offset ends in a seek before the file's start. The system's own errors stand.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise
        raise InputError(
            f"{path} is not an .npz file, or is truncated or damaged ({error}). "
            "Copy or save it again."
        ) from None


def _member_bytes(
    bundle: zipfile.ZipFile, member: zipfile.ZipInfo, path: str | os.PathLike[str]
) -> int:
    name = f"{member.filename} in {path}"
    with bundle.open(member) as stream:
        declared = declared_bytes(stream, name)
        present = member.file_size - stream.tell()
    # zipfile checks a member's CRC only if it is read to its end.
    if declared != present:
        raise InputError(
            f"{name} is damaged: it declares {declared:,} bytes ({describe_bytes(declared)}) and "
            f"holds {present:,}. Copy or save it again."
        )
    return declared
