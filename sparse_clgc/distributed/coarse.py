"""The correction that carries news across all shards in one iteration.

Z has one column for each group of rows: the near-null vector there, at unit length. The client
solves with Z'AZ, which is small.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from ..linalg.blocks import combine, dot, like, ratio, scaled
from ..solvers.aggregation import contract
from ..solvers.cg import conjugate_gradients
from ..solvers.clustering import nested_groups
from ..solvers.cycle import Cycle, unit_multiply
from ..solvers.grounded import GroundedGraph
from ..solvers.hierarchy import build_levels
from ..system import Array

_GROUPS, _ROWS_A_GROUP, _LEAST_A_SHARD = 8000, 25, 16
_TOL, _MAX_STEPS = 1e-4, 100


def groups_a_shard(n_rows: int, n_shards: int) -> int:
    return max(_LEAST_A_SHARD, min(_GROUPS, n_rows // _ROWS_A_GROUP) // n_shards)


def groups_of(weights: sparse.csr_array, outward: Array, most: int) -> Array:
    """Each row's group on the first level that is coarse enough. Numbers are below 2 `most`.

    A cluster that is tied more to other shards, by its `outward` weight, than to its own stays a
    group if there is room: nothing else could move it together with its far side.
    """
    for ground, room in ((outward, 2 * most), (0 * outward, most)):
        for groups in nested_groups(GroundedGraph(weights, ground)):
            if groups.max() < room:
                return groups
    return np.minimum(groups, 2 * most - 1)


@dataclass(frozen=True)
class Patch:
    """One shard's rows of Z'CZ, where A = I - C."""

    coupling: sparse.csr_array
    names: Array  # of its columns: the shard's own groups come first
    lengths: Array  # that the own columns of Z had before they were scaled
    ground: Array  # of the own groups


class CoarseSolver:
    def __init__(self, patches: list[Patch]) -> None:
        names = np.concatenate([patch.names[: len(patch.lengths)] for patch in patches])
        self.used = [np.searchsorted(names, patch.names) for patch in patches]
        rows = [
            sparse.csr_array((own.data, used[own.indices], own.indptr), (own.shape[0], len(names)))
            for own, used in zip((patch.coupling for patch in patches), self.used)
        ]
        lengths = np.concatenate([patch.lengths for patch in patches])
        ground = np.where(lengths > 0, np.concatenate([patch.ground for patch in patches]), np.inf)
        with_loops = GroundedGraph(scaled(sparse.vstack(rows, "csr"), lengths), ground)
        graph = contract(with_loops, np.arange(len(names)))
        self.levels = build_levels(graph, np.float64)
        self.coupling, self.scale = self.levels[0].coupling, (lengths * graph.factors)[:, None]

    def solve(self, load: Array) -> tuple[Array, Array]:
        """Nearly the e of Z'AZ e = load, and e'Z'AZ e for each column."""
        residual, multiply = self.scale * load, unit_multiply(self.coupling)
        x, size = like(residual), np.sqrt(dot(residual, residual))
        combine(residual, ratio(np.ones(1), size), residual, 0.0, residual)
        cycle = Cycle(self.levels, x.shape[1], krylov=True)
        for norms in islice(conjugate_gradients(multiply, cycle, x, residual), _MAX_STEPS):
            if norms.max() <= _TOL:
                break
        x *= size
        return self.scale * x, multiply(residual, x)
