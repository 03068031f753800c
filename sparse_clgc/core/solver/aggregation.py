"""Groups of strongly joined rows, and the graph between them. The only file that imports pyamg."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, chained, ratio
from ..runtime.jit import kernel
from ..runtime.threads import over_rows, over_sparse_rows
from .blocks import USUAL_WIDTH, arrays, like, new_block, product, with_entries
from .grounded import GroundedGraph, assemble

# An edge is strong if it has this share of the heaviest at *both* its ends.
_STRENGTH = 0.3
# The same for `affinities`, which are more unequal. Groups come out about as large.
_AFFINITY = 0.1
# A misfit has less than this share of its weight in its group. More of them would not coarsen.
_LEAST_INSIDE, _MOST_MISFITS = 0.05, 0.1
# On 1,000 clusters a solve takes 14 iterations; 16 with half the sweeps, 20 on the weights alone.
_SWEEPS = 20
_DAMPING = 0.85  # under 1, or on a bipartite graph the two sides would only swap
# Within this many rows, those of one length go together, so that each one's end can be predicted.
_RUN = 512


def aggregate(graph: GroundedGraph, thorough: bool = False) -> Array:
    """Return each row's group, or -1 where the ground holds it so firmly that smoothing is enough.

    pyamg groups the rows that have strong edges. Any other row follows its heaviest edge, so a
    light row never joins two heavy ones. `thorough` finds better groups, and takes longer.
    """
    from pyamg.aggregation import standard_aggregation

    weights, share = (affinities(graph), _AFFINITY) if thorough else (graph.weights, _STRENGTH)
    size, edges = len(graph), arrays(weights)
    peaks, partners = np.empty(size), np.empty(size, np.int32)
    over_sparse_rows(
        _find_heaviest, weights.indptr, peaks, partners, *edges, graph.ground, graph.diagonal
    )
    indptr = np.zeros(size + 1, np.int32)

    def list_strong(start: int, stop: int) -> Array:
        columns = np.empty(weights.indptr[stop] - weights.indptr[start] + 1, np.int32)
        count = _list_strong(indptr[1:], columns, *edges, peaks, partners, share, start, stop)
        return columns[:count]

    indices = chained(over_sparse_rows(list_strong, weights.indptr))
    pattern = (np.ones(len(indices), np.int8), indices, np.cumsum(indptr, out=indptr))
    members, _ = standard_aggregation(sparse.csr_array(pattern, weights.shape))
    group = np.full(size, -1, np.int32)
    group[np.diff(members.indptr) > 0] = members.indices
    _follow(group, partners)
    return _without_misfits(group, graph) if thorough else group


def _without_misfits(group: Array, graph: GroundedGraph) -> Array:
    """Take out of their groups the rows that hardly belong there.

    A row between many groups, such as a hub, would tie its own to them all. It stays alone.
    """
    inside = np.empty(len(group))
    over_rows(_weigh_inside, len(group), inside, *arrays(graph.weights), group)
    share = inside / graph.diagonal
    misfits = np.flatnonzero((share < _LEAST_INSIDE) & (group >= 0))
    misfits = misfits[np.argsort(share[misfits])[: int(_MOST_MISFITS * len(group))]]
    group[misfits] = len(group) + misfits
    is_member = group >= 0
    group[is_member] = np.unique(group[is_member], return_inverse=True)[1]
    return group


def membership(group: Array, values: Array) -> sparse.csr_array:
    """Return the matrix with values[i] at (i, group[i])."""
    is_member = group >= 0
    indptr = np.zeros(len(group) + 1, np.int32)
    np.cumsum(is_member, out=indptr[1:])
    entries = (values[is_member], group[is_member], indptr)
    return sparse.csr_array(entries, (len(group), group.max(initial=-1) + 1))


def contract(graph: GroundedGraph, group: Array) -> GroundedGraph:
    """Make each group one row, which is the Galerkin product.

    An edge to no group goes to the ground.
    """
    members = membership(group, np.diff(graph.weights.indptr)).T.tocsr()
    bounds = np.append(0, np.cumsum(members.data))[members.indptr]
    column = np.where(group < 0, members.shape[0], group).astype(np.uint32)
    return assemble(graph, _sum_groups, bounds, *arrays(members)[:2], column)


@kernel
def _find_heaviest(
    peaks: Array, partners: Array, indptr: Array, indices: Array, data: Array, ground: Array,
    diagonal: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """Find each row's heaviest edge, and its other end.

    That of a row which the ground holds is infinite, and to -1.
    """
    for i in range(start, stop):
        peak, partner = 0.0, -1
        for entry in range(indptr[i], indptr[i + 1]):
            is_heavier = data[entry] > peak
            peak, partner = max(peak, data[entry]), indices[entry] if is_heavier else partner
        is_held = 2 * ground[i] >= diagonal[i]
        peaks[i], partners[i] = (np.inf, -1) if is_held else (peak, partner)


@kernel
def _list_strong(
    lengths: Array, columns: Array, indptr: Array, indices: Array, data: Array, peaks: Array,
    partners: Array, share: float, start: int, stop: int,
) -> int:  # fmt: skip
    """List and count these rows' strong edges. `columns` needs one place more than their edges."""
    count = 0
    for i in range(start, stop):
        # pyamg puts a row that is left over into the group of the first neighbour that it lists.
        peak, partner, first = peaks[i], partners[i], count
        columns[count] = partner
        count += partner >= 0 and peak > share * peaks[partner]
        for entry in range(indptr[i], indptr[i + 1]):
            j = columns[count] = indices[entry]
            count += (data[entry] > share * max(peak, peaks[j])) & (j != partner)
        lengths[i] = count - first
    return count


