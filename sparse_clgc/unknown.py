"""What counts as an unknown label, in files and in Python, and classes that look like slips."""

import re
import sys
from collections import defaultdict
from collections.abc import Set
from typing import Any
from unicodedata import normalize

import numpy as np

from .runtime.arrays import Array
from .runtime.messages import InputError, option, some, warn, wording

MISSING_WORDS = frozenset(
    ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-", "unknown", "missing"]
)
_LOOK_UNKNOWN = MISSING_WORDS | {"unlabeled", "unlabelled", "unassigned"}
_NUMERAL = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]?\d+)?")


def marker_for(unlabeled: Any) -> Any:
    return -1 if _is_auto(unlabeled) else unlabeled


def check_marks(marks: Set[str], classes: Array, unlabeled: Any) -> None:
    """Whoever leaves unknown rows blank may mean -1 as one more of the numbers."""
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
    """Whether a label is missing, blank or the marker, which as a number has many spellings."""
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


def warn_of_slips(classes: Array, counts: Array, unlabeled: Any) -> None:
    marker = marker_for(unlabeled)
    # -1 in an unsigned array is its largest value.
    wrapped = np.iinfo(classes.dtype).max if classes.dtype.kind == "u" and marker == -1 else None
    spellings = defaultdict(list)
    for name, count in zip(classes.tolist(), counts):
        plain = re.sub(r"\.0*$", "", "".join(normalize("NFKC", str(name)).split()).casefold())
        spellings[plain].append(name)
        if plain in _LOOK_UNKNOWN or name == wrapped:
            warn(
                f"{name!r} is read as a class, with {count:,.0f} rows. If it marks unlabelled "
                f"rows, pass {option('unlabeled', name)}."
            )
    for names in [names for names in spellings.values() if len(names) > 1][:5]:
        warn(
            f"The classes {some(names)} differ only in case, spaces, type or spelling, and are "
            "kept apart. If they are one class, spell it one way."
        )
    singles = {name for name in classes.tolist() if isinstance(name, str) and "|" not in name}
    joined = [name for name in classes.tolist() if isinstance(name, str) and "|" in name]
    parts = [part for name in joined for part in name.split("|")]
    if singles & set(parts) or len(set(parts)) < len(parts):
        warn(
            f"{len(joined):,} classes look like sets of labels, as {joined[0]!r} does. If a row "
            "can have several labels, " + wording("use MultiLabelCLGC.", "pass --task multilabel.")
        )
