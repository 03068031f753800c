"""The tables that we write, and which of their cells are a person's work when they come back.

A *result* is the output of `label`, `predict` or `tune`. A *sheet* lists rows for a person to
label. Column names are loose here, as `dataset.loosely` makes them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.preparation.notation import parse
from ...inputs.spelling import canonical
from ...inputs.statuses import edited_cell, read_statuses
from .dataset import loosely
from .digests import spell_digests
from .writing import as_written

OUR_COLUMNS = frozenset(
    {
        "confidence",
        "status",
        "guess",
        "novelty",
        "runnerup",
        "given",
        "proposed",
        "doubt",
        "guessok",
        "groupsize",
        "digest",
    }
)
_ANSWERS = ("label", "labels", "value", "relevance")  # a result has one of them
LABEL_NAMES = ("label", "labels", "class", "y", "target", "category")

# How people say that a guess is right, and that it is not.
_YES = {"x", "y", "yes", "ok", "1", "true", "\u2713", "\u2714"}
_NO = {"", "n", "no", "0", "false"}


def is_sheet(names: list[str]) -> bool:
    """Tell whether we wrote the table for a person to fill in. Its other columns are only shown."""
    if "label" not in names or {"id", "digest"}.isdisjoint(names):
        return False
    if "proposed" in names or "runnerup" in names:
        return True
    # A sheet has a `status` only if --show named one, which then follows our own columns.
    begins_as_sheet = names[:3] == ["id", "guess", "confidence"]
    return "guess" in names and ("status" not in names or begins_as_sheet)


def is_ours(names: list[str]) -> bool:
    """Tell whether the table is a sheet or a result, whose `id` column is as we wrote it."""
    return "id" in names and not {"confidence", "proposed", "status"}.isdisjoint(names)


def verdict_columns(names: list[str], label: str) -> list[str]:
    """List the columns that decide whether a cell of the column `label` is a person's.

    These are a result's `status`, `guess` and `confidence`, and Prodigy's `answer`. A regression's
    `value` is listed too, which tells `given_cells` to compare numbers. In a sheet, they are the
    columns by which a person can give a label without typing it.
    """
    if {f"{label}status", f"{label}confidence"} <= set(names):  # as `annotate` names them
        return [f"{label}status"]
    if is_sheet(names):
        ours = [name for name in ("guessok", "groupsize", "proposed", "guess") if name in names]
        return ours + ["group"] * ("groupsize" in names and "group" in names)
    if label not in ("label", "labels", "value", "accept"):
        return []
    found: list[str] = [name for name in ("status", "answer") if name in names]
    if "status" in names and "guess" in names:
        found += ["guess", "value"] if label == "value" else ["guess"]
        found += ["confidence"] * ("confidence" in names)
    return found


def is_result(verdicts: dict[str, list[str]]) -> bool:
    """Tell whether these cells of `verdict_columns` are of a result. Other tables have a status."""
    statuses = {cell.strip().lower() for cell in set(_find_statuses(verdicts))}
    return bool(statuses) and ("guess" in verdicts or "inferred" in statuses)


def _find_statuses(verdicts: dict[str, list[str]]) -> list[str]:
    return next((cells for name, cells in verdicts.items() if name.endswith("status")), [])


def given_cells(
    cells: list[str],
    verdicts: dict[str, list[str]],
    source: str,
    notes: list[str],
    ids: Sequence[Any] | None,
) -> list[str]:
    """Blank the cells that are not a person's. `verdicts` has the cells of `verdict_columns`."""
    if is_result(verdicts):
        return _given_in_result(cells, verdicts, source, notes, ids or range(len(cells)))
    for name in verdicts.keys() & {"status", "answer"}:
        cells = _without_rejected(cells, verdicts[name], source, notes)
    return _named_by_group(_confirmed(cells, verdicts, source), verdicts)


def _given_in_result(
    cells: list[str],
    verdicts: dict[str, list[str]],
    source: str,
    notes: list[str],
    ids: Sequence[Any],
) -> list[str]:
    """Keep the given, confirmed and corrected labels of a result, and refuse any other edit."""
    guesses, confidence = verdicts.get("guess"), verdicts.get("confidence")
    # A row that a person has added below ours has neither a status nor a guess.
    statuses = [
        status if status.strip() or guesses is None or guesses[row].strip() else "unreached"
        for row, status in enumerate(_find_statuses(verdicts))
    ]
    statuses = read_statuses(statuses, source, ids)
    for row, (status, guess) in enumerate(zip(statuses, guesses or ())):
        if status == "inferred" and cells[row].strip() and not guess.strip():
            raise edited_cell(source, ids[row], "guess", guess)
        # A label that was given has the confidence 1, and to delete it is to take it back.
        is_empty = status == "given" and not cells[row].strip()
        if is_empty and confidence and parse(confidence[row].replace(",", "."), ".") < 1:
            raise InputError(
                f"In {source}, row {ids[row]} has the status given and no label. Type its label."
            )
    corrected = _find_corrections(cells, verdicts)
    is_ours = [x == "inferred" and row not in corrected for row, x in enumerate(statuses)]
    if any(is_ours):
        notes.append(
            f"{sum(is_ours):,} rows of {source} are marked inferred, and are not taken as labels "
            f"(to keep one, change its status to given{', or correct it' if guesses else ''})"
        )
    if corrected:
        notes.append(f"{len(corrected):,} corrections in {source} are taken as labels")
    return ["" if void else cell for cell, void in zip(cells, is_ours)]


