"""An edge list as a symmetric W."""

import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from ..preparation.notation import is_number
from ..runtime.arrays import Array
from ..runtime.messages import InputError, some
from .dataset import Dataset, Request, loosely
from .label_cells import is_plain_integer
from .numbers import as_numpy, as_text, is_text, spelt
from .table import Grid, Table, as_ids

# Columns go by their names, as `_split_words` spells them.
_END = re.compile(
    r"(source|target|src|dst|tgt|dest|destination|origin|from|to|start|end|head|tail)"
    r"( ?node)?( ?id)?|(node|id) [12]"
).fullmatch
_DISTANCE = re.compile(r"\b(dist|distance|dissimilarity|len|length|cost|duration)s?\b").search
_WEIGHT = re.compile(
    r"\b(weight|count|freq|frequency|similarity|strength|affinity)s?\b"
    r"|^(w|wt|n|value|score|(n|num|number of) \w+|(v|x|f|c|col|column|unnamed)? ?\d*)$"
).search
_OTHER = re.compile(
    r"\b(key|label|type|timestamp|date|datetime|year|at)$|^(time|ts|since|(e|edge|link) ?id)$"
).search
# Words for a node's part in an edge, which do not say what kind of thing the node is.
_ROLE = re.compile(
    r"\b(\w|\d+|id|node|vertex|source|target|src|dst|from|to|start|end|left|right|row|col\w*)\b"
)
_RELATIVE = re.compile(
    r"friend|follow|parent|child|neighbo|cit(ing|ed)|send|recei|recip|call|manager|other|refer"
).search


def read_edges(table: Table, request: Request) -> Dataset:
    if any(re.match(r"%\s*bip\b", line) for line in table.preamble):
        raise _two_kinds(table, "its line '% bip' says", "remove that line")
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
            table.notes.append("the first line counts the nodes and edges (see --header)")
            ids, ends = _number_nodes(sources[1:], targets[1:])
            weights = weights[1:]
    if _mixes_two_kinds([table.names[place] for place in columns], ids, ends):
        named = some(table.names[place] for place in columns)
        raise _two_kinds(table, f"{named} suggest", "call the columns source and target")
    known = set(ids)
    if twice := [x for x in ids if str(x).endswith(".0") and x[:-2] in known]:
        raise InputError(f"{table.source} has the nodes {twice[0][:-2]} and {twice[0]}. Use one.")
    if "" in known:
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
    names = [loosely(cell) for cell in table.first_row if _END(_split_words(cell))]
    names = names if len(names) > 1 else []
    nodes = {cell.strip() for _, row in table.top[1:] for cell in row[:2] if not is_number(cell)}
    headed = table.seems_headed(names, nodes) if request.header is None else request.header
    if request.header is None and all(map(is_number, table.first_row[:2])) and table.first_row[0]:
        headed = False  # nodes may well count 0, 1, 2
    if headed:
        table.take_header()
    elif table.preamble:  # SNAP and NumPy write the header as a comment
        words = re.findall(r"\w+", table.preamble[-1])
        if len(words) == table.width and _END(_split_words(words[0])):
            table.names = words
    return headed


def _split_words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[^\W\d_]+|\d+", name)).lower()


def _choose_columns(table: Table, request: Request) -> tuple[list[int], list[int]]:
    """The two ends, and the weight if there is one."""
    words = list(map(_split_words, table.names))
    left_out = [at for at in table.index_columns if at < 2 or "index" in words[at]]
    left_out += table.find(request.exclude) + table.find(table.partitions)
    usable = [at for at in range(len(words)) if at not in left_out]
    if request.columns:
        usable = table.find(request.columns)
        ends, weight = usable[:2], usable[2:]
    else:
        ends = [at for at in usable if _END(words[at])]
        if len(ends) != 2:
            ends = [at for at in usable if not _OTHER(words[at])]
            # Of "id,a,b", any two could be the ends.
            ends = ends[:2] if len(ends) == 2 or "id" not in words else []
        rest = [at for at in usable if at not in ends and not _OTHER(words[at])]
        rest = [at for at in rest if words[at] != "id" and any(map(is_number, table.sample(at)))]
        weight = [at for at in rest if _WEIGHT(words[at])] or rest
    names = [table.names[at] for at in ends + weight]
    if len(ends) != 2 or len(weight) > 1:
        raise InputError(
            f"An edge list needs two columns of ids and may have one of weights; {table.source} "
            f"has {some(table.names)}. Name them with --columns, as source,target[,weight]."
        )
    if weight and _DISTANCE(words[weight[0]]):
        raise InputError(
            f"{names[2]!r} in {table.source} is a distance, and a weight is a similarity. Convert "
            "it, as by exp(-d / mean(d)), to a column 'weight', or leave it out with --exclude."
        )
    if weight and not request.columns and not _WEIGHT(words[weight[0]]):
        raise InputError(
            f"{names[2]!r} in {table.source} may be no weight. If more of it means more alike, "
            f"pass --columns {','.join(names)!r}. If not, name only the two ends there."
        )
    if unused := [table.names[at] for at in usable if at not in ends + weight]:
        table.notes.append(f"left out as no weights: {some(unused)} (see --columns)")
    return ends, weight


def _mixes_two_kinds(names: list[str], ids: list[Any], ends: Array) -> bool:
    """Whether columns such as user_id and item_id have a number in common."""
    words = list(map(_split_words, names))
    kinds = {_ROLE.sub("", name).strip() for name in words if not _END(name)} - {""}
    if len(kinds) < 2 or any(map(_RELATIVE, kinds)):
        return False
    return any(str(ids[node]).isdecimal() for node in np.intersect1d(*ends.T))


def _two_kinds(table: Table, evidence: str, cure: str) -> InputError:
    return InputError(
        f"{table.source} is bipartite, as {evidence}, and its two kinds of node would merge. Give "
        f"them different ids, such as u1 and v1; or, if no id names two nodes, {cure}."
    )


def _number_nodes(sources: Any, targets: Any) -> tuple[list[Any], Array]:
    """The ids, sorted if they are integers and else as they appear, and each edge's ends."""
    firsts = [spelt(end[0].as_py()) for end in (sources, targets)]
    if sources.type != targets.type or any("." in first for first in firsts):
        texts = [[str(x).strip() for x in as_ids(end)] for end in (sources, targets)]
        if any("." in cell for column in texts for cell in column):  # then 2.0 is no integer
            texts = [as_text(sources), as_text(targets)]
        sources, targets = (pa.chunked_array([column], "string") for column in texts)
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
