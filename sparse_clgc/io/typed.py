"""Tables whose cells have types: Parquet, as a file or a folder, and JSON Lines."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory
from .numbers import NumberReader, as_text
from .sources import Source
from .table import SAMPLE_ROWS, Batch, Table

_BATCH_CELLS = 1 << 22


@contextmanager
def _reading(source: Any, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is not a {kind} file, or is damaged ({error}).") from None


def _plain(column: Any) -> Any:
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def list_parts(folder: Path) -> list[Path]:
    """The Parquet files in a folder, with part 2 before part 10."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.is_file() and path.suffix.lower() in (".parquet", ".parq", ".pq", "")
        if not any(word[0] in "._" for word in path.relative_to(folder).parts)
    ]
    if not parts:
        raise InputError(f"{folder} has no .parquet files, and no other folder can be read.")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))


class ParquetTable(Table):
    """`folder` is that of which `path` is one part."""

    def __init__(self, source: str, path: Path, folder: Path | None = None) -> None:
        from pyarrow import parquet

        self.folder = path if path.is_dir() else folder
        self.paths = list_parts(path) if path.is_dir() else [path]
        with _reading(source, "Parquet"):
            self.metadata = [parquet.read_metadata(part) for part in self.paths]
            self.n_rows = sum(meta.num_rows for meta in self.metadata)
            largest = int(np.argmax([meta.num_rows for meta in self.metadata]))
            self.schema = parquet.read_schema(self.paths[largest])
        partitions = list(self._partitions(self.paths[largest]))
        names = list(dict.fromkeys([*self._ranges(self.schema), *partitions]))
        names = self.schema.names + [name for name in names if name not in self.schema.names]
        super().__init__(source, names, NumberReader())
        self.partitions = [name for name in partitions if name not in self.schema.names]
        saved = (self.schema.pandas_metadata or {}).get("index_columns", [])
        self.saved_index = [*saved, *self._ranges(self.schema)]

    def sample(self, column: int) -> list[str]:
        return as_text(next(self.batches([column]), (0, [pa.nulls(0)]))[1][0][:SAMPLE_ROWS])

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        from pyarrow import parquet

        wanted, done, types = [self.names[column] for column in columns], 0, None
        cells = sum(_count_cells(meta, wanted) for meta in self.metadata)
        ensure_memory(4 * cells, f"Reading {self.source}", "Use fewer rows or columns.")
        for path in self.paths:
            with _reading(path, "Parquet"), parquet.ParquetFile(path) as file:
                first, ranges, keys = done, self._ranges(file.schema_arrow), self._partitions(path)
                stored = [name for name in dict.fromkeys(wanted) if name in file.schema_arrow.names]
                lost = sorted({*wanted} - {*stored, *ranges, *keys})
                if lost and file.metadata.num_rows:
                    raise InputError(f"{path} has no column {lost[0]!r}, and other parts have.")
                size = max(1, _BATCH_CELLS * self.n_rows // max(1, cells))
                for batch in file.iter_batches(size, columns=stored):
                    rows = done + np.arange(len(batch))
                    made = {
                        name: pa.array([key] * len(rows), "string") for name, key in keys.items()
                    }
                    made |= {
                        n: pa.array(r.start + r.step * (rows - first)) for n, r in ranges.items()
                    }
                    found = [_plain(batch[n]) if n in stored else made[n] for n in wanted]
                    # A part without any label has a column of another type.
                    types = types or [self._type(n, column) for n, column in zip(wanted, found)]
                    yield rows, [column.cast(kind) for column, kind in zip(found, types)]
                    done += len(batch)

    def _type(self, name: str, first: Any) -> Any:
        if len(self.paths) == 1 or name not in self.schema.names:
            return first.type
        schemas = [schema for schema in self._schemas if name in schema.names]
        alone = [pa.schema([schema.field(name)]) for schema in schemas]
        kind = pa.unify_schemas(alone, promote_options="permissive").types[0]
        return kind.value_type if pa.types.is_dictionary(kind) else kind

    @cached_property
    def _schemas(self) -> list[Any]:
        return [meta.schema.to_arrow_schema() for meta in self.metadata if meta.num_rows]

    def _ranges(self, schema: Any) -> dict[str, range]:
        """pandas keeps an index that counts evenly in the metadata alone."""
        ranges = {}
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index.get("kind") == "range":
                counted = range(index["start"], index["stop"], index["step"])
                # Each part of a folder has a nameless one, which seldom means anything.
                is_default = self.folder or counted == range(len(counted))
                if index["name"] is not None or not is_default:
                    ranges[str(index["name"] or "__index_level_0__")] = counted
        return ranges

    def _partitions(self, path: Path) -> dict[str, str]:
        words = path.relative_to(self.folder).parent.parts if self.folder else ()
        pairs = [map(unquote, word.split("=", 1)) for word in words if "=" in word]
        return {name: key.replace("__HIVE_DEFAULT_PARTITION__", "") for name, key in pairs}


def _count_cells(meta: Any, names: list[str]) -> int:
    wanted = set(names)
    paths = [meta.schema.column(place).path for place in range(meta.num_columns)]
    places = [at for at, path in enumerate(paths) if wanted & {path, path.partition(".")[0]}]
    groups = map(meta.row_group, range(meta.num_row_groups))
    return sum(group.column(place).num_values for group in groups for place in places)


class JsonTable(Table):
    def __init__(self, source: Source) -> None:
        self.table = self._read(source, None)
        names = self.table.schema.names
        # Arrow takes text that looks like a date for one.
        dates = [field.name for field in self.table.schema if pa.types.is_timestamp(field.type)]
        if dates:
            as_written = pa.schema(dict.fromkeys(dates, pa.string()))
            self.table = self._read(source, as_written).select(names)
        super().__init__(source.name, names, NumberReader())

    @staticmethod
    def _read(source: Source, schema: Any) -> Any:
        from pyarrow import json

        with _reading(source.name, "JSON Lines"), source.bytes() as stream:
            options = (
                json.ReadOptions(block_size=1 << 24),
                json.ParseOptions(explicit_schema=schema),
            )
            return json.read_json(stream, *options)

    def sample(self, column: int) -> list[str]:
        return as_text(self.table[column][:SAMPLE_ROWS])

    def batches(self, columns: list[int], needed: int = 0) -> Iterator[Batch]:
        done = 0
        for batch in self.table.to_batches():
            yield done + np.arange(len(batch)), [batch[column] for column in columns]
            done += len(batch)
