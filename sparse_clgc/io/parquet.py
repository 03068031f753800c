"""A Parquet file, whose features may be one column of lists."""

import re
from collections.abc import Container, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory
from ..runtime.messages import require
from ..system import Array
from .columns import index_like
from .dataset import check_shape


@contextmanager
def open_parquet(path: Path, source: str) -> Iterator["ParquetTable"]:
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    try:
        with parquet.ParquetFile(path) as file:
            yield ParquetTable(file, source)
    except (arrow.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a Parquet file, or is damaged ({error}).") from None


def as_text(column: Any) -> list[str]:
    """An Arrow column as a CSV file would hold it."""
    return [
        "" if cell is None or cell != cell
        else str(int(cell)) if isinstance(cell, float) and cell.is_integer()
        else str(cell)
        for cell in column.to_pylist()
    ]  # fmt: skip


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_decimal)
    return any(test(kind) for test in tests)


def as_numbers(column: Any, where: str, first_row: int = 0) -> Array:
    """An Arrow column of numbers, or of equally long lists of them, as rows."""
    import pyarrow as pa

    width, n_rows = 1, len(column)
    if isinstance(column, pa.ExtensionArray):
        column = column.storage
    if hasattr(column, "value_lengths"):
        lengths = column.value_lengths().fill_null(0).to_numpy()
        width, column = int(lengths.max(initial=0)), column.flatten()
        if len(odd := np.flatnonzero((lengths != lengths[:1]) | (lengths == 0))):
            raise InputError(
                f"{where}, row {first_row + odd[0]}: the list has {lengths[odd[0]]} numbers. "
                "Every row needs an embedding, all of one length."
            )
    if not _is_numeric(column.type):
        raise InputError(
            f"{where} holds {column.type} and not numbers. Leave it out with --exclude, or name "
            "it with --id-column or --label-column."
        )
    if column.type != pa.float32():
        column = column.cast(pa.float64(), safe=False)
    values = column.to_numpy(zero_copy_only=False)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{where}, row {first_row + bad[0] // width}: the cell is empty or {values[bad[0]]}. "
            "Fill it in, or leave the column out with --exclude."
        )
    return values.reshape(n_rows, width)


def whole_columns(feature_names: list[str], plain: Container[str] = ()) -> list[str]:
    """The columns that features come from: the parts of an embedding are "column[0]" and so on."""
    wholes = (name if name in plain else re.sub(r"\[\d+\]$", "", name) for name in feature_names)
    return list(dict.fromkeys(wholes))


class ParquetTable:
    def __init__(self, file: Any, source: str) -> None:
        self.file, self.source = file, source
        self.names: list[str] = file.schema_arrow.names
        self.notes: list[str] = []
        saved = (file.schema_arrow.pandas_metadata or {}).get("index_columns", [])
        named = [place for place, name in enumerate(self.names) if name in saved]
        self.index_columns = sorted({*named, *index_like(self.names)})
        self.widths: dict[int, int] = {}

    def holds_numbers(self, column: int) -> bool:
        kind = self.file.schema_arrow.types[column]
        return _is_numeric(getattr(kind, "value_type", kind))

    def feature_names(self, columns: list[int]) -> list[str]:
        return [
            self.names[c] if self.widths[c] == 1 else f"{self.names[c]}[{place}]"
            for c in columns
            for place in range(self.widths[c])
        ]

    def read(self, numbers: list[int], texts: list[int]) -> tuple[Array, list[list[str]]]:
        meta, wanted = self.file.metadata, [self.names[c] for c in (*numbers, *texts)]
        groups = [meta.row_group(group) for group in range(meta.num_row_groups)]
        chunks = [group.column(c) for group in groups for c in range(group.num_columns)]
        roots = tuple(f"{name}." for name in wanted)
        values = sum(c.num_values for c in chunks if f"{c.path_in_schema}.".startswith(roots))
        declared = 4 * values + 60 * meta.num_rows * len(texts)
        ensure_memory(declared, f"Reading {self.source}", "Use fewer rows or columns.")
        if not meta.num_rows:
            raise InputError(f"{self.source} has no rows.")
        X, done = np.empty((meta.num_rows, 0)), 0
        columns: list[list[str]] = [[] for _ in texts]
        size = max(1, (1 << 22) * meta.num_rows // max(1, values))
        for batch in self.file.iter_batches(size, columns=list(dict.fromkeys(wanted))):
            parts = [
                as_numbers(batch[name], f"{self.source}, column {name!r}", done)
                for name in wanted[: len(numbers)]
            ]
            widths = {column: part.shape[1] for column, part in zip(numbers, parts)}
            if not done and parts:
                self.widths, dtype = widths, np.result_type(*{part.dtype for part in parts})
                check_shape(self.source, meta.num_rows, sum(widths.values()), dtype.itemsize)
                X = np.empty((meta.num_rows, sum(widths.values())), dtype)
            if widths != self.widths:
                raise InputError(f"{self.source}, row {done}: the lists change in length.")
            if parts:
                np.concatenate(parts, axis=1, out=X[done : done + len(batch)])
            for column, name in zip(columns, wanted[len(numbers) :]):
                column += as_text(batch[name])
            done += len(batch)
        return X, columns
