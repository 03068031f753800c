"""Which columns say nothing of how alike two rows are, and whether numbers share a unit."""

import numpy as np

from ...core.runtime.arrays import Array
from .squashing import without_wild_values

EMPTY = "left out as empty"
CONSTANT = "left out as constant"
COUNTER = "left out as row numbers"
IDENTIFIER = "left out, since the values hardly repeat and only identify a row"
PROSE = "left out as free text. To use it, name it as a text column"

# A short table can have mostly distinct values in a true category.
_FEW_CATEGORIES = 10
# Measurements would have repeated this often; the chance that they do not is e⁻¹⁰.
_EXPECTED_REPEATS = 10
_PROSE_WORDS = 3
_PROSE_LETTERS = 8  # in a script without spaces
# Spreads within this factor of each other count as alike.
_ALIKE = 4.0
# From this many columns, a quarter may be idle, as the margins of images are.
_MANY_COLUMNS = 32
# A column this many times as wide as the others decides the distances by itself.
DECISIVE_WIDTH = 25.0


def reason_to_leave_out(cells: Array) -> str | None:
    """Say why a column is no feature, if it is none."""
    return _screen_text(cells) if cells.dtype == object else _screen_numbers(cells)


def is_flag(values: Array) -> bool:
    """Tell whether a column of numbers has a single value beside blanks, as a ticked box has."""
    if values.ndim != 1 or values.dtype.kind != "f":
        return False
    return bool(np.fmax.reduce(values) == np.fmin.reduce(values) and np.isnan(values).any())


def _screen_numbers(values: Array) -> str | None:
    values = values.astype(np.float64, copy=False)
    if np.isnan(values).all():
        return EMPTY
    if not (np.fmax.reduce(values) > np.fmin.reduce(values)).any():
        return CONSTANT
    return COUNTER if values.ndim == 1 and _is_counter(values) else None


def _is_counter(values: Array) -> bool:
    """Tell whether a column counts the rows.

    Its whole numbers then never repeat, though they lie so close that measurements would.
    """
    n_rows, n_places = len(values), np.ptp(values) + 1
    is_crowded = n_places == n_rows or n_rows**2 / (2 * n_places) > _EXPECTED_REPEATS
    if n_rows < 3 or not is_crowded or (values != np.round(values)).any():
        return False
    return len(np.unique(values)) == n_rows


def _screen_text(cells: Array) -> str | None:
    distinct = set(cells)
    if len(distinct) == 1:
        return EMPTY if "" in distinct else CONSTANT
    n_values, n_filled = len(distinct - {""}), int(np.count_nonzero(cells != ""))
    if n_values == n_filled > 1 or hardly_repeat(n_values, n_filled):
        return PROSE if _is_prose(cells[cells != ""]) else IDENTIFIER
    return None


def hardly_repeat(n_values: int, n_cells: int) -> bool:
    """Tell whether a column has too many distinct values to hold categories."""
    return n_values > max(n_cells / 2, _FEW_CATEGORIES)


def _is_prose(cells: Array) -> bool:
    def reads_as_prose(cell: str) -> bool:
        foreign = sum(letter.isalpha() and not letter.isascii() for letter in cell[:100])
        return len(cell.split()) >= _PROSE_WORDS or foreign >= _PROSE_LETTERS

    sample = cells[:: 1 + len(cells) // 1000]
    return sum(map(reads_as_prose, sample)) >= len(sample) / 2


def share_a_unit(columns: list[Array]) -> bool:
    """Tell whether the columns are like an embedding, pixels or principal components."""
    step = 1 + len(columns[0]) // 5000
    sample = np.column_stack([column[::step] for column in columns]).astype(np.float64)
    sample = sample[:, np.fmax.reduce(sample) > np.fmin.reduce(sample)]
    if sample.shape[1] < 2 or np.isinf(sample).any():
        return True
    sample = without_wild_values(sample)
    spans, deviations = np.nanmax(sample, 0) - np.nanmin(sample, 0), np.nanstd(sample, 0)
    if len(spans) < _MANY_COLUMNS:
        are_alike = deviations.max() <= _ALIKE * deviations.min()
    else:
        narrow, wide = np.quantile(spans, [0.25, 0.95])
        are_alike = wide <= _ALIKE * narrow and spans.max() <= DECISIVE_WIDTH * wide
    if are_alike or (np.abs(np.nanmean(sample, 0)) > deviations).any():
        return bool(are_alike)
    # Of some of the rows, or after a batch correction, components still fall in their order.
    ranks = deviations.argsort().argsort()
    if len(ranks) > 3 and np.corrcoef(ranks, np.arange(len(ranks)))[0, 1] < -0.8:
        return True
    leading = np.column_stack(columns[:_MANY_COLUMNS])
    correlations = np.corrcoef(leading[:, np.ptp(leading, axis=0) > 0], rowvar=False)
    # By chance, they would be a hundred times as large.
    return bool(np.abs(np.triu(np.atleast_2d(correlations), 1)).max() < 0.01 / len(leading) ** 0.5)
