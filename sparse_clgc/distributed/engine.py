"""The engine for a graph in shards: one `RowBlock` a shard, and a round of tasks for each step."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from ..core.graph.weighted import paper_factors
from ..core.runtime.arrays import Array, scramble
from ..core.runtime.progress import stage
from ..core.solver.system import Laplacian, Solution
from ..inputs.labels import Labels
from ..model.classes import Equation
from ..model.stacking.rows import Answers, RowBlock, SolvedBlock
from ..model.stacking.sources.network import first_hop, second_hop
from ..model.stacking.store import with_keys
from .rounds import Inbox, Round, Step
from .sharded_cg import ShardedSolver
from .sharding import Built, ShardFeatures
from .shards import Shard, reach

T = TypeVar("T")


class ShardedEngine:
    """The client holds the labels, and the workers everything that has an entry for each row."""

    keeps_scores = True
    can_solve_later = False
    parts: Round
    answers: Any = None  # a `Round` of `Answers`, once there is a solution

    def __init__(self, built: Built) -> None:
        self.graph = graph = built.graph
        self.given_graph = built.report["neighbors"] == "precomputed"
        self.features = built.features or [None] * len(graph.shards)
        self.projection = built.projection
        keys, codes = map(np.concatenate, zip(*graph.shards.then(_labelled).notes))
        order = np.argsort(keys)
        classes = built.outline.census.classes
        self.labels = Labels.from_rows(classes, keys[order], codes[order], graph.n_rows)

    def count_hops(self) -> Array:
        shards, labels = self.graph.shards, self.labels
        reached, rows_by_hops = reach(self.graph)
        linked: Any = [None] * len(shards)
        if self.given_graph:
            first = shards.then(_first_hop, self._column_keys, labels=labels)
            linked = shards.then(_second_hop, first, self.graph.exchange(first), labels=labels)
        self.parts = shards.then(_describe, self.features, reached, linked)
        return rows_by_hops

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        settings, shards = equation.settings, self.graph.shards
        make_laplacian = partial(_laplacian, settings.laplacian, equation.eta)
        with stage("setup"):
            terms = shards.then(_terms, self.parts, equation=equation)
            sigmas = terms.then(_item, place=0)
            solver = ShardedSolver(
                self.graph, make_laplacian, sigmas, settings.solving.tol, settings.max_iter
            )
        with stage("solve"):
            solved, solution = solver.solve(terms.then(_item, place=1), equation.n_columns)
            self.parts = self.parts.then(_with_solution, solved, equation=equation)
            earlier = [None] * len(shards) if self.answers is None else self.answers
            self.answers = self.parts.then(_make_room, earlier)
        return solution, "amg"

    def read(self, step: Callable[[Any], T]) -> list[T]:
        return _results(self.parts.then(_read, step=step))

    def select(self, step: Callable[[Any], T]) -> list[T]:
        return self.parts.then(_select, step=step).notes

    def write(self, step: Callable[[SolvedBlock, Answers], T]) -> list[T]:
        self.answers = self.parts.then(_write, self.answers, step=step)
        return _results(self.answers)

    def edges(self, keys: Array) -> sparse.csr_array:
        wanted = {"keys": np.unique(keys), "n_rows": self.graph.n_rows}
        found, rows = zip(*self.graph.shards.then(_edges, self._column_keys, **wanted).notes)
        starts = np.concatenate(found)
        order = np.argsort(starts)
        return sparse.vstack(rows, format="csr")[order[np.searchsorted(starts, keys, sorter=order)]]

    def unify_copies(self) -> None:
        shards = self.graph.shards
        borders = self.graph.exchange(shards.then(_share_probabilities, self.answers))
        self.answers = shards.then(_unified, self.parts, self.answers, self._column_keys, borders)

    @cached_property
    def _column_keys(self) -> Round:
        """The keys of each shard's rows, and then those of its ghosts."""
        shards = self.graph.shards
        return shards.then(_with_ghost_keys, self.graph.exchange(shards.then(_share_keys)))


