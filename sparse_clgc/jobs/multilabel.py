"""Several labels a row: a chance for each, from the graph and the features."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from ..fitting.diagnostics import warn_of_unreached
from ..fitting.problem import Inputs
from ..fitting.settings import Settings
from ..graph.laplacian import automatic_eta, hops_to
from ..graph.space import as_dense
from ..labels import read_labels
from ..runtime.errors import InputError, as_input_error
from ..runtime.messages import stage
from ..runtime.threads import serial_blas
from ..system import Array
from .columns import N_FOLDS, ColumnFit, fit_features, folds_of, weighted
from .operator import report_of
from .smoothing import Averaging

_RIDGES = (0.03, 0.5)
# A label's votes reach this many times less far than a class's, as they are many and mixed.
_LOCALITY = 20
# Before any held-out label: log-odds to a standard deviation of each side's score.
_USUAL_SLOPE = 1.0


def read_label_sets(y: Any, names: Array | None = None) -> tuple[Array, Array]:
    """The labels' names, and an n × c matrix of 1, 0 and NaN for unknown."""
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
    return names, matrix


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


def fit_label_sets(settings: Settings, inputs: Inputs, names: Array, Y: Array) -> ColumnFit:
    graph = inputs.graph
    rows = np.flatnonzero(~np.isnan(Y).all(axis=1))
    given = Y[rows]
    # Half an example each way keeps a label that is always or never given from certainty.
    rates = (np.nansum(given, axis=0) + 0.5) / (np.sum(~np.isnan(given), axis=0) + 1)
    with stage("solve"):
        hops = hops_to(graph, rows)
        eta = automatic_eta(np.bincount(hops[hops >= 0]), len(rows) / len(names), 1)
        averaging = Averaging(graph, replace(settings, mu=_LOCALITY * (eta - 1)))
        of_graph, held_out = _graph_scores(averaging, graph.n_rows, rows, given - rates)
    sides = [held_out]
    model = None
    if graph.coordinates is not None and settings.feature_weight != 0:
        with stage("features"):
            model, left_out = fit_features(graph, rows, given - rates, _RIDGES)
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
    values = np.where(np.isnan(Y), expit(scores), Y)
    report = report_of(averaging.theta) | {
        "feature_weight": weight,
        "unreached": unreached,
    }
    warn_of_unreached(unreached, graph.n_rows, "answer", model is not None, settings)
    return ColumnFit(inputs, of_graph, model, values, hops >= 0, names, report)


def _graph_scores(
    averaging: Averaging, n_rows: int, rows: Array, centred: Array
) -> tuple[Array, Array]:
    """Each label's mean over the rows near by where it is known; and the same without each fold."""
    folds, is_known = folds_of(rows), ~np.isnan(centred)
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
