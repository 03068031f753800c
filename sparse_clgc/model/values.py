"""The fits of real values and of several labels a row: columns from the graph and the features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from ..decision.decide import Learnt
from ..decision.feature_model import Examples, FeatureModel, KernelRidge
from ..decision.held_out import N_FOLDS
from ..decision.sample import Sampling, uniform
from ..graph.diffusion import Averaging
from ..graph.theta import Theta
from ..graph.weighted import WeightedGraph, automatic_eta, hops_to
from ..labels import check_length, raveled, read_labels
from ..runtime.arrays import Array, as_dense
from ..runtime.messages import InputError, as_input_error, stage
from ..runtime.parameters import Settings
from ..runtime.threads import serial_blas
from .fit import Fit
from .problem import Problem

_RIDGES = (0.001, 0.03, 0.3)
# Among many features the harmonic solution is nearly flat, and may be stretched this far.
_MOST_STRETCH = 2.0
# An even blend counts as this many held-out values.
_PRIOR_VALUES = 2.0
_SET_RIDGES = (0.03, 0.5)
# A label's votes reach this many times less far than a class's, as they are many and mixed.
_LOCALITY = 20
# Before any held-out label: log-odds to a standard deviation of each side's score.
_USUAL_SLOPE = 1.0


@dataclass(frozen=True)
class Values:
    """As `Labels`, with dense `shares`: real values, or 1, 0 and NaN for each class."""

    classes: Array | None
    rows: Array
    shares: Array
    n_rows: int

    @classmethod
    def from_matrix(cls, classes: Array | None, matrix: Array) -> "Values":
        rows = np.flatnonzero(~np.isnan(matrix).all(axis=1))
        return cls(classes, rows, matrix[rows], len(matrix))

    @property
    def complete(self) -> Array:
        """The rows of which everything is given."""
        return self.rows[~np.isnan(self.shares).any(axis=1)]

    def select(self, answers: Array, weights: Any) -> tuple[Array, Array | None]:
        """Those of the known rows."""
        check_length(self.n_rows, len(answers))
        return answers[self.rows], None if weights is None else np.asarray(weights)[self.rows]


def read_values(y: Any) -> Values:
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    if hasattr(y, "isna"):
        y = y.astype(object).where(~y.isna(), np.nan)
    with as_input_error(
        "y must hold numbers, with NaN or None where unknown; for classes, use CLGC: "
    ):
        if np.iscomplexobj(y := np.asarray(y)):
            raise InputError("Complex data not supported. Fit each part on its own.")
        values = y.astype(np.float64)
    if values.ndim == 2 and values.shape[1] == 1:
        values = raveled(values)
    if values.ndim != 1:
        raise InputError(f"y must have one value a row, and it has the shape {values.shape}.")
    if np.isinf(values).any():
        raise InputError(f"y has infinity in row {np.isinf(values).argmax()}. Unknown is NaN.")
    if np.isnan(values).all():
        raise InputError("y has no values: it is NaN in every row. Give at least one.")
    return Values.from_matrix(None, values[:, None])


def regress(settings: Settings, problem: Problem) -> Fit:
    graph, rows, y = problem.graph, problem.labels.rows, problem.labels.shares[:, 0]
    # Scale and offset come off here, so the result follows them exactly.
    center = y.mean() if np.ptp(y) else y[0]
    scale = np.abs(y - center).max() or 1.0
    targets = (y - center) / scale
    harmonic, reached, report = _harmonic(settings, graph, rows, targets)

    model, factors = None, np.array([1.0, 0.0])
    if graph.coordinates is not None and settings.feature_weight != 0:
        with stage("features"):
            model, left_out = fit_features(graph, rows, targets[:, None], _RIDGES)
        if not isinstance(settings.feature_weight, str):
            factors = np.array([1 - settings.feature_weight, settings.feature_weight])
        elif len(rows) >= N_FOLDS:
            held_out = _held_out(settings, graph, rows, targets)
            factors = _blend(np.column_stack([held_out, left_out]), targets)

    of_graph = center + scale * factors[0] * harmonic[:, None]
    values = of_graph.copy()
    if model and graph.coordinates is not None:
        with serial_blas:
            alone = scale * model(graph.coordinates)
        # The graph says nothing of an island, so there the features count in full.
        of_graph[~reached] = center + (1 - factors[1]) * alone[~reached]
        values = of_graph + factors[1] * alone
        model = replace(model, coefficients=model.coefficients * (scale * factors[1]))
    values[rows, 0] = y
    report |= {
        "feature_weight": float(factors[1] / (factors.sum() or 1.0)),
        "unreached": int(np.sum(~reached)),
    }
    report["features_answer"] = model is not None
    return Fit(problem, values, reached, report, Learnt(None, model, None), of_graph)


def _harmonic(
    settings: Settings, graph: WeightedGraph, rows: Array, targets: Array
) -> tuple[Array, Array, dict[str, Any]]:
    """Eq. 1 on L = D - W, which alone leaves constants as they are. Islands are held at 0."""
    with stage("solve"):
        reached = hops_to(graph, rows) >= 0
        sigma, rhs = np.where(reached, 0.0, np.inf), np.zeros(graph.n_rows)
        sigma[rows], rhs[rows] = np.inf, targets
        operator = Theta(graph, sigma, replace(settings, laplacian="unnormalized", eta=1.0))
        return operator @ rhs, reached, operator.report


def _held_out(settings: Settings, graph: WeightedGraph, rows: Array, targets: Array) -> Array:
    folds, found = deal_folds(rows), np.empty(len(rows))
    rough = replace(settings, tol=max(settings.tol, 1e-4))
    for fold in range(N_FOLDS):
        kept = folds != fold
        found[~kept] = _harmonic(rough, graph, rows[kept], targets[kept])[0][rows[~kept]]
    return found


def _blend(held_out: Array, targets: Array) -> Array:
    """The factors that best predict held-out values, drawn a little towards a half each."""
    from scipy.optimize import lsq_linear

    errors = np.square(held_out - targets[:, None]).mean(axis=0)
    pull = np.sqrt(_PRIOR_VALUES * errors.min() + 1e-12)
    system = np.vstack([held_out, pull * np.eye(2)])
    return lsq_linear(system, np.append(targets, [pull / 2] * 2), bounds=(0, _MOST_STRETCH)).x


def read_label_sets(y: Any, names: Array | None = None) -> Values:
    if y is None:
        raise InputError("This requires y to be passed, but the target y is None.")
    rows = y.tolist() if getattr(y, "ndim", 0) == 1 and not sparse.issparse(y) else y
    if isinstance(rows, list | tuple) and _are_sets(rows):
        names, matrix = _from_sets(rows, names)
    else:
        if hasattr(y, "isna"):
            y = y.astype(object).where(~y.isna(), np.nan)
        with as_input_error("y must be a matrix of 0, 1 and NaN, or a set of labels a row: "):
            matrix = np.array(as_dense(y), np.float64)
        if matrix.ndim != 2:
            raise InputError(
                f"y has the shape {matrix.shape}. Give a column of 0, 1 and NaN for each label, "
                "or a set of labels for each row. For one class a row, use CLGC."
            )
        names = np.asarray(getattr(y, "columns", np.arange(matrix.shape[1])))
    if len(odd := np.argwhere((matrix != 0) & (matrix != 1) & ~np.isnan(matrix))):
        row, column = odd[0]
        raise InputError(
            f"y holds {matrix[row, column]:g} in row {row}, column {column}. Use 1 for a label "
            "that the row has, 0 for one that it has not, and NaN where that is unknown."
        )
    if not np.nansum(matrix):
        raise InputError("y has no labels: give at least one row a label.")
    return Values.from_matrix(names, matrix)


def _are_sets(rows: Any) -> bool:
    """Lists of numbers that are all as long are the rows of a matrix."""
    if any(row is None or isinstance(row, set | frozenset | dict | str) for row in rows):
        return True
    if not all(isinstance(row, Iterable) for row in rows):
        return any(isinstance(row, Iterable) for row in rows)
    has_text = any(isinstance(name, str) for row in rows for name in row)
    return has_text or len(set(map(len, rows))) > 1


def _from_sets(rows: Any, names: Array | None) -> tuple[Array, Array]:
    """A set is complete. A dict from label to 1 or 0 says nothing of the other labels."""
    for number, row in enumerate(rows):
        if isinstance(row, str):
            raise InputError(f"Row {number} of y is the text {row!r}. Make it a set of labels.")
    known = {number: row for number, row in enumerate(rows) if isinstance(row, Iterable)}
    if names is None:
        names = read_labels(
            np.array([name for row in known.values() for name in row], object), None
        ).classes
    column_of = {name: column for column, name in enumerate(names.tolist())}
    matrix = np.full((len(rows), len(names)), np.nan)
    for number, row in known.items():
        if not isinstance(row, dict):
            matrix[number], row = 0.0, dict.fromkeys(row, 1.0)
        for name in column_of.keys() & row.keys():
            matrix[number, column_of[name]] = row[name]
    return names, matrix


def fit_label_sets(settings: Settings, problem: Problem) -> Fit:
    graph, rows, given = problem.graph, problem.labels.rows, problem.labels.shares
    # Half an example each way keeps a label that is always or never given from certainty.
    rates = (np.nansum(given, axis=0) + 0.5) / (np.sum(~np.isnan(given), axis=0) + 1)
    with stage("solve"):
        hops = hops_to(graph, rows)
        eta = automatic_eta(np.bincount(hops[hops >= 0]), len(rows) / given.shape[1], 1)
        averaging = Averaging(graph, replace(settings, mu=_LOCALITY * (eta - 1)))
        of_graph, held_out = _graph_scores(averaging, graph.n_rows, rows, given - rates)
    sides = [held_out]
    model = None
    if graph.coordinates is not None and settings.feature_weight != 0:
        with stage("features"):
            model, left_out = fit_features(graph, rows, given - rates, _SET_RIDGES)
        sides.append(left_out)

    with stage("decision"), serial_blas:
        intercepts, factors, weight = _calibrated(
            np.array(sides), given, rates, settings.feature_weight
        )
        of_graph = intercepts + factors[0] * of_graph
        scores = of_graph.copy()
        if model and graph.coordinates is not None:
            model = weighted(model, factors[1])
            scores += model(graph.coordinates)
    unreached = int(np.sum(hops < 0))
    values = expit(scores)
    values[rows] = np.where(np.isnan(given), values[rows], given)
    report = averaging.theta.report | {
        "feature_weight": weight,
        "unreached": unreached,
    }
    report["features_answer"] = model is not None
    return Fit(problem, values, hops >= 0, report, Learnt(None, model, None), of_graph)


def _graph_scores(
    averaging: Averaging, n_rows: int, rows: Array, centred: Array
) -> tuple[Array, Array]:
    """Each label's mean over the rows near by where it is known; and the same without each fold."""
    folds, is_known = deal_folds(rows), ~np.isnan(centred)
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


