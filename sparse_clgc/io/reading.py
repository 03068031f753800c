"""Any input file as a `Dataset`."""

from dataclasses import replace

from ..runtime.errors import InputError
from . import matrices
from .columns import Table, read_features
from .dataset import Dataset, Request
from .edges import read_edges
from .h5ad import read_h5ad
from .label_files import read_label_file
from .records import RecordTable
from .sources import open_source, with_table

_MATRICES = {
    "npy": matrices.npy,
    "npz": matrices.npz,
    "mtx": matrices.matrix_market,
    "svmlight": matrices.svmlight,
}


def read_dataset(name: str, request: Request, label_file: str | None = None) -> Dataset:
    """With a `label_file`, the request's label column is in that file."""
    own = replace(request, label_column=None) if label_file else request

    def from_table(table: Table) -> Dataset:
        if request.edges:
            return read_edges(table, own)
        if isinstance(table, RecordTable):
            if table.seems_headed:
                table.take_header()
            else:
                table.notes.append("no header was found, so columns go by number (see --header)")
        return read_features(table, own, need_ids=bool(label_file))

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
    if label_file:
        data.labels = read_label_file(label_file, data, request)
    return data
