"""Aggregation multigrid levels, as plain data. The only file that imports pyamg."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..linalg import kernels
from ..linalg.blocks import arrays, ratio, scaled, with_entries
from ..runtime.threads import over_rows, serial_blas
from ..system import Array
from .strength import affinities

# A dense inverse of this size costs less than one more level.
COARSEST = 300
# A row joins only neighbours whose coupling is this share of its strongest. A fixed threshold
# would leave out the rows of coarse levels, which have many light edges.
_STRENGTH = 0.2
# The same for `affinities`, which are more unequal. Groups come out about as large.
_AFFINITY = 0.1


@dataclass(frozen=True)
class Level:
    """The matrix I - coupling, with the maps to and from the next level or else its inverse."""

    coupling: sparse.csr_array
    restrict: sparse.csr_array | None = None
    prolong: sparse.csr_array | None = None
    inverse: Array | None = None
    swept: sparse.csr_array | None = None  # `prolong` after one Jacobi sweep


def build_levels(
    coupling: sparse.csr_array,
    near_null: Array,
    dtype: DTypeLike,
    coarsest: int = COARSEST,
    thorough: bool = False,
) -> list[Level]:
    """Coarsen I - coupling until it is small, or until nothing is left to join.

    The prolongation is not smoothed: on high-dimensional graphs that fills in without limit.
    `thorough` finds better groups, for the price of some iterations.
    """

    def stored(matrix: sparse.csr_array) -> sparse.csr_array:
        return with_entries(matrix, matrix.data.astype(dtype, copy=False))

    levels: list[Level] = []
    coupling = stored(coupling)
    while (size := len(near_null)) > coarsest:
        if thorough:
            prolong = _aggregate(affinities(coupling, near_null), _AFFINITY, near_null)
        else:
            prolong = _aggregate(coupling, _STRENGTH, near_null)
        if not prolong.nnz:
            return [*levels, Level(coupling)]
        restrict = prolong.T.tocsr()
        coarse, scale = galerkin(coupling, prolong, restrict)
        near_null = ratio(np.ones(1), scale)
        prolong.data *= scale[prolong.indices]
        restrict.data *= np.repeat(scale, np.diff(restrict.indptr))
        levels.append(Level(coupling, stored(restrict), stored(prolong)))
        coupling = coarse
    with serial_blas:
        inverse = np.linalg.pinv(np.eye(size) - coupling.toarray(), 1e-14, hermitian=True)
    return [*levels, Level(coupling, inverse=inverse)]


def _aggregate(coupling: sparse.csr_array, share: float, near_null: Array) -> sparse.csr_array:
    """Cut `near_null` into one column for each group of strongly joined rows."""
    from pyamg.aggregation import standard_aggregation

    indptr, indices = np.zeros(len(near_null) + 1, np.int32), np.empty(coupling.nnz + 1, np.int32)
    # pyamg puts a row that is left over into the group of the first neighbour that it lists.
    kernels.strong_entries(indptr, indices, *arrays(coupling), share)
    pattern = (np.ones(indptr[-1], np.int8), indices[: indptr[-1]], indptr)
    groups, _ = standard_aggregation(sparse.csr_array(pattern, coupling.shape))
    return with_entries(groups, np.repeat(near_null, np.diff(groups.indptr)))


def galerkin(
    coupling: sparse.csr_array, prolong: sparse.csr_array, restrict: sparse.csr_array
) -> tuple[sparse.csr_array, Array]:
    """The coupling of P'(I - coupling)P once it is scaled to a unit diagonal, and that scale."""
    (n_rows, n_groups), joined = prolong.shape, np.diff(prolong.indptr) > 0
    group, weight = np.zeros(n_rows, np.uint32), np.zeros(n_rows)
    group[joined], weight[joined] = prolong.indices, prolong.data
    lengths, inside = np.empty(n_groups, np.int32), np.empty(n_groups)
    firsts, members, _ = arrays(restrict)
    row_lengths = np.diff(coupling.indptr)

    def entries(start: int, stop: int) -> tuple[Array, Array]:
        bound = 1 + row_lengths[members[firsts[start] : firsts[stop]]].sum()
        columns, values = np.empty(bound, np.int32), np.empty(bound, coupling.dtype)
        scratch = np.zeros(n_groups), np.full(n_groups, -1, np.int32)
        count = kernels.galerkin(
            lengths, inside, columns, values, *scratch, *arrays(coupling), firsts, members, group,
            weight, start, stop,
        )  # fmt: skip
        return columns[:count], values[:count]

    columns, values = map(np.concatenate, zip(*over_rows(entries, n_groups, grain=256)))
    indptr = np.cumsum(np.append(0, lengths), dtype=np.int32)
    mass = np.bincount(prolong.indices, prolong.data**2, n_groups)
    diagonal = mass - inside
    # Where the difference is all rounding, the group gets no coarse correction.
    sound = diagonal > 1e-14 * mass
    scale = np.where(sound, 1 / np.sqrt(np.where(sound, diagonal, 1.0)), 0.0)
    coarse = sparse.csr_array((values, columns, indptr), (n_groups, n_groups))
    return scaled(coarse, scale, dtype=coarse.dtype), scale
