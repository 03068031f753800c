"""A table in many Parquet files, which only the workers of a cluster read and write."""

import os
import re
import secrets
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np
import pyarrow as pa

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError, warn
from ...distributed.estimator import BlockResults
from ...distributed.rounds import Cluster, Round, Step, reporting_bad_input, running_bounds
from ...inputs.intake import Features, Schema
from ...inputs.parameters import Settings
from ...inputs.preparation.frames import RawTable
from ...inputs.spelling import canonical
from ...model.results import Acceptance, Result
from ...saving.replacing import check_outside
from .checksums import find_spare_name, record_checksum
from .data_table import read_features
from .dataset import Dataset, Request, whole_columns
from .digests import digest_rows, spell_digests
from .joining import overlaid
from .label_cells import check_cells, label_values
from .numbers import as_text
from .opening import open_source
from .reading import beside_labels, for_labels, open_labels, read_labels_for
from .roles import shared_column
from .typed import ParquetTable, list_parts
from .writing import as_written, write_table

_MOST_COMPARED = 1 << 24  # ids, whose hashes come to the client
_OUR_PART = re.compile(r"labels-\d+\.parquet")
_SINGLE_FILES = (".csv", ".tsv", ".gz", ".h5ad", ".xlsx", ".npy", ".npz", ".json")


@dataclass(frozen=True)
class _Texts:
    """What stays of a part after the first reading. Its features are read again for the fit."""

    ids: list[Any] | None
    cells: list[str]
    keys: dict[str, list[str]]
    compared: dict[str, Any]
    digests: Any  # None if no file of labels refers to the rows


@dataclass(frozen=True)
class Parts:
    """A folder of Parquet files that the workers have looked through."""

    paths: list[Path]
    folder: Path | None
    request: Request
    bounds: Array
    texts: Round
    sample: RawTable
    notes: list[str]

    def features(self, settings: Settings) -> tuple[da.Array, Schema]:
        schema = Features.prepare(self.sample, settings, is_graph=False).schema
        read = dask.delayed(_Reader(self.folder, self.request, schema), pure=False)
        return self._array(
            [read(str(path)) for path in self.paths], float, schema.count or 0
        ), schema

    def labels(self, marker: str) -> tuple[da.Array, Counter[Any]]:
        """Return y, and its counts.

        All parts together settle whether classes are numbers or text.
        """
        cells = sum(self.texts.then(_count_cells).notes, Counter[str]())
        values, counts = label_values(cells, marker), Counter[Any]()
        for cell, count in cells.items():
            counts[values.get(cell)] += count
        steps = self.texts.then(_as_labels, values=values).futures
        y = self._array([dask.delayed(getattr)(step, "kept") for step in steps], object)
        return y, counts

    def _array(self, blocks: list[Any], dtype: type, *width: int) -> da.Array:
        shapes = [(n_rows, *width) for n_rows in np.diff(self.bounds).tolist()]
        return da.concatenate([da.from_delayed(*pair, dtype) for pair in zip(blocks, shapes)])

    def write(
        self, folder: Path, answers: Round, classes: Array, acceptance: Acceptance
    ) -> list[Any]:
        """Write one file for each part, and return their `Result.counts`."""
        paths = [folder / part_name(number, len(answers)) for number in range(len(answers))]
        firsts = self.bounds[:-1]
        return answers.then(
            _write, self.texts, paths, firsts, classes=classes, acceptance=acceptance
        ).notes


def read_parts(cluster: Cluster, name: str, request: Request, label_files: list[str]) -> Parts:
    """Look through a folder of Parquet files, and join any files of labels to it.

    The largest part settles which columns are the features.
    """
    top = Path(name).resolve(strict=True)
    folder = top if top.is_dir() else None
    paths = list_parts(top) if folder else [top]
    lengths, all_names = zip(*cluster.start(_look, paths, folder=folder).notes)
    if not any(lengths):
        raise InputError(f"{name} has no rows.")
    largest = int(np.argmax(lengths))
    mentioned, shared, own = _survey_labels(label_files, all_names[largest], request)
    reading = {"folder": folder, "shared": shared if label_files else None}
    names, notes = cluster.start(_choose, [paths[largest]], request=own, **reading).notes[0]
    paths = [path for path, n in zip(paths, lengths) if n]
    sizes = np.array(list(filter(None, lengths)))
    own = replace(own, columns=whole_columns(names, all_names[largest]))
    texts = cluster.start(_survey, paths, request=own, names=names, n_parts=len(paths), **reading)
    samples, *flags = zip(*texts.notes)
    has_ids, has_labels = map(np.array, flags)
    if has_ids.any() and not has_ids.all():
        raise InputError(f"{paths[has_ids.argmin()]} has no id column, and other parts have one.")
    bounds = running_bounds(sizes.tolist())
    if has_ids.any():
        _warn_of_repeats(texts, bounds[-1])
    in_data = bool(has_labels.any())
    sources = {name: sum(texts.then(_count_cells).notes, Counter[str]())} if in_data else {}
    if label_files:
        found = texts.then(_mentioned, bounds[:-1], cells=mentioned).notes
        data = _excerpt([part for _, part in found], notes, not has_ids.any())
        layers = [read_labels_for(data, name, request, in_data) for name in label_files]
        for file, layer in zip(label_files, layers):  # rows that no file mentions are blank
            sources[file] = Counter(layer) + Counter({"": bounds[-1] - len(layer)})
        cells = iter(overlaid([data.labels] * in_data + layers, request.marker, notes))
        texts = texts.then(_with_cells, [{row: next(cells) for row in rows} for rows, _ in found])
    check_cells(sources, request.unlabeled)
    return Parts(paths, folder, own, bounds, texts, RawTable.stack([*samples]), notes)


