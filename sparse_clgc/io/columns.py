"""Which columns of a table are the id, the label and the features."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import Protocol

import numpy as np

from ..runtime.errors import InputError
from ..system import Array
from .dataset import Dataset, Request, loosely, some

_PANDAS_INDEX = re.compile(r"\s*|unnamed: ?\d+(\.\d+)?|__index_level_\d+__", re.IGNORECASE)


class Table(Protocol):
    source: str
    names: list[str]
    index_columns: list[int]
    notes: list[str]

    def read(self, numbers: list[int], texts: list[int]) -> tuple[Array, list[list[str]]]:
        """Some columns as one numeric array, and others as lists of text."""

    def holds_numbers(self, column: int) -> bool:
        """Whether the column could be a feature, as far as its first rows show."""

    def feature_names(self, columns: list[int]) -> list[str]: ...


def index_like(names: list[str]) -> list[int]:
    return [place for place, name in enumerate(names) if _PANDAS_INDEX.fullmatch(name)]


def find_columns(names: list[str], wanted: list[str], source: str) -> list[int]:
    """Where each wanted name is: as spelt, or else in any case and spacing."""
    exact, loose = defaultdict(list), defaultdict(list)
    for place, name in enumerate(names):
        exact[name].append(place)
        loose[loosely(name)].append(place)
    found = [exact.get(name) or loose.get(loosely(name), []) for name in wanted]
    if missing := [name for name, places in zip(wanted, found) if not places]:
        raise InputError(f"{source} has no column {some(missing)}. It has {some(names, 20)}.")
    if twice := [name for name, places in zip(wanted, found) if len(places) > 1]:
        raise InputError(f"{source} has more than one column called {some(twice)}. Rename one.")
    return [places[0] for places in found]


def read_features(table: Table, request: Request, need_ids: bool) -> Dataset:
    def find(wanted: list[str] | None) -> list[int]:
        return find_columns(table.names, wanted or [], table.source)

    roles = {
        "ids": request.id_column,
        "labels": request.label_column,
        "groups": request.group_column,
    }
    texts = {role: find([name])[0] for role, name in roles.items() if name}
    taken = {*texts.values(), *find(request.exclude)}
    chosen = find(request.columns)
    # A shown column of numbers stays a feature, so that showing it changes no result.
    shown = find(request.show)
    called_id = [place for place, name in enumerate(table.names) if loosely(name) == "id"]
    if "ids" not in texts:
        stand_ins = called_id + (table.index_columns if need_ids else [])
        if free := [place for place in stand_ins if place not in {*taken, *chosen}]:
            texts["ids"] = free[0]
            table.notes.append(f"ids are from the column {table.names[free[0]]!r}")
    taken |= {*texts.values(), *(place for place in shown if not table.holds_numbers(place))}
    if clash := [table.names[place] for place in chosen if place in texts.values()]:
        raise InputError(f"The column {some(clash)} cannot be a feature and an id, label or group.")
    unused = [] if chosen else sorted({*table.index_columns, *called_id} - taken)
    numbers = [c for c in chosen or range(len(table.names)) if c not in taken and c not in unused]
    find([table.names[place] for place in numbers])  # predict matches by name: no repeats
    if not numbers:
        raise InputError(
            f"{table.source} has no feature columns, only {some(table.names)}. "
            "If it is an edge list, pass --edges."
        )
    X, cells = table.read(numbers, [*texts.values(), *shown])
    data = Dataset(X, feature_names=table.feature_names(numbers), notes=table.notes)
    for role, column in zip(texts, cells):
        setattr(data, role, column)
    data.shown = {table.names[place]: column for place, column in zip(shown, cells[len(texts) :])}
    if unused:
        table.notes.append(
            f"left out as an index or unnamed: {some(table.names[c] for c in unused)}"
        )
    _refuse_totals(X, table.source)
    return data if chosen else _without_counters(data)


def _refuse_totals(X: Array, source: str) -> None:
    if len(X) < 10:
        return
    sums = X[:-1].sum(axis=0, dtype=np.float64)
    if (np.abs(sums) > 3 * np.abs(X[-10:-1]).max(axis=0)).any() and np.allclose(X[-1], sums, 1e-3):
        raise InputError(f"The last row of {source} is the total of the others. Remove it.")


def _without_counters(data: Dataset) -> Dataset:
    """A column that only counts the rows is an index under another name."""
    X, names = data.X, data.feature_names or []
    counts = np.zeros(len(names), bool)
    if len(X) >= 10:
        for place in np.flatnonzero((np.diff(X[:10], axis=0) == 1).all(axis=0)):
            counts[place] = (np.diff(X[:, place]) == 1).all()
    if not counts.any() or counts.all():
        return data
    data.notes.append(f"left out as a row counter: {some(np.array(names, object)[counts])}")
    return replace(data, X=X[:, ~counts], feature_names=np.array(names)[~counts].tolist())
