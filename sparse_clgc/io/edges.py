"""An edge list as a symmetric W."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..runtime.errors import InputError
from ..runtime.messages import some
from ..system import Array
from .dataset import Dataset, Request, loosely
from .grid import Grid
from .label_cells import is_plain_integer
from .numbers import as_numpy, as_text, is_number, is_text
from .table import Table, as_ids

_END_NAMES = {
    "source", "target", "src", "dst", "dest", "destination", "from", "to", "node1", "node2",
    "id1", "id2", "head", "tail", "sourceid", "targetid", "fromnodeid", "tonodeid",
}  # fmt: skip
_WEIGHT_NAMES = {"weight", "weights", "w", "value", "count", "similarity", "score"}
_OTHER_NAMES = {"id", "edgeid", "key", "label", "type", "time", "timestamp", "date", "year"}


def read_edges(table: Table, request: Request) -> Dataset:
    if any(re.match(r"%\s*bip\b", line) for line in getattr(table, "preamble", ())):
        raise InputError(
            f"{table.source} is bipartite, and both of its sides count from 1. Give the sides "
            "different ids, such as u1 and v1, and remove the line '% bip'."
        )
    headed = _settle_header(table, request)
    columns, weight = _choose_columns(table, request)
    values, _, (sources, targets) = table.read(weight, columns)
    if weight:
        table.notes.append(f"edge weights are from the column {table.names[weight[0]]!r}")
    weights = values[:, 0].astype(float) if weight else np.ones(len(sources))
    ids, ends = _number_nodes(sources, targets)
    if isinstance(table, Grid) and request.header is None and not headed:
        if headed is None and not np.isin(ends[0], ends[1:]).any():
            raise table.refuse_unclear_header()
        if _starts_with_counts(table, ids, ends):
            table.notes.append("the first line counts the nodes and edges (see header=)")
            ids, ends = _number_nodes(sources[1:], targets[1:])
            weights = weights[1:]
    if "" in ids:
        place = (ends == ids.index("")).any(axis=1).argmax()
        raise InputError(f"{table.source}, edge {place + 1}: one end is empty. Remove the line.")
    if len(negative := np.flatnonzero(weights < 0)):
        raise InputError(
            f"{table.source}, edge {negative[0] + 1}: the weight {weights[negative[0]]:g} is "
            "negative. Weights are similarities, from 0 up."
        )
    W = _symmetric(ends, weights, len(ids), table.notes)
    return Dataset(W, ids, is_graph=True, notes=table.notes)


def _settle_header(table: Table, request: Request) -> bool | None:
    if not isinstance(table, Grid):
        return True
    # One such word alone may be a node.
    names = _END_NAMES if len(_END_NAMES & set(map(loosely, table.first_row))) > 1 else ()
    nodes = {cell.strip() for _, row in table.top[1:] for cell in row[:2] if not is_number(cell)}
    headed = table.seems_headed(names, nodes) if request.header is None else request.header
    if request.header is None and all(map(is_number, table.first_row[:2])) and table.first_row[0]:
        headed = False  # nodes may well count 0, 1, 2
    if headed:
        table.take_header()
    return headed


def _choose_columns(table: Table, request: Request) -> tuple[list[int], list[int]]:
    plain = list(map(loosely, table.names))
    left_out = table.index_columns + table.find(request.exclude) + table.find(table.partitions)
    usable = [place for place in range(len(plain)) if place not in left_out]
    ends = [place for place in usable if plain[place] in _END_NAMES]
    if request.columns:
        usable = table.find(request.columns)
    elif len(ends) == 2:
        rest = [place for place in usable if place not in ends and plain[place] not in _OTHER_NAMES]
        rest = [place for place in rest if any(map(is_number, table.sample(place)))]
        weight = [place for place in rest if plain[place] in _WEIGHT_NAMES] or rest
        if unused := [table.names[place] for place in usable if place not in ends + weight]:
            table.notes.append(f"left out as no weights: {some(unused)} (see columns=)")
        usable = ends + weight
    if len(usable) not in (2, 3):
        raise InputError(
            f"An edge list needs two columns of ids and may have one of weights; {table.source} "
            f"has {some(table.names)}. Name them with columns=, as source,target[,weight]."
        )
    return usable[:2], usable[2:]


def _number_nodes(sources: Any, targets: Any) -> tuple[list[Any], Array]:
    """The ids, sorted if they are integers and else as they appear, and each edge's ends."""
    if sources.type != targets.type:
        sources, targets = (pa.chunked_array([as_text(end)]) for end in (sources, targets))
    both = pa.chunked_array(sources.chunks + targets.chunks)
    both = pc.utf8_trim_whitespace(both) if is_text(both) else both
    encoded = both.combine_chunks().dictionary_encode(null_encoding="encode")
    ids, ends = as_ids(encoded.dictionary), as_numpy(encoded.indices).reshape(2, -1).T
    if all(map(is_plain_integer, map(str, ids))):
        order = np.argsort(np.array(list(map(int, ids))))
    else:
        first_seen = np.full(len(ids), ends.size)
        np.minimum.at(first_seen, ends.ravel(), np.arange(ends.size))
        order = np.argsort(first_seen)
    return np.array(ids, object)[order].tolist(), np.argsort(order)[ends]


def _starts_with_counts(table: Grid, ids: list[Any], ends: Array) -> bool:
    if table.first_row[1:] != [str(len(ends) - 1)] or len(ends) < 3:
        return False
    others = np.unique(ends[1:])
    if table.first_row[0] not in (str(len(others)), str(ids[others[-1]])):
        return False
    if ends[0, 1] in others:  # the number of edges is also a node
        raise table.refuse_unclear_header()
    return True


def _symmetric(ends: Array, weights: Array, n_nodes: int, notes: list[str]) -> sparse.csr_array:
    is_loop = ends[:, 0] == ends[:, 1]
    pairs = (np.minimum(*ends.T) * n_nodes + np.maximum(*ends.T))[~is_loop]
    distinct, which = np.unique(pairs, return_inverse=True)
    heaviest = np.zeros(len(distinct))
    np.maximum.at(heaviest, which, weights[~is_loop])
    notes.append(f"{n_nodes:,} nodes and {len(distinct):,} undirected edges")
    if repeats := len(pairs) - len(distinct):
        notes.append(
            f"{repeats:,} repeated edges, in either direction, count once, at their largest weight"
        )
    if is_loop.any():
        notes.append(f"{is_loop.sum():,} self-loops were dropped")
    upper = sparse.csr_array((heaviest, np.divmod(distinct, n_nodes)), (n_nodes, n_nodes))
    return upper + upper.T
