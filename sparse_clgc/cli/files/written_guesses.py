"""A hidden record of the guesses in a result, which shows whether a person typed over one.

A label counts as a correction where it differs from the guess beside it. So a correction that is
typed under `guess` would confirm the very label that it rejects, and the table alone cannot show
which of the two cells was changed.
"""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.preparation.notation import parse
from ...inputs.spelling import outline
from ...inputs.statuses import edited_cell
from ...model.results import GIVEN, INFERRED, UNREACHED, Result
from ...saving.npz import read_npz
from ...saving.replacing import is_stream, replacing
from .checksums import hidden_beside
from .writing import as_written

_PARTS = ("digests", "confidence", "guesses", "is_inferred")


def record_guesses(name: str, result: Result, digests: Array) -> None:
    """Write the record beside the result's file."""
    if is_stream(name):
        return
    rows = (result.statuses != GIVEN) & (result.statuses != UNREACHED)
    columns = digests, result.confidence, result.guesses, result.statuses == INFERRED
    arrays = {part: column[rows] for part, column in zip(_PARTS, columns)}
    with replacing(_path_of_record(name)) as draft, draft.open("wb") as stream:
        np.savez(stream, classes=result.classes.astype(str), **arrays)  # type: ignore[arg-type]


def check_guesses_kept(
    name: str, digests: list[int | None], columns: dict[str, list[str]], ids: list[str]
) -> None:
    """Refuse a result whose `guess` has been edited, or whose `status` has, other than to given."""
    if not _path_of_record(name).is_file():
        return
    try:
        record = read_npz(_path_of_record(name))
    except InputError:
        return  # the table can be read without it
    classes, written = list(map(outline, record["classes"])), defaultdict(dict)  # type: ignore[var-annotated]
    for digest, confidence, guess, is_inferred in zip(*(record[x].tolist() for x in _PARTS)):
        written[digest][classes[guess], is_inferred] = confidence
    outlines = {guess: outline(as_written(guess)) for guess in set(columns["guess"])}
    rows = zip(ids, digests, columns["confidence"], columns["guess"], columns["status"])
    for row, digest, confidence, guess, status in rows:
        answers, word = written.get(digest, {}), status.strip().lower()
        if not answers or (outlines[guess], word == "inferred") in answers:
            continue
        # With another confidence, the row is from another run than the record is.
        shown = parse(confidence.replace(",", "."), ".")
        if not any(abs(shown - own) < 2e-6 for own in answers.values()):
            continue
        if all(outlines[guess] != own for own, _ in answers):
            raise edited_cell(name, row, "guess", guess)
        if word != "given":
            raise edited_cell(name, row, "status", status)


def _path_of_record(name: str) -> Path:
    return hidden_beside(Path(name).resolve(), ".guesses")
