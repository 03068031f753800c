"""The user's X as a checked matrix. Other libraries are known without importing them."""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core.options import GraphOptions
from ..core.runtime.arrays import Array, Matrix, as_dense, spaced
from ..core.runtime.entries import checked_matrix
from ..core.runtime.errors import InputError, as_input_error
from ..core.runtime.threads import row_slices
from .edge_lists import refuse_edges_as_features, refuse_other_graphs
from .messages import some
from .names import RowNames, index_names
from .parameters import Settings
from .preparation.features import UNSCALED, Preparation, prepare_table
from .preparation.frames import RawTable, read_frame
from .preparation.leaks import refuse_copy_of_y
from .preparation.notation import Notation, are_blank


def check_matrix(X: Any, min_rows: int = 2, first_row: int = 0) -> Any:
    """Return any matrix or frame of numbers as a checked array, dense or CSR."""
    X = X.matrix if isinstance(X, RawTable) else X
    if not is_plain(X):
        X = _converted(X, min_rows)
    return checked_matrix(X, "X", first_row)


def is_plain(X: Any) -> bool:
    """Tell whether X needs none of scikit-learn's conversions, whose import takes two seconds."""
    is_array = type(X) in (np.ndarray, np.memmap, sparse.csr_array)
    return is_array and X.ndim == 2 and min(X.shape) > 1 and X.dtype.kind in "biuf"


def _converted(X: Any, min_rows: int) -> Any:
    from sklearn.utils import check_array

    refuse_anndata(X)
    refuse_other_graphs(X)
    X = read_frame(in_memory(X))
    X = X.matrix if isinstance(X, RawTable) else X
    with as_input_error():
        X = check_array(
            X, accept_sparse="csr", ensure_all_finite=False, ensure_min_samples=min_rows
        )
        return X if X.dtype.kind in "biuf" else X.astype(np.float64)


def column_scaling(X: Any) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation.

    Sparse columns are not centred, because that would fill in their zeros.
    """
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_mean=not sparse.issparse(X))
    for rows in row_slices(X.shape[0], X.shape[1], 1 << 23):
        scaler.partial_fit(X[rows].astype(np.float64))
    return scaler.mean_ * scaler.with_mean, scaler.scale_


def column_medians(X: Array) -> Array:
    """Estimate each column's median from a thousand rows."""
    return np.median(spaced(X, 1000).astype(np.float64), axis=0)


def standardized(X: Any, mean: Array, deviation: Array) -> Any:
    """Return X with each column shifted by its `mean` and divided by its `deviation`."""
    if sparse.issparse(X) and not mean.any():
        return sparse.csr_array(X @ sparse.diags_array(1 / deviation)).sorted_indices()
    out = np.empty(X.shape, np.float32)
    for rows in row_slices(*X.shape):
        out[rows] = (X[rows] - mean) / deviation
    return out


def is_networkx(X: Any) -> bool:
    """Tell whether X is a networkx graph, without importing networkx."""
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(X, networkx.Graph)


def networkx_matrix(graph: Any, nodes: list[Any], are_distances: bool) -> sparse.csr_array:
    """Return the matrix of the edges' "weight", or else 1, in the order of `nodes`.

    As in an edge list, parallel edges count once: at their largest weight, or least distance.
    """
    if len(graph) < 2:
        raise InputError("The networkx graph has fewer than two nodes.")
    row_of = {node: row for row, node in enumerate(nodes)}
    edges = list(graph.edges(data="weight", default=1.0))
    ends = np.array([(row_of[a], row_of[b]) for a, b, _ in edges], np.int64).reshape(-1, 2)
    with as_input_error('The networkx graph\'s "weight" must hold numbers: '):
        values = np.array([value for *_, value in edges], np.float64)
    if not graph.is_directed():
        ends, values = np.vstack([ends, ends[:, ::-1]]), np.tile(values, 2)
    order = np.argsort(values if are_distances else -values)
    kept = order[np.unique((ends @ [len(graph), 1])[order], return_index=True)[1]]
    return sparse.csr_array((values[kept], tuple(ends[kept].T)), (len(graph), len(graph)))


def refuse_anndata(X: Any) -> None:
    """Refuse an AnnData as X, and name the function that takes one."""
    if hasattr(X, "obsm") and hasattr(X, "obs"):
        raise InputError(
            "X is an AnnData. Use annotate(adata, label_key), or pass one of its matrices, such "
            'as adata.obsm["X_pca"], with a column of adata.obs as y.'
        )


def in_memory(X: Any) -> Any:
    """Load the sparse matrix of a backed AnnData, which NumPy would read a row at a time."""
    return X.to_memory() if hasattr(X, "to_memory") else X


