"""The correction that carries news across all shards in one iteration.

Z has one column for each group of rows: the near-null vector there, at unit length. The client
solves with Z'AZ, which is small.
"""

from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from ..linalg.blocks import combine, dot, like, ratio
from ..solvers.cg import conjugate_gradients
from ..solvers.cycle import Cycle, unit_multiply
from ..solvers.hierarchy import Level, build_levels, galerkin
from ..system import Array

_GROUPS, _ROWS_A_GROUP, _LEAST_A_SHARD = 8000, 25, 16
_TOL, _MAX_STEPS = 1e-4, 100


def groups_a_shard(n_rows: int, n_shards: int) -> int:
    return max(_LEAST_A_SHARD, min(_GROUPS, n_rows // _ROWS_A_GROUP) // n_shards)


def groups_of(levels: list[Level], most: int) -> Array:
    """Each row's aggregate on the first level that has at most `most`. Numbers are below 2 `most`.

    An aggregate that has no neighbour left in the shard drops out of the deeper levels. It may
    well have neighbours in other shards, so here it stays a group, the largest first.
    """
    count = levels[0].coupling.shape[0]
    group = np.arange(count)
    for level in levels:
        if level.prolong is None or level.prolong.shape[0] <= most:
            break
        joined = np.zeros(count, bool)
        joined[: level.prolong.shape[0]] = np.diff(level.prolong.indptr) > 0
        renamed = level.prolong.shape[1] - 1 + np.cumsum(~joined)
        count = level.prolong.shape[1] + np.count_nonzero(~joined)
        renamed[joined] = level.prolong.indices
        group = renamed[group]
    return np.minimum(group, 2 * most - 1)


@dataclass(frozen=True)
class Patch:
    """One shard's rows of Z'CZ, where A = I - C."""

    coupling: sparse.csr_array
    names: Array  # of its columns: the shard's own groups come first
    lengths: Array  # that the own columns of Z had before they were scaled


class CoarseSolver:
    def __init__(self, patches: list[Patch]) -> None:
        names = np.concatenate([patch.names[: len(patch.lengths)] for patch in patches])
        self.used = [np.searchsorted(names, patch.names) for patch in patches]
        rows = [
            sparse.csr_array((own.data, used[own.indices], own.indptr), (own.shape[0], len(names)))
            for own, used in zip((patch.coupling for patch in patches), self.used)
        ]
        identity = sparse.eye_array(len(names), format="csr")
        self.coupling, scale = galerkin(sparse.vstack(rows, "csr"), identity, identity)
        lengths = np.concatenate([patch.lengths for patch in patches])
        self.levels = build_levels(self.coupling, ratio(lengths, scale), np.float64)
        self.scale = scale[:, None]

    def solve(self, load: Array) -> tuple[Array, Array]:
        """Nearly the e of Z'AZ e = load, and e'Z'AZ e for each column."""
        residual, multiply = self.scale * load, unit_multiply(self.coupling)
        x, size = like(residual), np.sqrt(dot(residual, residual))
        combine(residual, ratio(np.ones(1), size), residual, 0.0, residual)
        cycle = Cycle(self.levels, x.shape[1], krylov=False)
        for norms in islice(conjugate_gradients(multiply, cycle, x, residual), _MAX_STEPS):
            if norms.max() <= _TOL:
                break
        x *= size
        return self.scale * x, multiply(residual, x)
