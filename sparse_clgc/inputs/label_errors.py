"""Checks that the classes are classes, and not markers, typos or codes for other classes."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from ..core.runtime.errors import InputError, option, warn
from .messages import some, wording
from .spelling import canonical, find_lookalikes, is_plain_integer, outline
from .unknown import find_likely_markers

Counts = Mapping[Any, float]  # the number of labels of each class
_MOST_WARNINGS = 5  # of one kind
_MOST_LABELS_OF_A_TYPO = 2
_SHORTEST_TELLING_NAME = 6  # shorter names, such as cat and rat, are often alike by chance


def check_classes_named(counts: Counts, unlabeled: Any) -> None:
    """Refuse a class that is nearly surely a marker, and warn of those that look like slips."""
    for name, is_sure in find_likely_markers(list(counts)).items():
        found = f"{name!r} is read as a class, with {counts[name]:,.0f} rows."
        cure = f"If it marks unlabelled rows, pass {option('unlabeled', name)}"
        if is_sure and unlabeled is not None:
            raise InputError(
                f"{found} {cure}, or leave those cells empty. If it is a class, pass "
                f"{option('unlabeled', None)}."
            )
        if unlabeled is not None or (isinstance(name, str) and not is_plain_integer(name)):
            warn(f"{found} {cure}.")
    _warn_of_spellings(counts)
    if joined := _find_joined(list(counts), "|"):
        warn(
            f"{len(joined):,} classes look like sets of labels, as {joined[0]!r} does. If a row "
            "can have several labels, " + wording("use MultiLabelCLGC.", "pass --task multilabel.")
        )


def check_labels_named(counts: Counts) -> None:
    """Warn of slips among the labels of rows that can have several."""
    _warn_of_spellings(counts)
    marks = {mark for name in counts for mark in re.findall(r"[^\w\s]+|[\s_]", str(name))}
    for mark in sorted(marks):
        if joined := _find_joined(list(counts), mark):
            cure = wording("Give each row a set of its labels", "Put | between a row's labels")
            warn(
                f"{joined[0]!r} is read as one label, but looks like several joined by {mark!r}. "
                f"{cure}, if that is what it means."
            )
            return


def check_nodes_named(nodes: Sequence[Any]) -> None:
    """Warn of nodes that look like markers for no node, or like two spellings of one node."""
    texts = [node for node in nodes if isinstance(node, str) and not is_plain_integer(node)]
    # Among numbers, only the least can be a marker: a large one is a node like any other.
    numbers = sorted(int(node) for node in nodes if is_plain_integer(str(node)))
    blanks = [node for node in nodes if node != node]
    for name in find_likely_markers([*texts, *blanks, *numbers[:2]]):
        cure = wording("remove its edges", f"pass {option('unlabeled', name)}")
        warn(f"{name!r} is read as a node, and joins all its neighbours. If it is none, {cure}.")
    for names in find_lookalikes(nodes if texts else ())[:1]:
        warn(
            f"The nodes {some(names)} differ only in case, spaces, type or spelling, and are kept "
            "apart. If they are one node, spell it one way."
        )


def check_sources_agree(sources: Mapping[str, Counts]) -> None:
    """Refuse or warn where one source of labels, such as a file or a rater, has classes of its own.

    A source with a single class says nothing: it may be a rule, or a class that was just found.
    """
    names = {source: set(map(canonical, counts)) for source, counts in sources.items()}
    for source, own in names.items():
        others = set().union(*(more for other, more in names.items() if other != source))
        if min(len(own), len(others)) < 2 or not own.isdisjoint(others):
            continue
        found = (
            f"The classes of {source} ({some(sorted(own), 3)}) are none of the other classes "
            f"({some(sorted(others), 3)})"
        )
        if {_are_codes(own), _are_codes(others)} == {True, False}:
            raise InputError(f"{found}: one side has codes and one has names. Use one kind.")
        # With few labels a class, two sources can miss each other's classes by chance.
        if all(sum(counts.values()) > 2 * len(counts) for counts in sources.values() if counts):
            warn(f"{found}. If they mean the same classes, name them alike.")
            return


def _are_codes(names: set[str]) -> bool:
    return all(map(is_plain_integer, names))


def _warn_of_spellings(counts: Counts) -> None:
    for names in find_lookalikes(counts)[:_MOST_WARNINGS]:
        warn(
            f"The classes {some(names)} differ only in case, spaces, type or spelling, and are "
            "kept apart. If they are one class, spell it one way."
        )
    for rare, usual in _find_typos(counts)[:_MOST_WARNINGS]:
        warn(
            f"The class {rare!r}, with {counts[rare]:,.0f} of the labels, is spelt nearly as "
            f"{usual!r} is, and is kept apart. If it is a typo, correct it."
        )


def _find_typos(counts: Counts) -> list[tuple[str, str]]:
    """Return the pairs of a class with few labels, and another that is one keystroke away.

    Names that differ by a wrong, missing, extra or swapped letter become equal when each loses at
    most one letter. Grouping them so takes time in proportion to the number of classes.
    """
    outlines = {name: outline(name) for name in counts if isinstance(name, str)}
    groups = defaultdict(set)
    for name, text in outlines.items():
        for place in range(len(text) + 1):
            groups[_distinguishing_marks(name), text[:place] + text[place + 1 :]].add(name)
    pairs = set()
    for names in groups.values():
        for rare, usual in combinations(sorted(names, key=lambda x: (counts[x], x))[-10:], 2):
            is_usual = counts[usual] > max(counts[rare], _MOST_LABELS_OF_A_TYPO)
            is_telling = len(outlines[usual]) >= (3 if is_usual else _SHORTEST_TELLING_NAME)
            is_rare = counts[rare] <= _MOST_LABELS_OF_A_TYPO
            if is_rare and is_telling and _differ_by_a_keystroke(outlines[rare], outlines[usual]):
                pairs.add((rare, usual))
    return sorted(pairs)


def _differ_by_a_keystroke(first: str, second: str) -> bool:
    """Tell this for two names that become equal when each loses at most one letter."""
    if len(first) != len(second):
        return True
    places = [place for place, (a, b) in enumerate(zip(first, second)) if a != b]
    return len(places) == 1 or (len(places) == 2 and sorted(first) == sorted(second))


def _distinguishing_marks(name: str) -> tuple[str, ...]:
    """Return the numbers, signs and lone letters that tell CD4+ from CD8-, or type A from B."""
    return tuple(re.findall(r"\d+|[+#]|-$|\b\w\b|\b[ivx]+$", name.casefold().replace("_", " ")))


def _find_joined(names: Sequence[Any], mark: str) -> list[str]:
    """Return the names that look like other names joined by `mark`."""
    texts = {name for name in names if isinstance(name, str)}
    parts = {name: [part.strip() for part in name.split(mark) if part.strip()] for name in texts}
    parts = {name: pieces for name, pieces in parts.items() if len(pieces) > 1}
    if mark in " _-.'":  # these also stand within names, so every part must be a name
        return sorted(name for name, pieces in parts.items() if texts.issuperset(pieces))
    uses = Counter(part for pieces in parts.values() for part in pieces)
    is_reused = any(part in texts or count > 1 for part, count in uses.items())
    return sorted(parts) if is_reused else []
