"""What the page says about one row: its id, its cells, and its label or why it has none."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ...model.fit import Fit
from ...model.results import GIVEN, INFERRED, NOVEL, Result

# A row is doubtful if the model's confidence in its class is under this.
DOUBTFUL_UNDER = 0.7
# These limits keep the page to a few megabytes, whatever the data.
_LONGEST_ID, _LONGEST_NAME, _LONGEST_TEXT = 40, 80, 300
# How NumPy and pandas print their missing values.
_MISSING = ("nan", "<NA>", "NaT")


class RowNote(NamedTuple):
    """One row, in words."""

    id: str
    text: str  # its shown cells
    verdict: str  # its label, or why it has none


def describe_row(fit: Fit, result: Result, shown: Mapping[str, Any], row: int) -> RowNote:
    """Put a row into words. `shown` has a cell for each row in each of its columns."""
    cells = {name: _cell_text(column[row]) for name, column in shown.items()}
    if len(cells) == 1:
        (text,) = cells.values()
    else:
        text = " · ".join(f"{name}: {cell}" for name, cell in cells.items())
    return RowNote(
        id=shortened(result.ids[row] if result.ids else row, _LONGEST_ID),
        text=shortened(text, _LONGEST_TEXT),
        verdict=_verdict(fit, result, row),
    )


def shortened(value: Any, most: int = _LONGEST_NAME) -> str:
    """Return a value as text of at most so many characters."""
    text = str(value)
    return text if len(text) <= most else text[: most - 1] + "…"


def _cell_text(cell: Any) -> str:
    is_missing = cell is None or (not isinstance(cell, str) and str(cell) in _MISSING)
    return "" if is_missing else str(cell)


def _verdict(fit: Fit, result: Result, row: int) -> str:
    """Give a row's label or the reason that it has none, with its second guess."""
    status, code, confidence = result.statuses[row], result.guesses[row], result.confidence[row]
    name = shortened(result.classes[code])
    if status == GIVEN:
        return f"Labelled {name} by a person"
    if not fit.answered[row]:
        return "No label, because no label reaches this row"
    guess = f"{name} ({confidence:.0%})"
    chances = np.array(fit.values[np.array([row])][0])
    chances[code] = -1
    if chances.max() >= 0.005:  # any less would be printed as 0%
        guess += f"; second guess {shortened(fit.classes[chances.argmax()])} ({chances.max():.0%})"
    if status == INFERRED:
        return f"Labelled {guess}"
    if status == NOVEL:
        return f"No label, because it is unlike the labelled rows; best guess {guess}"
    return f"No label; best guess {guess}"
