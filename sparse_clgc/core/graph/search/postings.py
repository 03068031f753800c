"""An inverted index of sparse rows, whose lists can be read in part."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ...runtime.arrays import Array, squared_norms
from ...runtime.jit import kernel
from ...runtime.threads import over_rows, over_sparse_rows, row_slices
from ...solver.lanes import prefetch_entry
from ..neighbors import Lists, empty_lists, select_nearest
from ..space import Space

# A part of the lists gives only a part of each product, so more rows than k are measured in full.
LEAST_SPARE = 20
_CANDIDATES_AT_ONCE = 1 << 24
# A product that changes no distance, and marks a row as met.
_MET = 1e-30
# The postings in a cache line, and how many of each list are asked for in advance.
_LINE, _FETCHED = 16, 64

Csr = tuple[Array, Array, Array]  # indptr, indices and data


@dataclass(frozen=True)
class Postings:
    """For each column, the points that have it, with those in which it weighs most first."""

    points: sparse.csr_array
    columns: Csr
    squared_norms: Array
    by_length: Array  # the points, shortest first

    @classmethod
    def build(cls, points: sparse.csr_array) -> "Postings":
        columns, norms = _parts(points.tocsc()), squared_norms(points)
        over_sparse_rows(_sort_columns, columns[0], columns, np.sqrt(norms))
        return cls(points, columns, norms, np.argsort(norms, kind="stable"))

    @property
    def used_columns(self) -> Array:
        """The columns that some point has."""
        return np.flatnonzero(np.diff(self.columns[0]))

    def nearest(
        self,
        space: Space,
        queries: sparse.csr_array,
        k: int,
        depth: float,
        skip: Array | None,
        spare: int = LEAST_SPARE,
    ) -> tuple[Lists, float]:
        """Return the k nearest points to each query but `skip[query]`, and the mean postings read.

        A query reads at most `depth` postings, which its columns share by their squared values.
        It then measures the best k + `spare` points in full. With an infinite depth, the search
        is exact.
        """
        n_queries, n_read = queries.shape[0], 0
        starts, columns, values = _parts(queries)
        indices, distances = empty_lists(n_queries, k, np.float32)
        for rows in row_slices(n_queries, k + spare, _CANDIDATES_AT_ONCE):
            asked = starts[rows.start : rows.stop + 1], columns, values
            candidates, squared, count = self._candidates(asked, k, depth, spare)
            indices[rows], distances[rows] = select_nearest(
                candidates,
                space.neighbor_distances(squared),
                k,
                skip if skip is None else skip[rows],
            )
            n_read += count
        return (indices, distances), n_read / max(n_queries, 1)

    def _candidates(self, asked: Csr, k: int, depth: float, spare: int) -> tuple[Array, Array, int]:
        """Return each query's candidates, their squared distances, and all the postings read."""
        n_queries = len(asked[0]) - 1
        found = empty_lists(n_queries, k + spare, np.float32)
        # Of the points that share no column with a query, the shortest are the nearest.
        index = self.columns, self.by_length[: k + 1]

        def choose(start: int, stop: int) -> int:
            # A point's product with the query lies beside its squared norm, in one cache line.
            # NumPy allocates them, since it asks for huge pages and numba does not.
            tally = np.empty((len(self.squared_norms), 2), np.float32)
            tally[:, 0], tally[:, 1] = 0.0, self.squared_norms
            return int(_choose(*found, tally, *index, asked, float(depth), start, stop))

        n_read = over_rows(choose, n_queries, grain=32)
        points, width = _parts(self.points), self.points.shape[1]
        over_rows(_measure, n_queries, *found, points, asked, width, grain=256)
        return *found, sum(n_read)


def _parts(matrix: sparse.csr_array | sparse.csc_array) -> Csr:
    """Return the arrays of a compressed matrix, in the types for which the kernels are compiled."""
    return (
        matrix.indptr.astype(np.int64, copy=False),
        matrix.indices.astype(np.int32, copy=False).view(np.uint32),
        matrix.data.astype(np.float32, copy=False),
    )


@kernel
def _sort_columns(columns: Csr, lengths: Array, start: int, stop: int) -> None:
    """Sort each column by its share of each point's length, the greatest first."""
    indptr, rows, values = columns
    for column in range(start, stop):
        first, last = indptr[column], indptr[column + 1]
        if last - first < 2:
            continue
        own_rows, own_values = rows[first:last].copy(), values[first:last].copy()
        shares = np.empty(last - first, np.float32)
        for place in range(len(shares)):
            shares[place] = abs(own_values[place]) / max(lengths[own_rows[place]], _MET)
        for place, source in enumerate(_greatest_first(shares)):
            rows[first + place], values[first + place] = own_rows[source], own_values[source]