def _survey_labels(
    label_files: list[str], names: list[str], request: Request
) -> tuple[set[str], list[str], Request]:
    """Look through the files of labels.

    Returns all that could be an id in them, the columns that join them, and the request for the
    data.
    """
    cells, shared, tables = set(), [], []
    for name in label_files:
        with open_source(name) as source:
            tables.append(table := open_labels(source, request))
            if isinstance(table, np.ndarray):
                raise InputError(
                    f"{name} has no ids. On a cluster, give ids and labels as a table."
                )
            shared.append(shared_column(table, names, for_labels(table, request, False)))
            cells.update(table.first_row)
            for column in table.whole(list(range(len(table.names))))[1]:
                cells.update(as_text(column))
    cells = {canonical(spelling) for cell in cells for spelling in (cell, as_written(cell))}
    return cells, [name for name in shared if name], beside_labels(request, tables)


def _excerpt(parts: list[_Texts], notes: list[str], is_numbered: bool) -> Dataset:
    """Make a `Dataset` of only the rows that the files of labels mention."""
    ids = [name for part in parts for name in part.ids or ()]
    names = [name for name in parts[0].keys if all(name in part.keys for part in parts)]
    keys = {name: [cell for part in parts for cell in part.keys[name]] for name in names}
    empty = np.empty((len(ids), 0))
    data = Dataset(empty, ids, notes=notes, keys=keys, kind="partitions", is_numbered=is_numbered)
    data.digests = np.concatenate([part.digests for part in parts])
    data.labels = [cell for part in parts for cell in part.cells]
    for name in set.intersection(*(set(part.compared) for part in parts)):
        data.compared[name] = pa.array([cell for part in parts for cell in part.compared[name]])
    return data


def _warn_of_repeats(texts: Round, n_rows: int) -> None:
    one_in = 1 + int(n_rows) // _MOST_COMPARED
    hashes = np.concatenate(texts.then(_hashed_ids, one_in=one_in).notes)
    if repeats := one_in * (len(hashes) - len(np.unique(hashes))):
        about = "About " if one_in > 1 else ""
        warn(
            f"{about}{repeats:,} ids repeat an earlier one. The output keeps the input's row order."
        )


@reporting_bad_input
def _look(path: Path, folder: Path | None) -> Step:
    if not path.exists():
        raise InputError(
            f"A worker cannot see {path}. Put the input on a file system that all share."
        )
    table = ParquetTable(str(path), path, folder)
    return Step(note=(table.n_rows, table.names))


def _read_part(
    path: Path, folder: Path | None, request: Request, shared: list[str] | None = None
) -> Dataset:
    """Read one file.

    `shared` is None if no file of labels refers to the rows.
    """
    table = ParquetTable(str(path), path, folder)
    return read_features(table, request, shared is not None, shared or ())


@reporting_bad_input
def _choose(path: Path, **reading: Any) -> Step:
    data = _read_part(path, **reading)
    return Step(note=(_list_features(data), data.notes))


@reporting_bad_input
def _survey(path: Path, names: list[str], n_parts: int, **reading: Any) -> Step:
    data = _read_part(path, **reading)
    if (own := _list_features(data)) != names:
        raise InputError(
            f"{path} has {len(own):,} features, and the largest part has {len(names):,}. "
            "Every row needs an embedding, all of one length."
        )
    cells = reading["request"].rename(data.labels or [""] * len(data.X))
    digests = None if reading["shared"] is None else digest_rows(data)
    texts = _Texts(data.ids, cells, data.keys, data.compared, digests)
    return Step(texts, note=(data.table.sample(n_parts), bool(data.ids), data.labels is not None))


def _list_features(data: Dataset) -> list[str]:
    return data.table.feature_names.tolist()


