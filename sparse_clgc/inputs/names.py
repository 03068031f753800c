"""The names of rows, and values that come with names of their own."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..core.runtime.errors import InputError
from .name_forms import pack_name, unpack_name
from .preparation.frames import is_from
from .spelling import canonical


@dataclass(frozen=True, eq=False)
class RowNames:
    """A network's nodes, or a pandas index."""

    values: Any  # a sequence. A range from 0 is pandas' default, which may be no name at all
    are_nodes: bool = False
    titles: tuple[Any, ...] = ()  # of a pandas index, one for each of its levels

    @cached_property
    def keys(self) -> list[Any]:
        return [_as_key(name) for name in self.values]

    @cached_property
    def rows(self) -> dict[Any, int]:
        return {key: row for row, key in enumerate(self.keys)}

    @property
    def are_default(self) -> bool:
        return isinstance(self.values, range)

    def equals(self, other: "RowNames") -> bool:
        if type(self.values) is type(other.values) and hasattr(self.values, "equals"):
            return bool(self.values.equals(other.values))
        if self.are_default and other.are_default:
            return bool(self.values == other.values)
        return self.keys == other.keys

    @cached_property
    def _by_spelling(self) -> dict[str, Any]:
        return {canonical(key): key for key in self.keys}

    def respell(self, name: Any) -> Any:
        """Return the key of the row that has this name in any spelling, or else the name's own."""
        key = _as_key(name)
        return key if key in self.rows else self._by_spelling.get(canonical(key), key)

    def followed_by(self, more: "RowNames") -> "RowNames":
        if self.are_default and more.are_default:
            return RowNames(range(len(self.values) + len(more.values)))
        return RowNames([*self.values, *more.values], self.are_nodes, self.titles)

    @property
    def are_shuffled_numbers(self) -> bool:
        """Whether the names are the row numbers, in any spelling, but in another order."""
        numbers = list(map(str, range(len(self.values))))
        spelt = list(map(canonical, self.keys))
        return spelt != numbers and set(spelt) == set(numbers)

    def as_index(self, pandas: Any) -> Any:
        """Return the names as a pandas index."""
        if isinstance(self.values, pandas.Index):
            return self.values
        values = self.values if self.are_default else list(self.values)
        if len(self.titles) > 1 and all(isinstance(name, tuple) for name in values):
            return pandas.MultiIndex.from_tuples(values, names=self.titles)
        return pandas.Index(values, name=next(iter(self.titles), None), tupleize_cols=False)

    def content(self) -> dict[str, Any]:
        """Return what a saved file holds of them."""
        keys = None if self.are_default else np.array(list(map(pack_name, self.values)), object)
        titles = list(map(pack_name, self.titles))
        return {"keys": keys, "are_nodes": self.are_nodes, "titles": titles}

    @classmethod
    def from_content(cls, content: dict[str, Any], n_rows: int) -> "RowNames":
        keys, titles = content["keys"], tuple(map(unpack_name, content.get("titles", ())))
        values = range(n_rows) if keys is None else list(map(unpack_name, keys.tolist()))
        return cls(values, content["are_nodes"], titles)


def index_names(values: Any) -> RowNames | None:
    """Return the names in a pandas object's index, or None for any other object."""
    if not is_from("pandas", values):
        return None
    index, count = values.index, len(values)
    is_default = index.dtype.kind in "iu" and index.equals(sys.modules["pandas"].RangeIndex(count))
    return RowNames(range(count) if is_default else index, titles=tuple(index.names))


def in_row_order(values: Any, names: RowNames | None, n_rows: int, what: str = "y") -> Any:
    """Put the values of a dict or a pandas object in the rows' order.

    A row that it lacks gets a blank.
    """
    if isinstance(values, Mapping):
        listed: list[Any] = [None] * n_rows
        for row, value in zip(_rows_of_keys(names, n_rows, list(values), what), values.values()):
            listed[row] = value
        return listed
    own = _spelt_as(index_names(values), names)
    if names is None or own is None or not _share_names(own, names):
        return values
    are_distinct = len(own.rows) == len(own.values) and len(names.rows) == n_rows
    if _may_count_rows(own, names) or not are_distinct:
        raise _two_readings(what, names)
    if strays := [key for key in own.keys if key not in names.rows]:
        raise InputError(
            f"The index of {what} names most of the rows, but also {strays[0]!r} and "
            f"{len(strays) - 1:,} more that are not among them. {_cures(what, names)}"
        )
    places = [own.rows.get(key, -1) for key in names.keys]
    values = values.astype(object) if len(own.values) < n_rows else values
    return values.reset_index(drop=True).reindex(places).reset_index(drop=True)