@kernel
def _follow(group: Array, partners: Array) -> None:
    """Put each row without a group into that of its partner.

    Without a strong edge, a row's partner has a much heavier one, so these walks are short.
    """
    for i in range(len(group)):
        j = i
        for _ in range(len(group)):
            if group[j] >= 0 or partners[j] < 0:
                break
            j = partners[j]
        group[i] = group[j]


@kernel
def _weigh_inside(
    out: Array, indptr: Array, indices: Array, data: Array, group: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        out[i] = 0.0
        for entry in range(indptr[i], indptr[i + 1]):
            out[i] += data[entry] * (group[indices[entry]] == group[i])


@kernel
def _sum_groups(
    lengths: Array, coarse_ground: Array, columns: Array, values: Array, sums: Array,
    last_seen: Array, indptr: Array, indices: Array, data: Array, ground: Array, firsts: Array,
    members: Array, group: Array, start: int, stop: int,
) -> int:  # fmt: skip
    """Write rows of the contracted graph. The last of `sums` is for the rows of no group."""
    count = 0
    for row in range(start, stop):
        first, leak = count, 0.0
        last_seen[row] = last_seen[-1] = row
        for member in range(firsts[row], firsts[row + 1]):
            i = members[member]
            leak += ground[i]
            for entry in range(indptr[i], indptr[i + 1]):
                column = group[indices[entry]]
                sums[column] += data[entry]
                columns[count] = column
                count += last_seen[column] != row
                last_seen[column] = row
        for at in range(first, count):
            values[at], sums[columns[at]] = sums[columns[at]], 0.0
        lengths[row], coarse_ground[row] = count - first, leak + sums[-1]
        sums[row] = sums[-1] = 0.0
    return count


def affinities(graph: GroundedGraph) -> sparse.csr_array:
    """Return each weight over the distance between its two rows in some smoothed random vectors.

    Smoothing levels a cluster long before it crosses to the next, so an edge between two
    clusters shows as long, whatever its weight.
    """
    coupling, near_null = graph.coupling(np.float32), ratio(np.ones(1), graph.factors)
    relative = (near_null[:, None] / (near_null.max() or 1.0)).astype(np.float32)
    vectors = new_block(len(near_null), USUAL_WIDTH, np.float32)
    np.random.default_rng(0).standard_normal(dtype=np.float32, out=vectors)
    vectors *= relative
    spare = like(vectors)
    for _ in range(_SWEEPS):
        product(spare, _DAMPING, coupling, vectors, 1 - _DAMPING, vectors)
        vectors, spare = spare, vectors
    # The bound keeps the squares of the distances within float32.
    vectors /= np.maximum(relative, 1e-15)
    del spare
    data = np.empty(graph.weights.nnz)
    over_rows(_divide_by_distance, len(vectors), data, *arrays(graph.weights), vectors)
    return with_entries(graph.weights, data)


@kernel
def _divide_by_distance(
    out: Array, indptr: Array, indices: Array, data: Array, points: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        own = points[i]
        for entry in range(indptr[i], indptr[i + 1]):
            square, other = np.float32(1e-12), points[indices[entry]]
            for axis in range(len(own)):
                square += (own[axis] - other[axis]) ** 2
            out[entry] = data[entry] / np.sqrt(square)


def nested_groups(graph: GroundedGraph) -> Iterator[Array]:
    """Yield each row's group, on ever coarser levels until none can join another.

    The rows come first.

    A group that joins no other, as an island, stays a group, and is numbered after the others.
    """
    yield (groups := np.arange(len(graph)))
    while (group := aggregate(graph)).max(initial=-1) >= 0:
        is_done = group < 0
        group[is_done] = group.max() + 1 + np.arange(is_done.sum())
        graph = contract(graph, group)
        yield (groups := group[groups])


def cluster_order(weights: sparse.csr_array) -> Array:
    """Sort the rows by their groups on every level, the coarsest first."""
    order = np.lexsort(list(nested_groups(GroundedGraph(weights, np.zeros(weights.shape[0])))))
    lengths = np.diff(weights.indptr)[order]
    return order[np.lexsort((lengths, np.arange(len(order)) // _RUN))].astype(np.int32)
