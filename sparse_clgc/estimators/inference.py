"""From a graph and labels to scores and a decision."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..decision.rules import decide
from ..decision.table import LocalTable
from ..graph.graph import Graph
from ..graph.laplacian import automatic_eta, hops_to
from ..labels import Labels, class_shares, labels_per_class
from ..runtime.messages import stage
from ..system import Array
from .diagnostics import check_convergence, solution_report

if TYPE_CHECKING:
    from .base import GraphEstimator


@dataclass(frozen=True)
class Task:
    """One set of labels on one graph."""

    graph: Graph
    features: Any
    labels: Labels
    prior: Array
    reached: Array
    eta: float


@dataclass(frozen=True)
class Outcome:
    scores: Any
    probabilities: Array
    confidence: Array
    reached: Array
    report: dict[str, Any]


def resolve_eta(model: "GraphEstimator", rows_by_hops: Array, counts: Array) -> float:
    if isinstance(model.eta, str):
        return automatic_eta(rows_by_hops, labels_per_class(counts), model._smoothness[1])
    return float(model.eta)


def infer(
    model: "GraphEstimator", graph: Graph, features: Any, labels: Labels, with_scores: bool = True
) -> Outcome:
    """Run `model`'s method and decision rule. Without scores, the default rule saves a solve."""
    with stage("setup"):
        hops = hops_to(graph, labels.rows[labels.weights > 0])
        eta = resolve_eta(model, np.bincount(hops[hops >= 0]), labels.tally)
        task = Task(
            graph, features, labels, class_shares(model.class_prior, labels), hops >= 0, eta
        )
    report: dict[str, Any] = {"eta": eta, "unreached": int(np.sum(hops < 0))}
    sharpened = model.decision == "auto" and model._sharpens
    F = influence = profile = None
    if with_scores or not sharpened:
        scores, report["solver"] = model._scores(task)
        report |= solution_report(scores.solution)
        check_convergence(scores.solution, model.tol, model._smoothness[1])
        F, offset, noise = scores.centred, scores.offset, scores.solution.noise
        # U is as large as F: let it go before another one is made.
        if not sharpened:
            influence = scores.influence
            profile = None if scores.response is None else scores.response.copy()
        del scores
    with stage("decision"):
        if influence is None:
            influence, noise = model._sharpened_influence(task)
        noise = np.zeros(graph.n_rows) if noise is None else noise
        own_profile = profile is not None
        if profile is None:
            uneven = model._smoothness[0] == "normalized" and not sharpened
            profile = np.sqrt(graph._degree)[graph._rank] if uneven else np.ones(graph.n_rows)
        read = F if model.decision == "argmax" else None
        table = LocalTable(graph, labels, task.reached, influence, noise, profile, read)
        report |= decide(table, model.decision, task.prior, labels.tally, own_profile)
    if F is not None:
        F += offset
    return Outcome(F, table.values, table.confidence, task.reached, report)