def check_same_order(features: Any, names: RowNames | None) -> None:
    """Refuse a frame that has a graph's rows in another order.

    Either order could be the one that the user expects of the results.
    """
    own = _spelt_as(index_names(features), names)
    if own and names and len(own.values) == len(names.values) and _share_names(own, names):
        raise _two_readings("X", names)


def find_rows(names: RowNames | None, n_rows: int, wanted: list[Any]) -> list[int]:
    """Return the rows of some nodes, row numbers, or else names in a frame's index."""
    are_numbers = all(_number(name, n_rows) is not None for name in wanted)
    if names and (names.are_nodes or not (are_numbers or names.are_default)):
        kind = "a node of the graph" if names.are_nodes else "in X's index"
        found = [names.rows.get(names.respell(name)) for name in wanted]
    else:
        kind = f"a row number from 0 to {n_rows - 1:,}"
        found = [_number(name, n_rows) for name in wanted]
    if strays := [name for name, row in zip(wanted, found) if row is None]:
        raise InputError(f"{strays[0]!r} is not {kind}, nor are {len(strays) - 1:,} more.")
    return [row for row in found if row is not None]


def _rows_of_keys(names: RowNames | None, n_rows: int, keys: list[Any], what: str) -> list[int]:
    """Find the rows that a dict's keys name.

    A dict goes by a frame's index if only that fits its keys.
    """
    if names and not (names.are_nodes or names.are_default):
        by_index = [names.rows.get(names.respell(key), -1) for key in keys]
        by_number = [_number(key, n_rows) for key in keys]
        if -1 not in by_index and by_index != by_number:
            if None not in by_number or len(names.rows) < n_rows:
                raise InputError(
                    f"The keys of {what} could be X's index or row numbers, or that index repeats. "
                    f"For the index, pass pandas.Series({what}).reindex(X.index); for row numbers, "
                    "pass X.reset_index(drop=True)."
                )
            return by_index
        if max(by_index, default=-1) >= 0 and None in by_number:
            raise InputError(f"{keys[by_index.index(-1)]!r} is not in X's index. Leave it out.")
    return find_rows(names, n_rows, keys)


def _spelt_as(own: RowNames | None, names: RowNames | None) -> RowNames | None:
    """Return `own` in the spelling of `names`, so that 7 meets "7"."""
    if own is None or names is None or own.are_default or own.equals(names):
        return own
    return RowNames([names.respell(key) for key in own.keys])


def _share_names(own: RowNames, names: RowNames) -> bool:
    """Tell whether pairing by position would pair most of `own` with another name."""
    if own.equals(names):
        return False
    if _may_count_rows(own, names):
        return own.rows.keys() == names.rows.keys()
    return 2 * len(own.rows.keys() & names.rows.keys()) > len(own.rows)


def _may_count_rows(own: RowNames, names: RowNames) -> bool:
    """Tell whether either index may be mere row numbers.

    A default index is what an array gets on its way into pandas, whatever its order.
    """
    return own.are_default or (names.are_default and len(own.values) == len(names.values))


def _two_readings(what: str, names: RowNames) -> InputError:
    return InputError(
        f"The index of {what} holds the rows' names in another order, so they could be paired by "
        f"name or by position. {_cures(what, names)}"
    )


def _cures(what: str, names: RowNames) -> str:
    rows = "list(graph)" if names.are_nodes else "X.index"
    rows = "the index that the graph was built from" if what == "X" and rows == "X.index" else rows
    return f"By name, pass {what}.reindex({rows}); by position, pass {what}.to_numpy()."


def _as_key(name: Any) -> Any:
    """Turn a name into a number or text, by which it is looked up."""
    name = name.item() if isinstance(name, np.number | np.bool_ | np.str_) else name
    if isinstance(name, tuple):
        return repr(tuple(map(_as_key, name)))
    if isinstance(name, frozenset):
        return repr(sorted(repr(_as_key(member)) for member in name))
    return name if isinstance(name, str | int | float) and name == name else repr(name)


def _number(name: Any, n_rows: int) -> int | None:
    is_whole = isinstance(name, int | np.integer) and not isinstance(name, bool)
    return int(name) if is_whole and 0 <= name < n_rows else None
