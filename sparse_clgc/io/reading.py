"""Any input file as a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace

from ..runtime.errors import InputError
from . import matrices
from .columns import Table, read_features
from .dataset import Dataset, Request
from .edges import read_edges
from .h5ad import read_h5ad
from .label_files import has_column, overlaid, read_label_file
from .records import RecordTable
from .sources import open_source, with_table

_MATRICES = {
    "npy": matrices.npy,
    "npz": matrices.npz,
    "mtx": matrices.matrix_market,
    "svmlight": matrices.svmlight,
}


def read_dataset(
    name: str, request: Request, label_files: Sequence[str] = (), need_ids: bool = False
) -> Dataset:
    """The request's label column is in the `label_files` that have it, or else in the data."""
    wanted = request.label_column
    has_it = [bool(wanted and has_column(file, request, wanted)) for file in label_files]
    own = replace(request, label_column=None) if any(has_it) else request

    def from_table(table: Table) -> Dataset:
        if request.edges:
            return read_edges(table, own)
        if isinstance(table, RecordTable):
            if table.seems_headed:
                table.take_header()
            else:
                table.notes.append("no header was found, so columns go by number (see --header)")
        return read_features(table, own, need_ids=need_ids or bool(label_files))

    with open_source(name) as source:
        if source.kind == "h5ad":
            data = read_h5ad(source.path, source.name, own)
        elif source.kind in _MATRICES:
            if own.label_column or own.group_column or own.columns or own.exclude:
                raise InputError(
                    f"{source.name} has no named columns. Give the labels with --labels."
                )
            data = replace(_MATRICES[source.kind](source.path, source.name), is_graph=request.edges)
        else:
            data = with_table(source, own, from_table)
    if request.show and not data.shown:
        raise InputError(f"--show needs a table with named columns, and {name} is not one.")
    # A matrix's own labels give way to a label file, as a label column does not.
    cells = [data.labels] if own.label_column else []
    for file, is_named in zip(label_files, has_it):
        cells.append(
            read_label_file(file, data, replace(request, label_column=wanted if is_named else None))
        )
    if cells:
        data.labels = overlaid(cells, request.unlabeled, data.notes)
    return data
