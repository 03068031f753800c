"""The decision's `Table`, with one `Part` a shard."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..decision.table import SMOOTHING_STEPS, Part, random_walk, smoothing_step
from ..solvers.blocks import column_batches, like, new_block
from ..system import Array
from .cluster import Round
from .shards import Border, Shard, ShardedGraph
from .steps import Inbox, Step

T = TypeVar("T")
Walk = tuple[sparse.csr_array, Border, Array]


class ShardedTable:
    def __init__(self, graph: ShardedGraph, parts: Round, n_classes: int) -> None:
        self.graph, self.parts, self.n_classes = graph, parts, n_classes

    def each(self, step: Callable[[Part], T]) -> list[T]:
        self.parts = self.parts.then(_apply, step=step)
        return [result for results in self.parts.notes for result in results]

    def smooth(self) -> None:
        walks, batches = self.graph.shards.then(_walk), []
        for columns in column_batches(self.n_classes):
            now = start = walks.then(_columns, self.parts, columns=columns)
            for _ in range(SMOOTHING_STEPS):
                now = walks.then(_smooth, start, now, self.graph.exchange(now))
            batches.append(now)
        self.parts = self.parts.then(_with_values, *batches)


def _apply(part: Part, step: Callable[[Part], Any]) -> Step:
    part = part.copy()
    return Step(part, note=list(map(step, part.pieces())))


def _walk(shard: Shard) -> Step:
    walk = random_walk(shard.weights, shard.degree)
    return Step((walk, shard.border, np.flatnonzero(shard.codes >= 0)))


def _columns(walk: Walk, part: Part, columns: slice) -> Step:
    width = columns.stop - columns.start
    block = new_block(len(part.values), width, np.float32)
    block[:, :width] = part.values[:, columns]
    return Step(block, walk[1].mail(block))


def _smooth(walk: Walk, start: Array, now: Array, inbox: Inbox) -> Step:
    (matrix, border, known), out = walk, like(now)
    smoothing_step(out, matrix, border.extended(now, inbox), start, known)
    return Step(out, border.mail(out))


def _with_values(part: Part, *batches: Array) -> Step:
    values = np.hstack(batches)[:, : part.values.shape[1]].astype(np.float64)
    return Step(replace(part, values=values))
