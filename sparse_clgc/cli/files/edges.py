"""An edge list as a symmetric W."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from ...core.runtime.arrays import Array
from ...core.runtime.errors import InputError
from ...inputs.label_errors import check_nodes_named
from ...inputs.messages import some
from ...inputs.spelling import canonical, is_plain_integer
from ...inputs.unknown import is_unknown
from .dataset import Dataset, RawCells, Request
from .header import settle_edge_header, unclear_header
from .numbers import as_numpy, as_text
from .roles import check_no_relation, name_two_kinds, roles_in_edges
from .table import Grid, Table, as_ids


def read_edges(table: Table, request: Request) -> Dataset:
    """Read a table with a row for each edge."""
    if any(re.match(r"%\s*bip\b", line) for line in table.preamble):
        raise _two_kinds(table, "its line '% bip' says", "remove that line")
    is_headed = settle_edge_header(table, request)
    roles = roles_in_edges(table, request)
    try:
        values, _, columns = table.read(roles.weight, roles.ends + roles.spare)
    except RawCells as error:
        cure = "Correct it, or name only the two ends with --columns to do without weights."
        raise InputError(f"{error.fault} {cure}") from None
    if roles.spare:
        distinct = (set(map(canonical, as_text(column.unique()))) for column in columns)
        check_no_relation(table, roles, dict(zip(roles.ends + roles.spare, distinct)))
    sources, targets = columns[:2]
    if roles.weight:
        table.notes.append(f"edge weights are from the column {table.names[roles.weight[0]]!r}")
    weights = values[:, 0].astype(float) if roles.weight else np.ones(len(sources))
    ids, ends = _number_nodes(table.source, sources, targets)
    if isinstance(table, Grid) and request.header is None and not is_headed:
        if is_headed is None and not np.isin(ends[0], ends[1:]).any():
            raise unclear_header(table)
        if _starts_with_counts(table, ids, ends):
            table.notes.append("the first line counts the nodes and edges (see --header)")
            ids, ends = _number_nodes(table.source, sources[1:], targets[1:])
            weights = weights[1:]
    names = [table.names[place] for place in roles.ends]
    if name_two_kinds(names) and any(str(ids[at]).isdecimal() for at in np.intersect1d(*ends.T)):
        raise _two_kinds(table, f"{some(names)} suggest", "call the columns source and target")
    return _as_graph(table.source, ids, ends, weights, request, table.notes)


def read_edge_array(source: str, array: Array, request: Request) -> Dataset:
    """Read an array with a row or a column for each edge: its two ends, and any weight."""
    edges = array if array.shape[1] in (2, 3) else array.T
    if edges.shape[1] not in (2, 3) or (edges[:, :2] % 1).any():
        raise InputError(
            f"{source} has the shape {array.shape}. With --edges it must be a square matrix of "
            "weights, or hold each edge's two ends as whole numbers, and any weight after them."
        )
    weights = edges[:, 2].astype(float) if edges.shape[1] == 3 else np.ones(len(edges))
    sources, targets = (pa.chunked_array([end.astype(np.int64)]) for end in edges.T[:2])
    return _as_graph(source, *_number_nodes(source, sources, targets), weights, request, [])


def _as_graph(
    source: str, ids: list[Any], ends: Array, weights: Array, request: Request, notes: list[str]
) -> Dataset:
    if "" in ids:
        place = (ends == ids.index("")).any(axis=1).argmax()
        raise InputError(f"{source}, edge {place + 1}: one end is empty. Remove the line.")
    if len(negative := np.flatnonzero(weights < 0)):
        raise InputError(
            f"{source}, edge {negative[0] + 1}: the weight {weights[negative[0]]:g} is "
            "negative. Weights are similarities, from 0 up."
        )
    if (padding := _find_padding(ids, request)) is not None:
        is_kept = (ends != padding).all(axis=1)
        notes.append(
            f"{(~is_kept).sum():,} edges end in {ids[padding]!r}, which marks no node, and are "
            "left out (if it is a node, pass --unlabeled '')"
        )
        ids = ids[:padding] + ids[padding + 1 :]
        ends, weights = (ends - (ends > padding))[is_kept], weights[is_kept]
    if request.unlabeled != "":
        check_nodes_named(ids)
    W = _symmetric(ends, weights, len(ids), notes)
    return Dataset(W, ids, is_graph=True, notes=notes, kind="edges")


def _find_padding(ids: list[Any], request: Request) -> int | None:
    """Find the node that is the marker of --unlabeled. Among other negative nodes, -1 is a node."""
    if request.unlabeled is None:
        places = [place for place, name in enumerate(ids) if str(name).startswith("-")]
        places = places if len(places) == 1 else []
    else:
        places = [place for place, name in enumerate(ids) if str(name) == request.marker]
    return next((at for at in places if is_unknown(str(ids[at]), request.marker)), None)


def _two_kinds(table: Table, evidence: str, cure: str) -> InputError:
    return InputError(
        f"{table.source} is bipartite, as {evidence}, and its two kinds of node would merge. Give "
        f"them different ids, such as u1 and v1; or, if no id names two nodes, {cure}."
    )


def _number_nodes(source: str, sources: Any, targets: Any) -> tuple[list[Any], Array]:
    """Return the ids, and the places of each edge's ends among them.

    The ids are sorted if they are integers, and otherwise come in the order of the edges.
    """
    if sources.type != targets.type:
        sources, targets = (pa.chunked_array([as_text(x)], "string") for x in (sources, targets))
    both = pa.chunked_array(sources.chunks + targets.chunks).combine_chunks()
    encoded = both.dictionary_encode(null_encoding="encode")
    ids, ends = as_ids(encoded.dictionary), as_numpy(encoded.indices).reshape(2, -1).T
    if isinstance(ids[0], str) and not all(map(is_plain_integer, ids)):
        ids, merged = _merge_spellings(source, ids)
        ends = merged[ends]
    if all(map(is_plain_integer, map(str, ids))):
        order = np.argsort(np.array(list(map(int, ids))))
    else:
        first_seen = np.full(len(ids), ends.size)
        np.minimum.at(first_seen, ends.ravel(), np.arange(ends.size))
        order = np.argsort(first_seen)
    return np.array(ids, object)[order].tolist(), np.argsort(order)[ends]


def _merge_spellings(source: str, spellings: list[str]) -> tuple[list[str], Array]:
    """Return the distinct nodes, and the place of each spelling among them."""
    keys = list(map(canonical, spellings))
    are_integers = all(map(is_plain_integer, keys))
    nodes: dict[str, str] = {}
    for key, spelling in zip(keys, spellings):
        # Beside nodes such as 2.1 or "a", the node 2.0 may be a name, and keeps its spelling.
        name = spelling.strip() if is_plain_integer(key) and not are_integers else key
        if nodes.setdefault(key, name) != name:
            raise InputError(f"{source} has the nodes {nodes[key]} and {name}. Use one spelling.")
    places = {key: place for place, key in enumerate(nodes)}
    return list(nodes.values()), np.array([places[key] for key in keys])


def _starts_with_counts(table: Grid, ids: list[Any], ends: Array) -> bool:
    if table.first_row[1:] != [str(len(ends) - 1)] or len(ends) < 3:
        return False
    others = np.unique(ends[1:])
    if table.first_row[0] not in (str(len(others)), str(ids[others[-1]])):
        return False
    if ends[0, 1] in others:  # the number of edges is also a node
        raise unclear_header(table)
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
