"""The rows that a decision works on, in parts, so that the rules need not know where they are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np
from scipy import sparse

from ..graph.graph import Graph
from ..labels import Labels
from ..runtime.threads import over_rows, row_slices
from ..solvers import blocks
from ..system import Array

T = TypeVar("T")

SAMPLE = 12_000
# Each smoothing step takes this much from the neighbours, and the rest from the row's own start.
SMOOTHING_STEPS, SMOOTHING_PULL = 6, 0.85


@dataclass(frozen=True)
class Part:
    """Some rows. The steps of a decision write into these arrays."""

    values: Array  # U at first, and the probabilities in the end
    scores: Array | None  # the method's F up to a constant a row, if the rule reads it
    noise: Array  # the solver's error in `values`
    profile: Array  # how a load spread over all rows would show in `values`
    reached: Array
    known: Array  # positions of the labelled rows
    shares: sparse.csr_array  # and their labels
    sampled: Array  # positions of the rows that stand for the rest
    strength: Array  # the influence of all labels together
    confidence: Array
    undecided: Array

    @classmethod
    def of(
        cls, labels: Labels, reached: Array, values: Array, noise: Array, profile: Array,
        scores: Array | None, rate: float, seed: int = 0,
    ) -> "Part":  # fmt: skip
        """Rows before any step, with a share `rate` of the reached ones in the sample."""
        n_rows = len(values)
        drawn = np.random.default_rng(seed).random(n_rows, np.float32) < rate
        return cls(
            values, scores, noise, profile, reached, labels.rows, labels.shares,
            np.flatnonzero(reached & drawn), np.zeros(n_rows), np.zeros(n_rows),
            np.zeros(n_rows, bool),
        )  # fmt: skip

    def copy(self) -> "Part":
        """A part on which a step leaves this one unchanged."""
        written = ("values", "noise", "strength", "confidence", "undecided")
        return replace(self, **{name: getattr(self, name).copy() for name in written})

    def pieces(self) -> Iterator["Part"]:
        """Views of a few rows each, so that a step's temporaries stay small."""
        for rows in row_slices(*self.values.shape):
            known, sampled = (
                slice(*np.searchsorted(places, [rows.start, rows.stop]))
                for places in (self.known, self.sampled)
            )
            yield Part(
                self.values[rows], None if self.scores is None else self.scores[rows],
                self.noise[rows], self.profile[rows], self.reached[rows],
                self.known[known] - rows.start, self.shares[known],
                self.sampled[sampled] - rows.start, self.strength[rows], self.confidence[rows],
                self.undecided[rows],
            )  # fmt: skip

    def keep_labels(self) -> None:
        if len(self.known):
            self.values[self.known] = self.shares.toarray()


class Table(Protocol):
    def each(self, step: Callable[[Part], T]) -> list[T]:
        """Run `step` on every part."""

    def smooth(self) -> None:
        """Average `values` over the graph, by `smoothing_step`."""


def sample_rate(n_reached: int, n_classes: int) -> float:
    return min(1.0, max(SAMPLE, 20 * n_classes) / max(1, n_reached))


def smoothing_step(
    out: Array, walk: sparse.csr_array, now: Array, start: Array, known: Array
) -> None:
    blocks.product(out, SMOOTHING_PULL, walk, now, 1 - SMOOTHING_PULL, start)
    out[known] = start[known]


def random_walk(weights: sparse.csr_array, degree: Array) -> sparse.csr_array:
    """D⁻¹W in float32."""
    inverse = blocks.ratio(np.ones(1), degree)
    return blocks.scaled(weights, inverse, np.ones(weights.shape[1]), np.float32)


class LocalTable:
    """Rows in this process's memory. `values` is overwritten."""

    def __init__(
        self, graph: Graph, labels: Labels, reached: Array, values: Array, noise: Array,
        profile: Array, scores: Array | None,
    ) -> None:  # fmt: skip
        self.graph, self.known, self.values = graph, labels.rows, values
        rate = sample_rate(int(reached.sum()), values.shape[1])
        whole = Part.of(labels, reached, values, noise, profile, scores, rate)
        self.parts, self.confidence = list(whole.pieces()), whole.confidence

    def each(self, step: Callable[[Part], T]) -> list[T]:
        groups = over_rows(lambda a, b: list(map(step, self.parts[a:b])), len(self.parts), grain=1)
        return [result for group in groups for result in group]

    def smooth(self) -> None:
        graph, ones = self.graph, np.ones(self.graph.n_rows)
        walk, known = random_walk(graph._weights, graph._degree), graph._rank[self.known]
        for columns in blocks.column_batches(self.values.shape[1]):
            now = start = blocks.gather(self.values, columns, graph._rank, ones, np.float32)
            buffers = blocks.like(start), blocks.like(start)
            for step in range(SMOOTHING_STEPS):
                smoothing_step(buffers[step % 2], walk, now, start, known)
                now = buffers[step % 2]
            blocks.scatter(self.values, columns, graph._order, ones, now)
