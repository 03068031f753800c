"""Whether the other columns that two files share bear out their join."""

import re

from ..runtime.errors import InputError
from .dataset import Dataset, loosely
from .label_files import LabelFile
from .numbers import as_text, parse
from .writing import as_written

_MOST_ROWS = 2000
# A spreadsheet respells dates, times, amounts and long numbers beyond recognition.
_RESPELT = re.compile(r"\d[-/:]\d|\d\.\d+\.\d|\d[-/ ][A-Za-z]{3}\b|\d ?%|\dE\+\d|^#[A-Z#]")


def check_agreement(file: LabelFile, rows: list[int], data: Dataset) -> bool:
    """`rows` has each label's row in `data`, or -1. Returns whether a column could tell."""
    places = [at for at, row in enumerate(rows) if row >= 0 and file.cells[at].strip()]
    places = places[:: 1 + len(places) // _MOST_ROWS]
    names = [name for name in data.compared if loosely(name) in file.others and places]
    for name in names:
        ours = as_text(data.compared[name].take([rows[at] for at in places]))
        theirs = map(as_written, as_text(file.others[loosely(name)].take(places)))
        pairs = [(a, b) for a, b in zip(theirs, ours) if a.strip() and b.strip()]
        odd = [(a, b) for a, b in pairs if not _are_alike(a, b)]
        # A few cells may have been edited, but hardly into those of other rows.
        elsewhere = set(as_text(data.compared[name].unique())) if odd else ()
        moved = [(a, b) for a, b in odd if a in elsewhere]
        changed = [(a, b) for a, b in odd if not _RESPELT.search(a) and not _RESPELT.search(b)]
        if moved or 2 * len(changed) > len(pairs):
            cell, own = (moved or changed)[0]
            raise InputError(
                f"The ids in {file.source} are not those of the data: its column {name!r} has "
                f"{cell[:40]!r} where the row that it meets has {own[:40]!r}. Name a column that "
                f"identifies a row in both with id_column=, or remove {name!r} if the ids hold."
            )
    return bool(names)


def _are_alike(cell: str, own: str) -> bool:
    """But for case, spaces, punctuation and rounding."""
    numbers = [(parse(cell, first), parse(own, second)) for first in ".," for second in ".,"]
    if gaps := [abs(a - b) - 1e-6 * abs(b) for a, b in numbers if a == a and b == b]:
        decimals = re.search(r"[.,](\d+)", cell)
        return min(gaps) <= 0.5 * 10.0 ** -len(decimals[1] if decimals else "")
    return re.sub(r"\W", "", cell).casefold() == re.sub(r"\W", "", own).casefold()
