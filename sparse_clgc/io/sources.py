"""What kind of file a name stands for, and the table in it."""

import codecs
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ..runtime.errors import InputError
from ..runtime.messages import announce
from .columns import Table
from .dataset import Request
from .excel import open_sheet
from .parquet import open_parquet
from .text import TextTable, likely_encodings, lines_of, open_bytes

T = TypeVar("T")

_MAGIC = {b"\x93NUMPY": "npy", b"PAR1": "parquet", b"\x89HDF": "h5ad", b"%%MatrixMarket": "mtx"}
_SUFFIXES = {
    ".npy": "npy", ".npz": "npz", ".parquet": "parquet", ".h5ad": "h5ad", ".mtx": "mtx",
    ".xlsx": "xlsx", ".xlsm": "xlsx", ".svm": "svmlight", ".svmlight": "svmlight",
    ".libsvm": "svmlight",
}  # fmt: skip
_FOREIGN = (".pkl", ".pickle", ".joblib", ".pt", ".xls", ".ods", ".json", ".jsonl", ".zip")


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    kind: str


@contextmanager
def open_source(name: str) -> Iterator[Source]:
    """A file, or a copy of standard input or a pipe, which could not be read twice."""
    with ExitStack() as stack:
        path = Path(name)
        if name == "-" or path.is_fifo():
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        name = "standard input" if name == "-" else name
        yield Source(name, path, _kind(path, name))


def _kind(path: Path, name: str) -> str:
    with open_bytes(path, name) as stream:
        head = stream.read(4096)
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _FOREIGN or re.match(rb"\x80[\x02-\x05]", head):
        raise InputError(
            f"{name} is in a format that is not read (a pickle never is, since it can run code). "
            "Save it as CSV, xlsx, Parquet, .npy, SciPy .npz, Matrix Market, svmlight or .h5ad."
        )
    for magic, kind in _MAGIC.items():
        if head.startswith(magic):
            return kind
    if suffix in _SUFFIXES:
        return _SUFFIXES[suffix]
    if head.startswith(b"PK\x03\x04"):
        return "npz" if b".npy" in head else "xlsx"
    return (
        "svmlight"
        if re.match(rb"(#.*\n)*[+-]?[\d.]+( qid:\d+)? \d+:[-+.\deE]+\s", head)
        else "text"
    )


def with_lines(source: Source, request: Request, use: Callable[[Iterator[str]], T]) -> T:
    """`use` on the lines of a text file, and again in another encoding if the first fails."""
    with open_bytes(source.path, source.name) as stream:
        encodings = likely_encodings(stream.read(4096))
    if request.encoding:
        try:
            encodings = [codecs.lookup(request.encoding).name]
        except LookupError:
            raise InputError(f"--encoding {request.encoding} is not known. Try utf-8.") from None
    for encoding in encodings:
        try:
            with open_bytes(source.path, source.name) as stream:
                result = use(lines_of(stream, encoding, source.name))
        except UnicodeError:
            continue
        if encoding != encodings[0]:
            announce(f"{source.name} is not UTF-8, and was read as Windows-1252 (see --encoding)")
        return result
    raise InputError(f"{source.name} is not {' or '.join(encodings)} text. Pass --encoding.")


def with_table(source: Source, request: Request, use: Callable[[Table], T]) -> T:
    if source.kind == "text":
        return with_lines(
            source, request, lambda lines: use(TextTable(source.name, lines, request))
        )
    if source.kind == "parquet":
        with open_parquet(source.path, source.name) as table:
            return use(table)
    if source.kind == "xlsx":
        with open_sheet(source.path, source.name, request) as sheet:
            return use(sheet)
    raise InputError(f"{source.name} must be a table: CSV, xlsx or Parquet.")
