"""Delimited text. Arrow splits the blocks that have one full row a line, and `csv` the others."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from ...core.runtime.errors import InputError
from ...core.runtime.threads import ahead
from .dataset import Request, loosely
from .numbers import NumberReader
from .opening import InputFile
from .table import SAMPLE_ROWS, Batch, Grid, Record, is_blank, usual_width

MAX_LINE = 1 << 24
BLOCK = 1 << 22  # characters
_NO_DELIMITER = "\x1f"
# Comments open the edge lists of public collections. Later, "#" may start an id.
_COMMENT = re.compile(r"[#%]+(\s|$)|%%")
# NetworkX ends each edge with a dictionary.
_ATTRIBUTES = re.compile(r"(?<=[ \t,])\{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}(?=\r?$)", re.M)


class TextTable(Grid):
    """A `Table` in a file of delimited text, such as CSV."""

    def __init__(self, source: InputFile, request: Request, of_labels: bool = False) -> None:
        csv.field_size_limit(MAX_LINE)
        self.file, self.source, self.is_edges = source, source.name, request.edges
        self.encoding = request.encoding or source.encoding()
        with source.text(self.encoding) as text:
            lines = iter(lambda: self._read(text), "")
            line = next(lines, "")
            declared = re.fullmatch(r'"?sep=(.)"?\s*', line)
            while (declared and not self.preamble) or (request.edges and _COMMENT.match(line)):
                self.preamble += (line,)
                line = next(lines, "")
            head = [line]
            while head[-1] and not head[-1].strip('" \r\n'):  # as a column of labels may start
                head.append(next(lines, ""))
            head += islice(lines, SAMPLE_ROWS)
            mark = request.delimiter or (declared and declared[1])
            self.delimiter = mark = mark or _guess_delimiter(head, request, of_labels)
            self.is_padded = mark == " " or all(
                x.count(mark + " ") >= x.rstrip(" \r\n" + mark).count(mark) for x in head[-5:]
            )
            top, _ = self._split("".join(head), len(self.preamble) + 1, lines)
        self.newline = "" if any(x.endswith("\r") for x in head) else "\n"  # which is read faster
        super().__init__(source.name, top, request, NumberReader(request.decimal, mark))
        self.keeps_blank_rows = mark == _NO_DELIMITER
        if self.encoding == "cp1252" and not request.encoding:
            self.notes.append(
                f"{source.name} was read as Windows-1252, with words such as "
                f"{self._first_accented_word()!r}. If that is garbled, pass --encoding"
            )

    def _first_accented_word(self) -> str:
        with self.file.text(self.encoding) as text:
            line = next((line for line in text if not line.isascii()), "")
        words = re.split(rf'[\s"{re.escape(self.delimiter)}]', line)
        return next((word[:30] for word in words if not word.isascii()), line[:30])

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        line, self.spare_rows = self.first_line, 0
        blocks = ahead(self._split_quickly, self._blocks())
        for block, cells in blocks:
            if cells:
                lines, line = line + np.arange(len(cells[0])), line + len(cells[0])
            else:
                records, line = self._split(block, line, (more for more, _ in blocks))
                rows = [self._complete(*record, needed) for record in records]
                lines = np.array([start for start, _ in records], int)
                cells = [pa.array([row[at] for row in rows], "string") for at in range(self.width)]
            for extra in cells[len(self.names) :]:
                if not (blank := is_blank(extra)).all():
                    raise self._ragged(lines[blank.argmin()], self.width)
            yield self.filled((lines, cells), columns)
            if self.keeps_blank_rows:
                blanks = len(block[len(block.rstrip()) :].splitlines())
                self.spare_rows = max(0, blanks - 1) if block.strip() else self.spare_rows + blanks

    def _blocks(self) -> Iterator[str]:
        # Each column of a block has a fixed cost, so wide tables take more at once.
        size = BLOCK * min(16, 1 + self.width // 1000)
        with self.file.text(self.encoding, self.newline) as text:
            for _ in range(self.first_line - 1):
                text.readline()
            yield from iter(lambda: self._read(text, size), "")

    def _read(self, text: IO[str], size: int = 0) -> str:
        """Read `size` characters, and the rest of their last line."""
        start, rest = text.read(size), text.readline(MAX_LINE)
        if len(rest) == MAX_LINE:
            raise InputError(f"{self.source} has a line over the limit, {MAX_LINE:,} characters.")
        if "\0" in rest:
            raise InputError(f"{self.source} is not text, nor a format known by its suffix.")
        if self.is_edges and "{" in start + rest:
            return _ATTRIBUTES.sub(lambda found: found[1] or "1", start + rest)
        return start + rest

    def _split_quickly(self, block: str) -> list[pa.Array] | None:
        mark, ends = self.delimiter, re.escape(self.delimiter) + r"\r\n"
        if self.is_padded and '"' not in block:
            block = block.replace(" \n", "\n") if mark == " " else block.replace(mark + " ", mark)
        is_spaced = self.is_padded and re.search(rf"(?:^|[{ends}]) ", block)
        # Arrow lets a quote that is not closed swallow rows in silence.
        unclosed = rf'"(?<![^{ends}]")(?:[^"\r\n]++|"")*+(?!"[{ends}])'
        is_for_arrow = mark != _NO_DELIMITER and mark.isascii()
        if not is_for_arrow or is_spaced or ('"' in block and re.search(unclosed, block)):
            return None
        names = list(map(str, range(self.width)))
        # Plain numbers are quicker to parse at once than by way of text.
        for numeric in [self.numeric] * (self.numbers.mark == ".") + [set()]:
            types = {name: "float64" if int(name) in numeric else "string" for name in names}
            size = 1 << 19 if numeric else 4 * len(block)  # the first fits the processor's cache
            with suppress(pa.ArrowInvalid):
                table = arrow_csv.read_csv(
                    pa.BufferReader(block.encode()),
                    arrow_csv.ReadOptions(use_threads=False, block_size=size, column_names=names),
                    arrow_csv.ParseOptions(delimiter=mark, ignore_empty_lines=False),
                    arrow_csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[]),
                )
                return [column.combine_chunks() for column in table.columns]
        return None

    def _split(self, block: str, first: int, more: Iterator[str]) -> tuple[list[Record], int]:
        """Split a block into rows, and return the next line's number too.

        A quoted cell may run on into `more`.
        """
        lines, mark = io.StringIO(block, newline="").readlines(), self.delimiter
        records, at = [], 0
        while at < len(lines):
            rest: Iterator[str] = map(lines.__getitem__, range(at, len(lines)))
            rest = iter([lines[at].replace("\t", " ").strip(" \r\n")]) if mark == " " else rest
            reader = csv.reader(rest, delimiter=mark, skipinitialspace=self.is_padded, strict=True)
            try:
                cells, span = next(reader), reader.line_num
            except csv.Error:
                if mark != " " and at + reader.line_num == len(lines) and (block := next(more, "")):
                    lines += io.StringIO(block, newline="")
                    continue
                if not mark.isspace():
                    raise InputError(
                        f"{self.source}, line {first + at}: a quote is out of place. Close it, and "
                        'write a quote inside quoted text as "".'
                    ) from None
                # Where writers seldom quote, a lone quote is a letter.
                cells, span = lines[at].rstrip("\r\n").split(mark.strip(" ") or None), 1
            if cells or mark != _NO_DELIMITER:  # there, "" is a row and an empty line is none
                records.append((first + at, cells))
            at += span
        return records, first + at

    def _complete(self, line: int, cells: list[str], needed: int) -> list[str]:
        """Bring a row to the table's width, or refuse it.

        A row may lack the cells after those that are needed, or have more that are blank.
        """
        if len(cells) == self.width:
            return cells
        words = " ".join(cells).split()
        if self.is_edges and self.delimiter == "\t" and len(words) == self.width:
            return words  # an edge list may have a space where it has tabs elsewhere
        # A short row that ends in a blank has lost a cell: its writer does not leave blanks out.
        is_short = len(cells) < needed or (len(cells) == needed and not cells[-1].strip())
        if words and (is_short or "".join(cells[self.width :]).strip()):
            raise self._ragged(line, len(cells))
        return (cells + [""] * self.width)[: self.width]

    def _ragged(self, line: int, count: int) -> InputError:
        return InputError(
            f"{self.where(line)}: {count} cells where {len(self.names)} are expected. Remove or "
            "complete the line, and quote text that holds the delimiter."
        )


def _guess_delimiter(head: list[str], request: Request, of_labels: bool) -> str:
    """Find the delimiter that gives most rows one width. In a tie, a comma is a decimal mark."""
    lines = "".join(head).strip().splitlines()
    filled = [line.strip(" \r\n") for line in head if line.strip()]
    texts = map(loosely, request.text_columns or request.fitted or ())
    if filled and [*texts] == [loosely(filled[0].strip('"'))] and not filled[0].isdigit():
        return _NO_DELIMITER

    def count_steady_rows(mark: str) -> int:
        rows = [line.replace("\t", " ") for line in filled] if mark == " " else filled
        if mark.isspace():  # a lone quote must not join lines
            rows = [row.replace('"', "'") if row.count('"') == 1 else row for row in rows]
        split = csv.reader(rows, delimiter=mark, skipinitialspace=True)
        width, count = usual_width(list(map(len, split)))
        # In one column of labels, "New York" and "a|b" are single cells.
        is_keyed = count == len(lines) == len({line.split(mark)[0] for line in lines})
        return count if width > 1 and (is_keyed or not of_labels or mark not in " |") else 0

    best = max("\t;,|", key=count_steady_rows)
    if count_steady_rows(best) > (len(filled) // 2 if of_labels else 0):
        return best
    return " " if count_steady_rows(" ") >= max(2, len(filled) - 5) else ","
