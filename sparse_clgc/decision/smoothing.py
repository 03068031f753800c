"""A few steps of personalised PageRank, which outvote a row that its neighbours contradict."""

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, ratio
from ..solver import blocks

N_STEPS = 3
# The part of a step that comes from the neighbours is the solve's weight in the pool, up to this.
MOST_PULL = 0.85


def random_walk(weights: sparse.csr_array) -> sparse.csr_array:
    """D⁻¹W in float32."""
    ones = np.ones(weights.shape[1])
    degree = (weights @ ones.astype(weights.dtype)).astype(np.float64)
    return blocks.scaled(weights, ratio(np.ones(1), degree), ones, np.float32)


def step(out: Array, walk: sparse.csr_array, pull: float, now: Array, start: Array) -> None:
    blocks.product(out, pull, walk, now, 1 - pull, start)
