"""Where the quoted cells of delimited text start and end."""

import re
from collections.abc import Callable

_INSIDE = r'(?:[^"]++|"")*+'


def first_misplaced(block: str, start: int, delimiter: str, is_padded: bool) -> int:
    """The first cell from `start` whose quote does not close at its end, or else the length."""
    if '"' not in block:
        return len(block)
    ends = re.escape(delimiter) + r"\r\n"
    inside = r'(?:[^"\r\n]++|"")*+' if delimiter == " " else _INSIDE
    opening = ' *"' if is_padded else '"'
    sound = rf'(?:[^"]*[{ends}]|{opening}{inside}"(?![^{ends}])|(?!{opening})[^{ends}]++)*+'
    found = re.compile(sound).match(block, start)
    return found.end() if found else start


def is_open(block: str, start: int) -> bool:
    """Whether the quoted cell at `start` runs to the end of the block."""
    return re.compile(f' *"{_INSIDE}').fullmatch(block, start) is not None


def quoted(block: str, start: int, delimiter: str) -> tuple[str, int]:
    """The unquoted cell at `start`, in quotes, and where it ends."""
    found = re.compile(rf"[{delimiter}\r\n]").search(block, start)
    end = found.start() if found else len(block)
    return '"' + block[start:end].replace('"', '""') + '"', end


def outside_quotes(block: str, delimiter: str, change: Callable[[str, str], str]) -> str:
    parts = [block]
    if '"' in block:
        parts = re.split(rf'((?<![^{re.escape(delimiter)}\s])"{_INSIDE}")', block)
    parts[::2] = [change(part, delimiter) for part in parts[::2]]
    return "".join(parts).strip(" ")
