"""What the user asks of a file, and what comes out of it."""

import re
from dataclasses import dataclass, field
from typing import Any

from ..limits import MAX_COLUMNS
from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory


@dataclass(frozen=True)
class Request:
    """The command's options that concern reading."""

    label_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None
    columns: list[str] | None = None
    exclude: list[str] | None = None
    header: bool | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    use_rep: str | None = None
    edges: bool = False
    unlabeled: str = "-1"
    show: list[str] | None = None

    @property
    def named(self) -> list[str]:
        names = (
            self.label_column,
            self.id_column,
            self.group_column,
            *(self.columns or ()),
            *(self.show or ()),
        )
        return [name for name in names if name]


@dataclass
class Dataset:
    X: Any
    ids: list[str] | None = None
    labels: Any = None  # one cell a row, as the file has it
    groups: list[str] | None = None
    feature_names: list[str] | None = None
    is_graph: bool = False
    notes: list[str] = field(default_factory=list)
    shown: dict[str, list[str]] = field(default_factory=dict)  # the cells of `Request.show`
    features: Any = None  # beside a graph


def loosely(name: str) -> str:
    """A name without its case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]+", "", name).casefold()


def some(names: Any, most: int = 8) -> str:
    """A list for a message."""
    names = list(names)
    shown = ", ".join(repr(name[:40] if isinstance(name, str) else name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_shape(source: str, n_rows: int, n_columns: int, itemsize: int = 8) -> None:
    """Refuse a dense table before it is allocated."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is it "
            "transposed? Rows must be the things to label. Wider data must be sparse."
        )
    ensure_memory(n_rows * n_columns * itemsize, f"Reading {source}", "Use fewer rows or columns.")
