"""A table whose cells arrive as rows of text, from a CSV file or a spreadsheet."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np

from ..runtime.errors import InputError
from ..system import Array
from .columns import index_like
from .dataset import Request, check_shape, loosely
from .numbers import NumberReader, is_number

Record = tuple[int, list[str]]  # the line number and the cells
Chunk = tuple[Array, list[list[str]]]
SAMPLE_ROWS = 60
CHUNK_CELLS = 200_000


def filled(records: Iterable[Record]) -> Iterator[Record]:
    return (record for record in records if any(map(str.strip, record[1])))


def usual_width(sample: list[Record]) -> tuple[int, int]:
    """The commonest number of cells, the larger in a tie, and how many rows have it."""
    return max(Counter(len(cells) for _, cells in sample).items(), key=lambda pair: pair[::-1])


class RecordTable:
    def __init__(self, source: str, records: Iterator[Record], request: Request, delimiter: str):
        self.source, self.records = source, records
        self.notes: list[str] = []
        self.numbers = NumberReader(request.decimal, delimiter, self.notes)
        self.pending = list(islice(filled(records), SAMPLE_ROWS))
        if not self.pending:
            raise InputError(f"{source} is empty.")
        self.width = usual_width(self.pending)[0]
        check_shape(source, 0, self.width)
        named = {loosely(name) for name in request.named if not name.isdigit()}
        self._skip_title(named)
        self.first_row = [cell.strip() for cell in self.pending[0][1]]
        self.names = [str(place) for place in range(self.width)]
        self.index_columns: list[int] = []
        self.has_header = False
        self.seems_headed = self._seems_headed(named) if request.header is None else request.header

    def take_header(self) -> None:
        del self.pending[0]
        self.has_header, self.names, self.width = True, self.first_row, len(self.first_row)
        self.index_columns = index_like(self.names)

    def _skip_title(self, named: set[str]) -> None:
        for place, (_, cells) in enumerate(self.pending):
            used = [bool(cell.strip()) for cell in cells]
            words = not any(map(is_number, cells))
            if len(cells) == self.width - 1 > 1 and words and self._has_numbers(place + 1):
                # R leaves the column of row names out of the header.
                if any(row[-1].strip() for _, row in self.pending[place + 1 :]):
                    cells.insert(0, "")
                break
            if sum(used) > 1 and named & set(map(loosely, cells)):
                break
            alone = self.width > 1 and not any(used[1:])
            if len(cells) >= self.width and not alone and sum(used) > self._most_used() / 2 - 0.5:
                break
            if is_number(cells[0]) and len(cells) > 1:
                break  # a short row of data must be refused, and not skipped
        else:
            return
        if place:
            self.notes.append(f"skipped the title above line {self.pending[place][0]}")
            del self.pending[:place]

    def _most_used(self) -> int:
        return max(sum(bool(cell.strip()) for cell in cells) for _, cells in self.pending[-3:])

    def _has_numbers(self, place: int) -> bool:
        return any(is_number(cell) for _, row in self.pending[place : place + 1] for cell in row)

    def _seems_headed(self, named: set[str]) -> bool:
        first, second = self.first_row, self.pending[min(1, len(self.pending) - 1)][1]
        counted = [cell for cell in first if cell]
        return (
            bool(named & set(map(loosely, first)))
            or (len(counted) > 3 and counted == [str(place) for place in range(len(counted))])
            or any(a and not is_number(a) and is_number(b) for a, b in zip(first, second))
            or not any(map(is_number, first))
        )

    def holds_numbers(self, column: int) -> bool:
        return all(is_number(cells[column]) for _, cells in self.pending if len(cells) > column)

    def feature_names(self, columns: list[int]) -> list[str]:
        return [self.names[column] for column in columns]

    def read(self, numbers: list[int], texts: list[int]) -> Chunk:
        X, count = np.empty((0, len(numbers))), 0
        columns: list[list[str]] = [[] for _ in texts]
        for values, cells in self.chunks(numbers, texts):
            if count + len(values) > len(X):
                # Room for the text as well, which is smaller but grows alike.
                more = len(values) + count // 4
                check_shape(self.source, more, len(numbers), 16)
                check_shape(self.source, more, len(texts), 200)
                X.resize((count + more, len(numbers)), refcheck=False)
            X[count : count + len(values)] = values
            count += len(values)
            for column, part in zip(columns, cells):
                column += part
        if not count:
            raise InputError(f"{self.source} has a header and no rows.")
        X.resize((count, len(numbers)), refcheck=False)
        return X, columns

    def chunks(self, numbers: list[int], texts: list[int]) -> Iterator[Chunk]:
        rows = chain(self.pending, filled(self.records))
        while batch := list(islice(rows, max(SAMPLE_ROWS, CHUNK_CELLS // self.width))):
            yield self.convert(batch, numbers, texts)

    def convert(self, batch: list[Record], numbers: list[int], texts: list[int]) -> Chunk:
        needed = 1 + max(numbers, default=0)
        for line, cells in batch:
            if len(cells) != self.width:
                if len(cells) < needed or any(map(str.strip, cells[self.width :])):
                    raise InputError(
                        f"{self.source}, line {line}: {len(cells)} cells where {self.width} are "
                        f"expected ({' | '.join(cells)[:60]!r}). Remove or complete the line, and "
                        "quote text that holds the delimiter."
                    )
                cells += [""] * (self.width - len(cells))

        def where(place: int) -> str:
            row, column = divmod(place, len(numbers))
            return f"{self.source}, line {batch[row][0]}, column {self.names[numbers[column]]!r}"

        values = self.numbers.convert([cells[c] for _, cells in batch for c in numbers], where)
        return values.reshape(len(batch), len(numbers)), [
            [row[c] for _, row in batch] for c in texts
        ]
