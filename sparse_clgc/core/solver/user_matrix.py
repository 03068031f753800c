"""Turn a user's symmetric matrix into a grounded graph, or refuse it with the cause."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..runtime.errors import InputError
from .blocks import scaled, with_entries
from .grounded import GENERAL_CURE, GroundedGraph, SignedGraph
from .rounding import Rounding, find_rounding, worst_rounding
from .splitting import SINGLE, SplitMatrix

# In a mesh, only some rows beside a boundary have a negative sum.
_MOST_NEGATIVE_SUMS = 0.1
_NORMALISED_CURE = (
    "If A is a normalised Laplacian, such as cI - D^-½ W D^-½, solve with cD - W instead: "
    "with s = sqrt(degrees), the solution is s * (LaplacianSolver(c * D - W) @ (s * b)). "
    "Other matrices need a general solver, such as scipy.sparse.linalg.spsolve."
)


@dataclass(frozen=True)
class MatrixGraph:
    """A matrix A, with a graph whose system is as good as A's.

    If A is diagonally dominant with positive entries off its diagonal, the graph has two rows for
    each of A's (Gremban 1996). Its solution for the right-hand side (b, -b) is then (x, -x), where
    A x = b. If A is not dominant, the graph is a `SignedGraph`.
    """

    matrix: sparse.csr_array
    graph: GroundedGraph
    excess: Array  # of each diagonal entry, over that which would balance its row
    is_balanced: Array  # whether that excess may be mere rounding

    @property
    def is_dominant(self) -> bool:
        return not isinstance(self.graph, SignedGraph)

    @property
    def is_like_a_mesh(self) -> bool:
        """Whether the rows' sums are those of Laplace's equation, with a mass or a boundary."""
        return float(np.mean((self.excess < 0) & ~self.is_balanced)) <= _MOST_NEGATIVE_SUMS


def as_matrix_graph(split: SplitMatrix, precision: float, names: Array) -> MatrixGraph:
    """Take a matrix that came in this precision. Errors name its rows by `names`."""
    split = split.symmetrized(names)
    excess = split.diagonal - split.magnitude
    sums = split.diagonal - split.weights @ np.ones(len(excess)) if split.is_signed else excess
    if _is_dominant(split, precision, excess, sums):
        return _from_dominant(split, find_rounding(split, precision, excess), excess)
    rounding = find_rounding(split, precision, sums)
    _refuse_unless_positive(split, sums + rounding.below, names)
    is_balanced = (sums >= -rounding.below) & (sums <= rounding.above)
    return MatrixGraph(split.matrix, SignedGraph(split.weights, sums), sums, is_balanced)


def _is_dominant(split: SplitMatrix, precision: float, excess: Array, sums: Array) -> bool:
    """Tell whether each diagonal entry outweighs the rest of its row, but for rounding."""
    if (excess >= -worst_rounding(split, precision)).all():
        return True
    # The rows may have been summed in float32. But positive entries as small as that rounding are
    # those of a mesh whose angles are nearly right.
    in_single = worst_rounding(split, SINGLE)
    is_nearly_right = split.is_signed and (sums - excess <= 2 * in_single).all()
    return bool((excess >= -in_single).all()) and not is_nearly_right


def _from_dominant(split: SplitMatrix, rounding: Rounding, excess: Array) -> MatrixGraph:
    weights = split.weights
    if split.is_signed:
        # An entry that is zero on paper comes out with either sign, and would hide a null vector.
        rows = np.repeat(np.arange(len(excess)), np.diff(weights.indptr))
        is_noise = np.abs(weights.data) <= np.minimum(
            rounding.below[rows], rounding.below[weights.indices]
        )
        excess = excess + np.bincount(rows, 2 * is_noise * (-weights.data).clip(0), len(excess))
        weights = with_entries(weights, weights.data * ~is_noise).copy()
        weights.eliminate_zeros()
    graph = GroundedGraph(weights, np.maximum(excess, 0))
    if split.is_signed and (weights.data < 0).any():
        graph = GroundedGraph(_doubled(weights), np.tile(graph.ground, 2))
    return MatrixGraph(split.matrix, graph, excess, excess <= rounding.above)


def _refuse_unless_positive(split: SplitMatrix, largest_sums: Array, names: Array) -> None:
    """Refuse a matrix that is not dominant, if it is plainly not that of a mesh either."""
    diagonal, has_edges = split.diagonal, split.magnitude > 0
    filled = diagonal[has_edges] if has_edges.any() else diagonal
    if not filled.any():
        cure = "If A is a graph's adjacency matrix W, pass scipy.sparse.csgraph.laplacian(W)."
    elif filled.max() < 0:
        cure = "Its diagonal is negative, so solve with -A and -b."
    elif not split.is_signed and has_edges.any() and np.ptp(filled) <= SINGLE * filled.max():
        cure = f"Nor is it the matrix of a mesh. {_NORMALISED_CURE}"
    elif (
        filled.min() <= 0 or diagonal.min() < 0 or largest_sums.sum() < 0 or _has_heavy_edge(split)
    ):
        cure = f"Nor is it positive semidefinite, as the matrix of a mesh is. {GENERAL_CURE}"
    else:
        return
    row = np.argmax(ratio(split.magnitude - diagonal, split.magnitude + np.abs(diagonal)))
    raise InputError(
        f"A is not diagonally dominant: row {names[row]} has {diagonal[row]:.9g} on the diagonal, "
        f"and the magnitudes of its other entries add up to {split.magnitude[row]:.9g}. {cure}"
    )


def _has_heavy_edge(split: SplitMatrix) -> bool:
    """Tell whether some pair of rows has a negative determinant."""
    factors = ratio(np.ones(1), np.sqrt(split.diagonal))
    return bool(np.abs(scaled(split.weights, factors).data).max() > 1 + 10 * SINGLE)


def _doubled(weights: sparse.csr_array) -> sparse.csr_array:
    """Make two copies of the graph, in which each negative edge crosses to the other copy."""
    within, across = (with_entries(weights, np.maximum(sign * weights.data, 0)) for sign in (1, -1))
    doubled = sparse.block_array([[within, across], [across, within]], format="csr")
    doubled.eliminate_zeros()
    return doubled
