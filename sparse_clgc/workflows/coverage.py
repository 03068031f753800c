"""Rows that stand for the most other rows, by greedy facility location."""

import heapq

import numpy as np

from ..runtime.threads import row_slices
from ..system import Array

# Similarity is exp((cosine - 1) / this).
_SOFTNESS = 0.3
_STEP = 500


def best_cover(candidates: Array, chosen: Array, demand: Array, count: int) -> Array:
    """The places of `count` candidates, which are unit vectors like the `chosen` ones.

    The first len(demand) candidates are also the rows to be covered, each as far as its demand.
    """

    def similarity(points: Array) -> Array:
        return np.exp((points @ candidates[: len(demand)].T - 1) / _SOFTNESS)

    covered = np.zeros(len(demand), np.float32)
    for rows in row_slices(len(chosen), 1, _STEP):
        covered = np.maximum(covered, similarity(chosen[rows]).max(axis=0))
    demand = demand.astype(np.float32)

    def gains(rows: slice) -> Array:
        return np.maximum(similarity(candidates[rows]) - covered, 0) @ demand

    first = np.concatenate([gains(rows) for rows in row_slices(len(candidates), 1, _STEP)])
    queue = sorted(zip((-first).tolist(), range(len(candidates))))
    picks: list[int] = []
    # Gains only fall, so a row whose fresh gain still leads the queue is the best (Minoux, 1978).
    while len(picks) < count:
        _, place = heapq.heappop(queue)
        gain = float(gains(slice(place, place + 1))[0])
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, place))
        else:
            picks.append(place)
            covered = np.maximum(covered, similarity(candidates[place]))
    return np.array(picks, np.intp)
