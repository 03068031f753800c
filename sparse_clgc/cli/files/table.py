"""A table in any format, as batches of Arrow columns; and the layout that people give one."""

import re
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.preparation.notation import is_number
from .dataset import RawCells, Request, check_shape, loosely
from .numbers import BadCell, NumberReader, as_numpy, as_text, is_text

Batch = tuple[Array, list[pa.Array]]  # each row's line or number, and the columns
SAMPLE_ROWS = 60
_WHOLE_FLOAT = re.compile(r"\s*(-?(0|[1-9]\d*)\.0+)?\s*")
_PANDAS_INDEX = re.compile(r"\s*|unnamed: ?\d+(\.\d+)?|__index_level_\d+__", re.IGNORECASE)
Record = tuple[int, list[str]]  # the line number and the cells


class Table(ABC):
    """The base class of the readers, each of which yields its file's rows in batches."""

    unit = "row"
    preamble: tuple[str, ...] = ()  # lines of comment above the table

    def __init__(self, source: str, names: list[str], numbers: NumberReader) -> None:
        self.source = source
        self.names = names
        self.first_row = names  # what is, or may yet turn out to be, the header
        self.numbers = numbers
        self.notes = numbers.notes
        self.numeric: set[int] = set()  # columns that are wanted only as numbers
        self.saved_index: list[str] = []
        self.partitions: list[str] = []  # columns that only the names of folders hold

    @abstractmethod
    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        """Yield the rows' places and these columns, a batch at a time.

        A row may be cut short after its first `needed` cells.
        """

    @abstractmethod
    def sample(self, column: int) -> list[str]:
        """Return the first cells of a column."""

    @property
    def index_columns(self) -> list[int]:
        names = enumerate(self.names)
        return [at for at, x in names if x in self.saved_index or _PANDAS_INDEX.fullmatch(x)]

    def find(self, wanted: list[str] | None) -> list[int]:
        return find_columns(self.names, wanted or [], self.source)

    def whole(self, columns: list[int], needed: int = 0) -> Batch:
        batches = list(self.batches(columns, needed))
        self._check_rows(sum(len(places) for places, _ in batches))
        places, parts = zip(*batches)
        return np.concatenate(places), [pa.chunked_array(chunks) for chunks in zip(*parts)]

    def read(
        self, features: list[int], others: list[int], at_once: bool = True
    ) -> tuple[Array, list[str], list[Any]]:
        """Read the table.

        Returns the `features` as one array, the names of its columns, and the `others` as they are.

        `at_once` reads on after a fault, to name every column that has one.
        """
        X, widths = np.empty((0, 0)), []
        kept: list[list[pa.Array]] = [[] for _ in others]
        faults: dict[int, str] = {}
        self.numeric = set(features) - set(others)
        for places, batch in self.batches(features + others, 1 + max(features, default=-1)):
            blocks = self._as_numbers(places, dict(zip(features, batch)), faults)
            if faults and not at_once:
                break
            if faults or not len(places):
                continue
            if not len(X):
                widths = [block.shape[1] for block in blocks]
                X = np.empty((0, sum(widths)), np.result_type("f4", *{b.dtype for b in blocks}))
            if widths != [block.shape[1] for block in blocks]:
                raise InputError(f"{self.where(places[0])}: the lists change in length.")
            check_shape(self.source, len(places) + len(X) // 4, X.shape[1] + 8 * len(others))
            X.resize((len(X) + len(places), X.shape[1]), refcheck=False)
            if blocks:
                X[-len(places) :] = np.concatenate([block.T for block in blocks]).T
            for chunks, column in zip(kept, batch[len(features) :]):
                chunks.append(column)
        self._refuse(faults)
        self._check_rows(len(X))
        names = [
            self.names[column] if width == 1 else f"{self.names[column]}[{place}]"
            for column, width in zip(features, widths)
            for place in range(width)
        ]
        return X, names, list(map(pa.chunked_array, kept))

    def where(self, place: int, column: int | None = None) -> str:
        name = "" if column is None else f", column {self.names[column]!r}"
        return f"{self.source}, {self.unit} {place}{name}"

    def _as_numbers(
        self, places: Array, batch: dict[int, Any], faults: dict[int, str]
    ) -> list[Any]:
        sound = {column: cells for column, cells in batch.items() if column not in faults}
        self.numbers.settle(sound.values())
        blocks = []
        for column, cells in sound.items():
            try:
                blocks.append(self.numbers.convert(cells))
            except BadCell as bad:
                faults[column] = f"{self.where(places[bad.row], column)}: {bad}"
                if not bad.can_be_prepared:
                    raise InputError(faults[column]) from None
        return blocks

    def _refuse(self, faults: dict[int, str]) -> None:
        if not faults:
            return
        names = some((self.names[column] for column in sorted(faults)), 40)
        prose = [self.names[c] for c in faults if any(" " in x.strip() for x in self.sample(c))]
        advice = f" To label by the words in {some(prose)}, pass --text-column, with --text-model "
        advice += "to embed them, or --features for embeddings made elsewhere."
        raise RawCells(
            next(iter(faults.values())),
            f"Text or blanks are in {names}. Pass --prepare to encode categories and fill blanks; "
            "or correct the column, leave it out with --exclude, or "
            f"name it with --id-column or --label-column.{advice if prose else ''}",
        )

    def _check_rows(self, n_rows: int) -> None:
        if not n_rows:
            raise InputError(f"{self.source} has no rows.")


def find_columns(names: list[str], wanted: list[str], source: str) -> list[int]:
    """Find each wanted name as it is spelt, or else in any case and spacing."""
    exact, loose = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        loose[loosely(name)].append(place)
    found = [exact.get(name) or loose.get(loosely(name), []) for name in wanted]
    if missing := [name for name, places in zip(wanted, found) if not places]:
        raise InputError(f"{source} has no column {some(missing)}. It has {some(names, 20)}.")
    if twice := [name for name, places in zip(wanted, found) if len(places) > 1]:
        raise InputError(f"{source} has more than one column called {some(twice)}. Rename one.")
    return [places[0] for places in found]


def as_ids(column: Any) -> list[Any]:
    """Turn a column into ids.

    Ids keep their spelling, but a whole column such as 2.0 is integers that became floats.
    """
    if pa.types.is_integer(column.type) and not column.null_count and column.type != pa.uint64():
        return column.to_pylist()
    ids = as_text(column)
    return [x.partition(".")[0] for x in ids] if all(map(_WHOLE_FLOAT.fullmatch, ids)) else ids


def usual_width(widths: list[int]) -> tuple[int, int]:
    """Return the commonest number of cells, the larger in a tie, and how many rows have it."""
    return max(Counter(widths).items(), key=lambda pair: pair[::-1], default=(0, 0))


class Grid(Table):
    """A `Table` that people lay out themselves, perhaps with a title, blank rows or no header."""

    unit = "line"

    def __init__(self, source: str, top: list[Record], request: Request, numbers: NumberReader):
        self.top = [(line, cells) for line, cells in top if any(map(str.strip, cells))]
        if not self.top:
            raise InputError(f"{source} is empty.")
        self.width = usual_width([len(cells) for _, cells in self.top])[0]
        check_shape(source, 0, self.width)
        super().__init__(source, [str(place) for place in range(self.width)], numbers)
        self.first_line = top[0][0]  # where the rows start, blank ones included
        self.keeps_blank_rows = False
        self.spare_rows: int | None = None  # how many blank lines at the end may be no rows
        self.named = {loosely(name) for name in request.named if not name.isdigit()}
        self._skip_title()
        self.first_row = [cell.strip() for cell in self.top[0][1]]

    def sample(self, column: int) -> list[str]:
        return [cells[column] for _, cells in self.top if len(cells) > column]

    def take_header(self) -> None:
        line, cells = self.top.pop(0)
        self.first_line = line + 1 + "".join(cells).count("\n")
        self.names = self.first_row
        self.width = max(self.width, len(self.names))

    def filled(self, batch: Batch, columns: list[int]) -> Batch:
        """Return some of the batch's columns, without the rows that are blank in all."""
        lines, cells = batch
        blank = np.full(len(lines), not self.keeps_blank_rows)
        for column in cells:
            if blank.any():
                blank &= is_blank(column)
        if not blank.any():
            return lines, [cells[column] for column in columns]
        return lines[~blank], [cells[column].filter(~blank) for column in columns]

    def _skip_title(self) -> None:
        most_used = max(sum(bool(cell.strip()) for cell in cells) for _, cells in self.top[-3:])
        for place, (_, cells) in enumerate(self.top):
            used = [bool(cell.strip()) for cell in cells]
            rest = [row for _, row in self.top[place + 1 :]]
            over_numbers = not any(map(is_number, cells)) and rest and any(map(is_number, rest[0]))
            if len(cells) == self.width - 1 > 1 and over_numbers:
                if any(row[-1].strip() for row in rest):
                    cells.insert(0, "")  # R leaves the column of row names out of the header
                break
            if sum(used) > 1 and self.named & set(map(loosely, cells)):
                break
            if self.width > 2 and cells[0].isdecimal() and cells[1:] == [str(self.width - 1)]:
                continue  # word2vec's line of sizes
            alone = self.width > 1 and not any(used[1:])
            if len(cells) >= self.width and not alone and sum(used) > most_used / 2 - 0.5:
                break
            if is_number(cells[0]) and len(cells) > 1:
                break  # a short row of data must be refused, and not skipped
        else:
            return
        if place:
            del self.top[:place]
            self.first_line = self.top[0][0]
            self.notes.append(f"skipped the title above line {self.first_line}")


def is_blank(column: object) -> np.ndarray:
    """Tell which cells of an Arrow column are null or hold only spaces."""
    if is_text(column):
        return as_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
    return pc.is_null(column).to_numpy(zero_copy_only=False)
