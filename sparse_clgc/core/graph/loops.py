"""The compiled loops that build and walk graphs."""

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import kernel
from ..solver.lanes import prefetch_entry


@kernel
def squared_distance(x: Array, i: int, y: Array, j: int) -> float:
    """Return the squared distance from row i of x to row j of y."""
    total = x.dtype.type(0)
    for feature in range(x.shape[1]):
        difference = x[i, feature] - y[j, feature]
        total += difference * difference
    return total


@kernel
def insert_sorted(indices: Array, distances: Array, row: int, index: int, distance: float) -> None:
    """Put a candidate into a row's ascending list, dropping the last. Ties keep their order."""
    place = indices.shape[1] - 1
    while place > 0 and distances[row, place - 1] > distance:
        indices[row, place] = indices[row, place - 1]
        distances[row, place] = distances[row, place - 1]
        place -= 1
    indices[row, place], distances[row, place] = index, distance


@kernel
def keep_nearest(
    indices: Array, distances: Array, tile: Array, shift: Array, first: int, start: int, stop: int
) -> None:
    """Offer each row the points first, first + 1, ... at distances tile[row] + shift."""
    for row in range(start, stop):
        worst = distances[row, -1]
        for column in range(tile.shape[1]):
            distance = tile[row, column] + shift[column]
            if distance < worst:
                insert_sorted(indices, distances, row, first + column, distance)
                worst = distances[row, -1]


@kernel
def measure_pairs(
    out: Array, queries: Array, points: Array, candidates: Array, start: int, stop: int
) -> None:
    """Write the squared distance from each query to each of its candidates; -1 is no candidate."""
    for row in range(start, stop):
        for slot in range(candidates.shape[1]):
            other = candidates[row, slot]
            out[row, slot] = squared_distance(queries, row, points, other) if other >= 0 else np.inf


@kernel
def select_nearest(
    indices: Array, distances: Array, candidates: Array, lengths: Array, skip: Array,
    start: int, stop: int,
) -> None:  # fmt: skip
    """Keep each row's nearest candidates but `skip[row]`. Ties go to the lower index.

    Lengths are compared in float32, so that rescaling the data does not break a tie.
    """
    last = indices.shape[1] - 1
    for row in range(start, stop):
        for slot in range(candidates.shape[1]):
            other, length = candidates[row, slot], lengths[row, slot]
            if other < 0 or other == skip[row] or not length < np.inf:
                continue
            key, place = (np.float32(length), other), last + 1
            while place > 0 and key < (
                np.float32(distances[row, place - 1]),
                indices[row, place - 1],
            ):
                if place <= last:
                    indices[row, place] = indices[row, place - 1]
                    distances[row, place] = distances[row, place - 1]
                place -= 1
            if place <= last:
                indices[row, place], distances[row, place] = other, length


@kernel
def hash_rows(out: Array, words: Array, salts: Array, start: int, stop: int) -> None:
    """Write a 64-bit hash of each row of `words`."""
    for row in range(start, stop):
        total = np.uint64(0)
        for column in range(words.shape[1]):
            mixed = np.uint64(words[row, column]) * salts[column]
            total += (mixed ^ (mixed >> np.uint64(29))) * salts[column]
        out[row] = total


@kernel
def match_mirrors(
    is_one_way: Array, indptr: Array, indices: Array, data: Array, start: int, stop: int
) -> None:
    """Mark each entry (i, j) that has no (j, i), and give the others the larger of the two."""
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            other, mirror = indices[entry], 0.0
            for back in range(indptr[other], indptr[other + 1]):
                mirror += data[back] if indices[back] == row else 0.0
            is_one_way[entry] = mirror == 0
            data[entry] = mirror if mirror > data[entry] else data[entry]


@kernel
def add_mirrors(
    ends: Array, columns: Array, values: Array, is_one_way: Array,
    indptr: Array, indices: Array, data: Array,
) -> None:  # fmt: skip
    """Write a CSR matrix of the entries, and of the marked ones' mirrors.

    `ends` starts as zeros.
    """
    for entry in range(len(indices)):
        ends[indices[entry]] += is_one_way[entry]
    total = 0
    for row in range(len(ends)):
        ends[row], total = total, total + ends[row] + indptr[row + 1] - indptr[row]
    for row in range(len(ends)):
        for entry in range(indptr[row], indptr[row + 1]):
            other = indices[entry]
            columns[ends[row]], values[ends[row]] = other, data[entry]
            ends[row] += 1
            if is_one_way[entry]:
                columns[ends[other]], values[ends[other]] = row, data[entry]
                ends[other] += 1


