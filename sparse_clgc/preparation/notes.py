"""Sentences that say what was done to the columns."""

from collections.abc import Sequence

_MOST_NAMED = 12


def listed(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + (f" and {rest:,} more" if rest > 0 else "")


def notes_of(treatments: list[tuple[str, str]]) -> list[str]:
    """From pairs of a column and its treatment, one sentence for each treatment."""
    groups: dict[str, list[str]] = {}
    for name, treatment in treatments:
        groups.setdefault(treatment, []).append(name)
    return [f"{listed(names)}: {treatment}." for treatment, names in groups.items()]
