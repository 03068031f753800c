"""A table in many Parquet files, which only the workers of a cluster read and write."""

from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..graph.features import pooled_scaling, standardized
from ..io.columns import read_features
from ..io.dataset import Dataset, Request
from ..io.folders import list_parts, part_name
from ..io.label_cells import label_values
from ..io.label_files import mentioned_cells, overlaid, read_label_file
from ..io.parquet import open_parquet, whole_columns
from ..io.results import Delivery, Result
from ..io.writing import write_table
from ..runtime.errors import InputError
from ..runtime.messages import require
from ..system import Array
from .cluster import Cluster, Round
from .results import Answers
from .steps import Step, bounds_of, reporting_bad_input


@dataclass(frozen=True)
class _Texts:
    """What stays of a part after the first reading. Its features are read again for the fit."""

    ids: list[str] | None
    cells: list[str]


@dataclass(frozen=True)
class Parts:
    paths: list[Path]
    request: Request
    bounds: Array
    texts: Round
    feature_names: list[str]
    scaling: tuple[Array, Array]
    spread: Array
    notes: list[str]

    def features(self, standardize: bool) -> da.Array:
        read = dask.delayed(
            _Reader(self.request, self.scaling if standardize else None), pure=False
        )
        return self._array([read(str(path)) for path in self.paths], float, len(self.feature_names))

    def labels(self, marker: str) -> tuple[da.Array, list[Any]]:
        """y, and its classes. Whether they are numbers or text is settled for all parts at once."""
        values = label_values(sum(self.texts.then(_count_cells).notes, Counter()), marker)
        steps = self.texts.then(_as_labels, values=values).futures
        y = self._array([dask.delayed(getattr)(step, "kept") for step in steps], object)
        return y, list(values.values())

    def _array(self, blocks: list[Any], dtype: type, *width: int) -> da.Array:
        shapes = [(n_rows, *width) for n_rows in np.diff(self.bounds).tolist()]
        return da.concatenate([da.from_delayed(*pair, dtype) for pair in zip(blocks, shapes)])

    def write(self, folder: Path, answers: Round, classes: Array, delivery: Delivery) -> list[Any]:
        """One file for each part. Returns their `Result.counts`."""
        paths = [folder / part_name(number, len(answers)) for number in range(len(answers))]
        firsts = self.bounds[:-1]
        return answers.then(
            _write, self.texts, paths, firsts, classes=classes, delivery=delivery
        ).notes


def read_parts(cluster: Cluster, name: str, request: Request, label_files: list[str]) -> Parts:
    """The largest part settles which columns are the features."""
    paths = list_parts(name)
    lengths = cluster.start(_count_rows, paths).notes
    if not any(lengths):
        raise InputError(f"{name} has no rows.")
    own = replace(request, label_column=None) if label_files else request
    largest = [paths[np.argmax(lengths)]]
    columns, names, notes = cluster.start(
        _choose, largest, request=own, ids=bool(label_files)
    ).notes[0]
    paths, lengths = [path for path, n in zip(paths, lengths) if n], list(filter(None, lengths))
    own = replace(own, columns=columns)
    texts = cluster.start(_survey, paths, request=own, names=names, ids=bool(label_files))
    means, deviations, has_ids = map(np.array, zip(*texts.notes))
    if has_ids.any() and not has_ids.all():
        raise InputError(f"{paths[has_ids.argmin()]} has no id column, and other parts have one.")
    bounds = bounds_of(lengths)
    if label_files:
        texts = _join_labels(texts, bounds, label_files, request, notes)
    mean, deviation, spread = pooled_scaling(means, deviations, np.array(lengths))
    return Parts(paths, own, bounds, texts, names, (mean, deviation), spread, notes)


def _join_labels(
    texts: Round, bounds: Array, label_files: list[str], request: Request, notes: list[str]
) -> Round:
    """Join by id, on only those rows whose id is somewhere in the file."""
    mentioned = set().union(*(mentioned_cells(name, request) for name in label_files))
    found = texts.then(_mentioned, bounds[:-1], cells=mentioned).notes
    ids = [name for rows in found for name in rows.values()]
    data = Dataset(np.empty((len(ids), 0)), ids, notes=notes)
    layers = [read_label_file(name, data, request) for name in label_files]
    cells = iter(overlaid(layers, request.unlabeled, notes))
    return texts.then(_with_cells, [{row: next(cells) for row in rows} for rows in found])


@reporting_bad_input
def _count_rows(path: Path) -> Step:
    if not path.exists():
        raise InputError(
            f"A worker cannot see {path}. Put the input on a file system that all share."
        )
    with open_parquet(path, str(path)) as table:
        return Step(note=table.file.metadata.num_rows)


@reporting_bad_input
def _choose(path: Path, request: Request, ids: bool) -> Step:
    data = _read_part(path, request, ids)
    with open_parquet(path, str(path)) as table:
        columns = whole_columns(data.feature_names or [], table.names)
    return Step(note=(columns, data.feature_names, data.notes))


def _read_part(path: Path, request: Request, ids: bool) -> Dataset:
    with open_parquet(path, str(path)) as table:
        return read_features(table, request, need_ids=ids)


@reporting_bad_input
def _survey(path: Path, request: Request, names: list[str], ids: bool) -> Step:
    data = _read_part(path, request, ids)
    if data.feature_names != names:
        raise InputError(
            f"{path} has {data.X.shape[1]:,} features, and the largest part has {len(names):,}. "
            "Every row needs an embedding, all of one length."
        )
    moments = data.X.mean(axis=0, dtype=float), data.X.std(axis=0, dtype=float)
    return Step(
        _Texts(data.ids, data.labels or [""] * len(data.X)), note=(*moments, bool(data.ids))
    )


@dataclass(frozen=True)
class _Reader:
    request: Request
    scaling: tuple[Array, Array] | None

    def __call__(self, path: str) -> Array:
        X = _read_part(Path(path), replace(self.request, label_column=None), False).X
        return standardized(X, *self.scaling) if self.scaling else X


def _mentioned(texts: _Texts, first: int, cells: set[str]) -> Step:
    ids = texts.ids or map(str, range(first, first + len(texts.cells)))
    # The first row too, as an example for the message that no id matches.
    return Step(note={row: id for row, id in enumerate(ids) if id.strip() in cells or not row})


def _with_cells(texts: _Texts, cells: dict[int, str]) -> Step:
    return Step(replace(texts, cells=[cells.get(row, "") for row in range(len(texts.cells))]))


def _count_cells(texts: _Texts) -> Step:
    return Step(note=Counter(texts.cells))


def _as_labels(texts: _Texts, values: dict[str, Any]) -> Step:
    return Step(np.array(list(map(values.get, texts.cells)), object))


@reporting_bad_input
def _write(
    answers: Answers, texts: _Texts, path: Path, first: int, classes: Array, delivery: Delivery
) -> Step:
    if not path.parent.is_dir():
        raise InputError("A worker cannot see the output folder. Put it on a shared file system.")
    result = Result.of(
        texts.ids,
        classes,
        answers.probabilities,
        answers.reached,
        answers.novelty,
        answers.given,
        delivery,
    )
    columns, arrow = result.columns(first), require("pyarrow", "dask")
    # Or a part without any label would get a column of another type.
    columns["label"] = arrow.array(columns["label"], arrow.array(classes.tolist()).type)
    write_table(str(path), columns)
    return Step(note=result.counts())
