"""Real values for all rows from those of a few: the harmonic solution, beside the features."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting.diagnostics import warn_of_unreached
from ..fitting.problem import Inputs
from ..fitting.settings import Settings
from ..graph.laplacian import hops_to
from ..graph.weighted import WeightedGraph
from ..labels import raveled
from ..runtime.errors import InputError, as_input_error
from ..runtime.messages import stage
from ..runtime.threads import serial_blas
from ..system import Array
from .columns import N_FOLDS, ColumnFit, fit_features, folds_of
from .operator import Theta, report_of

_RIDGES = (0.001, 0.03, 0.3)
# Among many features the harmonic solution is nearly flat, and may be stretched this far.
_MOST_STRETCH = 2.0
# An even blend counts as this many held-out values.
_PRIOR_VALUES = 2.0


def read_values(y: Any) -> Array:
    """y as floats, with NaN where unknown."""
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
    return values


def regress(settings: Settings, inputs: Inputs, y: Array) -> ColumnFit:
    graph = inputs.graph
    rows = np.flatnonzero(~np.isnan(y))
    # Scale and offset come off here, so the result follows them exactly.
    center = y[rows].mean() if np.ptp(y[rows]) else y[rows[0]]
    scale = np.abs(y[rows] - center).max() or 1.0
    targets = (y[rows] - center) / scale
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
    values[rows, 0] = y[rows]
    report |= {
        "feature_weight": float(factors[1] / (factors.sum() or 1.0)),
        "unreached": int(np.sum(~reached)),
    }
    warn_of_unreached(report["unreached"], graph.n_rows, "value", model is not None, settings)
    return ColumnFit(inputs, of_graph, model, values, reached, None, report)


def _harmonic(
    settings: Settings, graph: WeightedGraph, rows: Array, targets: Array
) -> tuple[Array, Array, dict[str, Any]]:
    """Eq. 1 on L = D - W, which alone leaves constants as they are. Islands are held at 0."""
    with stage("solve"):
        reached = hops_to(graph, rows) >= 0
        sigma, rhs = np.where(reached, 0.0, np.inf), np.zeros(graph.n_rows)
        sigma[rows], rhs[rows] = np.inf, targets
        operator = Theta(graph, sigma, replace(settings, laplacian="unnormalized", eta=1.0))
        return operator @ rhs, reached, report_of(operator)


def _held_out(settings: Settings, graph: WeightedGraph, rows: Array, targets: Array) -> Array:
    folds, found = folds_of(rows), np.empty(len(rows))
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