def _calibrated(
    sides: Array, given: Array, rates: Array, asked: float | str
) -> tuple[Array, Array, float]:
    """A logistic regression on the held-out scores: an intercept a label, and a slope a side.

    It returns the intercepts, each side's factor for each label, and the features' part.
    """
    from scipy.optimize import minimize

    units = 1 / np.maximum(np.sqrt(np.square(sides).mean(axis=1)), 1e-9)
    mixing = np.eye(len(sides))
    if len(sides) == 2 and not isinstance(asked, str):
        mixing = np.array([[1 - asked, asked]])
    inputs = np.tensordot(mixing, sides * units[:, None], 1)
    is_known, truth = ~np.isnan(given), np.nan_to_num(given)
    usual = np.append(np.full(len(inputs), _USUAL_SLOPE), logit(rates))

    def loss(parameters: Array) -> tuple[float, Array]:
        slopes, intercepts = np.split(parameters, [len(inputs)])
        scores = intercepts + np.tensordot(slopes, inputs, 1)
        errors = is_known * (expit(scores) - truth)
        surprise = np.sum(is_known * (np.logaddexp(0, scores) - truth * scores))
        gradient = np.append(np.tensordot(inputs, errors, 2), errors.sum(axis=0))
        away = parameters - usual
        return surprise + away @ away / 8, gradient + away / 4

    bounds = [(0, None)] * len(inputs) + [(None, None)] * len(rates)
    slopes, intercepts = np.split(minimize(loss, usual, jac=True, bounds=bounds).x, [len(inputs)])
    slopes = slopes @ mixing
    return intercepts, slopes[:, None] * units, float(slopes[1:].sum() / (slopes.sum() or 1.0))


