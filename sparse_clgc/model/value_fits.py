"""The fits of real values and of several labels a row: the same stacker, under other losses."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..core.graph.weighted import automatic_eta, hops_to
from ..core.operators import Averaging, interpolate
from ..core.runtime.arrays import Array, ratio
from ..core.runtime.progress import stage
from ..core.runtime.threads import serial_blas
from ..inputs.coordinates import has_columns
from ..inputs.data_graph import DataGraph
from ..inputs.parameters import Settings
from .classes import deal_folds
from .fit import Fit
from .local import LocalEngine, describe_rows
from .problem import Problem
from .stacking.examples import N_FOLDS, Examples, Folds, usual_rows
from .stacking.losses import Loss, label_set_loss, squared_loss
from .stacking.sources import NEED_GRAPH, gather_sources
from .stacking.sources.kernel import KernelRidge
from .stacking.stacker import Source, Stacker, StoredScores, Weights, prior_shares
from .stacking.store import draw_sample

# A label's votes reach this many times less far than a class's, as they are many and mixed.
_LOCALITY = 20
# Before any held-out label: log-odds to a standard deviation of the sources' scores.
_USUAL_SLOPE = 2.0
# Real values start from an even mean of the sources, whose weights add up to this.
_USUAL_TOTAL = 5.0
# Squared errors have heavy tails, so a held-out value counts for less than normal noise implies.
_EVIDENCE = 0.2
# The report of a regression in which every value is given.
_NOTHING_SOLVED = {"solver": "amg", "status": "converged", "iterations": 0, "residuals": [0.0]}


def regress(settings: Settings, problem: Problem) -> Fit:
    """Fit real values: stack the harmonic solution with the other sources."""
    graph, rows, y = problem.graph, problem.labels.rows, problem.labels.shares
    # Scale and offset come off here, so the result follows them exactly.
    center = y.mean() if np.ptp(y) else y[0, 0]
    scale = float(np.abs(y - center).max()) or 1.0
    targets = (y - center) / scale
    harmonic, reached, report = _harmonic(settings, graph, rows, targets)
    engine, folds = _begin(problem, reached)
    held_out, rough = np.zeros(y.shape), replace(settings, tol=max(settings.solving.tol, 1e-4))
    is_tested = len(folds.leaders) >= N_FOLDS
    for fold in range(N_FOLDS * is_tested):
        kept = folds.fold != fold
        held_out[~kept] = _harmonic(rough, graph, rows[kept], targets[kept])[0][rows[~kept]]

    with stage("decision"), serial_blas:
        examples, sources = _gather(settings, engine, folds, targets, harmonic, held_out)
        errors = {x: np.mean((s.held_out - examples.targets) ** 2) for x, s in sources.items()}
        # The noise is what the best source leaves.
        precision = np.array(is_tested * _EVIDENCE / (min(errors.values()) + 1e-6))
        loss = partial(squared_loss, examples.targets, precision)

        def prior(some: Mapping[str, Source]) -> Weights:
            return Weights({name: _USUAL_TOTAL / len(some) for name in some}, np.zeros(1))

        units = dict.fromkeys(sources, 1 / _USUAL_TOTAL)
        found = _fit_stacker(settings, sources, units, prior, loss, is_free=False)
        units = dict.fromkeys(sources, scale / _USUAL_TOTAL)
        stacker = replace(found, units=units).shifted(np.array([center]))
        values = np.concatenate(engine.read(stacker))
    values[rows] = y
    spread = examples.targets.var() or 1.0
    scores = {x: float(1 - error / spread) if is_tested else None for x, error in errors.items()}
    return _as_fit(engine, values, stacker, report, scores)


def fit_label_sets(settings: Settings, problem: Problem) -> Fit:
    """Fit several labels a row: stack each label's mean near by with the other sources."""
    graph, rows, given = problem.graph, problem.labels.rows, problem.labels.shares
    is_known = ~np.isnan(given)
    # Half an example each way keeps a label that is always or never given from certainty.
    rates = (np.nansum(given, axis=0) + 0.5) / (is_known.sum(axis=0) + 1)
    hops = hops_to(graph, rows)
    engine, folds = _begin(problem, hops >= 0)
    with stage("solve"):
        eta = automatic_eta(np.bincount(hops[hops >= 0]), len(rows) / given.shape[1], 1)
        averaging = Averaging(graph, _LOCALITY * (eta - 1), settings.solving, settings.n_jobs)
        means, held_out = _graph_scores(averaging, graph.n_rows, rows, given - rates, folds.fold)

    with stage("decision"), serial_blas:
        centred = np.nan_to_num(given - rates)
        examples, sources = _gather(settings, engine, folds, centred, means, held_out)
        n_known = folds.members @ is_known
        truth = ratio(folds.members @ np.nan_to_num(given), n_known)
        loss = partial(label_set_loss, truth, n_known > 0)

        def prior(some: Mapping[str, Source]) -> Weights:
            return Weights(prior_shares(some), logit(rates)).scaled(_USUAL_SLOPE)

        sizes = {x: np.square(s.model(examples.sample)).mean(axis=0) for x, s in sources.items()}
        units = {name: 1 / np.maximum(np.sqrt(size), 1e-9) for name, size in sizes.items()}
        stacker = _fit_stacker(settings, sources, units, prior, loss, is_free=True)
        log_odds = np.concatenate(engine.read(stacker))
    values = expit(log_odds)
    values[rows] = np.where(is_known, given, values[rows])
    scores = {
        name: float(np.mean(((source.held_out + rates > 0.5) == (truth > 0.5))[n_known > 0]))
        for name, source in sources.items()
    }
    return _as_fit(engine, values, stacker, averaging.theta.report, scores)


