"""A table as people lay it out, in text or a worksheet: perhaps a title, perhaps a header."""

from collections import Counter
from collections.abc import Collection, Container

import numpy as np
import pyarrow.compute as pc

from ..runtime.errors import InputError
from .dataset import Request, check_shape, loosely
from .numbers import NumberReader, as_numpy, is_missing, is_number, is_text
from .table import Batch, Table

Record = tuple[int, list[str]]  # the line number and the cells


def usual_width(widths: list[int]) -> tuple[int, int]:
    """The commonest number of cells, the larger in a tie, and how many rows have it."""
    return max(Counter(widths).items(), key=lambda pair: pair[::-1], default=(0, 0))


class Grid(Table):
    unit = "line"

    def __init__(self, source: str, top: list[Record], request: Request, numbers: NumberReader):
        self.top = [(line, cells) for line, cells in top if any(map(str.strip, cells))]
        if not self.top:
            raise InputError(f"{source} is empty.")
        self.width = usual_width([len(cells) for _, cells in self.top])[0]
        check_shape(source, 0, self.width)
        super().__init__(source, [str(place) for place in range(self.width)], numbers)
        self.first_line = top[0][0]  # of the rows, which may be blank
        self.keeps_blank_rows = False
        self.spare_rows: int | None = None  # blank ones at the end that may be no rows, if known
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

    def seems_headed(self, names: Collection[str] = (), ids: Container[str] = ()) -> bool | None:
        """Whether the first row is names, or None if it could be either.

        `names` are known to name columns, and `ids` to be the cells of a row.
        """
        first = self.first_row
        below = [[x.strip() for x in self.sample(place)[1:]] for place in range(len(first))]
        fresh = [(cell, cells) for cell, cells in zip(first, below) if cell and cell not in cells]
        numbers = [(cell, cells) for cell, cells in zip(first, below) if is_number(cell)]
        counted = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 10]
        steps = set(np.diff(counted).tolist())
        if any(loosely(cell) in self.named or loosely(cell) in names for cell, _ in fresh):
            return True
        # pandas numbers columns from 0, and R from 1, with nothing above the rows' names.
        numbered = counted[:1] in ([0], [1]) and steps <= {1}
        if numbered and not first[0] and len(counted) == len(first) - 1 and all(below[0]):
            return True
        if any(cell in ids for cell in first):
            return False
        if any(not is_number(x) and not is_missing(x) and _are_numbers(xs) for x, xs in fresh):
            return True
        if not numbers:
            return False if 2 * len(fresh) <= sum(map(bool, first)) else None
        if len(counted) < len(numbers) or min(steps, default=0) < 1:
            return False
        unlike = all(cells and not any(map(str.isdecimal, cells)) for _, cells in numbers)
        if numbered and len(counted) == sum(map(bool, first)):
            return (counted[0] == 0 and len(counted) > 3) or (unlike and len(counted) > 2 and None)
        # Years and wavelengths rise evenly, as a row of data seldom does.
        is_series = len(steps) == 1 and counted[0] >= 100 and (unlike or steps == {1})
        return is_series and None

    def refuse_unclear_header(self, option: str = "header") -> InputError:
        return InputError(
            f"{self.source} starts with {' | '.join(self.first_row)[:60]!r}: it is ambiguous "
            f"whether that is a header. Pass {option}=True or {option}=False."
        )

    def filled(self, batch: Batch, columns: list[int]) -> Batch:
        """Some of the batch's columns, without the rows that are blank in all."""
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
    if is_text(column):
        return as_numpy(pc.binary_length(pc.utf8_trim_whitespace(column))) == 0
    return pc.is_null(column).to_numpy(zero_copy_only=False)


def _are_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and all(map(is_number, present))
