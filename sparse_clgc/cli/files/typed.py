"""Tables whose cells have types: Parquet, as a file or a folder, and JSON Lines."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...core.runtime.errors import InputError, as_input_error
from ...core.runtime.limits import ensure_memory
from .numbers import NumberReader, as_column, as_text
from .opening import InputFile
from .table import SAMPLE_ROWS, Batch, Table

_BATCH_CELLS = 1 << 22
# Tables whose log says which of their files still hold rows.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}
_NO_PART = re.compile(
    r"(?i)\.|(?!.*\.parquet)(_[^=]*$|readme|licen[cs]e|manifest|.*\.(md|ya?ml|log|crc)$)"
)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(
            f"{path} is not a Parquet file, or is damaged ({error}). Replace or remove it."
        ) from None


def list_parts(folder: Path) -> list[Path]:
    """List all files but the hidden ones and the documentation, with part 2 before part 10."""
    parts, waiting, seen = [], [folder], set()
    while waiting:
        if (real := (path := waiting.pop()).resolve()) in seen:
            raise InputError(f"{folder} holds {real} twice, by way of a link. Remove the link.")
        seen.add(real)
        if not path.is_dir():
            parts.append(path)
            continue
        for log, kind in _LOGS.items():
            if any(any(top.glob(log)) for top in (real, real.parent)):
                raise InputError(
                    f"{path} belongs to a table of {kind}, whose files also hold rows that were "
                    "removed. Export the table as plain Parquet."
                )
        waiting += (inner for inner in path.iterdir() if not _NO_PART.match(inner.name))
    if not parts:
        raise InputError(f"{folder} has no .parquet files, and no other folder can be read.")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


class ParquetTable(Table):
    """A `Table` in a Parquet file or a folder of them. If `path` is one part, `folder` holds it."""

    def __init__(self, source: str, path: Path, folder: Path | None = None) -> None:
        from pyarrow import parquet

        self.folder = path if path.is_dir() else folder
        self.paths = list_parts(path) if path.is_dir() else [path]
        self.metadata = [_reading(part)(parquet.read_metadata)(part) for part in self.paths]
        sizes = [meta.num_rows for meta in self.metadata]
        self.n_rows, largest = sum(sizes), self.paths[np.argmax(sizes)]
        schema = parquet.read_schema(largest)
        ranges, keys = self._ranges(schema, max(sizes)), self._partitions(largest)
        made = [name for name in ranges | keys if name not in schema.names]
        super().__init__(source, schema.names + made, NumberReader())
        self.partitions = [name for name in keys if name in made]
        self.saved_index = [*(schema.pandas_metadata or {}).get("index_columns", []), *ranges]

    def sample(self, column: int) -> list[str]:
        return as_text(next(self.batches([column]), (0, [pa.nulls(0)]))[1][0][:SAMPLE_ROWS])

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        from pyarrow import parquet

        wanted, done = [self.names[column] for column in columns], 0
        cells = sum(_count_cells(meta, wanted) for meta in self.metadata)
        ensure_memory(4 * cells, f"Reading {self.source}", "Use fewer rows or columns.")
        types = self._types(set(wanted))
        for path in self.paths:
            with _reading(path), parquet.ParquetFile(path) as file:
                ranges = self._ranges(file.schema_arrow, file.metadata.num_rows)
                first, keys = done, self._partitions(path)
                stored = [name for name in dict.fromkeys(wanted) if name in file.schema_arrow.names]
                lost = sorted({*wanted} - {*stored, *ranges, *keys})
                if lost and file.metadata.num_rows:
                    raise InputError(f"{path} has no column {lost[0]!r}, and other parts have.")
                size = max(1, _BATCH_CELLS * self.n_rows // max(1, cells))
                for batch in file.iter_batches(size, columns=stored):
                    rows = done + np.arange(len(batch))
                    found = {x: pa.array([key] * len(rows), "string") for x, key in keys.items()}
                    for name, counted in ranges.items():
                        found[name] = pa.array(counted.start + counted.step * (rows - first))
                    found |= {name: batch[name] for name in stored}
                    yield rows, [found[x].cast(types.get(x, found[x].type)) for x in wanted]
                    done += len(batch)

    def _types(self, names: set[str]) -> dict[str, Any]:
        """Find types that all parts' columns fit into.

        A part without any label has another type there.
        """
        schemas = [
            pa.schema((x.name, _plain(x.type)) for x in schema if x.name in names)
            for schema in (meta.schema.to_arrow_schema() for meta in self.metadata if meta.num_rows)
        ]
        with _reading(Path(self.source)):
            united = pa.unify_schemas(schemas or [pa.schema([])], promote_options="permissive")
        return {field.name: field.type for field in united}

    def _ranges(self, schema: Any, n_rows: int) -> dict[str, range]:
        """Rebuild the index columns that are stored as ranges.

        pandas keeps an index that counts evenly in the metadata, where it outlives a filter.
        """
        ranges = {}
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index.get("kind") == "range":
                counted = range(index["start"], index["stop"], index["step"])
                # Each part of a folder has a nameless index, which seldom means anything.
                is_default = self.folder or counted == range(len(counted))
                if len(counted) == n_rows and (index["name"] is not None or not is_default):
                    ranges[str(index["name"] or "__index_level_0__")] = counted
        return ranges

    def _partitions(self, path: Path) -> dict[str, str]:
        words = path.relative_to(self.folder).parent.parts if self.folder else ()
        pairs = [map(unquote, word.split("=", 1)) for word in words if "=" in word]
        return {name: key.replace("__HIVE_DEFAULT_PARTITION__", "") for name, key in pairs}


def _plain(kind: Any) -> Any:
    """Give the usual type for the same values, since Arrow computes on few of the others."""
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return {"string_view": pa.string(), "binary_view": pa.binary()}.get(str(kind), kind)


def _count_cells(meta: Any, names: list[str]) -> int:
    wanted = set(names)
    paths = [meta.schema.column(place).path for place in range(meta.num_columns)]
    places = [at for at, path in enumerate(paths) if wanted & {path, path.partition(".")[0]}]
    groups = map(meta.row_group, range(meta.num_row_groups))
    return sum(group.column(place).num_values for group in groups for place in places)


class JsonTable(Table):
    """A `Table` in a file of JSON Lines."""

    def __init__(self, source: InputFile, encoding: str | None) -> None:
        from pyarrow.json import ReadOptions, read_json

        self.table: Any = None
        with suppress(pa.ArrowException), source.bytes() as stream:
            table = read_json(stream, ReadOptions(block_size=1 << 24))
            table.validate(full=True)
            self.table = None if any(map(_may_be_altered, table.columns)) else table
        if self.table is None:
            self.table = _read_json_exactly(source, encoding or source.encoding())
        super().__init__(source.name, self.table.schema.names, NumberReader())

    def sample(self, column: int) -> list[str]:
        return as_text(self.table[column][:SAMPLE_ROWS])

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        done = 0
        for batch in self.table.to_batches():
            yield done + np.arange(len(batch)), [batch[column] for column in columns]
            done += len(batch)


def _may_be_altered(column: Any) -> bool:
    """Tell whether Arrow may have changed a column's values as it read them.

    Arrow rounds long integers to floats, and takes text that looks like a date for one.
    """
    is_long = column.type == pa.float64() and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53
    return is_long or pa.types.is_timestamp(column.type)


def _read_json_exactly(source: InputFile, encoding: str) -> pa.Table:
    rows = []
    with source.text(encoding) as text:
        for number, line in enumerate(text, 1):
            with as_input_error(f"{source.name}, line {number} is not one JSON object: "):
                rows += [json.loads(line)] if line.strip() else []
                if rows and not isinstance(rows[-1], dict):
                    raise ValueError("write each row as {name: value, ...} on a line of its own.")
    names = dict.fromkeys(name for row in rows for name in row)
    return pa.table({name: as_column([row.get(name) for row in rows]) for name in names})