def _begin(problem: Problem, reached: Array) -> tuple[LocalEngine, Folds]:
    engine, rows = LocalEngine(problem), problem.labels.rows
    engine.rows = describe_rows(problem, None, reached)
    with stage("decision"), serial_blas:
        return engine, deal_folds(engine, rows, np.zeros(len(rows), int), reached.sum())


def _gather(
    settings: Settings,
    engine: LocalEngine,
    folds: Folds,
    targets: Array,
    solved: Array,
    held_out: Array,
) -> tuple[Examples, dict[str, Source]]:
    """Give the engine's rows the graph's answer `solved`, and fit the other sources.

    `held_out` is the graph's answer at each label without its fold.
    """
    keys, reached = engine.labels.rows, engine.rows.reached
    engine.rows = rows = engine.rows.with_inputs(graph_scores=solved, reliance=1.0 * reached)
    sample = usual_rows(draw_sample(engine, 3000 / reached.sum()), engine.given_graph)
    examples = folds.merge(engine, keys, targets, np.ones(len(keys)), sample)
    sources = {"graph": Source(StoredScores(), held_out[folds.leaders], 0.5)}
    if rows.has("coordinates") and settings.feature_weight != 0:
        kernel = KernelRidge.choose(examples, len(rows))
        sources |= gather_sources(examples, kernel, has_columns(engine.projection), len(rows))
    return examples, sources


def _fit_stacker(
    settings: Settings,
    sources: dict[str, Source],
    units: dict[str, Any],
    prior: Callable[[Mapping[str, Source]], Weights],
    loss: Loss,
    is_free: bool,
) -> Stacker:
    """Fit the weights of all sources, and of those that need no graph. `prior` starts each."""
    held_out = {name: units[name] * source.held_out for name, source in sources.items()}

    def fit(some: Mapping[str, Source]) -> Weights:
        # Without offsets to learn, a lone source is left as it is.
        if len(some) < 2 - is_free:
            return prior(some)
        return prior(some).fit_as_asked(settings.feature_weight, held_out, loss, float(is_free))

    alone = {name: source for name, source in sources.items() if name not in NEED_GRAPH}
    models = {name: source.model for name, source in sources.items()}
    weights = fit(sources)
    return Stacker(models, units, weights, fit(alone), 0 * weights.offsets)


def _as_fit(
    engine: LocalEngine,
    values: Array,
    stacker: Stacker,
    report: dict[str, Any],
    scores: Mapping[str, float | None],
) -> Fit:
    """Put the record of a fit together. `scores` are the sources' on the held-out labels."""
    rows, has_features = engine.rows, bool(stacker.fallback.by_source)
    by_attributes = has_features and engine.given_graph
    shares = stacker.weights.shares
    report = report | {
        "sources": {name: {"weight": shares[name], "score": scores[name]} for name in shares},
        "unreached": int(np.sum(~rows.reached)),
        "feature_weight": stacker.feature_weight,
        "features_answer": has_features,
        "attributes_answer": by_attributes,
    }
    answered = rows.reached | by_attributes
    return Fit(
        engine.problem, values, rows.reached, answered, report, stacker, has_features,
        rows.inputs["graph_scores"], rows.inputs["reliance"],
    )  # fmt: skip


def _harmonic(
    settings: Settings, graph: DataGraph, rows: Array, targets: Array
) -> tuple[Array, Array, dict[str, Any]]:
    """Solve eq. 1 on L = D - W, which alone leaves constants as they are. Islands are held at 0."""
    with stage("solve"):
        options = {
            "tol": settings.solving.tol,
            "max_iter": settings.max_iter,
            "n_jobs": settings.n_jobs,
        }
        values, solver = interpolate(graph.weights, graph.rank[rows], targets, **options)
        values = values[graph.rank]
        report = solver.report if solver else _NOTHING_SOLVED
        return np.nan_to_num(values), ~np.isnan(values[:, 0]), report


def _graph_scores(
    averaging: Averaging, n_rows: int, rows: Array, centred: Array, folds: Array
) -> tuple[Array, Array]:
    """Average each label over the rows near by where it is known.

    Also returns that mean at each labelled row without its own fold.
    """
    is_known = ~np.isnan(centred)
    patterns, pattern_of = np.unique(is_known, axis=1, return_inverse=True)
    # The values, and then where they are known.
    given = np.hstack([np.nan_to_num(centred), patterns])
    n_labels = centred.shape[1]
    total, of_own_fold = np.zeros((n_rows, given.shape[1])), np.empty(given.shape)
    for fold in np.unique(folds):
        block = np.zeros(total.shape)
        block[rows[folds == fold]] = given[folds == fold]
        block = averaging(block)
        of_own_fold[folds == fold] = block[rows[folds == fold]]
        total += block

    # A row with little known near it stays near the label's rate.
    usual = np.maximum(total[:, n_labels:].mean(axis=0), 1e-300)

    def means(sums: Array) -> Array:
        return sums[:, :n_labels] / (np.abs(sums[:, n_labels:]) + usual / 4)[:, pattern_of.ravel()]

    return means(total), means((total[rows] - of_own_fold) * N_FOLDS / (N_FOLDS - 1))
