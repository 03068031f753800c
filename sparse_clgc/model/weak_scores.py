"""Turn guesses and prototypes into sources, and into pseudo-labels where labels are missing."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..core.operators import Averaging
from ..core.runtime.arrays import Array, ratio
from ..core.runtime.errors import InputError
from ..core.runtime.progress import stage
from ..core.runtime.threads import serial_blas
from ..core.solver.blocks import scaled
from ..inputs.data_graph import DataGraph
from ..inputs.labels import Labels
from ..inputs.parameters import Settings
from .guess_scores import score_guesses
from .problem import Problem
from .stacking.decide import WeakSources
from .stacking.probabilities import margin_unit, winners
from .stacking.shares import choose_pseudo_labels
from .stacking.sources.prototypes import score_prototypes
from .stacking.stacker import StoredScores
from .stacking.trust import measure_trust
from .weak_labels import WeakLabels

# Prototypes are averaged over three steps with this damping, and spread far with this `mu`.
_DAMPING, _SPREADING_MU = 0.7, 0.02
# A class without labels gets this many pseudo-labels, and one with enough labels gets none.
_PSEUDO_LABELS, _ENOUGH_LABELS = 20, 5
_PSEUDO_WEIGHT = 0.2  # against a trusted label
_MOST_ROWS = 50_000  # that are learnt from


def weigh_weak_labels(problem: Problem, use_features: bool) -> tuple[WeakSources, Labels]:
    """Return the sources of a problem's guesses and prototypes, and the labels for its solve."""
    labels, graph = problem.labels, problem.graph
    if problem.weak is None:
        return WeakSources(), labels
    weak, trusted = problem.weak.among(labels.classes), labels.effective
    with stage("weak labels"), serial_blas:
        shuffled, walk = np.argsort(graph.random_rank), _random_walk(graph)
        sample, found = shuffled[:_MOST_ROWS], WeakSources()
        stored: dict[str, Array] = {}
        trust: dict[str, Array] = {}
        together = np.zeros((len(sample), len(labels.classes)))
        if len(weak.votes):
            points = graph.coordinates if use_features else None
            found, stored, log_odds = score_guesses(weak.votes, trusted, walk, points, shuffled)
            of_class = measure_trust(stored["guesses"], trusted)
            trust |= dict.fromkeys([*stored, *found.models], of_class)
            together += _trusted_part(log_odds[sample], of_class) * margin_unit(log_odds[sample])
        if len(weak.described):
            scores = _from_prototypes(weak, trusted, graph, walk)
            trust["prototypes"] = measure_trust(scores, trusted)
            stored["prototypes"] = _trusted_part(scores, trust["prototypes"])
            together += stored["prototypes"][sample] * margin_unit(scores[sample])
        seeded = _with_pseudo_labels(labels, sample, together, np.max([*trust.values()], axis=0))
    models = {name: StoredScores(place) for place, name in enumerate(stored)}
    return replace(
        found,
        models={**models, **found.models},
        trust=trust,
        scores=np.stack([*stored.values()], axis=1, dtype=np.float32),
        pseudo_labelled=np.setdiff1d(seeded.rows, labels.rows),
    ), seeded


def _trusted_part(scores: Array, trust: Array) -> Array:
    """Multiply each row's scores by the trust in the class that they name."""
    # Ties have the code -1, and say nothing anyway.
    return trust[winners(scores)].astype(np.float32)[:, None] * scores


def _random_walk(graph: DataGraph) -> sparse.csr_array:
    """Return D⁻¹W in float32, in the user's order."""
    ones = np.ones(graph.n_rows)
    return scaled(graph.in_user_order(), ratio(ones, graph.degree[graph.rank]), ones, np.float32)


def _from_prototypes(
    weak: WeakLabels, labels: Labels, graph: DataGraph, walk: sparse.csr_array
) -> Array:
    """Score every row by the prototypes. A class without one has the mean of its labelled rows."""
    assert graph.projection and graph.coordinates is not None
    guessed = weak.votes.tally(len(labels.classes))
    sums = labels.shares.T @ graph.coordinates[labels.rows] + guessed.T @ graph.coordinates
    counts = labels.shares.sum(axis=0) + guessed.sum(axis=0)
    points = (sums / np.maximum(counts, 1e-9)[:, None]).astype(np.float32)
    points[weak.described] = graph.projection(weak.prototypes)

    def smooth(values: Array) -> Array:
        now = values
        for _ in range(3):
            now = _DAMPING * (walk @ now) + (1 - _DAMPING) * values
        return now

    spread = Averaging(graph, _SPREADING_MU, Settings(tol=1e-3).solving)
    return score_prototypes(points, graph.coordinates, counts > 0, smooth, spread)


def _with_pseudo_labels(labels: Labels, rows: Array, scores: Array, trust: Array) -> Labels:
    """Add pseudo-labels among these rows. A class that leads few of them gets few."""
    best = winners(scores)
    sizes = np.bincount(best[best >= 0], minlength=len(labels.classes))
    sizes = np.minimum(sizes * sizes.sum() / max(sizes @ sizes, 1), 1)
    lacking = 1 - labels.tally / _ENOUGH_LABELS
    scores[labels.mask[rows]] = 0.0
    places, codes = choose_pseudo_labels(
        scores, np.round(_PSEUDO_LABELS * np.sqrt(sizes) * lacking * trust)
    )
    added = Labels.from_rows(labels.classes, rows[places], codes, labels.n_rows)
    keys, weights = np.append(labels.rows, added.rows), labels.sample_weight
    if not len(keys):
        raise InputError("The guesses and prototypes favour no class in any row. Label some rows.")
    if not len(added.rows):
        return labels
    weights = np.ones(labels.n_rows) if weights is None else weights.copy()
    usual = labels.effective.weights.mean() if labels.counts.any() else 1
    weights[added.rows] = _PSEUDO_WEIGHT * usual
    order, shares = np.argsort(keys), sparse.vstack([labels.shares, added.shares], format="csr")
    return replace(labels, rows=keys[order], shares=shares[order], sample_weight=weights)
