"""The column `status` of our own tables, which says whose word each label is."""

from collections.abc import Sequence
from typing import Any

from ..core.runtime.errors import InputError

STATUS_WORDS = ("given", "inferred", "uncertain", "unreached", "novel")


def read_statuses(cells: Sequence[Any], source: str, ids: Sequence[Any] | None) -> list[str]:
    """Return the statuses in lower case, and refuse any that we do not write."""
    words = {cell: str(cell).strip().lower() for cell in set(cells)}
    for row, cell in enumerate(cells):
        if words[cell] not in STATUS_WORDS:
            raise edited_cell(source, ids[row] if ids else row, "status", cell)
    return [words[cell] for cell in cells]


def edited_cell(source: str, row: Any, column: str, cell: Any) -> InputError:
    """Make the error for an edit of our own table that has no documented meaning."""
    return InputError(
        f"In {source}, the {column} of row {row} was changed to {cell!r}, which makes no label. "
        "Undo that. To correct a label, type over the label itself; to confirm one, change its "
        "status to given."
    )
