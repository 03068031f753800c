"""The null space of a singular Laplacian: one vector for each component that has no ground."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array
from ..runtime.jit import kernel
from .aggregation import membership
from .blocks import arrays, new_block, product
from .user_matrix import MatrixGraph


class NullSpace:
    """A set of orthonormal null vectors. Each is constant on its component, up to the sign."""

    def __init__(self, component: Array, signs: Array) -> None:
        """Build the vectors.

        `component` numbers each row's null vector from 0, and is -1 where there is none.
        """
        sizes = np.bincount(component[component >= 0])
        self._vectors = membership(component, signs / np.sqrt(sizes[component]))
        self._transposed = self._vectors.T.tocsr()

    def remove_from(self, block: Array) -> Array:
        """Project the block off the null space, in place, and return the norms of what it lost."""
        amounts = new_block(self._vectors.shape[1], block.shape[1])
        product(amounts, 1.0, self._transposed, block)
        product(block, -1.0, self._vectors, amounts, 1.0)
        return np.linalg.norm(amounts, axis=0)


def make_nonsingular(given: MatrixGraph) -> tuple[MatrixGraph, NullSpace | None]:
    """Ground one row of each component that has no ground, and find the matrix's null space.

    If a right-hand side has a solution at all, no current flows through such a ground. So the
    grounded graph gives one of the solutions, and the others differ from it by null vectors.
    The matrix is returned without the rounding that kept it from being exactly singular.
    """
    graph, n_rows = given.graph, given.matrix.shape[0]
    if not given.is_balanced.any():
        return given, None
    is_balanced = np.resize(given.is_balanced, len(graph))
    component = np.empty(len(graph), np.int32)
    if not _number_floating(component, *arrays(graph.weights)[:2], is_balanced):
        return given, None
    ground = np.where(component >= 0, 0.0, graph.ground)
    # The heaviest row of a component holds it most firmly.
    by_weight = np.flatnonzero(component >= 0)
    by_weight = by_weight[np.argsort(-graph.diagonal[by_weight], kind="stable")]
    anchors = by_weight[np.unique(component[by_weight], return_index=True)[1]]
    ground[anchors] = np.where(graph.diagonal[anchors] > 0, graph.diagonal[anchors], 1.0)
    given, signs = replace(given, graph=replace(graph, ground=ground)), np.ones(n_rows)
    if len(graph) > n_rows:
        # In a doubled graph, a row gives a null vector only if it is cut off from its own copy.
        own, copy = component[:n_rows], component[n_rows:]
        signs, is_null = np.sign(copy - own), own != copy
        component = np.full(n_rows, -1)
        component[is_null] = np.unique(np.minimum(own, copy)[is_null], return_inverse=True)[1]
    if component.max() < 0:
        return given, None
    if (rounding := given.excess * (component >= 0)).any():
        given = replace(given, matrix=given.matrix - sparse.diags_array(rounding, format="csr"))
    return given, NullSpace(component, signs)


def find_floating(weights: sparse.csr_array, is_grounded: Array) -> Array:
    """Tell for each row whether no path joins it to a grounded row."""
    component = np.empty(len(is_grounded), np.int32)
    _number_floating(component, *arrays(weights)[:2], ~is_grounded)
    return component >= 0


@kernel
def _number_floating(component: Array, indptr: Array, indices: Array, is_balanced: Array) -> int:
    """Number the components whose rows are all balanced, and count them. Other rows get -1.

    It joins sets of rows, which reads the edges in order, as a search would not. Until the last
    pass, `component` leads from a row to an earlier one of its set, or to -1 for the ground.
    """
    for row in range(len(component)):
        root = component[row] = row if is_balanced[row] else -1
        for entry in range(indptr[row], indptr[row + 1]):
            other: Any = np.int64(indices[entry])  # signed, for the ground
            if other >= row:
                continue
            while other >= 0 and component[other] != other:
                parent = component[other]
                grandparent = component[parent] if parent >= 0 else parent
                component[other] = grandparent  # which halves the next walk
                other = grandparent
            if other != root:
                component[max(root, other)] = min(root, other)
                root = min(root, other)
    count = 0
    for row in range(len(component)):
        if component[row] == row:
            component[row] = count
            count += 1
        elif component[row] >= 0:
            component[row] = component[component[row]]
    return count
