"""Plots, with matplotlib (the extra `plot`). Each returns a Figure, for `savefig` or a notebook."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .core.runtime.arrays import Array
from .core.runtime.errors import InputError
from .estimators import Classifier, open_classifier
from .inputs.messages import require
from .model.fit import Fit
from .workflows.evaluation import Evaluation
from .workflows.report.figures import map_rows

__all__ = ["plot_confusion", "plot_convergence", "plot_labels"]

_LEGEND = 20


def _figure(width: float, height: float) -> Any:
    return require("matplotlib.figure", "plot").Figure((width, height), layout="constrained")


def _literal(name: Any) -> str:
    """Escape a class name, so that matplotlib will not read it as mathematics."""
    return str(name).replace("$", r"\$")


def plot_labels(model: Classifier, layout: Any = None, *, max_rows: int = 3000) -> Any:
    """Draw the rows on a map, coloured by their labels and by their confidence.

    Parameters
    ----------
    model : fitted estimator
    layout : array-like of shape (n_rows, 2), optional
        The rows' places, such as a UMAP. By default they are the features if there are two, and
        else come from t-SNE.
    max_rows : int, default=3000
        The most rows to draw.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> figure = plot_labels(model, max_rows=200)
    """
    _, fit = open_classifier(model)
    figure = _figure(11, 4.8)
    n_rows = fit.problem.graph.n_rows
    rng = np.random.default_rng(0)
    given = rng.permutation(fit.problem.labels.rows)[: max(1, max_rows // 10)]
    rows = np.union1d(given, rng.choice(n_rows, min(n_rows, max_rows), replace=False))
    x, y = _coordinates(fit, layout, rows).T
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)

    n_classes, codes = len(model.classes_), model.label_distributions_[rows].argmax(axis=1)
    palette = np.array(
        require("matplotlib", "plot").colormaps["tab10" if n_classes <= 10 else "tab20"].colors
    )
    colours = np.where(fit.answered[rows, None], palette[codes % len(palette)], 0.85)
    marked = np.isin(rows, given)
    left.scatter(x, y, 6, colours, linewidths=0)
    left.scatter(x[marked], y[marked], 28, colours[marked], edgecolors="black", linewidths=0.8)
    if n_classes <= _LEGEND:
        handles = [left.scatter([], [], 30, color=colour) for colour in palette[:n_classes]]
        figure.legend(
            handles, map(_literal, model.classes_), loc="outside left center", frameon=False
        )
    points = right.scatter(x, y, 6, model.confidence_[rows], vmin=0, vmax=1, linewidths=0)
    figure.colorbar(points)
    left.set(title="Labels (given ones ringed, unreached pale)", xticks=[], yticks=[])
    right.set(title="Confidence")
    return figure


def _coordinates(fit: Fit, layout: Any, rows: Array) -> Array:
    if layout is None:
        return map_rows(fit, rows)
    if np.shape(layout) != (fit.problem.graph.n_rows, 2):
        raise InputError(f"layout must have two columns and {fit.problem.graph.n_rows:,} rows.")
    return np.asarray(layout)[rows]


def plot_confusion(evaluation: Evaluation) -> Any:
    """Draw the confusion matrix, or with many classes the pairs that are most often confused.

    Parameters
    ----------
    evaluation : Evaluation
        What `evaluate` returned.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sparse_clgc import CLGC, evaluate
    >>> figure = plot_confusion(evaluate(CLGC(), *load_iris(return_X_y=True)))
    """
    counts = evaluation.confusion_matrix
    names = list(map(_literal, evaluation.classes))
    if len(names) > _LEGEND:
        figure = _figure(9, 5.8)
        _draw_pairs(figure.subplots(), counts, names)
    else:
        figure = _figure(6.5, 5.8)
        _draw_matrix(figure.subplots(), counts, names)
    figure.suptitle(f"Held-out labels: {evaluation.accuracy:.1%} right")
    return figure


def _draw_matrix(axes: Any, counts: Array, names: list[str]) -> None:
    """Draw the confusion matrix, shaded by the share of each given class."""
    shades = counts / np.maximum(counts.sum(axis=1), 1)[:, None]
    axes.imshow(shades, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(names)), names, rotation=90 if max(map(len, names)) > 3 else 0)
    axes.set_yticks(range(len(names)), names)
    for row, column in zip(*np.nonzero(counts)):
        colour = "white" if shades[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour)
    axes.set(xlabel="predicted", ylabel="given")


def _draw_pairs(axes: Any, counts: Array, names: list[str]) -> None:
    given, predicted = np.nonzero(counts - np.diag(counts.diagonal()))
    worst = np.argsort(-counts[given, predicted], kind="stable")[:_LEGEND]
    given, predicted = given[worst], predicted[worst]
    pairs = [f"{names[a][:40]} → {names[b][:40]}" for a, b in zip(given, predicted)]
    bars = axes.barh(range(len(pairs)), counts[given, predicted], tick_label=pairs)
    totals = counts.sum(axis=1)[given]
    axes.bar_label(bars, [f"of {total}" for total in totals], padding=3)
    axes.invert_yaxis()
    axes.margins(x=0.3)
    axes.xaxis.get_major_locator().set_params(integer=True)
    axes.set(xlabel="labels (given → predicted)")


def plot_convergence(model: Classifier) -> Any:
    """Draw the solver's residual, in its worst column, after each iteration.

    Parameters
    ----------
    model : fitted estimator

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> figure = plot_convergence(model)
    """
    check_is_fitted(model)
    figure, history = _figure(6, 4), model.report_["history"]
    axes = figure.subplots()
    axes.semilogy(range(1, len(history) + 1), np.maximum(history, 1e-17), marker="o", markersize=3)
    axes.axhline(model.tol, color="grey", linestyle="--", label="tol")
    axes.xaxis.get_major_locator().set_params(integer=True)
    measure = "relative residual" if model.report_["solver"] in ("amg", "cg") else "relative error"
    axes.set(xlabel="iteration", ylabel=measure, title=f"Solver: {model.report_['solver']}")
    axes.legend()
    return figure