def _results(steps: Round) -> list[Any]:
    return [result for results in steps.notes for result in results]


def _labelled(shard: Shard) -> Step:
    known = shard.codes >= 0
    return Step(note=(shard.keys[known], shard.codes[known]))


def _laplacian(kind: str, eta: float, shard: Shard) -> Laplacian:
    factors = paper_factors(shard.degree, kind, eta)
    return Laplacian(shard.weights, *factors, np.arange(len(shard.ids)), eta)


def _terms(shard: Shard, part: RowBlock, equation: Equation) -> Step:
    laplacian = _laplacian(equation.settings.laplacian, equation.eta, shard)
    return Step(equation.terms(shard.keys, part.reached, laplacian))


def _item(items: tuple[Any, ...], place: int) -> Step:
    return Step(items[place])


def _first_hop(shard: Shard, column_keys: Array, labels: Labels) -> Step:
    first = first_hop(shard.weights, column_keys, labels)
    return Step(first, shard.border.pack(first))


def _second_hop(shard: Shard, first: Array, inbox: Inbox, labels: Labels) -> Step:
    return Step(second_hop(shard.weights, shard.keys, shard.border.extended(first, inbox), labels))


def _describe(
    shard: Shard, features: ShardFeatures | None, reached: Array, linked: Array | None
) -> Step:
    columns: dict[str, Any] = {"random_rank": scramble(shard.keys), "originals": shard.keys}
    if features:
        columns |= {name: x[shard.places] for name, x in vars(features).items() if x is not None}
    coordinates = columns.pop("coordinates", None)
    rows = RowBlock(shard.keys, degree=shard.degree, reached=reached, inputs={}, **columns)
    return Step(rows.with_inputs(coordinates=coordinates, linked_labels=linked))


def _with_solution(part: RowBlock, solved: tuple[Array, Array], equation: Equation) -> Step:
    values, noise = solved
    return Step(SolvedBlock.of(part, equation.split(values, part.degree), noise))


def _make_room(part: SolvedBlock, earlier: Answers | None) -> Step:
    """Allocate a shard's answers. The scores of an earlier solve are kept."""
    return Step(Answers.make_room(part, None if earlier is None else earlier.scores))


def _share_keys(shard: Shard) -> Step:
    return Step(messages=shard.border.pack(shard.keys))


def _with_ghost_keys(shard: Shard, inbox: Inbox) -> Step:
    return Step(shard.border.extended(shard.keys, inbox))


def _edges(shard: Shard, column_keys: Array, keys: Array, n_rows: int) -> Step:
    rows = np.flatnonzero(np.isin(shard.keys, keys))
    return Step(note=(shard.keys[rows], with_keys(shard.weights[rows], column_keys, n_rows)))


def _share_probabilities(shard: Shard, answers: Answers) -> Step:
    return Step(messages=shard.border.pack(answers.probabilities))


def _unified(
    shard: Shard, part: RowBlock, answers: Answers, column_keys: Array, inbox: Inbox
) -> Step:
    """Give each copy of a row the probabilities of its original.

    A copy has an edge to its original, which is therefore a row or a ghost of its shard.
    """
    order = np.argsort(column_keys)
    sources = order[np.searchsorted(column_keys, part.originals, sorter=order)]
    probabilities = shard.border.extended(answers.probabilities, inbox)
    return Step(replace(answers, probabilities=probabilities[sources]))


def _read(part: RowBlock, step: Callable[[RowBlock], Any]) -> Step:
    return Step(note=[step(part[rows]) for rows in part.pieces()])


def _select(part: RowBlock, step: Callable[[RowBlock], Any]) -> Step:
    return Step(note=step(part))


def _write(
    part: SolvedBlock, answers: Answers, step: Callable[[SolvedBlock, Answers], Any]
) -> Step:
    answers = answers.copy()
    return Step(answers, note=[step(part[rows], answers[rows]) for rows in part.pieces()])
