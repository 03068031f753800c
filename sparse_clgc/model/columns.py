"""The fits of real values and of several labels a row: the same pool, under other losses."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit, logit

from ..decision.examples import N_FOLDS, Examples, Folds
from ..decision.learnt import Learnt
from ..decision.pool import Pool, Source, fit_pool, label_set_loss, prior_shares, squared_loss
from ..decision.rows import Part, draw_sample
from ..decision.sources import BY_FEATURES, gather_sources
from ..decision.sources.kernel import KernelRidge
from ..graph.coordinates import has_columns
from ..graph.diffusion import Averaging
from ..graph.harmonic import interpolate
from ..graph.weighted import WeightedGraph, automatic_eta, hops_to
from ..runtime.arrays import Array, ratio
from ..runtime.messages import stage
from ..runtime.parameters import Settings
from ..runtime.threads import serial_blas
from ..solver.operator import InverseOperator
from .classes import deal_folds
from .fit import Fit
from .local import LocalEngine, describe_rows
from .problem import Problem

# A label's votes reach this many times less far than a class's, as they are many and mixed.
_LOCALITY = 20
# Before any held-out label: log-odds to a standard deviation of the sources' scores.
_USUAL_SLOPE = 2.0
# Real values start from an even mean of the sources, whose weights add up to this.
_USUAL_TOTAL = 5.0


def regress(settings: Settings, problem: Problem) -> Fit:
    graph, rows, y = problem.graph, problem.labels.rows, problem.labels.shares
    # Scale and offset come off here, so the result follows them exactly.
    center = y.mean() if np.ptp(y) else y[0, 0]
    scale = float(np.abs(y - center).max()) or 1.0
    targets = (y - center) / scale
    harmonic, reached, report = _harmonic(settings, graph, rows, targets)
    engine, folds = _begin(problem, reached)
    held_out, rough = np.zeros(y.shape), replace(settings, tol=max(settings.tol, 1e-4))
    is_tested = len(folds.leaders) >= N_FOLDS
    for fold in range(N_FOLDS * is_tested):
        kept = folds.fold != fold
        held_out[~kept] = _harmonic(rough, graph, rows[kept], targets[kept])[0][rows[~kept]]

    with stage("decision"), serial_blas:
        examples, sources = _gather(settings, engine, folds, targets, harmonic, held_out)
        errors = {x: np.mean((s.held_out - examples.targets) ** 2) for x, s in sources.items()}
        # The noise is what the best source leaves.
        weights = np.array(is_tested / (min(errors.values()) + 1e-6))
        loss = partial(squared_loss, examples.targets, weights)

        def fit(some: dict[str, Source]) -> Pool:
            shares = {name: _USUAL_TOTAL / len(some) for name in some}
            pool = Pool(shares, dict.fromkeys(some, 1 / _USUAL_TOTAL), np.zeros(1))
            if len(some) > 1:
                tests = {name: source.held_out for name, source in some.items()}
                pool = fit_pool(pool, tests, loss, settings.feature_weight, False)
            return Pool(pool.weights, dict.fromkeys(some, scale / _USUAL_TOTAL), np.array([center]))

        values, carried, learnt = _apply(engine.rows, sources, fit)
    values[rows] = y
    spread = examples.targets.var() or 1.0
    scores = {x: float(1 - error / spread) if is_tested else None for x, error in errors.items()}
    return Fit(problem, values, reached, report | _report(learnt, scores, engine), learnt, carried)


def fit_label_sets(settings: Settings, problem: Problem) -> Fit:
    graph, rows, given = problem.graph, problem.labels.rows, problem.labels.shares
    is_known = ~np.isnan(given)
    # Half an example each way keeps a label that is always or never given from certainty.
    rates = (np.nansum(given, axis=0) + 0.5) / (is_known.sum(axis=0) + 1)
    hops = hops_to(graph, rows)
    engine, folds = _begin(problem, hops >= 0)
    with stage("solve"):
        eta = automatic_eta(np.bincount(hops[hops >= 0]), len(rows) / given.shape[1], 1)
        averaging = Averaging(graph, replace(settings, mu=_LOCALITY * (eta - 1)))
        means, held_out = _graph_scores(averaging, graph.n_rows, rows, given - rates, folds.fold)

    with stage("decision"), serial_blas:
        centred = np.nan_to_num(given - rates)
        examples, sources = _gather(settings, engine, folds, centred, means, held_out)
        n_known = folds.members @ is_known
        truth = ratio(folds.members @ np.nan_to_num(given), n_known)
        loss = partial(label_set_loss, truth, n_known > 0)

        def fit(some: dict[str, Source]) -> Pool:
            tests = {name: source.held_out for name, source in some.items()}
            sizes = {
                x: np.sqrt(np.square(s.model(examples.sample)).mean(axis=0))
                for x, s in some.items()
            }
            units = {x: 1 / np.maximum(size, 1e-9) for x, size in sizes.items()}
            weights = {x: _USUAL_SLOPE * share for x, share in prior_shares(some).items()}
            return fit_pool(
                Pool(weights, units, logit(rates)), tests, loss, settings.feature_weight
            )

        log_odds, carried, learnt = _apply(engine.rows, sources, fit)
    values = expit(log_odds)
    values[rows] = np.where(is_known, given, values[rows])
    scores = {
        name: float(np.mean(((source.held_out + rates > 0.5) == (truth > 0.5))[n_known > 0]))
        for name, source in sources.items()
    }
    report = averaging.theta.report | _report(learnt, scores, engine)
    return Fit(problem, values, hops >= 0, report, learnt, carried)


def _begin(problem: Problem, reached: Array) -> tuple[LocalEngine, Folds]:
    engine, rows = LocalEngine(problem), problem.labels.rows
    engine.rows = describe_rows(problem.graph, None, reached)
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
    """`solved` is the graph's own answer, and `held_out` that at each label without its fold."""
    keys, rows = engine.labels.rows, engine.rows
    sample = draw_sample(engine, 3000 / rows.reached.sum())
    examples = folds.merge(engine, keys, targets, np.ones(len(keys)), sample)
    sources = {"graph": Source(lambda part: solved[part.keys], held_out[folds.leaders], 0.5)}
    if rows.coordinates.size and settings.feature_weight != 0:
        kernel = KernelRidge.choose(examples, len(rows))
        sources |= gather_sources(examples, kernel, has_columns(engine.projection))
    return examples, sources