def _confirmed(cells: list[str], verdicts: dict[str, list[str]], source: str) -> list[str]:
    """Give a sheet's blank label our guess, where a person has marked that guess as right."""
    if "guessok" not in verdicts:
        return cells
    marks = [mark.strip().casefold() for mark in verdicts["guessok"]]
    if unclear := set(marks) - _YES - _NO:
        raise InputError(
            f"{source} has {some(sorted(unclear))} in the column guess_ok. Put x there if the "
            "guess is right, and any other class in the column label."
        )
    guesses = verdicts.get("proposed") or verdicts["guess"]
    rows = zip(cells, marks, guesses)
    return [guess if mark in _YES and not cell.strip() else cell for cell, mark, guess in rows]


def _named_by_group(cells: list[str], verdicts: dict[str, list[str]]) -> list[str]:
    """Give a group's first label to the blank rows below it, in a sheet of `discover`."""
    if "group" not in verdicts:
        return cells
    first: dict[str, str] = {}
    for cell, group in zip(cells, verdicts["group"]):
        first.setdefault(group, cell)
    return [cell if cell.strip() else first[group] for cell, group in zip(cells, verdicts["group"])]


def names_new_classes(names: list[str]) -> bool:
    """Tell whether the table is a sheet of `discover`, whose labels may name any class."""
    return is_sheet(names) and "groupsize" in names


def beside(ours: dict[str, Array], shown: dict[str, Array]) -> dict[str, Array]:
    """Add the user's columns after ours."""
    named = {shown_name(name): cells for name, cells in shown.items()}
    return ours | {f"data_{name}" if name in ours else name: x for name, x in named.items()}


def shown_name(name: str) -> str:
    """Return a name for a user's column that cannot be taken for one of ours."""
    return f"data_{name}" if loosely(name) in {"id", *OUR_COLUMNS, *_ANSWERS} else name


def with_digests(columns: dict[str, Array], digests: Array | None) -> dict[str, Array]:
    """Add the column `digest` as the last one, if the rows have digests."""
    return columns if digests is None else columns | {"digest": spell_digests(digests)}


def _without_rejected(
    cells: list[str], answers: list[str], source: str, notes: list[str]
) -> list[str]:
    """Blank the labels that a person rejected or ignored in Prodigy."""
    words = [answer.strip().lower() for answer in answers]
    is_void = [word in ("reject", "ignore") for word in words]
    if not any(is_void) or not set(words) <= {"accept", "reject", "ignore", ""}:
        return cells
    notes.append(
        f"{sum(is_void):,} rows of {source} are marked reject or ignore, and are not taken as "
        "labels"
    )
    return ["" if void else cell for cell, void in zip(cells, is_void)]


def _find_corrections(cells: list[str], verdicts: dict[str, list[str]]) -> set[int]:
    """Find the rows whose label is filled in and is not the `guess` that we wrote beside it."""
    if "guess" not in verdicts:  # as in an .h5ad file, or a result of an early release
        return set()
    guesses = verdicts["guess"]
    changed = {
        row
        for row, (cell, guess) in enumerate(zip(cells, guesses))
        if cell != guess and _plain(cell) not in ("", _plain(guess))
    }
    if changed and "value" in verdicts:
        is_rounded = _are_rounded(_as_numbers(cells), _as_numbers(guesses))
        return {row for row in changed if not is_rounded[row]}
    return changed


def _plain(cell: str) -> str:
    return canonical(as_written(cell))


def _as_numbers(cells: list[str]) -> Array:
    """Read a column with the decimal mark that fits most of its cells. Text becomes NaN."""
    readings = [np.array([parse(cell.strip(), mark) for cell in cells], float) for mark in ".,"]
    return max(readings, key=lambda numbers: int(np.isfinite(numbers).sum()))


def _are_rounded(values: Array, guesses: Array) -> Array:
    """Tell which values differ from their guesses only by the format of a column.

    A spreadsheet rounds a whole column alike, to some decimals or some significant digits. So
    the format is the one that explains the most rows, and a lone 3 in place of 3.4 is a person's.
    """
    with np.errstate(all="ignore"):  # blanks are NaN, and zero has no logarithm
        gap = np.abs(values - guesses)
        is_equal = gap <= 1e-7 * np.abs(guesses)
        magnitude = 10 ** np.floor(np.log10(np.abs(guesses)))
        best = is_equal
        for digits in range(9, -1, -1):
            for unit in (10.0**-digits, 10.0**-digits * magnitude):
                on_grid = _is_whole(values / unit) | _is_whole(guesses / unit)
                explained = on_grid & (gap <= 0.501 * unit)
                if explained.sum() > best.sum():
                    best = explained
    return best | is_equal


def _is_whole(numbers: Array) -> Array:
    return np.abs(numbers - np.round(numbers)) < 1e-4
