"""Which columns say nothing of how alike two rows are."""

import numpy as np

from ..system import Array

EMPTY = "left out as empty"
CONSTANT = "left out as constant"
COUNTER = "left out as row numbers"
IDENTIFIER = "left out, since the values hardly repeat and only identify a row"
PROSE = (
    "left out as free text. To use it, name it with text_column=, and add text_model= to "
    "embed its meaning"
)

# A short table can have mostly distinct values in a true category.
_FEW_CATEGORIES = 10
# Measurements would have repeated this often; the chance that they do not is e⁻¹⁰.
_EXPECTED_REPEATS = 10
_PROSE_WORDS = 3
_PROSE_LETTERS = 8  # in a script without spaces


def reason_to_leave_out(cells: Array) -> str | None:
    return _of_text(cells) if cells.dtype == object else _of_numbers(cells)


def _of_numbers(values: Array) -> str | None:
    if np.isnan(values).all():
        return EMPTY
    if not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        return CONSTANT
    return COUNTER if values.ndim == 1 and _is_counter(values) else None


def _is_counter(values: Array) -> bool:
    """Whole numbers that never repeat, though they lie so close that measurements would."""
    n_rows, n_places = len(values), np.ptp(values) + 1
    is_crowded = n_places == n_rows or n_rows**2 / (2 * n_places) > _EXPECTED_REPEATS
    if n_rows < 3 or not is_crowded or (values != np.round(values)).any():
        return False
    return len(np.unique(values)) == n_rows


def _of_text(cells: Array) -> str | None:
    distinct = set(cells)
    if len(distinct) == 1:
        return EMPTY if "" in distinct else CONSTANT
    n_values, n_filled = len(distinct - {""}), np.count_nonzero(cells != "")
    if n_values == n_filled or n_values > max(n_filled / 2, _FEW_CATEGORIES):
        return PROSE if _is_prose(cells[cells != ""]) else IDENTIFIER
    return None


def _is_prose(cells: Array) -> bool:
    def reads_as_prose(cell: str) -> bool:
        foreign = sum(letter.isalpha() and not letter.isascii() for letter in cell[:100])
        return len(cell.split()) >= _PROSE_WORDS or foreign >= _PROSE_LETTERS

    sample = cells[:: 1 + len(cells) // 1000]
    return sum(map(reads_as_prose, sample)) >= len(sample) / 2
