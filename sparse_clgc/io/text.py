"""Delimited text: its compression, encoding and delimiter, and a fast path for plain lines."""

import codecs
import csv
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from ..runtime.errors import InputError
from .dataset import Request
from .records import CHUNK_CELLS, SAMPLE_ROWS, Chunk, Record, RecordTable, filled, usual_width

MAX_LINE = 1 << 24
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF8: "utf-8-sig",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}


@contextmanager
def open_bytes(path: Path, source: str) -> Iterator[Any]:
    """The file's content, whether or not it is gzipped."""
    with path.open("rb") as raw:
        zipped = raw.peek(2)[:2] == b"\x1f\x8b"
        try:
            yield gzip.GzipFile(fileobj=raw) if zipped else raw
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(
                f"{source} is truncated or damaged ({error}). Copy it again."
            ) from None


def likely_encodings(head: bytes) -> list[str]:
    for mark, name in _MARKS.items():
        if head.startswith(mark):
            return [name]
    for name, high in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high.count(0) > len(high) * 0.7:
            return [name]
    return ["utf-8", "cp1252"]


def lines_of(stream: IO[bytes], encoding: str, source: str) -> Iterator[str]:
    text = io.TextIOWrapper(stream, encoding, newline="")  # type: ignore[type-var]
    while line := text.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise InputError(f"{source} has a line of over {MAX_LINE:,} characters, the limit.")
        if "\0" in line:
            raise InputError(f"{source} is not text, nor a format that is known by its suffix.")
        yield line


def _guess_delimiter(lines: list[str]) -> str:
    """The one that gives the most rows the same width. In a tie, a comma is a decimal mark."""

    def steady_rows(delimiter: str) -> int:
        try:
            rows = csv.reader(
                map(str.strip, lines) if delimiter == " " else lines,
                delimiter=delimiter,
                skipinitialspace=True,
            )
            width, count = usual_width(list(filled(enumerate(rows))))
        except (csv.Error, ValueError):
            return 0
        return count * (width > 1)

    best = max("\t;,|", key=steady_rows)
    return best if steady_rows(best) else " " if steady_rows(" ") >= max(2, len(lines) - 5) else ","


class TextTable(RecordTable):
    def __init__(self, source: str, lines: Iterator[str], request: Request) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        head, self.line = list(islice(lines, SAMPLE_ROWS)), 0
        declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
        # Comments open the edge lists of public collections. Later, "#" may start an id.
        while head and (
            (declared and not self.line) or (request.edges and head[0][:2] in ("# ", "% "))
        ):
            head, self.line = head[1:] + list(islice(lines, 1)), self.line + 1
        self.delimiter = request.delimiter or (declared[1] if declared else _guess_delimiter(head))
        self.lines: Iterator[str] = chain(head, lines)
        if self.delimiter == " ":
            self.lines = (line.strip() + "\n" for line in self.lines)
        padding = self.delimiter + " "
        self.padded = self.delimiter == " " or all(
            line.count(padding) >= line.rstrip(" \r\n" + self.delimiter).count(self.delimiter)
            for line in head[-5:]
        )
        self.source = source
        super().__init__(source, self._records(self.lines), request, self.delimiter)

    def _records(self, lines: Iterable[str], limit: float = np.inf) -> Iterator[Record]:
        """Rows until `limit` lines are used. A quoted cell may run over several lines."""
        reader = csv.reader(
            lines, delimiter=self.delimiter, skipinitialspace=self.padded, strict=True
        )
        before = self.line
        try:
            while reader.line_num < limit and (cells := next(reader, None)) is not None:
                first, self.line = self.line + 1, before + reader.line_num
                yield first, cells
        except csv.Error as error:
            raise InputError(
                f"{self.source}, line {self.line + 1}: a quote is out of place ({error}). "
                'Close it, and write a quote inside quoted text as "".'
            ) from None

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        pending, size = self.pending, max(1, CHUNK_CELLS // self.width)
        while (lines := self._next_lines(size)) or pending:
            chunk = None if pending else self._plain(lines, numbers, texts)
            if chunk is None:
                batch = pending + list(filled(self._records(chain(lines, self.lines), len(lines))))
                chunk, pending = self.convert(batch, numbers, texts), []
            yield chunk

    def _next_lines(self, count: int) -> list[str]:
        lines, size = [], 0
        for line in islice(self.lines, count):
            lines.append(line)
            if (size := size + len(line)) > MAX_LINE:
                break
        return lines

    def _plain(self, lines: list[str], numbers: list[int], texts: list[int]) -> Chunk | None:
        """NumPy's parser, which is twice as fast. None if the lines need any care."""
        mark = self.numbers.mark
        if set(numbers) & set(texts):
            return None
        if self.padded or not numbers or (mark != "." and any("." in line for line in lines)):
            return None
        if any(line.count('"') % 2 for line in lines if '"' in line):
            return None
        numeric = set(numbers)
        layout = np.dtype([(str(c), float if c in numeric else object) for c in range(self.width)])
        try:
            with warnings.catch_warnings(action="ignore"):
                rows = np.loadtxt(lines, layout, None, self.delimiter, ndmin=1, quotechar='"')
        except ValueError:
            return None
        values = np.column_stack([rows[str(column)] for column in numbers])
        if not np.isfinite(values).all():
            return None
        self.line += len(lines)
        return values, [rows[str(column)].tolist() for column in texts]
