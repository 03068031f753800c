"""Stages that average the votes over the graph."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime.arrays import Array, ratio
from ..solver import blocks
from .table import Part, Rows
from .votes import normalise


@dataclass(frozen=True)
class Smoothing:
    """A few steps of personalised PageRank, which outvote a row that its neighbours contradict."""

    n_steps: int = 6
    pull: float = 0.85  # the part of each step that comes from the neighbours
    light_steps: int = 3  # where the features count for more than the graph
    light_pull: float = 0.5

    def apply(self, table: Rows, feature_weight: float) -> None:
        if feature_weight > 0.5:
            table.smooth(self.light_steps, self.light_pull, 1)
        else:
            table.smooth(self.n_steps, self.pull, 1)


@dataclass(frozen=True)
class Sharpening:
    """Square the votes and spread them far along the strongest edges, as the MBO scheme does.

    Borders then settle where they cut the least. On a poor graph one class would take all, so
    this replaces `Smoothing` only where the features have been tried and the graph has won.
    """

    n_rounds: int = 2
    n_steps: int = 12
    pull: float = 0.98
    label_votes: float = 15.0  # a labelled row counts as this many

    def apply(self, table: Rows, labels: Labels, factors: Array) -> None:
        """`factors` are those of `LabelCap`."""
        for _ in range(self.n_rounds):
            table.write(partial(self._sharpen, labels, factors))
            table.smooth(self.n_steps, self.pull, 2)

    def _sharpen(self, labels: Labels, factors: Array, part: Part) -> None:
        votes = part.values
        np.square(votes, out=votes)
        normalise(votes)
        # Or the products would fall into float32's slow subnormal range.
        np.maximum(votes, 1e-20, out=votes)
        here, among_labels = labels.find(part.keys)
        if len(here):
            strength = self.label_votes * labels.relative_weights[among_labels, None]
            votes[here] += strength * factors * labels.shares[among_labels].toarray()


def random_walk(weights: sparse.csr_array, exponent: int) -> sparse.csr_array:
    """D⁻¹W in float32, for the weights raised to `exponent`."""
    ones = np.ones(weights.shape[1])
    degree = (weights @ ones.astype(weights.dtype)).astype(np.float64)
    walk = blocks.scaled(weights, ratio(np.ones(1), degree), ones, np.float32)
    if exponent == 1:
        return walk
    walk.data **= exponent
    np.maximum(walk.data, 1e-15, out=walk.data)
    return random_walk(walk, 1)


def step(out: Array, walk: sparse.csr_array, pull: float, now: Array, start: Array) -> None:
    blocks.product(out, pull, walk, now, 1 - pull, start)
