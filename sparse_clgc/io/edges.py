"""An edge list as a symmetric W."""

import numpy as np
from scipy import sparse

from ..runtime.errors import InputError
from .columns import Table, find_columns
from .dataset import Dataset, Request, loosely, some
from .label_cells import is_plain_integer
from .numbers import is_number
from .records import RecordTable

_END_NAMES = {
    "source", "target", "src", "dst", "dest", "destination", "from", "to", "node1", "node2",
    "id1", "id2", "head", "tail", "sourceid", "targetid", "fromnodeid", "tonodeid",
}  # fmt: skip
_WEIGHT_NAMES = {"weight", "weights", "w", "value", "count", "similarity", "score"}


def read_edges(table: Table, request: Request) -> Dataset:
    undecided = isinstance(table, RecordTable) and _settle_header(table, request)
    ends, weight = _choose_columns(table, request)
    values, (sources, targets) = table.read(weight, ends)
    if weight:
        table.notes.append(f"edge weights are from the column {table.names[weight[0]]!r}")
    sources, targets = (list(map(str.strip, column)) for column in (sources, targets))
    if undecided and not any(
        end in column[1:] for end in (sources[0], targets[0]) for column in (sources, targets)
    ):
        raise InputError(
            f"{table.source} starts with {sources[0]!r} and {targets[0]!r}, which occur in no "
            "other edge: it is ambiguous whether they are a header. Pass --header or --no-header."
        )
    weights = values[:, 0] if weight else np.ones(len(sources))
    for place in [column.index("") for column in (sources, targets) if "" in column]:
        raise InputError(f"{table.source}, edge {place + 1}: one end is empty. Remove the line.")
    if len(negative := np.flatnonzero(weights < 0)):
        place = negative[0]
        raise InputError(
            f"{table.source}, edge {place + 1} ({sources[place]!r} to {targets[place]!r}): the "
            f"weight {weights[place]:g} is negative. Weights are similarities, from 0 up."
        )
    ids = list(dict.fromkeys(end for pair in zip(sources, targets) for end in pair))
    if all(map(is_plain_integer, ids)):
        ids.sort(key=int)
    number = {name: place for place, name in enumerate(ids)}
    low, high = np.sort(
        [np.fromiter(map(number.__getitem__, c), np.int64) for c in (sources, targets)], axis=0
    )

    heaviest_first = np.flatnonzero(low != high)[np.argsort(-weights[low != high], kind="stable")]
    kept = heaviest_first[np.unique((low * len(ids) + high)[heaviest_first], return_index=True)[1]]
    W = sparse.csr_array((weights[kept], (low[kept], high[kept])), (len(ids), len(ids)))
    table.notes.append(f"{len(ids):,} nodes and {len(kept):,} undirected edges")
    if repeats := len(heaviest_first) - len(kept):
        table.notes.append(
            f"{repeats:,} repeated edges, in either direction, count once, at their largest weight"
        )
    if loops := len(low) - len(heaviest_first):
        table.notes.append(f"{loops:,} self-loops were dropped")
    return Dataset(W + W.T, ids, is_graph=True, notes=table.notes)


def _settle_header(table: RecordTable, request: Request) -> bool:
    """Take the header if there is one. True if the first row is only presumed to be an edge."""
    first, below = table.first_row, table.pending[1:2]
    over_numbers = any(
        not is_number(a) and is_number(b) for _, row in below for a, b in zip(first, row)
    )
    known = len(_END_NAMES & set(map(loosely, first))) >= 2 or bool(
        request.columns and table.seems_headed
    )
    all_numeric = all(is_number(cell) for _, row in table.pending[1:] for cell in row[:2])
    headed = known or (over_numbers and (all_numeric or len(first) > 2 and not is_number(first[2])))
    if headed if request.header is None else request.header:
        table.take_header()
        return False
    return request.header is None and not any(map(is_number, first))


def _choose_columns(table: Table, request: Request) -> tuple[list[int], list[int]]:
    names = table.names
    left_out = table.index_columns + find_columns(names, request.exclude or [], table.source)
    usable = [place for place in range(len(names)) if place not in left_out]
    if request.columns:
        usable = find_columns(names, request.columns, table.source)
    elif len(usable) > 2:
        ends = [place for place in usable if loosely(names[place]) in _END_NAMES]
        weight = [place for place in usable if loosely(names[place]) in _WEIGHT_NAMES]
        if len(ends) == 2 and len(weight) == 1:
            usable = ends + weight
        elif len(ends) == 2:
            usable = ends + [place for place in usable if place not in ends]
    if len(usable) not in (2, 3):
        raise InputError(
            f"An edge list needs two columns of ids and may have one of weights; {table.source} "
            f"has {some(names)}. Name them with --columns source,target or source,target,weight."
        )
    return usable[:2], usable[2:]
