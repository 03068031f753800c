"""What kind of file a name stands for, and its bytes and text."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from ..runtime.errors import InputError

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_STARTS = {
    rb"\x93NUMPY": "npy",
    rb"PAR1": "parquet",
    rb"\x89HDF": "h5ad",
    rb"%%MatrixMarket": "mtx",
    rb'\{\s*"[^\n]*\}\s*\{': "jsonl",
}
SUFFIXES = {
    ".npy": "npy", ".npz": "npz", ".parquet": "parquet", ".h5ad": "h5ad", ".mtx": "mtx",
    ".xlsx": "xlsx", ".xlsm": "xlsx", ".svm": "svmlight", ".svmlight": "svmlight",
    ".libsvm": "svmlight", ".jsonl": "jsonl", ".ndjson": "jsonl",
}  # fmt: skip
FOREIGN = {
    ".pkl": "a pickle", ".pickle": "a pickle", ".joblib": "a pickle", ".pt": "a pickle",
    ".xls": "an old Excel workbook", ".ods": "OpenDocument", ".json": "JSON",
    ".zip": "a zip archive", ".zst": "Zstandard", ".arff": "ARFF", ".mat": "MATLAB",
    ".rds": "R data", ".rdata": "R data", ".feather": "Feather", ".arrow": "Arrow IPC",
    ".orc": "ORC", ".gexf": "GEXF", ".graphml": "GraphML", ".gml": "GML",
    ".adjlist": "an adjacency list",
}  # fmt: skip


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    kind: str = ""

    @contextmanager
    def bytes(self) -> Iterator[Any]:
        """The content, unpacked if it is compressed."""
        with self.path.open("rb") as raw:
            packings = [_PACKINGS[start] for start in _PACKINGS if re.match(start, raw.peek())]
            try:
                yield packings[0].open(raw) if packings else raw
            except (EOFError, zlib.error, gzip.BadGzipFile, lzma.LZMAError) as error:
                raise InputError(
                    f"{self.name} is truncated or damaged ({error}). Copy it again."
                ) from None

    def encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self.bytes() as stream:
            # Plain ASCII says nothing, and a large file may have its first accent anywhere.
            blocks = iter(lambda: stream.read(1 << 18), b"")
            sample = next(blocks, b"")
            if sample.isascii():
                sample += next((block for block in blocks if not block.isascii()), b"")
            while stream.peek(1) and not sample[-2:].isascii():
                sample = sample[:-4]  # so as not to end inside a character
        found = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1, preemptive_behaviour=False)
        # Several bytes that make one character of UTF-8 are no chance, however odd the text.
        sure = (match for match in found if match.encoding == "utf_8" and match.multi_byte_usage)
        if (best := next(sure, found.best())) is None:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252. Pass encoding=."
            )
        return best.encoding

    @contextmanager
    def text(self, encoding: str, newline: str = "") -> Iterator[IO[str]]:
        with self.bytes() as stream:
            try:
                is_utf8 = encoding.lower().replace("-", "").replace("_", "") == "utf8"
                text = io.TextIOWrapper(
                    stream, "utf-8-sig" if is_utf8 else encoding, newline=newline
                )
            except LookupError:
                raise InputError(f"encoding={encoding!r} is not known. Try utf-8.") from None
            try:
                yield text
            except UnicodeError:
                raise InputError(f"{self.name} is not {encoding} text. Pass encoding=.") from None


@contextmanager
def open_source(name: str) -> Iterator[Source]:
    """A file or folder, or a copy of standard input or a pipe, which could not be read twice."""
    with ExitStack() as stack:
        path = Path(name)
        if name == "-" or path.is_fifo():
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        source = Source("standard input" if name == "-" else name, path)
        yield replace(source, kind="parquet" if path.is_dir() else _kind(source))


def _kind(source: Source) -> str:
    with source.bytes() as stream:
        head = stream.read(1 << 16)
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", source.path.name.lower())).suffix
    for start, kind in _STARTS.items():
        if re.match(start, head):
            return kind
    is_pickle = re.match(rb"\x80[\x02-\x05]", head)
    if foreign := "a pickle" if is_pickle else FOREIGN.get(suffix):
        raise InputError(
            f"{source.name} is {foreign}, which is not read. Save it as CSV (a graph as a list "
            "of edges), xlsx, Parquet, JSON Lines, .npy, .npz, Matrix Market, svmlight or .h5ad."
        )
    if suffix in SUFFIXES:
        return SUFFIXES[suffix]
    if head.startswith(b"PK\x03\x04"):
        return "npz" if b".npy" in head[:4096] else "xlsx"
    is_svmlight = re.match(rb"(#.*\n)*[+-]?[\d.]+( qid:\d+)? \d+:[-+.\deE]+\s", head)
    return "svmlight" if is_svmlight else "text"
