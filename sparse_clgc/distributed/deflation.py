"""Each shard's rows of A = I - C, and the correction that carries news across all shards at once.

Z has one column for each group of rows: the near-null vector there, at unit length. The client
solves with Z'AZ, which is small.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array, ratio
from ..core.solver.aggregation import contract, nested_groups
from ..core.solver.blocks import combine, converted, dot, like, product, scaled, with_entries
from ..core.solver.cg import conjugate_gradients
from ..core.solver.elimination import Elimination, eliminate
from ..core.solver.grounded import GroundedGraph, ground_laplacian
from ..core.solver.iterative import unit_scale
from ..core.solver.multigrid import COARSEST, Cycle, Level, build_levels, unit_multiply
from ..core.solver.reduced import needs_krylov, step_precision
from ..core.solver.system import Laplacian
from .rounds import Inbox, Round, Step
from .shards import Border, Shard, ShardedGraph

_GROUPS, _ROWS_A_GROUP, _LEAST_A_SHARD = 8000, 25, 16
_TOL, _MAX_STEPS = 1e-4, 100
MakeLaplacian = Callable[[Shard], Laplacian]  # its weights have the shard's columns


def groups_a_shard(n_rows: int, n_shards: int) -> int:
    """Return how many coarse groups each shard may have."""
    return max(_LEAST_A_SHARD, min(_GROUPS, n_rows // _ROWS_A_GROUP) // n_shards)


def coarse_groups(weights: sparse.csr_array, outward: Array, most: int) -> Array:
    """Return each row's group on the first level that is coarse enough. Numbers are below 2 `most`.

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
    """The client's solver of the coarse system Z'AZ."""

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
        """Solve Z'AZ e = load roughly, and return e with e'Z'AZ e for each column."""
        residual, multiply = self.scale * load, unit_multiply(self.coupling)
        x, size = like(residual), np.sqrt(dot(residual, residual))
        combine(residual, ratio(np.ones(1), size), residual, 0.0, residual)
        cycle = Cycle(self.levels, x.shape[1], krylov=True)
        for norms in islice(conjugate_gradients(multiply, cycle, x, residual), _MAX_STEPS):
            if norms.max() <= _TOL:
                break
        x *= size
        return self.scale * x, multiply(residual, x)


@dataclass(frozen=True)
class Operator:
    """One shard's rows of the system, with its own multigrid levels."""

    inner: sparse.csr_array  # C among the shard's rows
    outer: sparse.csr_array  # C from them to the ghosts
    border: Border
    scale: Array
    coupling: sparse.csr_array  # `inner`, in the precision of the steps
    elimination: Elimination | None
    levels: list[Level]  # of what that leaves
    krylov: bool

    def precondition(self, residual: Array) -> Array:
        cycle = Cycle(self.levels, residual.shape[1], self.krylov)
        if self.elimination is None:
            return cycle(residual)
        block = converted(residual, residual.dtype)
        return self.elimination.substitute(block, cycle(self.elimination.reduce(block)))

    def couple(self, out: Array, x: Array, inbox: Inbox, *terms: float | Array) -> None:
        """out = C x + b y + c z, for the `terms` b, y, c, z of `product`."""
        product(out, 1.0, self.inner, x, *terms)  # type: ignore[arg-type]
        product(out, 1.0, self.outer, self.border.ghosts(inbox, x), 1.0)


@dataclass(frozen=True)
class Deflation:
    """The shard's rows of Z and of AZ, in the precision of the steps."""

    prolong: sparse.csr_array
    restrict: sparse.csr_array
    image: sparse.csr_array


def set_up(
    graph: ShardedGraph, make_laplacian: MakeLaplacian, sigmas: Round
) -> tuple[Round, Round, CoarseSolver]:
    """Build an `Operator` and a `Deflation` for each shard, and the client's part."""
    shards, most = graph.shards, groups_a_shard(graph.n_rows, len(graph.shards))
    factors = shards.then(_share_factors, sigmas, make_laplacian=make_laplacian)
    built = shards.then(
        _build, sigmas, graph.exchange(factors), make_laplacian=make_laplacian, most=most
    )
    deflations = built.then(_project, graph.exchange(built))
    return built.then(_operator), deflations, CoarseSolver(deflations.notes)


def _share_factors(shard: Shard, sigma: Array, make_laplacian: MakeLaplacian) -> Step:
    return Step(messages=shard.border.pack(ground_laplacian(make_laplacian(shard), sigma).factors))


def _build(
    shard: Shard, sigma: Array, inbox: Inbox, make_laplacian: MakeLaplacian, most: int
) -> Step:
    laplacian, n_rows = make_laplacian(shard), len(sigma)
    graph, gap = ground_laplacian(laplacian, sigma), laplacian.eta - 1
    factors, border = graph.factors, graph.weights[:, n_rows:]
    # To the shard's own cycle, the ghosts are ground.
    own = GroundedGraph(graph.weights[:, :n_rows], graph.ground + (outward := border.sum(axis=1)))
    (elimination, core), dtype = eliminate(own, COARSEST), step_precision(gap)
    levels, group = build_levels(core, dtype), coarse_groups(own.weights, outward, most)
    coupling = own.coupling(dtype) if elimination else levels[0].coupling
    inner = scaled(own.weights, factors)
    outer = scaled(border, factors, shard.border.ghosts(inbox, factors))
    # CLGC pins only whole islands, so a pinned row pulls on no other. It passes through.
    near_null, scale = ratio(np.ones(1), factors), unit_scale(laplacian.diagonal, sigma)
    scale[scale == 0] = 1.0
    operator = Operator(
        inner, outer, shard.border, scale, coupling, elimination, levels, needs_krylov(gap)
    )

    lengths = np.sqrt(np.bincount(group, near_null**2))
    ground = np.bincount(group, np.where(factors > 0, graph.ground, 0.0))
    first = 2 * most * shard.number
    entries = np.column_stack([first + group, ratio(near_null, lengths[group])])
    return Step((operator, entries, lengths, ground, first), shard.border.pack(entries))


def _project(built: tuple[Operator, Array, Array, Array, int], inbox: Inbox) -> Step:
    operator, entries, lengths, ground, first = built
    ghosts = operator.border.ghosts(inbox, entries)
    foreign, places = np.unique(ghosts[:, 0], return_inverse=True)
    names = np.append(first + np.arange(len(lengths)), foreign).astype(int)

    def rows_of_Z(columns: Array, values: Array) -> sparse.csr_array:
        starts = np.arange(len(values) + 1, dtype=np.int32)
        parts = (values.copy(), columns.astype(np.int32), starts)
        return sparse.csr_array(parts, (len(values), len(names)))

    own = rows_of_Z(entries[:, 0] - first, entries[:, 1])
    coupled = operator.inner @ own + operator.outer @ rows_of_Z(len(lengths) + places, ghosts[:, 1])
    restrict, dtype = own.T.tocsr()[: len(lengths)], operator.coupling.dtype
    stored = (
        with_entries(part, part.data.astype(dtype)) for part in (own, restrict, own - coupled)
    )
    return Step(Deflation(*stored), note=Patch(restrict @ coupled, names, lengths, ground))


def _operator(built: tuple[Operator, Array, Array, Array, int]) -> Step:
    return Step(built[0])
