"""From a problem's hints to `Advice`, and to labels for a solve where trusted ones are lacking."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..decision.advice import Advice, ByRow
from ..decision.confidence import as_probabilities, margins, winners
from ..decision.examples import Examples
from ..decision.pool import Scorer
from ..decision.rows import Part
from ..decision.shares import choose_seeds
from ..decision.smoothing import random_walk
from ..decision.sources.linear import LinearModel, fit_linear
from ..decision.sources.raters import count_votes
from ..graph.diffusion import Averaging
from ..graph.weighted import WeightedGraph
from ..labels import Labels
from ..runtime.arrays import Array, squared_norms
from ..runtime.messages import stage
from ..runtime.parameters import Settings
from ..runtime.threads import serial_blas
from .hints import Hints
from .local import describe_rows
from .problem import Problem

H = dict(
    own=4, near=3, lin=3, proto=1, psm=1, centre=0.5, mu=0.3, gseeds=3, pseeds=20, least=0.1, grid=1
)


def advise(problem: Problem) -> tuple[Advice, Labels]:
    labels, graph = problem.labels, problem.graph
    if problem.hints is None:
        return Advice(), labels
    hints = problem.hints.among(labels.classes)
    rows = describe_rows(graph, None, np.ones(graph.n_rows, bool))
    walk = random_walk(graph.in_user_order())
    models: dict[str, tuple[Scorer, float]] = {}
    agreement, n_seeds = None, H["gseeds"] if len(labels.rows) else H["pseeds"]
    with stage("advice"), serial_blas:
        if (hints.guesses >= 0).any():
            models, agreement = _from_guesses(hints.guesses, labels.effective, rows, walk)
        if len(hints.described):
            n_seeds = H["pseeds"]
            models |= _from_prototypes(hints, graph, rows)
        order = np.argsort(rows.draws)[:100_000]
        sampled = [(model(rows[order]), prior) for model, prior in models.values()]
        scores = sum(x * (prior / max(margins(x).mean(), 1e-9)) for x, prior in sampled)
        seeded = _with_seeds(labels, order, scores, n_seeds, hints)
    return Advice(models, np.setdiff1d(seeded.rows, labels.rows), agreement), seeded


def _from_guesses(
    guesses: Array, trusted: Labels, rows: Part, walk: sparse.csr_array
) -> tuple[dict[str, tuple[Scorer, float]], float | None]:
    returning = walk.multiply(walk.T).sum(axis=1)[:, None].astype(np.float32)

    def nearby(values: Array) -> Array:
        first = walk @ values
        return np.maximum(first + walk @ first - returning * values, 0) / 2

    votes, chances = count_votes(guesses, trusted, nearby)
    n_guesses = (guesses >= 0).sum(axis=1)
    own = as_probabilities(votes) * (n_guesses > 0)[:, None]
    around = nearby(own)
    around /= around.sum(axis=1, keepdims=True) + 0.3 * np.mean(n_guesses > 0)
    models: dict[str, tuple[Scorer, float]] = {
        "guesses": (ByRow(votes), H["own"]),
        "guesses near by": (ByRow(around), H["near"]),
    }
    if rows.coordinates.size:
        drawn = np.flatnonzero(n_guesses)
        drawn = drawn[np.argsort(rows.draws[drawn])[:30_000]]
        examples = Examples(rows[drawn], own[drawn], np.ones(len(drawn)), rows[drawn])
        model, left_out, _ = fit_linear(examples, "coordinates")
        models["guesses by features"] = model, H["lin"]
    is_checked = n_guesses > 1
    return models, float(own[is_checked].max(axis=1).mean()) if is_checked.mean() > 0.5 else None


def _from_prototypes(
    hints: Hints, graph: WeightedGraph, rows: Part
) -> dict[str, tuple[Scorer, float]]:
    assert graph.projection
    points, n_classes = graph.projection(hints.prototypes), len(hints.classes)
    coefficients = np.zeros((points.shape[1], n_classes), np.float32)
    intercept = np.zeros(n_classes, np.float32)
    coefficients[:, hints.described] = (points - points.mean(axis=0)).T
    lengths = squared_norms(points)
    intercept[hints.described] = -(1 - H["centre"]) * (lengths - lengths.mean()) / 2
    model = LinearModel(
        ["coordinates"], coefficients, intercept, np.array([-np.inf, np.inf], np.float32)
    )
    smoothed = Averaging(graph, Settings(mu=H["mu"], tol=1e-3))(model(rows)).astype(np.float32)
    return {"prototypes": (model, H["proto"]), "prototypes near by": (ByRow(smoothed), H["psm"])}


def _with_seeds(labels: Labels, rows: Array, scores: Array, n_seeds: float, hints: Hints) -> Labels:
    """`scores` are those of the `rows`. A class that leads few of them gets few seeds, or none."""
    n_classes, best = len(labels.classes), winners(scores)
    sizes = np.bincount(best[best >= 0], minlength=n_classes)
    usual = sizes @ sizes / max(sizes.sum(), 1)
    wanted = np.minimum(sizes / max(usual, 1), 1)
    counts = np.ceil(n_seeds * wanted - labels.tally)
    counts[(wanted < H["least"]) & ~np.isin(np.arange(n_classes), hints.guesses)] = 0
    scores[labels.mask[rows]] = 0.0
    places, codes = choose_seeds(scores, counts)
    seeds = Labels.from_rows(labels.classes, rows[places], codes, labels.n_rows)
    keys = np.append(labels.rows, seeds.rows)
    order, shares = np.argsort(keys), sparse.vstack([labels.shares, seeds.shares], format="csr")
    return replace(labels, rows=keys[order], shares=shares[order])
