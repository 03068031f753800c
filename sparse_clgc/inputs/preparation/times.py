"""Read durations and times of day, as people and programs write them, as seconds."""

import math
import re
from collections.abc import Collection

_SECONDS = r"\d+(?:\.\d+)?"
# "14:30", "2:30:05 PM", "-0:01:30", Python's "1 day, 2:30:05" and pandas' "-1 days +02:30:05".
_CLOCK = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-)?(?P<hours>\d+):(?P<minutes>[0-5]\d)"
    r"(?::(?P<seconds>[0-5]\d(?:\.\d+)?))?(?: ?(?P<half>[ap])m)?",
    re.IGNORECASE,
)
# pandas writes "3 days" where all of a column's durations are whole days.
_DAYS = re.compile(r"(?P<days>-?\d+) days?")
# ISO 8601, as in "P1DT2H30M". Without the T, codes such as "P1D" would pass for durations.
_ISO = re.compile(
    r"(?P<sign>-)?P(?:(?P<days>\d+)D)?T(?=\d)(?:(?P<hours>\d+)H)?(?:(?P<minutes>\d+)M)?"
    rf"(?:(?P<seconds>{_SECONDS})S)?"
)
_UNITS = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}


def is_time(cell: str) -> bool:
    """Tell whether the cell is a duration or a time of day."""
    return _match(cell) is not None


def are_times(cells: Collection[str]) -> bool:
    """Tell whether most of these cells are durations or times of day."""
    return 2 * sum(map(is_time, cells)) > len(cells)


def read_times(cells: Collection[str]) -> dict[str, float]:
    """Give each cell's seconds, or NaN if it is no time.

    Beside "1:02:03", "3:45" may be hours or minutes, so it is NaN too.
    """
    matches = {cell: _match(cell) for cell in cells}
    clocks = {cell: match for cell, match in matches.items() if match and match.re is _CLOCK}
    if any(match["seconds"] for match in clocks.values()):
        matches |= {cell: None for cell, match in clocks.items() if not match["seconds"]}
    return {cell: _seconds(match) if match else math.nan for cell, match in matches.items()}


def _match(cell: str) -> re.Match[str] | None:
    cell = cell.strip()
    return _CLOCK.fullmatch(cell) or _DAYS.fullmatch(cell) or _ISO.fullmatch(cell)


def _seconds(match: re.Match[str]) -> float:
    parts = match.groupdict()
    amounts = {unit: float(parts.get(unit) or 0) for unit in _UNITS}
    if half := parts.get("half"):
        amounts["hours"] = amounts["hours"] % 12 + (12 if half.lower() == "p" else 0)
    total = sum(amount * _UNITS[unit] for unit, amount in amounts.items())
    return -total if parts.get("sign") else total