def _apply(
    rows: Part, sources: dict[str, Source], fit: Callable[[dict[str, Source]], Pool]
) -> tuple[Array, Array, Learnt]:
    """The scores of all rows, and the part of them that a row passes to a new one beside it."""
    models = {name: source.model for name, source in sources.items() if name != "graph"}
    some = {name: source for name, source in sources.items() if name in BY_FEATURES}
    learnt = Learnt(models, fit(sources), fit(some) if some else None)
    of_others = np.concatenate(rows.map(partial(learnt.pool.without_graph(), models)))
    graph = {"graph": learnt.pool.weights["graph"]}
    scores = of_others + replace(learnt.pool, weights=graph)(
        {"graph": sources["graph"].model}, rows
    )
    if some and not rows.reached.all():
        scores[~rows.reached] = learnt.feature_scores(rows.coordinates[~rows.reached])
    # Beside the user's own graph, a new row comes with its edges or its features, and not both.
    return scores, scores - of_others * (not rows.one_hop.size), learnt


def _report(
    learnt: Learnt, scores: Mapping[str, float | None], engine: LocalEngine
) -> dict[str, Any]:
    return {
        "sources": {x: {"weight": w, "score": scores[x]} for x, w in learnt.pool.shares.items()},
        "unreached": int(np.sum(~engine.rows.reached)),
    } | learnt.describe(engine.given_graph)


def _harmonic(
    settings: Settings, graph: WeightedGraph, rows: Array, targets: Array
) -> tuple[Array, Array, dict[str, Any]]:
    """Eq. 1 on L = D - W, which alone leaves constants as they are. Islands are held at 0."""
    with stage("solve"):
        options = {name: getattr(settings, name) for name in ("tol", "max_iter", "n_jobs")}
        values, solver = interpolate(graph.weights, graph.rank[rows], targets, **options)
        values = values[graph.rank]
        report = (solver or InverseOperator(0)).report
        return np.nan_to_num(values), ~np.isnan(values[:, 0]), report


def _graph_scores(
    averaging: Averaging, n_rows: int, rows: Array, centred: Array, folds: Array
) -> tuple[Array, Array]:
    """Each label's mean over the rows near by where it is known; and the same without each fold."""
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
