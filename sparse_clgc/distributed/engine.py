"""The engine for a graph in shards: one `Part` a shard, and a round of tasks for each step."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..decision import smoothing
from ..decision.table import Part
from ..fitting.equation import Equation
from ..graph.laplacian import paper_factors
from ..labels import Labels
from ..linalg.blocks import column_batches, like, new_block
from ..runtime.messages import stage
from ..system import Array, Laplacian, Solution
from .cluster import Round
from .reach import reach
from .shards import Border, Shard, ShardedGraph
from .solver import ShardedSolver
from .steps import Inbox, Step

T = TypeVar("T")
Walk = tuple[sparse.csr_array, Border]


class ShardedEngine:
    """The client holds the labels, and the workers everything that has an entry for each row."""

    reached: Round
    parts: Round

    def __init__(self, graph: ShardedGraph, classes: Array) -> None:
        self.graph = graph
        keys, codes = map(np.concatenate, zip(*graph.shards.then(_labelled).notes))
        order = np.argsort(keys)
        self.labels = Labels.of_rows(classes, keys[order], codes[order], graph.n_rows)

    def count_hops(self) -> Array:
        self.reached, rows_by_hops = reach(self.graph)
        return rows_by_hops

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        settings, shards = equation.settings, self.graph.shards
        make_laplacian = partial(_laplacian, settings.laplacian, equation.eta)
        with stage("setup"):
            terms = shards.then(_terms, self.reached, equation=equation)
            sigmas = terms.then(_item, place=0)
            solver = ShardedSolver(
                self.graph, make_laplacian, sigmas, settings.tol, settings.max_iter
            )
        with stage("solve"):
            solved, solution = solver.solve(terms.then(_item, place=1), equation.n_columns)
            self.parts = shards.then(_part, self.reached, solved, equation=equation)
        return solution, "amg"

    def read(self, step: Callable[[Part], T]) -> list[T]:
        return _results(self.parts.then(_read, step=step))

    def write(self, step: Callable[[Part], T]) -> list[T]:
        self.parts = self.parts.then(_write, step=step)
        return _results(self.parts)

    def smooth(self, n_steps: int, pull: float) -> None:
        walks = self.graph.shards.then(_walk)
        batches = []
        for columns in column_batches(len(self.labels.classes)):
            now = start = walks.then(_columns, self.parts, columns=columns)
            for _ in range(n_steps):
                now = walks.then(_smooth, start, now, self.graph.exchange(now), pull=pull)
            batches.append(now)
        self.parts = self.parts.then(_with_values, *batches)


def _results(steps: Round) -> list[Any]:
    return [result for results in steps.notes for result in results]


def _labelled(shard: Shard) -> Step:
    known = shard.codes >= 0
    return Step(note=(shard.keys[known], shard.codes[known]))


def _laplacian(kind: str, eta: float, shard: Shard) -> Laplacian:
    factors = paper_factors(shard.degree, kind, eta)
    return Laplacian(shard.weights, *factors, np.arange(len(shard.ids)), eta)


def _terms(shard: Shard, reached: Array, equation: Equation) -> Step:
    laplacian = _laplacian(equation.settings.laplacian, equation.eta, shard)
    return Step(equation.terms(shard.keys, reached, laplacian))


def _item(items: tuple[Any, ...], place: int) -> Step:
    return Step(items[place])


def _part(shard: Shard, reached: Array, solved: tuple[Array, Array], equation: Equation) -> Step:
    values, noise = solved
    return Step(Part.of(shard.keys, *equation.split(values, shard.degree), noise, reached))


def _read(part: Part, step: Callable[[Part], Any]) -> Step:
    return Step(note=list(map(step, part.pieces())))


def _write(part: Part, step: Callable[[Part], Any]) -> Step:
    part = part.copy()
    return Step(part, note=list(map(step, part.pieces())))


def _walk(shard: Shard) -> Step:
    return Step((smoothing.random_walk(shard.weights, shard.degree), shard.border))


def _columns(walk: Walk, part: Part, columns: slice) -> Step:
    width = columns.stop - columns.start
    block = new_block(len(part), width, np.float32)
    block[:, :width] = part.values[:, columns]
    return Step(block, walk[1].mail(block))


def _smooth(walk: Walk, start: Array, now: Array, inbox: Inbox, pull: float) -> Step:
    matrix, border = walk
    out = like(now)
    smoothing.step(out, matrix, pull, border.extended(now, inbox), start)
    return Step(out, border.mail(out))


def _with_values(part: Part, *batches: Array) -> Step:
    values = np.hstack(batches)[:, : part.values.shape[1]].astype(np.float64)
    return Step(replace(part, values=values))
