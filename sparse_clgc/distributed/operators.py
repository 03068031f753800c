"""Each shard's rows of the system A = I - C, which is L + Σ scaled to a unit diagonal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..linalg.blocks import product, ratio, scaled, with_entries
from ..solvers.grounded import GroundedGraph, ground_laplacian
from ..solvers.hierarchy import Level, build_levels
from ..solvers.iterative import needs_krylov, step_precision, unit_scale
from ..system import Array, Laplacian
from .cluster import Round
from .coarse import CoarseSolver, Patch, groups_a_shard, groups_of
from .shards import Border, Shard, ShardedGraph
from .steps import Inbox, Step

MakeLaplacian = Callable[[Shard], Laplacian]  # its weights have the shard's columns


@dataclass(frozen=True)
class Operator:
    inner: sparse.csr_array  # C among the shard's rows
    outer: sparse.csr_array  # C from them to the ghosts
    border: Border
    scale: Array
    levels: list[Level]  # of `inner`, in the precision of the steps
    krylov: bool

    def couple(self, out: Array, x: Array, inbox: Inbox, *terms: float | Array) -> None:
        """out = C x + b y + c z, for the `terms` b, y, c, z of `product`."""
        product(out, 1.0, self.inner, x, *terms)  # type: ignore[arg-type]
        product(out, 1.0, self.outer, self.border.ghosts(inbox, x), 1.0)


@dataclass(frozen=True)
class Projection:
    """The shard's rows of Z and of AZ, in the precision of the steps."""

    prolong: sparse.csr_array
    restrict: sparse.csr_array
    image: sparse.csr_array


def set_up(
    graph: ShardedGraph, make_laplacian: MakeLaplacian, sigmas: Round
) -> tuple[Round, Round, CoarseSolver]:
    """An `Operator` and a `Projection` for each shard, and the client's part."""
    shards, most = graph.shards, groups_a_shard(graph.n_rows, len(graph.shards))
    factors = shards.then(_share_factors, sigmas, make_laplacian=make_laplacian)
    built = shards.then(
        _build, sigmas, graph.exchange(factors), make_laplacian=make_laplacian, most=most
    )
    projections = built.then(_project, graph.exchange(built))
    return built.then(_operator), projections, CoarseSolver(projections.notes)


def _share_factors(shard: Shard, sigma: Array, make_laplacian: MakeLaplacian) -> Step:
    return Step(mail=shard.border.mail(ground_laplacian(make_laplacian(shard), sigma).factors))


def _build(
    shard: Shard, sigma: Array, inbox: Inbox, make_laplacian: MakeLaplacian, most: int
) -> Step:
    laplacian, n_rows = make_laplacian(shard), len(sigma)
    graph, gap = ground_laplacian(laplacian, sigma), laplacian.eta - 1
    factors, border = graph.factors, graph.weights[:, n_rows:]
    # To the shard's own cycle, the ghosts are ground.
    own = GroundedGraph(graph.weights[:, :n_rows], graph.ground + (outward := border.sum(axis=1)))
    levels, group = build_levels(own, step_precision(gap)), groups_of(own.weights, outward, most)
    inner = scaled(own.weights, factors)
    outer = scaled(border, factors, shard.border.ghosts(inbox, factors))
    # CLGC pins only whole islands, so a pinned row pulls on no other. It passes through.
    near_null, scale = ratio(np.ones(1), factors), unit_scale(laplacian.diagonal, sigma)
    scale[scale == 0] = 1.0
    operator = Operator(inner, outer, shard.border, scale, levels, needs_krylov(gap))

    lengths = np.sqrt(np.bincount(group, near_null**2))
    ground = np.bincount(group, np.where(factors > 0, graph.ground, 0.0))
    first = 2 * most * shard.number
    entries = np.column_stack([first + group, ratio(near_null, lengths[group])])
    return Step((operator, entries, lengths, ground, first), shard.border.mail(entries))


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
    restrict, dtype = own.T.tocsr()[: len(lengths)], operator.levels[0].coupling.dtype
    stored = (
        with_entries(part, part.data.astype(dtype)) for part in (own, restrict, own - coupled)
    )
    return Step(Projection(*stored), note=Patch(restrict @ coupled, names, lengths, ground))


def _operator(built: tuple[Operator, Array, Array, Array, int]) -> Step:
    return Step(built[0])
