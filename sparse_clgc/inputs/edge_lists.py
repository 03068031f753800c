"""Read a network as people hold it in Python: a matrix, a frame of edges, or an array of them."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, as_input_error
from .messages import some, wording
from .names import RowNames
from .preparation.frames import RawTable, is_from

_END_NAMES = [("source", "target"), ("from", "to"), ("src", "dst")]
_FORMS = (
    "a Graph, a networkx graph, a sparse matrix of weights, a frame of edges, or an array of "
    "edges as E × 2 or 2 × E"
)
_OTHER_LIBRARIES = ("igraph", "graph_tool", "networkit", "rustworkx", "dgl", "torch_geometric")


def refuse_other_graphs(network: Any) -> None:
    """Refuse the graph of a library other than networkx, by that library's name."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(network).__mro__}
    for library in libraries.intersection(_OTHER_LIBRARIES):
        raise InputError(
            f"A graph of {library} is not read. Convert it to a networkx graph or a sparse matrix "
            "of weights, or pass its edges as graph= beside the nodes' features."
        )


def refuse_edges_as_features(table: Any) -> None:
    """Refuse a table that lists edges, whose rows are not the things to label."""
    columns = table.columns if isinstance(table, RawTable) else table
    names = {str(name).casefold(): name for name in getattr(table, "columns", ())}
    for pair in (pair for pair in _END_NAMES if set(pair) <= names.keys()):
        starts, ends = (set(np.ravel(columns[names[name]]).tolist()) for name in pair)
        # Journeys and messages also have two ends, but they have features besides.
        if names.keys() <= {*pair, "weight", "key"} or (
            pair == ("source", "target") and len(names) <= 4 and len(starts & ends) > 2
        ):
            cure = wording(
                "Pass networkx.from_pandas_edgelist(X) as X, or this frame as graph= beside the "
                "nodes' features",
                "Pass --edges",
            )
            raise InputError(
                f"The columns {some(names.values())} look like a list of edges, and not like "
                f"features. {cure}. If they are features, rename them."
            )


def read_network(network: Any, names: RowNames | None, n_rows: int, what: str) -> Any:
    """Return the network's weights as an n_rows × n_rows matrix.

    The ends of edges are the rows' `names` if they have any, and else their numbers. `what` names
    the argument in an error.
    """
    refuse_other_graphs(network)
    if sparse.issparse(network):
        if network.shape != (n_rows, n_rows):
            raise InputError(
                f"{what} has the shape {network.shape}, and there are {n_rows:,} rows. Give it a "
                "row and a column for each."
            )
        lists_each_once = not (sparse.tril(network, -1).nnz and sparse.triu(network, 1).nnz)
        return network + network.T if lists_each_once else network
    if np.shape(network) == (n_rows, n_rows) and n_rows > 2:
        if is_from("pandas", network) and names and not names.are_default:
            with as_input_error(f"The index and the columns of {what} must name the rows: "):
                network = network.loc[list(names.values), list(names.values)]
        return np.asarray(network)
    if is_from("pandas", network) or is_from("polars", network):
        ends, weights = _from_frame(network, what)
    else:
        ends = _from_array(np.asarray(network), what)
        weights = np.ones(len(ends))
    return _undirected(_number_ends(ends, names, n_rows, what), weights, n_rows)


def _from_frame(frame: Any, what: str) -> tuple[Array, Array]:
    columns = {str(name).casefold(): name for name in getattr(frame, "columns", ())}
    weight = columns.pop("weight", None)
    pair = next((pair for pair in _END_NAMES if set(pair) <= set(columns)), tuple(columns))
    if len(pair) != 2:
        raise InputError(
            f"{what} has the columns {some(columns.values())}. Name the two ends of an edge source "
            "and target, and any weight weight."
        )
    ends = np.column_stack([frame[columns[name]].to_numpy() for name in pair])
    with as_input_error(f"The weights of {what} must be numbers: "):
        weights = np.ones(len(ends)) if weight is None else np.asarray(frame[weight], np.float64)
    if len(bad := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise InputError(f"Edge {bad[0]} of {what} weighs {weights[bad[0]]}. Use 0 or more.")
    return ends, weights


def _from_array(edges: Array, what: str) -> Array:
    if edges.ndim != 2 or 2 not in edges.shape:
        raise InputError(f"{what} must be {_FORMS}. This one has the shape {edges.shape}.")
    return edges if edges.shape[1] == 2 else edges.T


def _number_ends(ends: Array, names: RowNames | None, n_rows: int, what: str) -> Array:
    """Return the row of each end."""
    are_numbers = ends.dtype.kind in "iuf" and np.isin(ends, np.arange(n_rows)).all()
    if not names or names.are_default:
        if are_numbers:
            return ends.astype(np.int64)
        names = RowNames(range(n_rows))
    rows = np.array([names.rows.get(names.respell(end), -1) for end in ends.ravel().tolist()], int)
    has_text = any(isinstance(key, str) for key in names.keys)
    if (rows < 0).any() and are_numbers and has_text:
        return ends.astype(np.int64)
    if (rows < 0).any():
        raise InputError(
            f"An edge of {what} ends in {ends.ravel().tolist()[rows.argmin()]!r}, which is none of "
            f"the rows ({some(names.keys, 3)}). Ends are X's index, or its row numbers if it has "
            "none. Remove that edge, or add the row."
        )
    if len(names.rows) < n_rows:
        raise InputError(f"X's index repeats, so the ends of {what} are unclear. Reset the index.")
    return rows.reshape(ends.shape)


def _undirected(ends: Array, weights: Array, n_rows: int) -> sparse.csr_array:
    """Make W. An edge that is listed twice counts once, at its larger weight, and a loop never."""
    is_edge = ends[:, 0] != ends[:, 1]
    keys, which = np.unique_inverse(np.sort(ends[is_edge]) @ [n_rows, 1])
    heaviest = np.zeros(len(keys))
    np.maximum.at(heaviest, which, weights[is_edge])
    upper = sparse.csr_array((heaviest, np.divmod(keys, n_rows)), (n_rows, n_rows))
    return upper + upper.T
