"""The totals and footnotes that people put below a table, which are not data."""

import re
from typing import Any

from ...core.runtime.arrays import Array
from ...inputs.preparation.notation import is_number
from .numbers import as_text
from .roles import Roles
from .table import Batch, Grid, Table

_TOTAL = re.compile(r"(?i)\s*(grand |sub)?(totals?|sum|count|average|gesamt|summe)\b").match
_MOST_ROWS = 10  # of a footer
_SAMPLED_ROWS = 1000  # above the footer, which show what the ids and labels look like


def without_footer(table: Table, roles: Roles, lines: Array, cells: list[Any]) -> Batch:
    """Drop the last rows if they have no features. `cells` has the features, and then the rest."""
    if not isinstance(table, Grid):
        return lines, cells
    used = roles.features + roles.texts
    tail = {at: as_text(x[-_SAMPLED_ROWS:]) for at, x in zip(used + roles.others, cells)}
    n_rows = n_sampled = len(tail[used[0]])
    while n_rows > max(n_sampled - _MOST_ROWS, 2) and _is_footer(tail, n_rows - 1, used, roles):
        n_rows -= 1
    end = len(lines) - (n_sampled - n_rows)
    if end < len(lines):
        table.notes.append(
            f"left out the last rows of {table.source}, from line {lines[end]}, as a total or a "
            "footnote without features"
        )
    return lines[:end], [column[:end] for column in cells]


def _is_footer(tail: dict[int, list[str]], row: int, used: list[int], roles: Roles) -> bool:
    filled = {place: cells[row] for place, cells in tail.items() if cells[row].strip()}
    features = filled.keys() & used
    # A footnote stands in the first column, even if that holds a feature in the rows above.
    is_note = features == {0} and len(used) > 2 and not is_number(filled[0])
    if features and not (is_note and filled[0] not in tail[0][:row]):
        return False
    if any(map(_TOTAL, filled.values())):
        return True
    # A row that has an id like the others', or one of their classes, only lacks its values.
    if roles.ids in filled:
        return _shape(filled[roles.ids]) not in map(_shape, tail[roles.ids][:row])
    if roles.labels in filled and filled[roles.labels] in tail[roles.labels][:row]:
        return False
    return len(used) > 1


def _shape(name: str) -> str:
    """Reduce an id to its pattern, so that T-17 and T-204 are alike."""
    return re.sub(r"[^\W_]+", lambda word: "9" if word[0].isdecimal() else "a", name.strip())
