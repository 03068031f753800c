"""The paper's two Laplacians, and how far labels must travel on them."""

import numpy as np

from ..solvers.blocks import arrays
from ..system import Array, Laplacian
from . import kernels
from .graph import Graph

PAPER_ETA = 1.01


def make_laplacian(graph: Graph, kind: str, eta: float) -> Laplacian:
    """ηI - D^-½ W D^-½, or ηD - W."""
    degree = graph._degree
    ones = np.ones(len(degree))
    if kind == "unnormalized":
        return Laplacian(graph._weights, ones, eta * degree, ones, graph._order, eta)
    root = np.sqrt(degree)
    scale = np.divide(1.0, root, out=np.zeros_like(root), where=root > 0)
    return Laplacian(graph._weights, scale, eta * ones, root, graph._order, eta)


def hops_to(graph: Graph, rows: Array) -> Array:
    """For each row, the edges on the shortest path to any of `rows`, or -1."""
    indptr, indices, _ = arrays(graph._weights)
    return kernels.count_hops(indptr, indices, graph._rank[rows])[graph._rank]


def automatic_eta(hops: Array, power: int) -> float:
    """A label fades over about (η - 1)^-½ hops: let it reach nine rows in ten.

    The floor keeps the condition number of L^power within what float64 can solve.
    """
    counts = np.bincount(hops[hops > 0], minlength=2)
    far = max(1, int(np.searchsorted(np.cumsum(counts), 0.9 * counts.sum())))
    gap = (PAPER_ETA - 1) * min(1.0, (8 / far) ** 3)
    return 1 + max(gap, 1e-7, 1e-10 ** (1 / power))
