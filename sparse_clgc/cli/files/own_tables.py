"""The tables that we write, and which of their cells are a person's work when they come back.

A *result* is the output of `label`, `predict` or `tune`. A *sheet* lists rows for a person to
label. Column names are loose here, as `dataset.loosely` makes them.
"""

from collections.abc import Callable

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.messages import some
from ...inputs.preparation.notation import parse
from ...inputs.spelling import canonical
from .dataset import loosely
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
    }
)
_ANSWERS = ("label", "labels", "value", "relevance")  # a result has one of them
LABEL_NAMES = ("label", "labels", "class", "y", "target", "category")
# Every column of a result, and of the lists that `suggest` and `review` write without --show.
_RESULT = {"id", *_ANSWERS, "confidence", "status", "guess", "novelty"}
_SUGGESTIONS = {"id", "guess", "confidence"}
_SUSPECTS = {"id", "label", "proposed", "doubt"}

# How people say that a guess is right, and that it is not.
_YES = {"x", "y", "yes", "ok", "1", "true", "\u2713", "\u2714"}
_NO = {"", "n", "no", "0", "false"}

ReadColumn = Callable[[str], list[str]]


def is_sheet(names: list[str]) -> bool:
    """Tell whether we wrote the table for a person to fill in. Its other columns are only shown."""
    if not {"id", "label"} <= set(names):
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

    These are a result's `status` and `guess`, and Prodigy's `answer`. A regression's `value` is
    listed too, which tells `given_cells` to compare numbers. In a sheet, they are the columns by
    which a person can give a label without typing it.
    """
    if is_sheet(names):
        ours = [name for name in ("guessok", "groupsize", "proposed", "guess") if name in names]
        return ours + ["group"] * ("groupsize" in names and "group" in names)
    if label not in ("label", "labels", "value", "accept"):
        return []
    found: list[str] = [name for name in ("status", "answer") if name in names]
    if "status" in names and "guess" in names:
        found += ["guess", "value"] if label == "value" else ["guess"]
    return found


def given_cells(
    cells: list[str], verdicts: dict[str, list[str]], source: str, notes: list[str]
) -> list[str]:
    """Blank the cells that are not a person's. `verdicts` has the cells of `verdict_columns`."""
    if verdicts.keys().isdisjoint(["status", "answer"]):
        return _named_by_group(_confirmed(cells, verdicts, source), verdicts)
    corrected = _find_corrections(cells, verdicts)
    for name in ("status", "answer"):
        if name in verdicts:
            cure = "change its status to given" + ", or correct it" * ("guess" in verdicts)
            cells = _without_overruled(cells, verdicts[name], corrected, source, cure, notes)
    if corrected:
        notes.append(f"{len(corrected):,} corrections in {source} are taken as labels")
    return cells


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


def _without_overruled(
    cells: list[str],
    verdicts: list[str],
    corrected: set[int],
    source: str,
    cure: str,
    notes: list[str],
) -> list[str]:
    """Blank the labels that we inferred, or that a person rejected in Prodigy."""
    words = {cell: cell.strip().lower() for cell in set(verdicts)}
    is_prodigy = set(words.values()) <= {"accept", "reject", "ignore", ""}
    overruling = ("reject", "ignore") if is_prodigy else ("inferred",)
    is_void = [
        words[verdict] in overruling and row not in corrected
        for row, verdict in enumerate(verdicts)
    ]
    if not any(is_void):
        return cells
    notes.append(
        f"{sum(is_void):,} rows of {source} are marked {' or '.join(overruling)}, and are not "
        "taken as labels" + ("" if is_prodigy else f" (to keep one, {cure})")
    )
    return ["" if void else cell for cell, void in zip(cells, is_void)]


def _find_corrections(cells: list[str], verdicts: dict[str, list[str]]) -> set[int]:
    """Find the rows whose label is filled in and is not the `guess` that we wrote beside it."""
    if "guess" not in verdicts:  # a result of an earlier release, or no result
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


def holds_work(names: list[str], read: ReadColumn, label_column: str) -> bool:
    """Tell whether a person has typed into the table, so that no run may replace it.

    `read` returns the stripped cells of one of `names`. `label_column` is the run's, or empty.
    """

    def has_notes(ours: set[str]) -> bool:
        """Tell whether someone has added a column, and typed into it."""
        return any(any(read(name)) for name in names if name not in ours)

    answer = next((name for name in _ANSWERS if name in names), None)
    if answer and {"id", "status"} <= set(names) and not is_sheet(names):
        return _is_edited(names, read, answer) or has_notes(_RESULT)
    if set(names) >= _SUSPECTS and "given" not in names:
        rows = zip(read("label"), read("proposed"), _as_numbers(read("doubt")))
        agreed = any(label == proposed and doubt > 0.5 for label, proposed, doubt in rows)
        return agreed or has_notes(_SUSPECTS)
    if set(names) >= _SUGGESTIONS and "label" not in names:
        return has_notes(_SUGGESTIONS)
    if {"recall", "precision"} <= set(names):  # the report of `evaluate`
        return False
    if "guessok" in names and any(read("guessok")):
        return True
    label = next((x for x in ("label", label_column, *LABEL_NAMES) if x and x in names), None)
    return label is not None and any(read(label))


def _is_edited(names: list[str], read: ReadColumn, answer: str) -> bool:
    """Tell whether a person has corrected, added or confirmed a label in a result."""
    cells, statuses = read(answer), read("status")
    if _find_corrections(cells, {name: read(name) for name in verdict_columns(names, answer)}):
        return True
    if any(cell and status not in ("given", "inferred") for cell, status in zip(cells, statuses)):
        return True
    if "confidence" not in names:
        return False
    # We give a given label the confidence 1, unless the labels were class shares.
    given = {cell for cell, status in zip(read("confidence"), statuses) if status == "given"}
    return len({parse(cell.replace(",", "."), ".") == 1 for cell in given}) == 2
