"""A graph with a few more rows, by patching the W and the order that it has."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..runtime.messages import stage
from ..system import Array, Matrix
from .build import graph_from_neighbors
from .neighbors import Neighbors
from .ordering import check_edges
from .weighted import WeightedGraph
from .weights import as_matrix, edge_weights, joined, radii

# W, the order and the principal axes are made afresh this many times while the rows double.
# So the rows that they do not suit are never more than 3% of all.
_REBUILDS = 32


def grown(graph: WeightedGraph, lists: Neighbors, features: Matrix) -> WeightedGraph:
    """`lists` and `features` are those of the graph's rows and then of the new ones."""
    n_old, n_rows = graph.n_rows, len(lists.indices)
    step = max(1, 2 ** (n_old.bit_length() - 1) // _REBUILDS)
    projection = graph.projection
    if n_old // step != n_rows // step or projection is None or graph.coordinates is None:
        return graph_from_neighbors(lists, graph.options).with_features(features)
    if graph.options.affinity == "rbf":  # its one bandwidth moves every weight
        larger = graph_from_neighbors(lists, graph.options)
    else:
        with stage("graph"):
            larger = _patched(graph, lists)
    if projection.axes is None:
        return larger.with_features(features)
    with stage("features"):
        coordinates = np.vstack([graph.coordinates, projection(features[n_old:])])
    return replace(larger, coordinates=coordinates, projection=projection)


def _patched(graph: WeightedGraph, lists: Neighbors) -> WeightedGraph:
    """The new rows go last in the order. Only an edge at a row whose list changed can change."""
    assert graph.lists
    n_old, n_rows = graph.n_rows, len(lists.indices)
    added = np.arange(n_old, n_rows, dtype=graph.order.dtype)
    order, rank = np.append(graph.order, added), np.append(graph.rank, added)
    relisted = _rows_with(lists.indices[:n_old] != graph.lists.indices)
    changed = np.append(relisted, added)
    listed = np.append(graph.lists.indices[relisted], lists.indices[changed])
    rows = np.union1d(_with_listers(lists, changed), listed[listed >= 0])

    patch = _rows_of_weights(lists, rows, graph.options.affinity)
    patch = sparse.csr_array((patch.data, rank[patch.indices], patch.indptr), patch.shape)
    check_edges(graph.weights.nnz + patch.nnz)
    weights = _with_rows(graph.weights, rank[rows], patch)
    return WeightedGraph(graph.options, lists, weights, order)


def _rows_with(slots: Array) -> Array:
    """`slots.any(axis=1)` as row numbers, and much faster where those are few."""
    return np.unique(np.flatnonzero(slots) // slots.shape[1])


def _with_listers(lists: Neighbors, rows: Array) -> Array:
    """The rows, and all that list one of them."""
    is_wanted = np.zeros(len(lists.indices) + 1, bool)  # the last is for empty slots
    is_wanted[rows] = True
    return np.union1d(rows, _rows_with(is_wanted[lists.indices]))


def _rows_of_weights(lists: Neighbors, rows: Array, affinity: str) -> sparse.csr_array:
    """Some rows of `neighbor_weights`."""
    n_rows = len(lists.indices)
    near = _with_listers(lists, rows)
    own = replace(lists, indices=lists.indices[near], distances=lists.distances[near])
    edges = as_matrix(own.indices, edge_weights(own, affinity, radii(lists.distances)), n_rows)
    edges = edges.tocoo()
    directed = sparse.csr_array((edges.data, (near[edges.row], edges.col)), (n_rows, n_rows))
    return joined(directed)[rows]


def _with_rows(old: sparse.csr_array, rows: Array, patch: sparse.csr_array) -> sparse.csr_array:
    """`old`, made as large as the patch is wide, with the patch's rows in the places `rows`."""
    n_old, n_rows = old.shape[0], patch.shape[1]
    lengths = np.append(np.diff(old.indptr), np.zeros(n_rows - n_old, np.int32))
    lengths[rows] = np.diff(patch.indptr)
    data, indices, done = [], [], 0
    for place in np.argsort(rows):
        row = min(rows[place], n_old)
        kept = slice(old.indptr[done], old.indptr[row])
        new = slice(patch.indptr[place], patch.indptr[place + 1])
        data += [old.data[kept], patch.data[new]]
        indices += [old.indices[kept], patch.indices[new]]
        done = min(row + 1, n_old)
    # The new rows come last and are all in the patch, so nothing of `old` is left.
    indptr = np.cumsum(np.append(0, lengths), dtype=np.int32)
    entries = np.concatenate(data), np.concatenate(indices, dtype=np.int32), indptr
    return sparse.csr_array(entries, (n_rows, n_rows))