@dataclass(frozen=True)
class _Reader:
    """Reads one file's features on a worker."""

    folder: Path | None
    request: Request
    schema: Schema

    def __call__(self, path: str) -> Array:
        request = replace(self.request, label_column=None, labels_elsewhere=False, compared=())
        table = _read_part(Path(path), self.folder, request).table
        return self.schema.conform(self.schema.read(table, False), "the largest part")


def _mentioned(texts: _Texts, first: int, cells: set[str]) -> Step:
    ids = texts.ids or range(first, first + len(texts.cells))
    digests = spell_digests(texts.digests)
    rows = [
        row
        for row, names in enumerate(zip(map(str, ids), digests, *texts.keys.values()))
        # The first row too, as an example for the message that no id matches.
        if not row or not cells.isdisjoint(map(canonical, names))
    ]
    keys = {name: [column[row] for row in rows] for name, column in texts.keys.items()}
    compared = {name: as_text(column.take(rows)) for name, column in texts.compared.items()}
    own = [texts.cells[row] for row in rows]
    excerpt = _Texts([ids[row] for row in rows], own, keys, compared, texts.digests[rows])
    return Step(note=(rows, excerpt))


def _with_cells(texts: _Texts, cells: dict[int, str]) -> Step:
    return Step(replace(texts, cells=[cells.get(*own) for own in enumerate(texts.cells)]))


def _count_cells(texts: _Texts) -> Step:
    return Step(note=Counter(texts.cells))


def _hashed_ids(texts: _Texts, one_in: int) -> Step:
    from pandas.util import hash_array

    hashes = hash_array(np.array(texts.ids, object), categorize=False)
    return Step(note=hashes[hashes % one_in == 0])


def _as_labels(texts: _Texts, values: dict[str, Any]) -> Step:
    return Step(np.array(list(map(values.get, texts.cells)), object))


@reporting_bad_input
def _write(
    answers: BlockResults,
    texts: _Texts,
    path: Path,
    first: int,
    classes: Array,
    acceptance: Acceptance,
) -> Step:
    if not path.parent.is_dir():
        raise InputError("A worker cannot see the output folder. Put it on a shared file system.")
    result = Result.judge(
        texts.ids,
        classes,
        answers.probabilities,
        answers.answered,
        answers.novelty,
        answers.given,
        acceptance,
    )
    columns = result.columns(first)
    del columns["guess"]  # nobody corrects a folder of parts by hand
    # Without a stated type, a part that has no label would get a column of another type.
    columns["label"] = pa.array(columns["label"], pa.array(classes.tolist()).type)
    write_table(str(path), columns)
    return Step(note=result.counts())


def part_name(number: int, n_parts: int) -> str:
    """Name one file of the output, so that the names sort in order."""
    return f"labels-{number:0{max(5, len(str(n_parts)))}}.parquet"


def check_output_folder(name: str, source: str, label_files: list[str]) -> None:
    """Refuse, before any work, what could not be written or would destroy something."""
    folder = Path(name).resolve()
    if folder.is_relative_to(Path(source).resolve()) or Path(source).resolve().parent == folder:
        raise InputError(f"{name} would mix the labels with the input. Choose another folder.")
    if folder.suffix.lower() in _SINGLE_FILES or (folder.exists() and not folder.is_dir()):
        raise InputError(f"-o {name}: on a cluster, the output is a folder of Parquet files.")
    if folder.exists() and not all(_OUR_PART.fullmatch(path.name) for path in folder.iterdir()):
        raise InputError(f"{name} holds other files than earlier labels. Choose another folder.")
    inputs = [source, *label_files]
    for path in (folder, *folder.glob("*")):
        check_outside(str(path), inputs)
        if path.exists() and any(Path(x).exists() and path.samefile(x) for x in inputs):
            raise InputError(f"{name} holds {path.name}, which is an input. Choose another folder.")
    if not os.access(folder.parent, os.W_OK):
        raise InputError(f"{name} cannot be written: its parent folder is missing or read-only.")


@contextmanager
def replacing_folder(name: str) -> Iterator[Path]:
    """Yield a folder to fill. It takes the place of `name` on success, and else is removed."""
    target = Path(name).resolve()
    draft, old = (target.with_name(f".{secrets.token_hex(6)}") for _ in range(2))
    draft.mkdir()
    try:
        yield draft
        for leftover in draft.glob(".*"):  # of a worker that died as it wrote
            leftover.unlink()
        if target.exists():
            target.rename(find_spare_name(target) or old)
        draft.rename(target)
        record_checksum(target, target)
    finally:
        if old.exists() and not target.exists():
            old.rename(target)
        if draft.exists():
            draft.rename(old)  # workers that are still running can no longer find it
        shutil.rmtree(old, ignore_errors=True)
