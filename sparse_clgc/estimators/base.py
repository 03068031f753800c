"""What the estimators share: parameters go in, and views of one `Fit` come out."""

from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..fitting import prediction
from ..fitting.content import content_of
from ..fitting.diagnostics import check_new_rows
from ..fitting.fit import Fit
from ..fitting.problem import as_graphs, by_row, checked_labels, extended, pose_bare, relabelled
from ..graph.graph import Graph
from ..graph.names import index_names
from ..labels import check_length, read_labels
from ..runtime.archive import PathLike, write_archive
from ..runtime.errors import InputError
from ..runtime.threads import using_threads
from ..system import Array
from .conventions import is_fitted_graph, new_rows, savable, set_inputs, tagged
from .parameters import Parameters, settings_of

Model = TypeVar("Model", bound="GraphEstimator")


class GraphEstimator(ClassifierMixin, Parameters):
    _fit: Fit
    graph_: Graph

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, graph: Graph | None = None) -> Self:
        """Label every row.

        Parameters
        ----------
        X : array-like, sparse matrix, Graph or networkx graph
            Features; distances if `metric` is "precomputed"; W if `affinity` is.
        y : array-like of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown. Or an n_rows × n_classes
            array of shares, with a row of zeros where unknown. Or a dict by node, index or row
            number. A pandas y is joined to the rows by its index.
        sample_weight : array-like of shape (n_rows,), optional
            Scales how closely each row is held to its label.
        graph : Graph, optional
            The graph of X, if it is already built. Unlike a Graph passed as X, this leaves
            the model with features, which `predict` and the kernel methods need.
        """
        settings = settings_of(self)
        X, graph = as_graphs(X, graph, settings.graph)
        labels = checked_labels(settings, *by_row(X, graph, y=y, sample_weight=sample_weight))
        fit = Fit.run(settings, lambda: pose_bare(settings, X, labels, graph))
        return with_fit(self, fit, X if isinstance(X, Graph) else graph)

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def refit(self, y: Any, sample_weight: Any = None) -> Self:
        """Fit new labels, which may name new classes, on the same graph."""
        last = fit_of(self)
        settings = settings_of(self)
        labels = checked_labels(settings, *by_row(self.graph_, y=y, sample_weight=sample_weight))
        fit = Fit.run(settings, lambda: relabelled(settings, last.problem, labels), last.restart)
        return with_fit(self, fit, self.graph_)

    def extend(self, X: Any, y: Any = None) -> Self:
        """Join more rows to the graph, after the old ones, and label all rows again."""
        (y,), names = by_row(X, y=y), index_names(X)
        last = fit_of(self)
        problem = last.problem
        if problem.index is None:
            raise prediction.no_features("extend")
        settings = settings_of(self)
        new = problem.columns.scaled(new_rows(self, problem, X))
        fit = Fit.run(settings, lambda: extended(settings, problem, new, y, names), last.restart)
        return with_fit(self, fit)

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities for new rows. A row that was fitted gets its fitted answer.

        With a precomputed metric or affinity, X holds the distances or weights from each new
        row to the fitted rows.
        """
        fit = fit_of(self)
        if is_fitted_graph(X, fit.problem):
            probabilities, reached = fit.probabilities.copy(), fit.reached
        else:
            with using_threads(self.n_jobs):
                probabilities, reached = prediction.predict(fit, new_rows(self, fit.problem, X))
        check_new_rows(reached)
        return probabilities

    def predict(self, X: Any) -> Array:
        """The most probable class of each new row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def novelty(self, X: Any) -> Array:
        """For each new row, from 0 to 1: high where it is like none of the classes."""
        fit = fit_of(self)
        with using_threads(self.n_jobs):
            return prediction.novelty(fit, new_rows(self, fit.problem, X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the rows that y labels."""
        X, _ = as_graphs(X, None, settings_of(self).graph)
        y, sample_weight = by_row(X, y=y, sample_weight=sample_weight)
        labels = read_labels(y, self.unlabeled, sample_weight)
        predicted = self.predict(X)
        check_length(labels.n_rows, len(predicted))
        if not len(labels.rows):
            raise InputError(
                "y has no labels to score against. In cross-validation, use LabeledKFold."
            )
        right = predicted[labels.rows].astype(object) == labels.classes[labels.codes].astype(object)
        return float(np.average(right, weights=labels.weights))

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its features, to one .npz file that `load` reads."""
        content = {"kind": self._method.name, "parameters": savable(self.get_params())}
        write_archive(path, content | content_of(fit_of(self)))

    def __sklearn_tags__(self) -> Any:
        return tagged(super().__sklearn_tags__(), self.metric, self.affinity)


def fit_of(model: GraphEstimator) -> Fit:
    """The record behind a fitted model's attributes."""
    check_is_local(model)
    check_is_fitted(model)
    return model._fit  # noqa: SLF001


def with_fit(model: Model, fit: Fit, graph: Graph | None = None) -> Model:
    """Make the model's attributes those of `fit`."""
    set_inputs(model, fit.problem, graph)
    model.__dict__.update(
        _fit=fit,
        classes_=fit.classes,
        transduction_=fit.classes[fit.codes],
        scores_=fit.scores,
        label_distributions_=fit.probabilities,
        confidence_=fit.confidence,
        reached_=fit.reached,
        report_=fit.report,
        n_iter_=fit.report["iterations"],
        novelty_=fit.novelty,
        audit_threshold_=fit.threshold,
    )
    return model


def check_is_local(model: Any) -> None:
    if not isinstance(model, GraphEstimator):
        raise InputError(
            f"{type(model).__name__} does not support evaluate, the other workflows or "
            "plot_labels. They take one of this package's estimators for one machine, such as CLGC."
        )
