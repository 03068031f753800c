"""From a sharded graph to scores and a decision, as `estimators.inference` does on one machine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..decision.rules import decide, totals
from ..decision.table import Part, sample_rate
from ..estimators.diagnostics import check_convergence, solution_report
from ..estimators.inference import resolve_eta
from ..estimators.propagation import CLGC, fidelity
from ..labels import Labels, class_shares
from ..methods.propagation import (
    column_totals,
    unit_of_ones,
    with_ones,
    with_totals,
    with_unit_rows,
)
from ..runtime.messages import stage
from ..system import Array, Solution
from .cluster import Round
from .laplacians import paper_laplacian, sharpened_laplacian
from .operators import MakeLaplacian
from .reach import reach
from .shards import Shard, ShardedGraph
from .solver import ShardedSolver
from .steps import Step
from .table import ShardedTable

Solved = tuple[Array, Array]  # values and noise


@dataclass(frozen=True)
class _Task:
    model: CLGC
    graph: ShardedGraph
    reached: Round
    prior: Array

    def prepare(self, make_laplacian: MakeLaplacian, tol: float) -> tuple[ShardedSolver, Round]:
        """A solver, and each shard's Σ and ΣY with the sum of that as its note."""
        terms = self.graph.shards.then(
            _fidelity, self.reached, make_laplacian=make_laplacian, prior=self.prior,
            strengths=self.model._sigma(),
        )  # fmt: skip
        sigmas = terms.then(_sigma)
        return ShardedSolver(self.graph, make_laplacian, sigmas, tol, self.model.max_iter), terms


def infer(model: CLGC, graph: ShardedGraph, census: Labels) -> tuple[Round, Round, dict[str, Any]]:
    """Each shard's F, each shard's decided `Part`, and the report."""
    prior, n_classes = class_shares(model.class_prior, census), len(census.classes)
    with stage("setup"):
        reached, rows_by_hops = reach(graph)
        eta, n_reached = resolve_eta(model, rows_by_hops, census.counts), int(rows_by_hops.sum())
        task = _Task(model, graph, reached, prior)
        solver, terms = task.prepare(paper_laplacian(model.laplacian, eta), model.tol)
    with stage("solve"):
        unit = unit_of_ones(sum(terms.notes), graph.n_rows, n_classes)
        solved, solution = solver.solve(terms.then(_load, unit=unit), n_classes + 1)
        del solver
        sums = totals(solved.then(_column_totals).notes)
        scores = solved.then(_scores, prior=prior, solution=solution, sums=sums)
    check_convergence(solution, model.tol, 1)
    report = {"eta": eta, "unreached": graph.n_rows - n_reached, "solver": "amg"}
    report |= solution_report(solution)
    with stage("decision"):
        own_profile = model.decision != "auto"
        if not own_profile:
            del solved
            solver, terms = task.prepare(sharpened_laplacian(graph, eta), model._decision_tol)
            solved, solution = solver.solve(terms.then(_load), n_classes)
            del solver
            check_convergence(solution, model._decision_tol, 1)
        parts = graph.shards.then(
            _part, reached, solved, scores if model.decision == "argmax" else [None] * len(scores),
            n_classes=n_classes, rate=sample_rate(n_reached, n_classes),
        )  # fmt: skip
        table = ShardedTable(graph, parts, n_classes)
        del solved, parts
        report |= decide(table, model.decision, prior, census.counts, own_profile)
    return scores, table.parts, report


def _labels(shard: Shard, n_classes: int) -> Labels:
    return Labels.from_codes(np.arange(n_classes), shard.codes)


def _fidelity(
    shard: Shard, reached: Array, make_laplacian: MakeLaplacian, prior: Array,
    strengths: tuple[float, float],
) -> Step:  # fmt: skip
    labels = _labels(shard, len(prior))
    sigma, load = fidelity(labels, reached, prior, make_laplacian(shard), *strengths)
    return Step((sigma, load), note=load.sum())


def _sigma(terms: tuple[Array, sparse.sparray]) -> Step:
    return Step(terms[0])


def _load(terms: tuple[Array, sparse.sparray], unit: float | None = None) -> Step:
    sigma, load = terms
    return Step(sparse.csc_array(load) if unit is None else with_ones(load, sigma, unit))


def _column_totals(solved: Solved) -> Step:
    return Step(note=column_totals(solved[0][:, :-1], solved[0][:, -1]))


def _scores(solved: Solved, prior: Array, solution: Solution, sums: Any) -> Step:
    U, v = solved[0][:, :-1], solved[0][:, -1]
    scores = with_unit_rows(with_totals(U, v, prior, solution, sums))
    return Step((scores.centred, scores.offset))


def _part(
    shard: Shard, reached: Array, solved: Solved, scores: tuple[Array, float] | None,
    n_classes: int, rate: float,
) -> Step:  # fmt: skip
    """The method's own solve has v as its last column."""
    values, noise = solved
    profile = values[:, -1].copy() if values.shape[1] > n_classes else np.ones(len(values))
    part = Part.of(
        _labels(shard, n_classes), reached, values[:, :n_classes], noise, profile,
        scores and scores[0], rate, shard.number,
    )  # fmt: skip
    return Step(part)