@kernel
def _greatest_first(shares: Array) -> Array:
    """Return the stable order of some float32 that are not negative, from the greatest down.

    Such numbers are ordered as their bits are, so a radix sort takes a byte at a time.
    """
    bits = shares.view(np.uint32)
    order, spare = np.empty(len(bits), np.uint32), np.empty(len(bits), np.uint32)
    for place in range(len(bits)):
        order[place] = place
    starts = np.empty(256, np.uint32)
    for shift in range(0, 32, 8):
        starts[:] = 0
        for word in bits:
            starts[(word >> shift) & 255] += 1
        total = 0
        for byte in range(255, -1, -1):
            starts[byte], total = total, total + starts[byte]
        for source in order:
            byte = (bits[source] >> shift) & 255
            spare[starts[byte]] = source
            starts[byte] += 1
        order, spare = spare, order
    return order


@kernel
def _choose(
    candidates: Array, keys: Array, tally: Array, columns: Csr, shortest: Array,
    queries: Csr, depth: float, start: int, stop: int,
) -> int:  # fmt: skip
    """List the points that are nearest to each query by the postings read. Returns their count."""
    indptr, rows, values = columns
    query_starts, query_columns, query_values = queries
    n_read = 0
    for query in range(start, stop):
        entries = range(query_starts[query], query_starts[query + 1])
        total = _MET
        for entry in entries:
            total += np.float64(query_values[entry]) ** 2
        spans = np.empty((len(entries), 2), np.uint64)
        for place, entry in enumerate(entries):
            first, last = indptr[query_columns[entry]], indptr[query_columns[entry] + 1]
            value = query_values[entry]
            allowed = min(depth, 1e30) * np.float64(value) ** 2 / total
            last = first + int(min(last - first, allowed + 1))
            spans[place, 0], spans[place, 1] = first, last
            n_read += last - first
            for posting in range(first, min(last, first + _FETCHED), _LINE):
                prefetch_entry(rows[:, None], posting, 0)
                prefetch_entry(values[:, None], posting, 0)
        for place, entry in enumerate(entries):
            value = query_values[entry]
            for posting in range(spans[place, 0], spans[place, 1]):
                tally[rows[posting], 0] += value * values[posting]
        for row in shortest:
            tally[row, 0] += _MET
            _offer(candidates, keys, query, tally, row)
        for place in range(len(spans)):
            for posting in range(spans[place, 0], spans[place, 1]):
                row = rows[posting]
                if tally[row, 1] - np.float32(2) * tally[row, 0] < keys[query, 0]:
                    _offer(candidates, keys, query, tally, row)
                tally[row, 0] = 0
    return n_read


@kernel
def _offer(candidates: Array, keys: Array, query: int, tally: Array, row: int) -> None:
    """Offer a point to a query's list once, and clear its product.

    The list is a heap with the greatest key first, since it may be hundreds long.
    """
    key = tally[row, 1] - np.float32(2) * tally[row, 0]
    if tally[row, 0] != 0 and key < keys[query, 0]:
        place, last = 0, keys.shape[1] - 1
        while 2 * place < last:
            child = 2 * place + 1
            child += keys[query, min(child + 1, last)] > keys[query, child]
            if keys[query, child] <= key:
                break
            candidates[query, place] = candidates[query, child]
            keys[query, place] = keys[query, child]
            place = child
        candidates[query, place], keys[query, place] = row, key
    tally[row, 0] = 0


@kernel
def _measure(
    candidates: Array, squared: Array, points: Csr, queries: Csr, width: int, start: int, stop: int
) -> None:
    """Write the squared distance from each query to each of its candidates."""
    indptr, columns, values = points
    query_starts, query_columns, query_values = queries
    dense = np.zeros(width, np.float32)
    for query in range(start, stop):
        total = 0.0
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_columns[entry]] = query_values[entry]
            total += np.float64(query_values[entry]) ** 2
        for row in candidates[query]:
            for posting in range(indptr[max(row, 0)], indptr[row + 1], _LINE):
                prefetch_entry(columns[:, None], posting, 0)
                prefetch_entry(values[:, None], posting, 0)
        for slot, row in enumerate(candidates[query]):
            if row < 0:
                continue
            steps, shared = 0.0, 0.0
            for posting in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
                own = np.float64(dense[columns[posting]])
                steps += (values[posting] - own) ** 2
                shared += own**2
            squared[query, slot] = steps + max(total - shared, 0.0)
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_columns[entry]] = 0
