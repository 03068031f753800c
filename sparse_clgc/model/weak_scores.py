"""Turn guesses and prototypes into sources, and into pseudo-labels where labels are missing.

Both count only as far as the trusted labels bear them out.
"""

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
from .problem import Problem
from .stacking.decide import WeakSources
from .stacking.examples import Examples
from .stacking.probabilities import as_probabilities, margin_unit, winners
from .stacking.rows import RowBlock
from .stacking.shares import choose_pseudo_labels
from .stacking.sources import PRIORS
from .stacking.sources.linear import fit_linear
from .stacking.sources.network import as_shares
from .stacking.sources.prototypes import score_prototypes
from .stacking.sources.raters import count_guesses, measure_agreement
from .stacking.stacker import Scorer, StoredScores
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
        rows = RowBlock.unrelated(graph.degree[graph.rank], coordinates=graph.coordinates)
        shuffled, walk = np.argsort(graph.random_rank), _random_walk(graph)
        kinds = []  # the scores of all rows, by source, for the guesses and for the prototypes
        models: dict[str, Scorer] = {}
        if (weak.guesses >= 0).any():
            kinds.append(_from_guesses(weak.guesses, trusted, walk))
            if "guesses near by" in kinds[0] and rows.has("coordinates") and use_features:
                model = models["guesses by features"] = _learn_guesses(kinds[0], rows, shuffled)
                kinds[0]["guesses by features"] = model(rows)
        if len(weak.described):
            kinds.append({"prototypes": _from_prototypes(weak, trusted, graph, walk)})

        sample = shuffled[:_MOST_ROWS]
        trust: dict[str, Array] = {}
        stored: list[Array] = []
        together = np.zeros((len(sample), len(labels.classes)))
        for scores in kinds:
            terms = [x * (PRIORS[name] * margin_unit(x[sample])) for name, x in scores.items()]
            mixed = np.sum(terms, axis=0)
            of_class = measure_trust(mixed, trusted)
            # Ties have the code -1, and say nothing anyway.
            of_row = of_class[winners(mixed)].astype(np.float32)[:, None]
            together += (of_row * mixed)[sample]
            trust |= dict.fromkeys(scores, of_class)
            for name in [name for name in scores if name not in models]:
                models[name] = StoredScores(len(stored))
                stored.append(of_row * scores[name])
        most_trust = np.max([*trust.values()], axis=0)
        seeded = _with_pseudo_labels(labels, sample, together, most_trust)
    pseudo_labelled = np.setdiff1d(seeded.rows, labels.rows)
    agreement = 0.0
    if "guesses" in trust:
        agreement = min(measure_agreement(weak.guesses[sample]), float(trust["guesses"].mean()))
    weak_scores = np.stack(stored, axis=1, dtype=np.float32)
    return WeakSources(models, trust, weak_scores, pseudo_labelled, agreement), seeded


def _random_walk(graph: DataGraph) -> sparse.csr_array:
    """Return D⁻¹W in float32, in the user's order."""
    ones = np.ones(graph.n_rows)
    return scaled(graph.in_user_order(), ratio(ones, graph.degree[graph.rank]), ones, np.float32)


def _from_guesses(guesses: Array, trusted: Labels, walk: sparse.csr_array) -> dict[str, Array]:
    """Score every row by its own guesses, and by those of the rows near by."""
    returning = walk.multiply(walk.T).sum(axis=1)[:, None].astype(np.float32)

    def nearby(values: Array) -> Array:
        first = walk @ values
        return np.maximum(first + walk @ first - returning * values, 0) / 2

    votes = count_guesses(guesses, trusted, nearby)
    if not np.isin(np.arange(len(trusted.classes)), guesses).all():
        return {"guesses": votes}  # spread out, they would take the classes that no rater names
    has_guess = votes.sum(axis=1) > 0
    around = nearby(as_probabilities(votes) * has_guess[:, None])
    return {"guesses": votes, "guesses near by": as_shares(around, has_guess.mean())}


def _learn_guesses(scores: dict[str, Array], rows: RowBlock, shuffled: Array) -> Scorer:
    """Fit a linear model of the guesses, whose slips then average out."""
    drawn = shuffled[scores["guesses"].sum(axis=1)[shuffled] > 0][:_MOST_ROWS]
    targets = as_probabilities(scores["guesses"][drawn])
    examples = Examples(rows[drawn], targets, np.ones(len(drawn)), rows[drawn[:1000]])
    return fit_linear(examples, "coordinates").model


def _from_prototypes(
    weak: WeakLabels, labels: Labels, graph: DataGraph, walk: sparse.csr_array
) -> Array:
    """Score every row by the prototypes. A class without one has the mean of its labelled rows."""
    assert graph.projection and graph.coordinates is not None
    said = [labels, *(Labels.from_codes(labels.classes, codes) for codes in weak.guesses.T)]
    sums = sum(x.shares.T @ graph.coordinates[x.rows] for x in said)
    counts = np.sum([x.shares.sum(axis=0) for x in said], axis=0)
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
