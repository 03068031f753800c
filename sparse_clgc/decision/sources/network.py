"""What the user's own graph says of a node: its neighbours' labels, and their attributes."""

import numpy as np
from scipy import sparse

from ...graph.weighted import WeightedGraph
from ...labels import Labels
from ...runtime.arrays import Array, as_dense, ratio
from ..examples import Examples
from ..pool import Source
from .linear import LinearModel

# A node with few labelled neighbours counts as if it had this part of the usual number more.
_SOFTENING = 0.3


def average_attributes(graph: WeightedGraph) -> dict[str, Array]:
    """`one_hop` and `two_hops`, as in SIGN (Frasca et al., 2020) and SGC (Wu et al., 2019)."""
    if graph.coordinates is None or not graph.options.precomputed:
        return {}
    loop = graph.weights.data.mean() if graph.weights.nnz else 1.0
    plain, lazy = (_normalised(graph, weight) for weight in (0.0, loop))
    return {"one_hop": plain @ graph.coordinates, "two_hops": lazy @ (lazy @ graph.coordinates)}


def _normalised(graph: WeightedGraph, loop: float) -> sparse.csr_array:
    factors = sparse.diags_array(ratio(np.ones(1), np.sqrt(graph.degree[graph.rank] + loop)))
    weights = graph.in_user_order() + loop * sparse.eye_array(graph.n_rows)
    return sparse.csr_array(factors @ weights @ factors, dtype=np.float32)


def first_hop(weights: sparse.csr_array, column_keys: Array, labels: Labels) -> Array:
    """For some rows of W: the mean of their neighbours' labels, and then 1 / degree."""
    inverse = ratio(np.ones(1), weights @ np.ones(weights.shape[1]))[:, None]
    return np.hstack([inverse * as_dense(weights @ labels.at(column_keys)), inverse])


def second_hop(weights: sparse.csr_array, keys: Array, first: Array, labels: Labels) -> Array:
    """`linked_labels`, from the `first_hop` of these rows and then of any others beside them.

    No row sees its own label, so every labelled row is held out.
    """
    own, inverse = first[: len(keys), :-1], first[: len(keys), -1:]
    squared = sparse.csr_array((weights.data**2.0, weights.indices, weights.indptr), weights.shape)
    returning = (squared @ first[:, -1:]) * as_dense(labels.at(keys))
    second = np.maximum(inverse * (weights @ first[:, :-1] - returning), 0)
    shares = [as_shares(hop, len(labels.rows) / labels.n_rows) for hop in (own, second)]
    size = _SOFTENING * np.log1p(np.diff(weights.indptr))
    return np.column_stack([*shares, size]).astype(np.float32)


def as_shares(means: Array, labelled: float) -> Array:
    """Of the labels near each row, where this part of all rows has one."""
    return means / (means.sum(axis=1, keepdims=True) + _SOFTENING * labelled)


def count_neighbours(examples: Examples) -> Source:
    """A node is of its neighbours' class. `fit_linear` learns any other way in which they link."""
    count = examples.targets.shape[1]
    both_hops = np.vstack([np.eye(count), np.eye(count), np.zeros(count)]).astype(np.float32)
    model = LinearModel(
        ["linked_labels"], both_hops, np.zeros(count, np.float32), np.array([0, 2], np.float32)
    )
    return Source(model, model(examples.rows))
