"""What the user's own graph says of a node: its neighbours' labels, and their attributes."""

import numpy as np
from scipy import sparse

from ....core.runtime.arrays import Array, ratio
from ....core.runtime.threads import over_slices
from ....core.solver.blocks import row_sums, scaled, with_entries
from ....inputs.data_graph import DataGraph
from ....inputs.labels import Labels
from ..examples import Examples
from ..stacker import Source
from ..store import with_keys
from .linear import LinearModel

# A node with few labelled neighbours counts as if it had this part of the usual number more.
_SOFTENING = 0.3


def average_attributes(graph: DataGraph) -> dict[str, Array]:
    """Return `one_hop` and `two_hops`, as in SIGN (Frasca et al. 2020) and SGC (Wu et al. 2019)."""
    if not graph.options.precomputed or graph.coordinates is None:
        return {}
    weights, degree, points = graph.in_user_order(), graph.degree[graph.rank], graph.coordinates
    loop = _usual_weight(graph)
    once = _average(weights, degree, degree, loop, points, points)
    return {
        "one_hop": _average(weights, degree, degree, 0.0, points, points),
        "two_hops": _average(weights, degree, degree, loop, once, once),
    }


def describe_new_nodes(
    graph: DataGraph, labels: Labels | None, edges: sparse.csr_array, points: Array | None
) -> dict[str, Array]:
    """Return what the network's sources read of new nodes, which have these edges to the old.

    `points` are the new nodes' coordinates, if the old ones have any.
    """
    ends, columns = np.unique_inverse(edges.indices)
    edges = sparse.csr_array((edges.data, columns, edges.indptr), (edges.shape[0], len(ends)))
    onward = with_keys(graph.weights[graph.rank[ends]], graph.order, graph.n_rows)
    fields = {}
    if labels:
        n_new = edges.shape[0]
        own, theirs = (
            first_hop(edges, ends, labels),
            first_hop(onward, np.arange(graph.n_rows), labels),
        )
        shifted = sparse.hstack([sparse.csr_array((n_new, n_new)), edges], format="csr")
        keys, first = np.full(n_new, -1), np.vstack([own, theirs])
        fields["linked_labels"] = second_hop(shifted, keys, first, labels)
    if points is not None and graph.coordinates is not None:
        old, loop, degree = graph.coordinates, _usual_weight(graph), graph.degree[graph.rank]
        # Each end has gained an edge, of about the usual weight.
        own, theirs = edges.sum(axis=1), degree[ends] + loop
        once = _average(edges, own, theirs, loop, points, old[ends])
        at_ends = _average(onward, degree[ends], degree, loop, old[ends], old)
        fields["one_hop"] = _average(edges, own, theirs, 0.0, points, old[ends])
        fields["two_hops"] = _average(edges, own, theirs, loop, once, at_ends)
    return fields


def _usual_weight(graph: DataGraph) -> float:
    return float(graph.weights.data.mean()) if graph.weights.nnz else 1.0


def _average(
    edges: sparse.csr_array, degree: Array, end_degree: Array, loop: float, own: Array, ends: Array
) -> Array:
    """Apply some rows of D^-½ (W + loop I) D^-½ to their `own` values and their `ends`'."""
    left, right = (ratio(np.ones(1), np.sqrt(x + loop)) for x in (degree, end_degree))
    stay = (loop * left**2).astype(np.float32)
    return scaled(edges, left, right, np.float32) @ ends + stay[:, None] * own


def first_hop(weights: sparse.csr_array, column_keys: Array, labels: Labels) -> Array:
    """Return, for some rows of W, the mean of their neighbours' labels, and then 1 / degree."""
    inverse = ratio(np.ones(1), row_sums(weights))
    known = sparse.csr_array(labels.at(column_keys), dtype=np.float32)
    first = np.empty((len(inverse), known.shape[1] + 1), np.float32)
    walk = _walk(weights, inverse)

    def fill(rows: slice) -> None:
        first[rows, :-1], first[rows, -1] = (walk[rows] @ known).toarray(), inverse[rows]

    over_slices(fill, len(first), first.shape[1], 1 << 18)
    return first


def second_hop(weights: sparse.csr_array, keys: Array, first: Array, labels: Labels) -> Array:
    """Return `linked_labels`, from the `first_hop` of these rows and then of those beside them.

    No row sees its own label, so every labelled row is held out.
    """
    n_classes, density = first.shape[1] - 1, len(labels.rows) / labels.n_rows
    inverse = first[:, -1].astype(np.float64)
    walk = _walk(weights, inverse[: len(keys)])
    # The chance that two steps lead back to the row, which would show it its own label.
    returning = with_entries(weights, walk.data * weights.data) @ inverse
    own_labels, linked = labels.at(keys), np.empty((len(keys), 2 * n_classes + 1), np.float32)

    def fill(rows: slice) -> None:
        second = (walk[rows] @ first)[:, :-1] - returning[rows, None] * own_labels[rows].toarray()
        linked[rows, :n_classes] = as_shares(first[rows, :-1], density)
        linked[rows, n_classes:-1] = as_shares(np.maximum(second, 0), density)

    over_slices(fill, len(keys), n_classes)
    linked[:, -1] = _SOFTENING * np.log1p(np.diff(weights.indptr))
    return linked


def _walk(weights: sparse.csr_array, inverse_degree: Array) -> sparse.csr_array:
    """Return the chance of a random step along each edge of some rows of W."""
    return scaled(weights, inverse_degree, np.ones(weights.shape[1]), np.float32)


def as_shares(means: Array, labelled: float) -> Array:
    """Turn the mean of the labels near each row into shares. `labelled` is their density."""
    return means / (means.sum(axis=1, keepdims=True) + _SOFTENING * labelled)


def count_neighbours(examples: Examples) -> Source:
    """Make the source that gives a node its neighbours' class, and so needs no fitting."""
    count = examples.targets.shape[1]
    both_hops = np.vstack([np.eye(count), np.eye(count), np.zeros(count)]).astype(np.float32)
    model = LinearModel(
        ["linked_labels"], both_hops, np.zeros(count, np.float32), np.array([0, 2], np.float32)
    )
    return Source(model, model(examples.rows))
