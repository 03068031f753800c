"""Exact elimination of rows of low degree, as in LAMG (Livne and Brandt 2012).

It solves paths and trees outright, and takes most of a road map or the fringe of a web graph.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Array, ratio
from ..runtime.jit import kernel
from .blocks import arrays, lanes_for, new_block
from .grounded import GroundedGraph, assemble
from .lanes import load, store

# The neighbours of an eliminated row become a clique. Beyond 4, that adds too many edges.
_MOST_NEIGHBORS = 4
# A round copies the graph, which is not repaid if it takes a smaller share of the rows.
_LEAST_SHARE = 0.1


@dataclass(frozen=True)
class Elimination:
    """A partial Cholesky factor. What it leaves is the *core*; both have a unit diagonal."""

    rounds: list[tuple[Array, ...]]  # the rows, 1 / their pivots, and their multipliers as CSR
    core: Array
    scale: Array  # from the core's unknowns to the whole's

    def reduce(self, block: Array) -> Array:
        """Return the core's right-hand side. `block` changes into what `substitute` needs."""
        lanes, reduced = lanes_for(block), new_block(len(self.core), block.shape[1], block.dtype)
        for rows, _, *multipliers in self.rounds:
            _forward(block, rows, *multipliers, lanes)
        _take_core(reduced, block, self.core, self.scale, lanes)
        return reduced

    def restrict(self, x: Array) -> Array:
        """Return the core's part of a solution."""
        return x[self.core] * ratio(np.ones(1), self.scale)[:, None]

    def substitute(self, block: Array, solved: Array) -> Array:
        """Work out the whole solution from the core's, in `block`."""
        lanes = lanes_for(block)
        _put_core(block, solved, self.core, self.scale, lanes)
        for factor in reversed(self.rounds):
            _backward(block, *factor, lanes)
        return block


def eliminate(graph: GroundedGraph, smallest: int) -> tuple[Elimination | None, GroundedGraph]:
    """Take out independent sets of rows while that pays, and return the core's graph too."""
    core, factors = np.arange(len(graph), dtype=np.uint32), graph.factors
    rounds: list[tuple[Array, ...]] = []
    while len(graph) > smallest:
        weights, ground = arrays(graph.weights), graph.ground
        place = np.zeros(len(graph), np.int32)
        count = _choose(place, *weights[:2], ground)
        if count < _LEAST_SHARE * len(graph):
            break
        n_kept = len(graph) - count
        kept, bounds = np.empty(n_kept, np.uint32), np.zeros(n_kept + 1, int)
        most = _MOST_NEIGHBORS * count
        factor = np.empty(count, np.uint32), np.empty(count), np.zeros(count + 1, np.uint32)
        multipliers, shares = (np.empty(most, np.uint32), np.empty(most)), np.empty(len(graph))
        _factor(*factor, *multipliers, shares, kept, bounds, place, *weights, ground, core, factors)
        rounds.append(factor + multipliers)
        graph, core = assemble(graph, _schur, bounds, kept, place, shares), core[kept]
    if not rounds:
        return None, graph
    return Elimination(rounds, core, ratio(graph.factors, factors[core])), graph


@kernel
def _choose(place: Array, indptr: Array, indices: Array, ground: Array) -> int:
    """Mark with -1 rows of which no two are neighbours, the lowest degrees first, and count them.

    Each other row gets the sum of its marked neighbours' degrees: it gains fewer entries.
    """
    count = 0
    for most in (2, _MOST_NEIGHBORS):
        for i in range(len(place)):
            degree = indptr[i + 1] - indptr[i]
            if degree <= most and place[i] == 0 and ground[i] < np.inf:
                place[i] = -1
                count += 1
                for entry in range(indptr[i], indptr[i + 1]):
                    place[indices[entry]] += degree
    return count


@kernel
def _factor(
    rows: Array, inverse_pivots: Array, starts: Array, columns: Array, multipliers: Array,
    shares: Array, kept: Array, bounds: Array, place: Array, indptr: Array, indices: Array,
    data: Array, ground: Array, names: Array, factors: Array,
) -> None:  # fmt: skip
    """List the chosen rows' part of the factor, under their `names` in the whole.

    Their `shares` are 1 / diagonal. The other rows are `kept`, and get their `place` there.
    """
    n_chosen = n_kept = count = 0
    for i in range(len(place)):
        if place[i] >= 0:
            bounds[n_kept + 1] = bounds[n_kept] + place[i] + indptr[i + 1] - indptr[i]
            kept[n_kept], place[i] = i, n_kept
            n_kept += 1
            continue
        diagonal = ground[i]
        for entry in range(indptr[i], indptr[i + 1]):
            diagonal += data[entry]
        shares[i], own = 1 / diagonal, 1 / factors[names[i]]
        for entry in range(indptr[i], indptr[i + 1]):
            columns[count] = names[indices[entry]]
            multipliers[count] = data[entry] * shares[i] * (factors[columns[count]] * own)
            count += 1
        rows[n_chosen], inverse_pivots[n_chosen] = names[i], own * shares[i] * own
        n_chosen += 1
        starts[n_chosen] = count


@kernel
def _schur(
    lengths: Array, coarse_ground: Array, columns: Array, values: Array, sums: Array,
    last_seen: Array, indptr: Array, indices: Array, data: Array, ground: Array, kept: Array,
    place: Array, shares: Array, start: int, stop: int,
) -> int:  # fmt: skip
    """Write rows of the Schur complement.

    An edge to an eliminated row is shared out among that row's own edges.
    """
    count = 0
    for row in range(start, stop):
        i, first, last_seen[row] = kept[row], count, row
        leak = ground[i]
        for entry in range(indptr[i], indptr[i + 1]):
            j = indices[entry]
            part, begin, end = 1.0, np.int64(entry), np.int64(entry) + 1
            if place[j] < 0:
                part, begin, end = data[entry] * shares[j], indptr[j], indptr[j + 1]
                leak += part * ground[j]
            for onward in range(np.uint64(begin), np.uint64(end)):
                column = np.uint32(place[indices[onward]])
                sums[column] += part * data[onward]
                columns[count] = column
                count += last_seen[column] != row
                last_seen[column] = row
        for at in range(first, count):
            values[at], sums[columns[at]] = sums[columns[at]], 0.0
        lengths[row], coarse_ground[row], sums[row] = count - first, leak, 0.0
    return count


@kernel
def _forward(
    block: Array, rows: Array, indptr: Array, indices: Array, data: Array, lanes: Any
) -> None:
    for at in range(len(rows)):
        own = load(block, rows[at], lanes)
        for entry in range(indptr[at], indptr[at + 1]):
            store(block, indices[entry], load(block, indices[entry], lanes) + data[entry] * own)


@kernel
def _backward(
    block: Array, rows: Array, inverse_pivots: Array, indptr: Array, indices: Array, data: Array,
    lanes: Any,
) -> None:  # fmt: skip
    for at in range(len(rows)):
        total = inverse_pivots[at] * load(block, rows[at], lanes)
        for entry in range(indptr[at], indptr[at + 1]):
            total += data[entry] * load(block, indices[entry], lanes)
        store(block, rows[at], total)


@kernel
def _take_core(out: Array, block: Array, core: Array, scale: Array, lanes: Any) -> None:
    for at in range(len(core)):
        store(out, at, scale[at] * load(block, core[at], lanes))


@kernel
def _put_core(block: Array, solved: Array, core: Array, scale: Array, lanes: Any) -> None:
    for at in range(len(core)):
        store(block, core[at], scale[at] * load(solved, at, lanes))