@dataclass(frozen=True)
class Schema:
    """What new rows must have in common with the fitted X, and what was done to it."""

    count: int | None = None  # of the features
    names: Array | None = None
    scaling: tuple[Array, Array] | None = None  # the means and deviations that X has had
    preparation: Preparation | None = None  # which made X from a table, before any scaling
    medians: Array | None = None  # which fill the blanks of a frame that needed no preparation

    @property
    def treatments(self) -> dict[str, str]:
        if self.preparation:
            return self.preparation.treatments
        return dict.fromkeys(() if self.names is None else self.names, UNSCALED)

    def read(self, X: Any, verbose: bool) -> Matrix:
        """Return new rows as a checked matrix that is not yet scaled. Columns go by name."""
        X, preparation = read_frame(X), self.preparation
        if preparation is None:
            is_frame = isinstance(X, RawTable) and X.is_named and self.names is not None
            return check_matrix(self._select_columns(X) if is_frame else X, 1)
        if not isinstance(X, RawTable):
            if preparation.inputs is None or np.shape(X)[1:] != (len(preparation.inputs),):
                return check_matrix(X, 1)
            X = RawTable.from_matrix(np.asarray(as_dense(X)))
        if not X.is_named and preparation.inputs and len(X.columns) == len(preparation.inputs):
            X = RawTable(dict(zip(preparation.inputs, X.columns.values())))
        return preparation.apply(X.columns, verbose)

    def find_blank_rows(self, X: Any) -> Array:
        """Return the rows of a frame that are blank in every column that the fit used."""
        table = read_frame(X)
        if not isinstance(table, RawTable):
            return np.empty(0, int)
        used = self.preparation.names if self.preparation else self.names
        named = [
            table.columns[name] for name in ([] if used is None else used) if name in table.columns
        ]
        rows = np.arange(table.shape[0])
        for cells in named or table.columns.values():
            rows = rows[are_blank(cells[rows]).reshape(len(rows), -1).all(axis=1)]
            if not len(rows):
                break
        return rows

    def _select_columns(self, table: RawTable) -> Array:
        """Take the fit's columns from a frame, in the fit's order, and fill their blanks."""
        assert self.names is not None
        columns = table.scalar_columns
        if missing := [name for name in self.names if name not in columns]:
            raise InputError(
                f"There is no column {some(missing)}. The feature names should match those that "
                f"were passed during fit: {some(self.names)}."
            )
        if table.whole is not None and list(columns) == self.names.tolist():
            matrix = table.whole
        else:
            matrix = np.column_stack([Notation().read_column(x, columns[x]) for x in self.names])
        if self.medians is not None and np.isnan(matrix.sum()):
            return np.where(np.isnan(matrix), self.medians, matrix)
        return matrix

    def conform(self, X: Matrix, owner: str) -> Matrix:
        """Check what `read` gave against the fit, and scale it."""
        if X.shape[1] != self.count:
            raw = self.preparation and f" Pass a frame with {some(self.preparation.names, 12)}."
            raise InputError(
                f"X has {X.shape[1]} features, but {owner} is expecting {self.count} features as "
                f"input.{raw or ''}"
            )
        return X if self.scaling is None else standardized(X, *self.scaling)


@dataclass(frozen=True)
class Features:
    """The user's X, prepared and checked. It may also hold distances or weights."""

    matrix: Matrix
    schema: Schema
    row_names: RowNames | None

    @classmethod
    def prepare(cls, X: Any, settings: Settings, is_graph: bool, labels: Any = None) -> "Features":
        """Check and prepare the user's X. With `labels`, refuse a column that copies them."""
        if isinstance(X, Features):
            return X
        table = read_frame(X)
        if isinstance(table, RawTable) and not is_graph:
            refuse_edges_as_features(table)
        if labels and isinstance(table, RawTable) and table.shape[0] == labels.n_rows:
            refuse_copy_of_y(table.columns, labels)
        if is_graph and settings.standardize:
            raise InputError("--standardize needs features, and the input is a graph.")
        matrix, preparation = (table, None) if is_graph else prepare_table(table, settings)
        matrix, names = check_matrix(matrix), None
        if isinstance(table, RawTable) and table.is_named:
            names = np.array([*table.columns], object) if preparation else table.feature_names
        medians = column_medians(matrix) if names is not None and not preparation else None
        scaling = column_scaling(matrix) if settings.standardize else None
        matrix = standardized(matrix, *scaling) if scaling else matrix
        schema = Schema(matrix.shape[1], names, scaling, preparation, medians)
        return cls(matrix, schema, index_names(X))

    def graph_options(self, settings: Settings) -> GraphOptions:
        """Return the options for this data's graph.

        Text alone is compared by the cosine, under which a blank text is like no other.
        """
        preparation = self.schema.preparation
        is_text = preparation and not preparation.encoders and settings.metric == "auto"
        return replace(settings.graph, metric="cosine") if is_text else settings.graph
