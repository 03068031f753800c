"""The Laplacians, and how far labels must travel on them."""

import numpy as np
from scipy import sparse

from ..solvers.blocks import arrays, with_entries
from ..system import Array, Laplacian
from . import kernels
from .graph import Graph

PAPER_ETA = 1.01


def make_laplacian(graph: Graph, kind: str, eta: float) -> Laplacian:
    """ηI - D^-½ W D^-½, or ηD - W."""
    return Laplacian(graph._weights, *paper_factors(graph._degree, kind, eta), graph._order, eta)


def paper_factors(degree: Array, kind: str, eta: float) -> tuple[Array, Array, Array]:
    """The `scale`, `diagonal` and `near_null` of one of the paper's two Laplacians."""
    ones = np.ones(len(degree))
    if kind == "unnormalized":
        return ones, eta * degree, ones
    root = np.sqrt(degree)
    return np.divide(1.0, root, out=np.zeros_like(root), where=root > 0), eta * ones, root


def sharpened_laplacian(graph: Graph, eta: float) -> Laplacian:
    """The Laplacian on which `decision="auto"` spreads the labels: D - W for squared weights."""
    exponent = sharpening(felt_edges(graph._weights, graph.n_rows))
    weights = sharpened(graph._weights, graph._weights.data.max(initial=0), exponent)
    degree = weights @ np.ones(graph.n_rows)
    factors = sharpened_factors(degree, degree.mean(), np.sqrt(degree).mean(), eta)
    return Laplacian(weights, *factors[:3], graph._order, factors[3])


def felt_edges(weights: sparse.csr_array, n_rows: int) -> Array:
    """How many edges would count if weights were squared, for about 1,000 of all `n_rows`."""
    sample = weights[:: max(1, n_rows // 1000)]
    sample = sample[np.diff(sample.indptr) > 0]
    if not sample.nnz:
        return np.empty(0)
    squares = (sample / sample.max(axis=1).toarray().reshape(-1, 1)).power(2)
    return squares.sum(axis=1) ** 2 / squares.power(2).sum(axis=1)


def sharpening(felt: Array) -> int:
    """2, unless that would leave most rows hanging on one or two edges."""
    return 2 if len(felt) and np.median(felt) >= 2.5 else 1


def sharpened(weights: sparse.csr_array, heaviest: float, exponent: int) -> sparse.csr_array:
    data = weights.data / (heaviest or 1.0)
    data **= exponent
    return with_entries(weights, np.maximum(data, 1e-200, out=data))


def sharpened_factors(
    degree: Array, mean_degree: float, mean_root: float, eta: float
) -> tuple[Array, Array, Array, float]:
    """As `paper_factors`, scaled to a mean degree of 1, and the η that stands for it.

    Sharper weights carry a label less far, so it fades half as fast; and at a rate that goes
    with √degree, so that a clump of heavy edges does not swallow it.
    """
    gap, ones = (eta - 1) / 2, np.ones(len(degree))
    diagonal = degree / (mean_degree or 1.0) + gap * np.sqrt(degree) / (mean_root or 1.0)
    return ones / np.sqrt(mean_degree or 1.0), diagonal, ones, 1 + gap


def hops_to(graph: Graph, rows: Array) -> Array:
    """For each row, the edges on the shortest path to any of `rows`, or -1."""
    indptr, indices, _ = arrays(graph._weights)
    return kernels.count_hops(indptr, indices, graph._rank[rows])[graph._rank]


def automatic_eta(rows_by_hops: Array, labels_per_class: float, power: int) -> float:
    """A label fades over about (η - 1)^-½ hops: let it reach nine rows in ten.

    The more labels, the less ground each must cover. The floor keeps the condition number
    of L^power within what float64 can solve.
    """
    unlabelled = np.cumsum(np.append(rows_by_hops[1:], 0))
    far = 1 + int(np.searchsorted(unlabelled, 0.9 * unlabelled[-1]))
    gap = (PAPER_ETA - 1) * min(1.0, (8 / far) ** 3) * (labels_per_class / 5) ** 0.25
    return float(1 + max(gap, 1e-7, 1e-10 ** (1 / power)))
