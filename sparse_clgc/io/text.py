"""Delimited text. Arrow splits it into cells, a block of whole rows at a time."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from ..runtime.errors import InputError
from ..runtime.threads import ahead
from .dataset import Request, check_shape
from .grid import Grid, is_blank, usual_width
from .numbers import NumberReader, is_text
from .quotes import first_misplaced, is_open, outside_quotes, quoted
from .sources import Source
from .table import SAMPLE_ROWS, Batch

Block = tuple[str, int | None]  # whole rows, and where a quote is out of place
MAX_LINE = 1 << 24
BLOCK = 1 << 22  # characters
_IN_CACHE = 1 << 19  # bytes
# Comments open the edge lists of public collections. Later, "#" may start an id.
_COMMENT = re.compile(r"[#%]+(\s|$)|%%")
_ATTRIBUTES = re.compile(r"(?<=[ \t,])\{(?:.*'weight': (?:np\.\w+\()?([^,})]+))?.*\}(?=\r?$)", re.M)


class TextTable(Grid):
    def __init__(self, source: Source, request: Request, of_labels: bool = False) -> None:
        self.file = source
        self.source = source.name
        self.is_edges = request.edges
        self.encoding = request.encoding or source.encoding()
        with source.text(self.encoding) as text:
            lines = iter(lambda: self._line(text), "")
            self.preamble: list[str] = []
            head = list(islice(lines, SAMPLE_ROWS))
            declared = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None
            while head and (
                (declared and not self.preamble) or (request.edges and _COMMENT.match(head[0]))
            ):
                self.preamble.append(head.pop(0))
                head += islice(lines, 1)
            is_blank_so_far = not "".join(head).strip('" \r\n')
            while is_blank_so_far and (line := next(lines, "")):  # as a column of labels may be
                head.append(line)
                is_blank_so_far = not line.strip('" \r\n')
        block = self._with_weights("".join(head))
        self.newline = "" if "\r" in block.replace("\r\n", "") else "\n"  # which is read faster
        self.delimiter = request.delimiter or (declared and declared[1]) or _guess(block, of_labels)
        mark = self.delimiter
        self.is_padded = mark == " " or all(
            line.count(mark + " ") >= line.rstrip(" \r\n" + mark).count(mark) for line in head[-5:]
        )
        top = self._records(block, len(self.preamble) + 1)
        super().__init__(source.name, top, request, NumberReader(request.decimal, mark))
        if self.encoding == "cp1252" and not request.encoding:
            self.notes.append(f"{source.name} was read as Windows-1252 (see encoding=)")

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        line, self.spare_rows = self.first_line, 0
        for (block, misplaced), (cells, faults) in ahead(self._cells, self._blocks()):
            if misplaced is not None:
                line += len(re.findall("\r\n?|\n", block[:misplaced]))
                raise InputError(
                    f"{self.source}, line {line}: a quote is out of place. Close it, and write a "
                    'quote inside quoted text as "".'
                )
            lines = _line_numbers(cells, line, '"' in block)
            for row, count in faults.items():
                is_short = count < needed and not all(is_blank(c[row : row + 1])[0] for c in cells)
                if is_short or count > self.width:
                    raise self._ragged(lines[row], count)
            for extra in cells[len(self.names) :]:
                if not (blank := is_blank(extra)).all():
                    raise self._ragged(lines[blank.argmin()], self.width)
            yield self.filled((lines[:-1], cells), columns)
            line = lines[-1]
            self._count_spare_rows(block)

    def _blocks(self) -> Iterator[Block]:
        with self.file.text(self.encoding, self.newline) as text:
            for _ in range(self.first_line - 1):
                text.readline()
            while block := self._lines(text):
                yield self._with_closed_quotes(block, text)

    def _cells(self, block: Block) -> tuple[list[pa.Array], dict[int, int]]:
        text = self._unpadded(block[0] if block[1] is None else "")
        if self.numeric and self.numbers.mark == ".":
            # Plain numbers are quicker to parse at once than by way of text.
            with suppress(pa.ArrowInvalid):
                table, ragged = _parse(text, self.delimiter, self.width, self.numeric)
                if not ragged:
                    return [column.combine_chunks() for column in table.columns], {}
        return _split(text, self.delimiter, self.width, self._mend)

    def _count_spare_rows(self, block: str) -> None:
        if self.keeps_blank_rows:
            body = block.rstrip()
            blanks = len(block[len(body) :].splitlines())
            self.spare_rows = max(0, blanks - 1) if body else (self.spare_rows or 0) + blanks

    def _line(self, text: IO[str]) -> str:
        line = text.readline(MAX_LINE)
        if len(line) == MAX_LINE:
            raise InputError(
                f"{self.source} has a line of over {MAX_LINE:,} characters, the limit."
            )
        if "\0" in line:
            raise InputError(f"{self.source} is not text, nor a format known by its suffix.")
        return line

    def _lines(self, text: IO[str]) -> str:
        # Each column of a block has a fixed cost, so wide tables take more at once.
        size = BLOCK * min(16, 1 + self.width // 1000)
        return self._with_weights(text.read(size) + self._line(text))

    def _with_weights(self, block: str) -> str:
        """NetworkX ends each edge with a dictionary."""
        if self.is_edges and "{" in block:
            return _ATTRIBUTES.sub(lambda found: found[1] or "1", block)
        return block

    def _with_closed_quotes(self, block: str, text: IO[str] | None) -> Block:
        """Arrow lets an unclosed quote swallow rows in silence."""
        parts, done, place = [], 0, 0
        while (place := first_misplaced(block, place, self.delimiter, self.is_padded)) < len(block):
            may_go_on = self.delimiter != " " and is_open(block, place)
            if may_go_on and text and len(block) - place < MAX_LINE and (more := self._lines(text)):
                block += more
            elif self.delimiter in " \t":  # where writers seldom quote, a lone quote is a letter
                cell, end = quoted(block, place, self.delimiter)
                parts += [block[done:place], cell]
                done = place = end
            else:
                return block, place
        return "".join([*parts, block[done:]]), None

    def _unpadded(self, block: str) -> str:
        return outside_quotes(block, self.delimiter, _tidy) if self.is_padded else block

    def _records(self, block: str, line: int) -> list[tuple[int, list[str]]]:
        block = self._unpadded(self._with_closed_quotes(block, None)[0])
        widths = _widths(block, self.delimiter)
        if not widths:
            return []
        check_shape(self.source, 0, max(widths))
        cells, _ = _split(block, self.delimiter, max(widths), str)
        rows = zip(*(column.to_pylist() for column in cells))
        lines = _line_numbers(cells, line, True).tolist()
        return [(line, list(row[:width])) for line, row, width in zip(lines, rows, widths)]

    def _mend(self, row: str) -> str:
        """An edge list may have a space where it has tabs elsewhere."""
        is_mixed = self.is_edges and self.delimiter == "\t" and len(row.split()) == self.width
        return "\t".join(row.split()) if is_mixed else row

    def _ragged(self, line: int, count: int) -> InputError:
        return InputError(
            f"{self.where(line)}: {count} cells where {len(self.names)} are expected. Remove or "
            "complete the line, and quote text that holds the delimiter."
        )


def _parse(
    block: str, delimiter: str, width: int, numeric: Iterable[int] = ()
) -> tuple[Any, list[Any]]:
    """The rows that have this width, as a table, and the others."""
    ragged: list[Any] = []
    names, data = list(map(str, range(width))), (block or "\n").encode()
    types = dict.fromkeys(names, pa.string()) | {str(place): pa.float64() for place in numeric}
    size = _IN_CACHE if numeric else len(data) + 1
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=size, column_names=names),
        csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values='"' in block,
            ignore_empty_lines=False,
            invalid_row_handler=lambda row: ragged.append(row) or "skip",  # type: ignore[func-returns-value]
        ),
        csv.ConvertOptions(check_utf8=False, column_types=types, null_values=[]),
    )
    return table, ragged


def _widths(block: str, delimiter: str) -> list[int]:
    table, ragged = _parse(block, delimiter, 1)
    counts = {row.number - 1: row.actual_columns for row in ragged}
    return [counts.get(row, 1) for row in range(len(table) + len(ragged))]


def _split(
    block: str, delimiter: str, width: int, mend: Callable[[str], str]
) -> tuple[list[pa.Array], dict[int, int]]:
    """Columns of text, and the number of cells in each row that was padded or has too many."""
    table, ragged = _parse(block, delimiter, width)
    faults, rows = {}, []
    for row in ragged:
        text = mend(row.text).rstrip(" " + delimiter)
        count = row.actual_columns + text.count(delimiter) - row.text.count(delimiter)
        faults[row.number - 1] = (
            row.actual_columns if count > width else max(count, min(row.actual_columns, width))
        )
        rows.append(text + delimiter * (width - count) if count <= width else "")
    if ragged:
        is_ragged = np.isin(np.arange(len(table) + len(ragged)), list(faults))
        mended = _parse("\n".join(rows) + "\n", delimiter, width)[0]
        # A blank row stands in for the last, if the head of a file ends inside a quote.
        table = pa.concat_tables([table, mended, _parse("", delimiter, width)[0]])
        table = table.take(np.argsort(np.argsort(is_ragged, kind="stable")))
    return [column.combine_chunks() for column in table.columns], faults


def _line_numbers(cells: list[pa.Array], first: int, has_quotes: bool) -> np.ndarray:
    """Where each row starts, and then the next one. A quoted cell may run over several lines."""
    spans = np.ones(len(cells[0]), int)
    for column in filter(is_text, cells if has_quotes else ()):
        if b"\n" in column.buffers()[2].to_pybytes():
            spans += pc.count_substring(column, "\n").to_numpy()
    return first + np.append(0, np.cumsum(spans))


def _tidy(text: str, delimiter: str) -> str:
    """Without the spaces that start a cell, or that end a line of spaced cells."""
    gaps = {delimiter + " ": delimiter, "\n ": "\n", "\r ": "\r"}
    if delimiter == " ":
        gaps = {"\t": " "} | gaps | {" \n": "\n", " \r": "\r"}
    for gap, closed in gaps.items():
        while gap in text:
            text = text.replace(gap, closed)
    return text


def _guess(block: str, of_labels: bool) -> str:
    """The delimiter that gives most rows one width. In a tie, a comma is a decimal mark."""
    lines = block.strip().splitlines()
    filled = [line for line in lines if line.strip()]

    def steady_rows(delimiter: str) -> int:
        text = outside_quotes("\n".join(filled), delimiter, _tidy)
        if delimiter in " \t":  # a lone quote must not join lines
            text = re.sub(r'(?m)^[^"\n]*"[^"\n]*$', lambda line: line[0].replace('"', "'"), text)
        width, count = usual_width(_widths(text, delimiter))
        # In one column of labels, "New York" and "a|b" are single cells.
        firsts = {line.split(delimiter)[0] for line in lines}
        if of_labels and delimiter in " |" and not count == len(lines) == len(firsts):
            return 0
        return count * (width > 1)

    best = max("\t;,|", key=steady_rows)
    if steady_rows(best) > (len(filled) // 2 if of_labels else 0):
        return best
    return " " if steady_rows(" ") >= max(2, len(filled) - 5) else ","