@kernel
def _flood(indptr: Array, indices: Array, hops: Array, queue: Array, head: int, tail: int) -> int:
    """Search breadth first from queue[head:tail] through rows whose hops are -1.

    Returns the new tail.
    """
    while head < tail:
        row = queue[head]
        head += 1
        for entry in range(indptr[row], indptr[row + 1]):
            other = indices[entry]
            if hops[other] < 0:
                hops[other], queue[tail] = hops[row] + 1, other
                tail += 1
    return tail


@kernel
def count_hops(indptr: Array, indices: Array, sources: Array) -> Array:
    """Count the edges on the shortest path from each row to any source, or -1."""
    hops, queue = np.full(len(indptr) - 1, -1, np.int32), np.empty(len(indptr) - 1, np.int32)
    for place in range(len(sources)):
        queue[place], hops[sources[place]] = sources[place], 0
    _flood(indptr, indices, hops, queue, np.intp(0), len(sources))
    return hops


@kernel
def shorten_hops(indptr: Array, indices: Array, hops: Array, seeds: Array) -> None:
    """Pass on the hops of `seeds`, which are in rising order. Columns past the rows are ignored."""
    queue, starts = np.empty(len(hops), np.intp), hops[seeds]
    head = tail = taken = 0
    while head < tail or taken < len(seeds):
        if head == tail or (taken < len(seeds) and starts[taken] <= hops[queue[head]]):
            row, taken = seeds[taken], taken + 1
        else:
            row, head = queue[head], head + 1
        for entry in range(indptr[row], indptr[row + 1]):
            other = indices[entry]
            if other < len(hops) and hops[other] > hops[row] + 1:
                hops[other], queue[tail] = hops[row] + 1, other
                tail += 1


@kernel
def breadth_first_order(indptr: Array, indices: Array) -> Array:
    """Order the rows as Cuthill-McKee does, without its sorting, which makes no product faster."""
    hops, queue = np.full(len(indptr) - 1, -1, np.int32), np.empty(len(indptr) - 1, np.int32)
    tail = np.intp(0)
    for row in range(len(hops)):
        if hops[row] < 0:
            queue[tail], hops[row] = row, 0
            tail = _flood(indptr, indices, hops, queue, tail, tail + 1)
    return queue


@kernel
def permute_rows(points: Array, order: Array) -> None:
    """points[:] = points[order], without a second copy."""
    done = np.zeros(len(order), np.bool_)
    for row in range(len(order)):
        done[row], place = True, row
        while not done[order[place]]:
            here, there = points[place], points[order[place]]
            for feature in range(0, len(here), 16):  # the row after next is far away in memory
                prefetch_entry(points, order[order[place]], feature)
            for feature in range(len(here)):
                here[feature], there[feature] = there[feature], here[feature]
            place = order[place]
            done[place] = True


@kernel
def walk_to_nearest(
    indices: Array, squared: Array, queries: Array, points: Array, entries: Array,
    graph: tuple[Array, Array], order: Array, rank: Array, start: int, stop: int,
) -> None:  # fmt: skip
    """Search the graph best first.

    From its entry points, each query expands its list until that is stable.
    """
    indptr, neighbors = graph
    # A cache of the rows that are measured. It may forget one, and so need not be as long as all.
    seen = np.empty(4096, np.int32)
    for row in range(start, stop):
        seen[:] = -1
        listed = indices[row]
        for entry in entries[row]:
            if entry >= 0:
                insert_sorted(
                    indices, squared, row, entry, squared_distance(queries, row, points, entry)
                )
        place = 0
        while place < len(listed) and listed[place] != -1:
            node = listed[place]
            if node < 0:
                place += 1
                continue
            listed[place], place = -2 - node, 0  # marks it as expanded
            for edge in range(indptr[rank[node]], indptr[rank[node] + 1]):
                other = order[neighbors[edge]]
                if seen[other & 4095] == other:
                    continue
                seen[other & 4095] = other
                distance = squared_distance(queries, row, points, other)
                if distance < squared[row, -1]:
                    is_listed = False
                    for slot in range(len(listed)):
                        is_listed |= (listed[slot] == other) | (listed[slot] == -2 - other)
                    if not is_listed:
                        insert_sorted(indices, squared, row, other, distance)
        for slot in range(len(listed)):
            listed[slot] = -2 - listed[slot]


@kernel
def offer_back(indices: Array, distances: Array, listed: Array, lengths: Array, first: int) -> None:
    """Offer row first + i to the list of each row that `listed[i]` names."""
    for row in range(len(listed)):
        for slot in range(listed.shape[1]):
            other = listed[row, slot]
            if other >= 0 and lengths[row, slot] < distances[other, -1]:
                insert_sorted(indices, distances, other, first + row, lengths[row, slot])
