"""The user's X and y as checked blocks of consecutive rows, on the workers."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import dask
import numpy as np
from scipy import sparse

from ..core.graph.weights import check_weights
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.limits import check_classes, check_cluster_rows
from ..core.runtime.threads import row_slices
from ..inputs.intake import check_matrix
from ..inputs.labels import Labels, all_classes, check_length, positions_among, read_labels
from ..inputs.unknown import check_marks, marker_for
from .rounds import Cluster, Inbox, Round, Step, by_owner, reporting_bad_input, running_bounds

# Data in memory goes inside tasks, of about this many cells.
_CELLS = 1 << 19


@dataclass(frozen=True)
class Block:
    """Some consecutive rows of the input, on a worker."""

    first: int
    values: Any  # rows of X, or of W
    codes: Array  # each row's class, or -1

    @property
    def ids(self) -> Array:
        """The user's row numbers."""
        return np.arange(self.first, self.first + len(self.codes), dtype=np.int32)


@dataclass(frozen=True)
class Outline:
    """What the client knows of the input."""

    bounds: Array  # of the blocks
    n_columns: int
    census: Labels  # one row a class, which weighs as much as the class has labels

    @property
    def n_rows(self) -> int:
        return int(self.bounds[-1])


def read_input(
    cluster: Cluster, X: Any, y: Any, unlabeled: Any, is_graph: bool
) -> tuple[Round, Outline]:
    """Bring X and y to the workers as checked blocks, and return an outline of them."""
    if y is None:
        raise InputError("y is None. Give one class a row, with -1 or None where it is unknown.")
    labels = _on_workers(cluster, y).then(_read_labels, unlabeled=unlabeled)
    lengths, names, counts, marks = zip(*labels.notes)
    classes = reduce(all_classes, names)
    check_marks(set().union(*marks), classes, unlabeled)
    check_classes(len(classes))
    totals = np.zeros(len(classes))
    for some, count in zip(names, counts):
        totals[positions_among(classes, some)] += count
    one_each = Labels.from_codes(classes, np.arange(len(classes)))

    held = _on_workers(cluster, X)
    bounds = running_bounds(held.notes)
    check_length(sum(lengths), bounds[-1])
    check_cluster_rows(bounds[-1])
    sent = labels.then(_send_labels, running_bounds(lengths)[:-1], classes=classes, bounds=bounds)
    blocks = held.then(_check, bounds[:-1], sent.inboxes(held.places), is_graph=is_graph)
    if len(widths := set(blocks.notes) - {None}) > 1:
        raise InputError(f"The blocks of X differ in their numbers of columns: {sorted(widths)}.")
    census = Labels(classes, one_each.rows, one_each.shares, len(classes), totals)
    return blocks, Outline(bounds, max(widths, default=0), census)


def _on_workers(cluster: Cluster, data: Any) -> Round:
    if dask.is_dask_collection(data):
        grid = data.to_delayed()
        return cluster.adopt(_hold, [list(np.ravel(row)) for row in np.array(grid, object)])
    if not isinstance(data, list | tuple) and not hasattr(data, "shape"):
        data = np.asarray(data)
    n_rows, width = _length(data), np.size(data[0]) if isinstance(data, list) and data else 16
    if len(getattr(data, "shape", ())) == 2:
        width = data.nnz // max(n_rows, 1) if sparse.issparse(data) else data.shape[1]
    rows = getattr(data, "iloc", data)
    slices = list(row_slices(n_rows, max(width, 4), _CELLS)) or [slice(0)]
    return cluster.start(_hold, [[rows[some]] for some in slices])


def _length(rows: Any) -> int:
    return rows.shape[0] if hasattr(rows, "shape") else len(rows)


def _hold(pieces: list[Any]) -> Step:
    """Join the pieces that hold the columns of the same rows."""
    join: Any = sparse.hstack if sparse.issparse(pieces[0]) else np.hstack
    rows = pieces[0] if len(pieces) == 1 else join(pieces)
    return Step(rows, note=_length(rows))


@reporting_bad_input
def _read_labels(y: Any, unlabeled: Any) -> Step:
    if np.ndim(y) != 1:
        raise InputError("y must be one column of classes: DaskCLGC does not support soft labels.")
    labels = read_labels(y, marker_for(unlabeled))
    check_classes(len(labels.classes))
    return Step(labels, note=(labels.n_rows, labels.classes, labels.counts, labels.marks))


def _send_labels(labels: Labels, first: int, classes: Array, bounds: Array) -> Step:
    rows, codes = first + labels.rows, positions_among(classes, labels.classes)[labels.codes]
    return Step(messages={to: (rows[at], codes[at]) for to, at in by_owner(rows, bounds).items()})


@reporting_bad_input
def _check(values: Any, first: int, labels: Inbox, is_graph: bool) -> Step:
    codes = np.full(_length(values), -1, np.int32)
    if not len(codes):
        return Step(Block(first, None, codes))
    if sparse.issparse(values) and not is_graph:
        raise InputError(
            "DaskCLGC does not support a sparse X. Make it dense, say by TruncatedSVD."
        )
    values = check_matrix(values, 1, first)
    for rows, their_codes in labels.values():
        codes[rows - first] = their_codes
    block = Block(first, check_weights(values, first) if is_graph else values, codes)
    return Step(block, note=values.shape[1])
