"""From a problem's hints to `Advice`, and to seeds: rows that stand in for missing labels."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..decision.advice import Advice, ByRow
from ..decision.confidence import as_probabilities, margin_unit, winners
from ..decision.examples import Examples
from ..decision.pool import Scorer
from ..decision.rows import Part
from ..decision.shares import MOST_SEEDS, choose_seeds
from ..decision.smoothing import N_STEPS, random_walk
from ..decision.sources.linear import fit_linear
from ..decision.sources.network import as_shares
from ..decision.sources.prototypes import score_prototypes
from ..decision.sources.raters import count_votes
from ..graph.diffusion import Averaging
from ..graph.weighted import WeightedGraph
from ..labels import Labels
from ..runtime.arrays import Array
from ..runtime.messages import InputError, stage
from ..runtime.parameters import Settings
from ..runtime.threads import serial_blas
from .hints import Hints
from .local import describe_rows
from .problem import Problem

# Against the `PRIORS` of the sources that need labels.
_PRIORS = {"guesses": 4.0, "guesses near by": 3.0, "guesses by features": 3.0, "prototypes": 1.0}
_PULL, _REACH = 0.7, 0.02  # of the two averages for prototypes
_SEED_WEIGHT = 0.2  # against a trusted label
_ENOUGH_LABELS = 5  # a class with so many gets no seeds
_LEAST_SIZE = 0.1  # a prototype that leads under this part of a usual class's rows is absent
_MOST_ROWS = 50_000  # that are learnt from


def advise(problem: Problem) -> tuple[Advice, Labels]:
    """And the labels for the solve."""
    labels, graph = problem.labels, problem.graph
    if problem.hints is None:
        return Advice(), labels
    hints = problem.hints.among(labels.classes)
    with stage("advice"), serial_blas:
        rows = describe_rows(graph, None, np.ones(graph.n_rows, bool))
        walk = random_walk(graph.in_user_order())
        models: dict[str, Scorer] = {}
        agreement = None
        if (hints.guesses >= 0).any():
            models, agreement = _from_guesses(hints.guesses, labels.effective, rows, walk)
        if len(hints.described):
            models["prototypes"] = _from_prototypes(hints, labels, graph, walk)
        sample = rows[np.argsort(rows.draws)[:_MOST_ROWS]]
        sampled = {name: model(sample) for name, model in models.items()}
        scores = sum(x * (_PRIORS[name] * margin_unit(x)) for name, x in sampled.items())
        seeded = _with_seeds(labels, sample.keys, scores, hints)
    weighted = {name: (model, _PRIORS[name]) for name, model in models.items()}
    return Advice(weighted, np.setdiff1d(seeded.rows, labels.rows), agreement), seeded


def _from_guesses(
    guesses: Array, trusted: Labels, rows: Part, walk: sparse.csr_array
) -> tuple[dict[str, Scorer], float | None]:
    """It also says how sure several raters are together, if most rows have several."""
    returning = walk.multiply(walk.T).sum(axis=1)[:, None].astype(np.float32)

    def nearby(values: Array) -> Array:
        first = walk @ values
        return np.maximum(first + walk @ first - returning * values, 0) / 2

    votes, n_guesses = count_votes(guesses, trusted, nearby), (guesses >= 0).sum(axis=1)
    own = as_probabilities(votes) * (n_guesses > 0)[:, None]
    models: dict[str, Scorer] = {"guesses": ByRow(votes)}
    if not np.isin(np.arange(len(trusted.classes)), guesses).all():
        return models, None  # spread out, they would take the rows of the classes that none names
    models["guesses near by"] = ByRow(as_shares(nearby(own), np.mean(n_guesses > 0)))
    if rows.coordinates.size:
        drawn = np.flatnonzero(n_guesses)
        drawn = drawn[np.argsort(rows.draws[drawn])[:_MOST_ROWS]]
        examples = Examples(rows[drawn], own[drawn], np.ones(len(drawn)), rows[drawn[:1000]])
        models["guesses by features"] = fit_linear(examples, "coordinates").model
    is_checked = n_guesses > 1
    return models, float(own[is_checked].max(axis=1).mean()) if is_checked.mean() > 0.5 else None


def _from_prototypes(
    hints: Hints, labels: Labels, graph: WeightedGraph, walk: sparse.csr_array
) -> ByRow:
    """A class without a prototype has the mean of the rows that are said to be of it."""
    assert graph.projection and graph.coordinates is not None
    said = [labels, *(Labels.from_codes(labels.classes, codes) for codes in hints.guesses.T)]
    sums = sum(x.shares.T @ graph.coordinates[x.rows] for x in said)
    points = (sums / np.maximum(sum(x.shares.sum(axis=0) for x in said), 1e-9)[:, None]).astype(
        np.float32
    )
    points[hints.described] = graph.projection(hints.prototypes)

    def smooth(values: Array) -> Array:
        now = values
        for _ in range(N_STEPS):
            now = _PULL * (walk @ now) + (1 - _PULL) * values
        return now

    spread = Averaging(graph, Settings(mu=_REACH, tol=1e-3))
    return ByRow(score_prototypes(points, graph.coordinates, smooth, spread))


def _with_seeds(labels: Labels, rows: Array, scores: Any, hints: Hints) -> Labels:
    """`scores` are those of the `rows`. A class that leads few of them gets few seeds."""
    n_classes, best = len(labels.classes), winners(scores)
    sizes = np.bincount(best[best >= 0], minlength=n_classes)
    sizes = np.minimum(sizes * sizes.sum() / max(sizes @ sizes, 1), 1)
    sizes[(sizes < _LEAST_SIZE) & ~np.isin(np.arange(n_classes), hints.guesses)] = 0
    counts = np.ceil(MOST_SEEDS * np.sqrt(sizes) * (1 - labels.tally / _ENOUGH_LABELS))
    scores[labels.mask[rows]] = 0.0
    places, codes = choose_seeds(scores, counts)
    seeds = Labels.from_rows(labels.classes, rows[places], codes, labels.n_rows)
    keys, weights = np.append(labels.rows, seeds.rows), labels.sample_weight
    if not len(keys):
        raise InputError("The guesses and prototypes favour no class in any row. Label some rows.")
    weights = np.ones(labels.n_rows) if weights is None else weights.copy()
    weights[seeds.rows] = _SEED_WEIGHT * (
        labels.effective.weights.mean() if labels.counts.any() else 1
    )
    order, shares = np.argsort(keys), sparse.vstack([labels.shares, seeds.shares], format="csr")
    return replace(labels, rows=keys[order], shares=shares[order], sample_weight=weights)