def deal_folds(rows: Array) -> Array:
    return uniform(rows).argsort().argsort() % N_FOLDS


def fit_features(
    graph: WeightedGraph, rows: Array, targets: Array, ridges: tuple[float, ...]
) -> tuple[FeatureModel, Array]:
    """Kernel ridge regression on centred `targets`, and each row's scores had it been left out.

    It takes the best of `ridges`. A NaN is no example, so each pattern of them has its own fit.
    """
    coordinates = graph.coordinates
    assert coordinates is not None
    sample = coordinates[:: 1 + len(coordinates) // 1000]
    drawn = uniform(rows).argsort()[: Sampling().n_labels(graph.n_rows)]
    anchors, is_known = coordinates[rows[drawn]], ~np.isnan(targets[drawn])
    patterns, pattern_of = np.unique(is_known, axis=1, return_inverse=True)

    def fitted(ridge: float) -> tuple[float, FeatureModel, Array]:
        coefficients, left_out = np.zeros((2, *is_known.shape), np.float32)
        for number, known in enumerate(patterns.T):
            if known.any():
                cells = np.ix_(known, pattern_of.ravel() == number)
                examples = Examples(anchors[known], targets[drawn][cells], np.ones(known.sum()))
                model, left_out[cells] = KernelRidge(ridge).fit_and_hold_out(examples, sample)
                coefficients[cells] = model.coefficients
        error = float(np.nansum(np.square(left_out - targets[drawn])))
        return (
            error,
            replace(model, anchors=anchors @ model.metric, coefficients=coefficients),
            left_out,
        )

    _, model, left_out = min(map(fitted, ridges), key=lambda found: found[0])
    with serial_blas:
        scores = model(coordinates[rows])
    scores[drawn] = np.where(is_known, left_out, scores[drawn])
    return model, scores


def weighted(model: FeatureModel, factors: Array | float) -> FeatureModel:
    return replace(model, coefficients=(model.coefficients * factors).astype(np.float32))
