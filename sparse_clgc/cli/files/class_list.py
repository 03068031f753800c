"""The file of --classes, and the check that every label is in it."""

import csv
import difflib
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from ...core.runtime.errors import InputError, option
from ...inputs.spelling import canonical, outline
from .opening import open_source

_HEADER = re.compile(r"(?i)(name|class|label|category)( description)?").fullmatch


def read_classes_file(name: str, encoding: str | None) -> dict[str, str]:
    """Return the text that stands for each class. A line is a name, and any description."""
    with open_source(name) as source, source.text(encoding or source.encoding()) as stream:
        lines = [line.strip() for line in stream if line.strip()]
    described = [
        (row[0].strip(), ", ".join(filter(None, map(str.strip, row[1:])))) for row in _split(lines)
    ]
    if described and _HEADER(" ".join(described[0]).strip()):
        del described[0]
    texts = {
        name: ": ".join(filter(None, [name.replace("_", " "), more])) for name, more in described
    }
    if not texts or "" in texts or len(texts) < len(described):
        raise InputError(
            f"{name} must name each class once, on a line such as `name: description`."
        )
    return texts


def _split(lines: list[str]) -> Iterable[list[str]]:
    """Cut the lines at the mark that most of them have, or the earliest of several such marks."""

    def rank(mark: str) -> tuple[int, int]:
        return sum(mark in line for line in lines), -sum(line.find(mark) for line in lines)

    marks = ["\t", ": ", ";", " - "]
    if all("," in line for line in lines):  # names such as "Food, drink" have commas too
        marks.append(",")
    mark = max(marks, key=rank)
    if len(mark) == 1:
        return csv.reader(lines, delimiter=mark)
    return csv.reader([line.replace(mark, "\t", 1) for line in lines], delimiter="\t")


def check_listed(
    labels: Sequence[Any], listed: Collection[str], ids: Sequence[Any] | None, what: str
) -> None:
    """Refuse the first label that is not `listed`. An unknown label is None."""
    known = set(map(canonical, listed))
    strays = {label for label in set(labels) - {None} if canonical(label) not in known}
    if not strays:
        return
    row = next(row for row, label in enumerate(labels) if label in strays)
    by_outline = {outline(name): name for name in listed}
    (nearest,) = difflib.get_close_matches(outline(labels[row]), by_outline, n=1, cutoff=0)
    more = f", nor are {len(strays) - 1:,} others" if len(strays) > 1 else ""
    raise InputError(
        f"The {what} {labels[row]!r} of {f'id {ids[row]}' if ids else f'row {row}'} is not in the "
        f"list of classes{more}. The nearest class is {by_outline[nearest]!r}. Correct it, or add "
        f"it to the list if it is meant. If it means unknown, leave the cell empty or pass "
        f"{option('unlabeled', labels[row])}."
    )
