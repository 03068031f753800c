"""What kind of file a name stands for, and its bytes and text."""

import bz2
import codecs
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

from ...core.runtime.errors import InputError
from .sheet_names import naming_sheets

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh[1-9]1AY": bz2, b"\xfd7zXZ": lzma}
_UNICODE = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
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
# Formats that are not read: their suffixes, and how they start.
_UNREAD = {
    "a pickle": (".pkl .pickle .joblib .pt", rb"\x80[\x02-\x05]"),
    "an old or encrypted Excel workbook": (".xls", rb"\xd0\xcf\x11\xe0"),
    "OpenDocument": (".ods", rb"PK.{28}mimetype"),
    "a zip archive": (".zip", rb"PK\x03\x04(?!.*(\.npy|xl/|Content_Types))"),
    "a tar, 7z or RAR archive": (".tar .tgz .7z .rar", rb".{257}ustar[\0 ]|7z\xbc\xaf|Rar!"),
    "Zstandard": (".zst", rb"\x28\xb5\x2f\xfd"),
    "Feather or Arrow IPC": (".feather .arrow", rb"ARROW1\0|FEA1"),
    "an SQLite or DuckDB database": (".sqlite .db .duckdb", rb"SQLite format|.{8}DUCK.\0"),
    "R data": (".rds .rdata .rda", rb"RD[XA]\d\n|X\n\0"),
    "MATLAB": (".mat", rb"MATLAB \d\.\d MAT"),
    "JSON": (".json", rb'(\xef\xbb\xbf)?\s*\[\s*\{\s*"'),
    "GraphML, GEXF or other XML or HTML": (".graphml .gexf .xml .html", rb"<\?xml|<!DOCTYPE"),
    "Stata, SPSS or SAS data": (".dta .sav .sas7bdat", rb"<stata_dta>|\$FL[23]"),
    "ORC or Avro": (".orc .avro", rb"Obj\x01"),
    "a binary Excel workbook": (".xlsb", b""),
    "ARFF": (".arff", b""),
    "a graph in GML, DOT or Pajek": (".gml .dot .gv .net", rb"\*[Vv]ertices \d"),
    "an adjacency list": (".adjlist", b""),
}
FOREIGN = {suffix: name for name, (suffixes, _) in _UNREAD.items() for suffix in suffixes.split()}


@dataclass(frozen=True)
class InputFile:
    """A file to read, with the name that the user gave and its format."""

    name: str
    path: Path
    kind: str = ""
    is_temporary: bool = False  # a copy of a pipe

    @contextmanager
    def bytes(self) -> Iterator[Any]:
        """Open the content, and unpack it if it is compressed."""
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
        # Offered Windows-1252 too, the library would prefer "â‚¬" to "€".
        best = from_bytes(sample, cp_isolation=_UNICODE, threshold=1).best()
        return best.encoding if best else "cp1252"

    @contextmanager
    def text(self, encoding: str, newline: str = "") -> Iterator[IO[str]]:
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
        except LookupError:
            raise InputError(f"--encoding {encoding!r} is not known. Try utf-8.") from None
        try:
            with self.bytes() as stream:
                yield io.TextIOWrapper(stream, codec, newline=newline)
        except UnicodeError:
            raise InputError(f"{self.name} is not {encoding} text. Pass --encoding.") from None


@contextmanager
def open_source(name: str) -> Iterator[InputFile]:
    """Open a file or folder.

    Standard input or a pipe is copied first, so that it can be read twice.
    """
    with ExitStack() as stack:
        path = Path(name)
        if name == "-" or path.is_fifo():
            stream = sys.stdin.buffer if name == "-" else stack.enter_context(path.open("rb"))
            path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"
            with path.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
        source = InputFile("standard input" if name == "-" else name, path)
        kind = "parquet" if path.is_dir() else _kind(source)
        if kind == "xlsx":
            stack.enter_context(naming_sheets(source.name, path))
        yield replace(source, kind=kind, is_temporary=path != Path(name))


def _kind(source: InputFile) -> str:
    with source.bytes() as stream:
        head, is_packed = stream.read(1 << 16), not isinstance(stream, io.BufferedReader)
    suffix = Path(re.sub(r"\.(gz|bz2|xz)$", "", source.path.name.lower())).suffix
    kind = next((kind for start, kind in _STARTS.items() if re.match(start, head)), None)
    unread = (name for name, (_, x) in _UNREAD.items() if x and re.match(x, head, re.DOTALL))
    if not kind and (foreign := FOREIGN.get(suffix) or next(unread, None)):
        raise InputError(
            f"{source.name} is {foreign}, which is not read. Save it as CSV (a graph as a list "
            "of edges), xlsx, Parquet, JSON Lines, .npy, .npz, Matrix Market, svmlight or .h5ad."
        )
    kind = kind or SUFFIXES.get(suffix)
    if not kind and head.startswith(b"PK\x03\x04"):
        kind = "npz" if b".npy" in head[:4096] else "xlsx"
    if is_packed and kind in ("npy", "npz", "parquet", "h5ad", "xlsx"):
        raise InputError(f"{source.name} is a compressed {kind} file. Unpack it.")
    is_svmlight = re.match(rb"(#.*\n)*[+-]?[\d.]+( qid:\d+)? \d+:[-+.\deE]+\s", head)
    return kind or ("svmlight" if is_svmlight else "text")
