"""Any input file as a `Dataset`. Arrow is imported only where a table is read."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from ..runtime.errors import InputError
from .dataset import Dataset, Request, whole_columns
from .label_cells import warn_of_two_markers
from .matrices import MATRICES, read_label_array
from .sources import Source, open_source


def read_dataset(
    name: str, request: Request, label_files: Sequence[str] = (), need_ids: bool = False
) -> Dataset:
    """The request's label column is in the `label_files` that have it, or else in the data."""
    with ExitStack() as stack:
        files = [open_labels(stack.enter_context(open_source(x)), request) for x in label_files]
        own = (
            replace(request, label_column=None)
            if any(r.label_column for _, r in files)
            else request
        )
        tables = [file for file in files if not isinstance(file[0], np.ndarray)]
        need_ids |= bool(label_files or request.features)
        data = _read(stack.enter_context(open_source(name)), own, tables, need_ids)
        _count_rows_from(data, request.count_from)
        # A matrix's own labels give way to a label file, as a label column does not.
        layers = [data.labels] if own.label_column else []
        layers += [_labels_for(data, *file) for file in files]
    for cells in layers if request.unlabeled is None else ():
        warn_of_two_markers(cells)
    if len(layers) > 1:
        from .joining import overlaid

        layers = [overlaid(layers, request.marker, data.notes)]
    data.labels = layers[0] if layers else data.labels
    if request.show and not data.shown:
        raise InputError(f"show= needs a table with named columns, and {name} is not one.")
    return _with_features(data, request.features, request) if request.features else data


def read_labels_for(data: Dataset, name: str, request: Request) -> Any:
    """One cell for each row of `data`."""
    with open_source(name) as source:
        return _labels_for(data, *open_labels(source, request))


def _read(source: Source, request: Request, label_tables: Sequence[Any], need_ids: bool) -> Dataset:
    if source.kind == "h5ad":
        from .h5ad import read_h5ad

        data = read_h5ad(source.path, source.name, _for_cells(request))
    elif source.kind in MATRICES:
        named = [request.label_column, request.group_column] if source.kind != "npz" else []
        if any(named) or request.columns or request.exclude:
            raise InputError(f"{source.name} has no named columns. Give the labels with labels=.")
        data = replace(MATRICES[source.kind](source, request), is_graph=request.edges)
    else:
        from .tables import read_table

        data = read_table(source, request, label_tables, need_ids)
    return replace(data, kind=data.kind or source.kind)


def _for_cells(request: Request) -> Request:
    """A model of cells names its features as genes, or as the parts of one key of obsm."""
    if request.fitted is None:
        return request
    wholes = whole_columns(request.fitted)
    if len(wholes) == 1 < len(request.fitted):
        return replace(request, use_rep=wholes[0])
    return replace(request, columns=request.fitted, use_rep="X")


def open_labels(source: Source, request: Request) -> tuple[Any, Request]:
    """An array or a table, and the request with the label column that is to be found in it."""
    if source.kind in ("npy", "npz"):
        return read_label_array(source, request), request
    from .label_files import has_column
    from .tables import open_table

    table = open_table(source, request, of_labels=True)
    if request.label_column and not has_column(table, request.label_column):
        request = replace(request, label_column=None)
    return table, request


def _labels_for(data: Dataset, file: Any, request: Request) -> Any:
    if isinstance(file, np.ndarray):
        return file
    from .tables import labels_for

    return labels_for(data, file, request)


def _count_rows_from(data: Dataset, first: int | None) -> None:
    if first is not None and data.kind == "edges":
        raise InputError(
            "An edge list names its nodes, so count_from= means nothing. Leave it out."
        )
    if first or (first == 0 and data.ids):
        data.ids = list(range(first, first + data.X.shape[0]))


def _with_features(data: Dataset, name: str, request: Request) -> Dataset:
    from .joining import aligned

    with open_source(name) as source:
        own = Request(use_rep=request.use_rep, encoding=request.encoding)
        if request.id_column and source.kind not in (*MATRICES, "h5ad"):
            from .label_files import first_row
            from .tables import open_table

            if request.id_column in first_row(open_table(source, own)):
                own = replace(own, id_column=request.id_column)
        features = _read(source, own, (), need_ids=bool(data.ids))
    X = aligned(name, features, data)
    data.notes += features.notes
    return replace(data, features=X) if data.is_graph else replace(data, X=X, feature_names=None)
