"""What the user asks of a file, and what comes out of it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...core.runtime.limits import MAX_COLUMNS, ensure_memory
from ...inputs.preparation.frames import RawTable
from .renaming import Renaming

_PART = re.compile(r"\[\d+\]$")


class RawCells(InputError):
    """Columns hold what only a preparation can turn into numbers."""

    def __init__(self, fault: str, advice: str = "") -> None:
        super().__init__(f"{fault} {advice}".strip())
        self.fault = fault


@dataclass(frozen=True)
class Request:
    """How to read: the command's options for its input."""

    label_column: str | None = None
    id_column: str | None = None
    group_column: str | None = None
    columns: list[str] | None = None
    exclude: list[str] | None = None
    show: list[str] | None = None
    header: bool | None = None
    labels_header: bool | None = None
    count_from: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    use_rep: str | None = None
    edges: bool = False
    unlabeled: str | None = None  # None if the user left it at -1
    features: str | None = None  # a file that has them, in place of the table's columns
    links: str | None = None  # an edge list among the rows
    prepare: bool | str = "auto"  # whether the columns may hold categories and blanks
    text_columns: list[str] | None = None  # features that are read as text
    fitted: list[str] | None = None  # the features that a model expects
    labels_elsewhere: bool = False  # a file of labels may have the label column instead
    optional: Sequence[str] = ()  # columns that are shown, and are no features, if they are there
    compared: Sequence[str] = ()  # the columns of the files of labels
    audit: str | None = None  # a filled-in sheet that is read later
    rename: Renaming = field(default_factory=Renaming)

    @property
    def marker(self) -> str:
        return "-1" if self.unlabeled is None else self.unlabeled

    @property
    def named(self) -> list[str]:
        lists = (self.columns, self.exclude, self.show, self.text_columns, self.fitted)
        names = [self.label_column, self.id_column, self.group_column]
        names += [name for some in lists for name in some or ()]
        return [name for name in names if name]


@dataclass
class Dataset:
    """The content of an input file: its features or graph, and any ids, labels and groups."""

    X: Any
    ids: list[Any] | None = None  # text, or integers where the file types them so
    labels: Any = None  # one cell a row, as the file has it
    groups: list[str] | None = None
    feature_names: list[str] | None = None
    is_graph: bool = False
    notes: list[str] = field(default_factory=list)
    shown: dict[str, list[str]] = field(default_factory=dict)  # the cells of `Request.show`
    links: Any = None  # W, where X holds the attributes of its nodes
    raw: dict[str, Array] = field(default_factory=dict)  # columns to prepare; X then has none
    keys: dict[str, list[str]] = field(default_factory=dict)  # other columns that tell rows apart
    compared: dict[str, Any] = field(default_factory=dict)  # Arrow columns that test a join
    kind: str = ""  # the file's format
    is_indexed: bool = False  # `ids` are a saved index, which a run may also leave aside
    is_numbered: bool = False  # these are some of the rows, and `ids` are their numbers
    digests: Array | None = None  # a hash of each row's features
    new_classes: set[str] = field(default_factory=set)  # that a sheet of `discover` names

    @property
    def table(self) -> Any:
        """X, as a `RawTable` if it is a table's."""
        if self.raw:
            return RawTable(self.raw)
        if self.feature_names is None or self.is_graph or self.kind == "h5ad":
            return self.X
        columns = dict(zip(self.feature_names, self.X.T))
        return RawTable(columns, whole=self.X)


def loosely(name: str) -> str:
    """Return a name without its case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]+", "", name).casefold()


def whole_columns(feature_names: list[str], names: Sequence[str] = ()) -> list[str]:
    """Name the columns that features come from.

    The parts of an embedding are "column[0]" and so on.
    """
    plain = set(map(loosely, names))
    wholes = (x if loosely(x) in plain else _PART.sub("", x) for x in feature_names)
    return list(dict.fromkeys(wholes))


def check_shape(source: str, n_rows: int, n_columns: int, itemsize: int = 8) -> None:
    """Refuse a dense table before it is allocated."""
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}. Is it "
            "transposed? Rows must be the things to label. Wider data must be sparse."
        )
    ensure_memory(n_rows * n_columns * itemsize, f"Reading {source}", "Use fewer rows or columns.")
