"""The Laplacians, and how far labels must travel on them."""

import numpy as np

from ..linalg.blocks import arrays
from ..system import Array, Laplacian
from . import kernels
from .weighted import WeightedGraph

PAPER_ETA = 1.01


def make_laplacian(graph: WeightedGraph, kind: str, eta: float) -> Laplacian:
    """ηI - D^-½ W D^-½, or ηD - W."""
    return Laplacian(graph.weights, *paper_factors(graph.degree, kind, eta), graph.order, eta)


def paper_factors(degree: Array, kind: str, eta: float) -> tuple[Array, Array, Array]:
    """The `scale`, `diagonal` and `near_null` of one of the paper's two Laplacians."""
    ones = np.ones(len(degree))
    if kind == "unnormalized":
        return ones, eta * degree, ones
    root = np.sqrt(degree)
    return np.divide(1.0, root, out=np.zeros_like(root), where=root > 0), eta * ones, root


def hops_to(graph: WeightedGraph, rows: Array) -> Array:
    """For each row, the edges on the shortest path to any of `rows`, or -1."""
    indptr, indices, _ = arrays(graph.weights)
    return kernels.count_hops(indptr, indices, graph.rank[rows])[graph.rank]


def automatic_eta(rows_by_hops: Array, labels_per_class: float, power: int) -> float:
    """A label fades over about (η - 1)^-½ hops: let it reach nine rows in ten.

    The more labels, the less ground each must cover. The floor keeps the condition number
    of L^power within what float64 can solve.
    """
    unlabelled = np.cumsum(np.append(rows_by_hops[1:], 0))
    far = 1 + int(np.searchsorted(unlabelled, 0.9 * unlabelled[-1]))
    gap = (PAPER_ETA - 1) * min(1.0, (8 / far) ** 3) * (labels_per_class / 5) ** 0.25
    return float(1 + max(gap, 1e-7, 1e-10 ** (1 / power)))
