"""Average the votes over the graph."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..linalg import blocks
from ..system import Array


@dataclass(frozen=True)
class Smoothing:
    """A few steps of personalised PageRank, which outvotes a row that its neighbours contradict."""

    n_steps: int = 6
    pull: float = 0.85  # the part of each step that comes from the neighbours


def random_walk(weights: sparse.csr_array, degree: Array) -> sparse.csr_array:
    """D⁻¹W in float32."""
    inverse = blocks.ratio(np.ones(1), degree)
    return blocks.scaled(weights, inverse, np.ones(weights.shape[1]), np.float32)


def step(out: Array, walk: sparse.csr_array, pull: float, now: Array, start: Array) -> None:
    blocks.product(out, pull, walk, now, 1 - pull, start)
