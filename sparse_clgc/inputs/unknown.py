"""The ways of saying "nothing", in labels, in guesses and at the ends of edges."""

import re
import sys
from collections.abc import Sequence, Set
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, option
from .spelling import canonical

MISSING_WORDS = frozenset(
    ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "unknown", "missing"]
)
# What a person, a rule or a program puts where it has no answer. These are hardly ever classes.
_NO_ANSWER = re.compile(
    r"abstain(ed|s)?|unsure|not ?sure|(i )?(don.?t|do not) know|idk|can.?t tell|tbd|\?\?+"
    r"|unlabell?ed|no ?label|no ?answer|-(100|999+|32768|2147483648|9223372036854775808)"
).fullmatch
# These often mean the same, but may well be classes.
_MAYBE_NO_ANSWER = re.compile(
    r"unassigned|undefined|undetermined|undecided|uncertain|unclear|unk|skip(ped)?|ignored?"
    r"|to ?do|nil|nat|n\.a\.?|\\n|\(blank\)|[-\u2013\u2014.]+|-\d+|99+|255|65535|4294967295"
    r"|18446744073709551615"
).fullmatch
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")


def marker_for(unlabeled: Any) -> Any:
    """Return the value that marks unknown labels under this setting of `unlabeled`."""
    return -1 if _is_auto(unlabeled) else unlabeled


def check_marks(marks: Set[str], classes: Array, unlabeled: Any) -> None:
    """Refuse numeric labels with both -1 and blanks, where -1 may be one more class."""
    are_numbers = all(_NUMERAL.fullmatch(str(name).strip()) for name in classes.tolist())
    if _is_auto(unlabeled) and marks == {"blank", "marker"} and are_numbers:
        raise InputError(
            "The labels are numbers, with both -1 and blanks, so -1 could be a class. If it is, "
            f"pass {option('unlabeled', None)}; if both mean unknown, pass "
            f"{option('unlabeled', -1)}."
        )


def _is_auto(unlabeled: Any) -> bool:
    return isinstance(unlabeled, str) and unlabeled == "auto"


def is_unknown(item: Any, marker: Any) -> bool:
    """Tell whether a label is missing, blank, or the marker in any spelling."""
    pandas = sys.modules.get("pandas")
    if item is None or (pandas and item is pandas.NA) or item != item:
        return True
    if not isinstance(item, str | bytes):
        return bool(item == marker)
    text = (item.decode(errors="replace") if isinstance(item, bytes) else item).strip()
    if not text or marker is None:
        return not text
    if text == str(marker):
        return True
    # "00" and "01" are codes, and not spellings of 0 and 1.
    is_numeral = _NUMERAL.fullmatch(text) and not text.isdigit()
    return bool(is_numeral and _NUMERAL.fullmatch(str(marker)) and float(text) == float(marker))


def find_likely_markers(names: Sequence[Any]) -> dict[Any, bool]:
    """Return the classes or nodes that look like markers, each with whether that is nearly sure.

    A number counts only if it stands apart: as the one negative number, or far above the others.

    >>> find_likely_markers([0, 1, -100]), find_likely_markers([-100, -50, 0])
    ({-100: True}, {})
    """
    words = {name: canonical(name).casefold().replace("_", " ") for name in names}
    numbers = sorted(int(word) for word in words.values() if re.fullmatch(r"-?[0-9]{1,20}", word))

    def stands_apart(number: int) -> bool:
        if number < 0:
            return min(numbers[1:2], default=0) >= 0
        return len(numbers) > 2 and number > 4 * numbers[-2]

    found = {}
    for name, word in words.items():
        is_likely = _NO_ANSWER(word) or _MAYBE_NO_ANSWER(word) or word in MISSING_WORDS
        if is_likely and (not _NUMERAL.fullmatch(word) or stands_apart(int(word))):
            found[name] = bool(_NO_ANSWER(word))
    return found


def are_no_answers(said: Array, classes: Array) -> Array:
    """Tell which checks are a usual word for no answer, such as "unsure", and not a class."""
    known = set(classes.tolist())
    words = find_likely_markers([*known | set(said.tolist())]).keys() - known
    return np.array([name in words for name in said.tolist()], bool)
