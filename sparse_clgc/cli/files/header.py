"""Whether the first row of a text file or worksheet holds names or data."""

import re
from collections.abc import Collection, Container

import numpy as np

from ...core.runtime.errors import InputError
from ...inputs.messages import flag
from ...inputs.preparation.notation import is_missing, is_number
from .dataset import Request, loosely
from .own_tables import LABEL_NAMES
from .roles import names_an_end
from .table import Grid, Table

# A worksheet drops the blank rows at its end, so its length cannot tell whether a single column of
# labels has a header. There, these words count as one too.
_WORDS_FOR_CLASS = ("kind", "type", "sort", "species", "topic", "tag", "celltype", "annotation")


def settle_data_header(table: Table, request: Request) -> None:
    """Take the header of a table of features, if it has one."""
    if not isinstance(table, Grid):
        return
    is_headed = seems_headed(table) if request.header is None else request.header
    if is_headed is None and any(map(is_number, table.first_row)):
        raise unclear_header(table)
    if is_headed is False:
        table.notes.append("no header was found, so columns go by number (see --header)")
    else:
        table.take_header()


def settle_label_header(
    table: Table, request: Request, ids: Container[str], shared: str | None
) -> None:
    """Take the header of a table of ids and labels, unless its first row holds one of `ids`."""
    if isinstance(table, Grid):
        is_headed = request.labels_header
        if is_headed is None:
            is_headed = seems_headed(table, {"id", "label", loosely(shared or "id")}, ids)
        if is_headed is not False:
            table.take_header()


def settle_edge_header(table: Table, request: Request) -> bool | None:
    """Take the header of an edge list. Returns whether it has one, or None if that is unclear."""
    if not isinstance(table, Grid):
        return True
    is_headed = _edges_seem_headed(table) if request.header is None else request.header
    if is_headed:
        table.take_header()
    elif table.preamble:  # SNAP and NumPy write the header as a comment
        words = re.findall(r"\w+", table.preamble[-1])
        if len(words) == table.width and names_an_end(words[0]):
            table.names = words
    return is_headed


def _edges_seem_headed(table: Grid) -> bool | None:
    if table.first_row[0] and all(map(is_number, table.first_row[:2])):
        return False  # nodes may well count 0, 1, 2
    names = [loosely(cell) for cell in table.first_row if names_an_end(cell)]
    nodes = {cell.strip() for _, row in table.top[1:] for cell in row[:2] if not is_number(cell)}
    # One word such as "source" alone may be a node.
    return seems_headed(table, names if len(names) > 1 else [], nodes)


def without_header(table: Grid, cells: list[str], request: Request, n_rows: int) -> list[str]:
    """Return a single column of labels without its header, which the number of rows can settle."""
    last = max(row for row, cell in enumerate(cells) if cell.strip())
    # The lengths that the column may have, given the blank rows at its end.
    if table.spare_rows is not None:
        lengths = range(len(cells) - table.spare_rows, len(cells) + 1)
    else:  # a worksheet may have dropped any number of blank rows at its end
        has_gaps = not all(map(str.strip, cells[:last]))
        lengths = range(last + 1, max(len(cells), n_rows + 1 if has_gaps else 0) + 1)
    is_headed = request.labels_header
    if is_headed is None and cells[0] == "0" and n_rows + 1 == len(cells) == lengths[0]:
        is_headed = True  # pandas' name for a column without one
    if is_headed is None and cells[0].strip() and cells[0] not in cells[1:]:
        more = _WORDS_FOR_CLASS if table.spare_rows is None else ()
        is_headed = seems_headed(table, (*LABEL_NAMES, *more))
        if is_headed is None and n_rows + 1 in lengths:
            if n_rows in lengths and (table.spare_rows is not None or len(cells) != n_rows + 1):
                raise unclear_header(table, "labels_header")
            is_headed = True
    start = int(bool(is_headed))
    if n_rows + start in lengths:
        return (cells + [""] * n_rows)[start : start + n_rows]
    return cells[start:]


def seems_headed(table: Grid, names: Collection[str] = (), ids: Container[str] = ()) -> bool | None:
    """Tell whether the first row holds names, or return None if it could be either.

    `names` are known to name columns, and `ids` to be the cells of a row.
    """
    first = table.first_row
    below = [[cell.strip() for cell in table.sample(place)[1:]] for place in range(len(first))]
    fresh = [(cell, cells) for cell, cells in zip(first, below) if cell and cell not in cells]
    numbers = [(cell, cells) for cell, cells in zip(first, below) if is_number(cell)]
    counted = [int(cell) for cell in first if cell.isdecimal() and len(cell) < 10]
    steps = set(np.diff(counted).tolist())
    if any(loosely(cell) in table.named or loosely(cell) in names for cell, _ in fresh):
        return True
    # pandas numbers columns from 0, and R from 1, with nothing above the rows' names.
    is_numbered = counted[:1] in ([0], [1]) and steps <= {1}
    if is_numbered and not first[0] and len(counted) == len(first) - 1 and all(below[0]):
        return True
    if any(cell in ids for cell in first):
        return False
    if any(_is_word(cell) and _are_numbers(cells) for cell, cells in fresh):
        return True
    if not numbers:
        return False if 2 * len(fresh) <= sum(map(bool, first)) else None
    if len(counted) < len(numbers) or min(steps, default=0) < 1:
        return False
    is_unlike = all(cells and not any(map(str.isdecimal, cells)) for _, cells in numbers)
    if is_numbered and len(counted) == sum(map(bool, first)):
        if counted[0] == 0 and len(counted) > 3:
            return True
        return None if is_unlike and len(counted) > 2 else False
    # Years and wavelengths rise evenly, as a row of data seldom does.
    is_series = len(steps) == 1 and counted[0] >= 100 and (is_unlike or steps == {1})
    return None if is_series else False


def unclear_header(table: Table, option: str = "header") -> InputError:
    """Return the error for a first row that could be names or data."""
    return InputError(
        f"{table.source} starts with {' | '.join(table.first_row)[:60]!r}: it is ambiguous "
        f"whether that is a header. Pass {flag(option)} or {flag('no_' + option)}."
    )


def _is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing(cell)


def _are_numbers(cells: list[str]) -> bool:
    present = [cell for cell in cells if not is_missing(cell)]
    return bool(present) and all(map(is_number, present))
