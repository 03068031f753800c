"""The few rows from which a decision learns what it then applies to all.

Rows are drawn by their keys, so every engine draws the same ones.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime.arrays import Array
from .table import Part, Rows


@dataclass(frozen=True)
class Sampling:
    n_rows: int = 12_000  # class shares to within half a point
    rows_a_class: int = 20
    n_edges: int = 3000  # a cut of 1% to within a fifth
    # A pass over all rows compares each with every label that is drawn.
    most_labels: int = 3000
    fewest_labels: int = 500
    comparisons: float = 3e8

    def rows(self, table: Rows, n_rows: int, n_reached: int, n_classes: int) -> Part:
        """At random, with enough reached rows however few those are."""
        wanted = max(self.n_rows, self.rows_a_class * n_classes)
        return Part.joined(table.read(partial(_drawn, wanted / n_rows, wanted / n_reached)))

    def edges(self, sample: Part) -> Array:
        """The places in `sample` of the rows that each bring one of their edges."""
        reached = np.flatnonzero(sample.reached)
        return reached[:: 1 + len(reached) // self.n_edges]

    def n_labels(self, n_rows: int) -> int:
        return int(np.clip(self.comparisons / n_rows, self.fewest_labels, self.most_labels))

    def labels(self, labels: Labels, factors: Array) -> Labels:
        """Each class's labels, thinned by its factor and to the limit, but never under two."""
        codes = labels.codes
        counts = np.bincount(codes, minlength=len(factors)) * factors
        most = self.n_labels(labels.n_rows)
        quota = np.maximum(counts * min(1.0, most / counts.sum()), 1 if len(counts) > most else 2)
        return labels.only(rank_in_class(codes, uniform(labels.rows)) < quota[codes])


def rank_in_class(codes: Array, priority: Array) -> Array:
    order = np.lexsort((priority, codes))
    rank = np.empty(len(codes), int)
    rank[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return rank


def fetch(table: Rows, keys: Array) -> Part:
    """The rows that have these keys, each once, in order."""
    return Part.joined(table.read(partial(_among, np.unique(keys))))


def draw_partners(weights: sparse.csr_array, keys: Array, column_keys: Array) -> Array:
    """One step of a random walk from each row of `weights`. A row with no edges stays."""
    edges = weights.tocoo()
    ends = column_keys[edges.col]
    # The first of exponential clocks to ring is each one in proportion to its rate.
    clocks = -np.log1p(-uniform(keys[edges.row].astype(np.int64) << 32 | ends)) / edges.data
    order = np.lexsort((clocks, edges.row))
    rows, first = np.unique(edges.row[order], return_index=True)
    partners = keys.copy()
    partners[rows] = ends[order[first]]
    return partners


def uniform(keys: Array) -> Array:
    """A number in [0, 1) for each key, by the finaliser of SplitMix64 (Steele et al., 2014)."""
    mixed = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (mixed >> np.uint64(11)) * 2.0**-53


def _drawn(rate: float, rate_if_reached: float, part: Part) -> Part:
    return _taken(part, uniform(part.keys) < np.where(part.reached, rate_if_reached, rate))


def _among(keys: Array, part: Part) -> Part:
    """`keys` are sorted."""
    places = np.searchsorted(keys, part.keys).clip(max=len(keys) - 1)
    return _taken(part, keys[places] == part.keys)


def _taken(part: Part, is_wanted: Array) -> Part:
    """Without the scores, which are as large as U and which no stage reads."""
    return replace(part, scores=part.scores[:, :0])[np.flatnonzero(is_wanted)]
