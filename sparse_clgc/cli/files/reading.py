"""Any input file as a `Dataset`. Arrow is imported only where a table is read."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...core.runtime.errors import InputError
from .dataset import Dataset, Request, whole_columns
from .digests import digest_rows
from .label_cells import check_cells, count_cells
from .matrices import MATRICES, read_label_array
from .opening import InputFile, open_source
from .sheet_names import check_sheet_exists
from .workbook import is_workbook
from .writing import as_written


def read_dataset(
    name: str, request: Request, label_files: Sequence[str] = (), need_ids: bool = False
) -> Dataset:
    """Read the input, and join any files of labels to its rows.

    The request's label column counts in the data and in each of `label_files` that has it.
    """
    with ExitStack() as stack:
        source, *others = (stack.enter_context(open_source(x)) for x in (name, *label_files))
        _check_sheet(request, [source, *others])
        # Where one workbook holds both the data and the labels, --sheet names the data's sheet.
        files = [
            open_labels(x, replace(request, sheet=None) if x.path == source.path else request)
            for x in others
        ]
        tables = [file for file in files if not isinstance(file, np.ndarray)]
        own = beside_labels(request, files)
        need_ids |= bool(label_files or request.features or request.links)
        pairs = [(table, for_labels(table, request, False)) for table in tables]
        data = _read(source, own, pairs, need_ids)
        _count_rows_from(data, request.count_from)
        # An edge list may gain nodes from the labels, so its features are joined after those.
        is_network = data.is_graph
        if request.features and not is_network:
            data = _with_features(data, request.features, request)
        data.digests, data.labels = digest_rows(data), request.rename(data.labels)
        # A matrix's own labels give way to a label file, as a label column does not.
        in_data = data.labels is not None and bool(request.label_column or not files)
        layers = [data.labels] * in_data
        layers += [_labels_for(data, x, for_labels(x, request, in_data), True) for x in files]
    sources = dict(zip([name] * in_data + list(label_files), map(count_cells, layers)))
    check_cells(sources, request.unlabeled)
    if len(layers) > 1:
        from .joining import overlaid

        layers = [overlaid(layers, request.marker, data.notes)]
    data.labels = layers[0] if layers else data.labels
    if request.show and not data.shown:
        raise InputError(f"--show needs a table with named columns, and {name} is not one.")
    if request.links:
        from .joining import link_rows

        of_edges = Request(edges=True, encoding=request.encoding, unlabeled=request.unlabeled)
        data.links = link_rows(request.links, read_dataset(request.links, of_edges), data, request)
    if request.features and is_network:
        return _with_features(data, request.features, request)
    return data


def _check_sheet(request: Request, sources: list[InputFile]) -> None:
    if request.sheet:
        workbooks = [(source.name, source.path) for source in sources if source.kind == "xlsx"]
        if request.audit and is_workbook(request.audit):
            workbooks.append((request.audit, Path(request.audit)))
        check_sheet_exists(request.sheet, workbooks)


def read_labels_for(data: Dataset, name: str, request: Request, in_data: bool = False) -> Any:
    """Read a file of labels, and return a cell for each row of `data`."""
    with open_source(name) as source:
        file = open_labels(source, request)
        return _labels_for(data, file, for_labels(file, request, in_data), False)


def _read(
    source: InputFile, request: Request, label_tables: Sequence[Any], need_ids: bool
) -> Dataset:
    if request.labels_elsewhere and source.kind in (*MATRICES, "h5ad"):
        request = replace(request, labels_elsewhere=False)
        with suppress(InputError):  # any other fault shows again
            return _read(source, request, label_tables, need_ids)
        request = replace(request, label_column=None)
    if source.kind == "h5ad":
        from .h5ad import read_h5ad

        data = read_h5ad(source.path, source.name, _for_cells(request))
    elif source.kind in MATRICES:
        named = [request.label_column, request.group_column] if source.kind != "npz" else []
        if any(named) or request.columns or request.exclude:
            cure = "Give the labels with --labels." if any(named) else "Leave out their names."
            raise InputError(f"{source.name} has no named columns. {cure}")
        data = replace(MATRICES[source.kind](source, request), is_graph=request.edges)
        if request.edges and isinstance(data.X, np.ndarray) and len(set(data.X.shape)) > 1:
            from .edges import read_edge_array

            data = read_edge_array(source.name, data.X, request)
    else:
        data = _read_table(source, request, label_tables, need_ids)
    return replace(data, kind=data.kind or source.kind)


def _read_table(
    source: InputFile, request: Request, label_tables: Sequence[Any], need_ids: bool
) -> Dataset:
    from .data_table import read_features
    from .edges import read_edges
    from .formats import open_table
    from .header import settle_data_header
    from .roles import shared_column

    table = open_table(source, request)
    if request.edges:
        return read_edges(table, request)
    settle_data_header(table, request)
    shared = [shared_column(labels, table.names, own) for labels, own in label_tables]
    return read_features(table, request, need_ids, [name for name in shared if name])


def _for_cells(request: Request) -> Request:
    """Ask an .h5ad file for the features that a model was fitted on.

    A model of cells names its features as genes, or as the parts of one key of obsm.
    """
    if request.fitted is None:
        return request
    wholes = whole_columns(request.fitted)
    if len(wholes) == 1 < len(request.fitted):
        return replace(request, use_rep=wholes[0])
    return replace(request, columns=request.fitted, use_rep=request.use_rep or "X")


def open_labels(source: InputFile, request: Request) -> Any:
    """Open a file of labels as an array or as a table."""
    if source.kind in ("npy", "npz"):
        return read_label_array(source, request)
    from .formats import open_table

    return open_table(source, request, of_labels=True)


def for_labels(file: Any, request: Request, in_data: bool) -> Request:
    """Return the request for a file of labels, with the label column only if the file has it."""
    if isinstance(file, np.ndarray) or not request.label_column:
        return request
    from .roles import has_label_column

    is_here = has_label_column(file, request.label_column, in_data)
    return request if is_here else replace(request, label_column=None)


def beside_labels(request: Request, files: list[Any]) -> Request:
    """Return the request for the data, given the files of labels."""
    names = [file.first_row for file in files if not isinstance(file, np.ndarray)]
    elsewhere = any(for_labels(file, request, False).label_column for file in files)
    compared = [as_written(name) for row in names if len(row) > 2 for name in row]
    return replace(request, labels_elsewhere=elsewhere, compared=compared)


def _labels_for(data: Dataset, file: Any, request: Request, add_nodes: bool) -> Any:
    if isinstance(file, np.ndarray):
        return request.rename(file)
    from .joining import join_labels

    return join_labels(data, file, request, add_nodes)


def _count_rows_from(data: Dataset, first: int | None) -> None:
    if first is not None and data.kind == "edges":
        raise InputError(
            "An edge list names its nodes, so --count-from means nothing. Leave it out."
        )
    if first or (first == 0 and data.ids):
        data.ids = list(range(first, first + data.X.shape[0]))


def _with_features(data: Dataset, name: str, request: Request) -> Dataset:
    from .joining import aligned

    with open_source(name) as source:
        own = Request(use_rep=request.use_rep, encoding=request.encoding)
        if request.id_column and source.kind not in (*MATRICES, "h5ad"):
            from .formats import open_table

            if request.id_column in open_table(source, own).first_row:
                own = replace(own, id_column=request.id_column)
        features = _read(source, own, (), need_ids=bool(data.ids))
    X = aligned(name, features, data)
    data.notes += features.notes
    return replace(
        data, X=X, links=data.X if data.is_graph else data.links, is_graph=False, feature_names=None
    )
