"""When two spellings of an id, a node or a class name the same thing."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from typing import Any
from unicodedata import normalize

# Whether the text comes back letter for letter from an int64.
is_plain_integer = re.compile(r"0|-?[1-9][0-9]{0,17}").fullmatch

# Characters that take no room on a screen: a byte order mark, zero-width spaces, direction marks.
_INVISIBLE = re.compile("[\ufeff\u200b\u2060\u200e\u200f\u00ad]")
# Whole numbers that passed through a float: pandas writes 2.0, R 1e+05 and NumPy 2.000e+00. The
# exponent must have its sign, since 1e5 may be a code. From 1e+15 on, digits have been lost.
_AS_FLOAT = re.compile(r"-?(0|[1-9][0-9]*)\.0+|-?[0-9](\.[0-9]+)?e\+(0[0-9]|1[0-4])").fullmatch
_ACCENTS = re.compile("[\u0300-\u036f]")
# What people vary between words, or put around a name. The signs of C# and CD4- are kept.
_SEPARATORS = re.compile(r"""[\s_]+|(?<=[^\W\d])[-.](?=\w)|^["']+|[.,;:?!"']+$""")


def canonical(name: object) -> str:
    """Return the one spelling that stands for all the ways in which programs write this name.

    Names that look the same on a screen are the same, and so are the spellings of a whole number.
    Case and leading zeros count.

    >>> [canonical(name) for name in (" oak ", "1e+05", 2.0, "007")]
    ['oak', '100000', '2', '007']
    """
    text = str(name)
    if not text.isascii():
        text = normalize("NFC", _INVISIBLE.sub("", text)).replace("\u00a0", " ")
    text = text.strip()
    if _AS_FLOAT(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    return text


def outline(name: object) -> str:
    """Return a name without its case, accents, spacing and leading zeros.

    Two names with one outline are kept apart, but they are probably meant to be the same.

    >>> outline("Caf\u00e9-au_lait?") == outline("cafe au lait")
    True
    """
    text = _ACCENTS.sub("", normalize("NFKD", canonical(name))).casefold()
    return _SEPARATORS.sub("", text).lstrip("0") or text


def find_lookalikes(names: Iterable[Any]) -> list[list[Any]]:
    """Return the groups of names that share an `outline`."""
    groups = defaultdict(list)
    for name in names:
        groups[outline(name)].append(name)
    return [group for group in groups.values() if len(group) > 1]
