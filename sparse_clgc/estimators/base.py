"""What the estimators share: parameters go in, and views of one `Fit` come out."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any, Self, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..fitting import prediction
from ..fitting.content import content_of
from ..fitting.diagnostics import check_new_rows
from ..fitting.fit import Fit
from ..fitting.problem import Problem, checked_labels, extended, pose, relabelled
from ..fitting.settings import Settings
from ..graph.features import check_matrix
from ..graph.graph import Graph, unwrap
from ..labels import check_length, read_labels
from ..runtime.archive import PathLike, write_archive
from ..runtime.errors import InputError, as_input_error
from ..runtime.threads import using_threads
from ..system import Array, Matrix
from .parameters import Parameters, settings_of

Model = TypeVar("Model", bound="GraphEstimator")


class GraphEstimator(ClassifierMixin, Parameters):
    _fit: Fit
    graph_: Graph

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, graph: Graph | None = None) -> Self:
        """Label every row.

        Parameters
        ----------
        X : array-like, sparse matrix or Graph
            Features; distances if `metric` is "precomputed"; W if `affinity` is.
        y : array-like of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown. Or an n_rows × n_classes
            array of shares, with a row of zeros where unknown.
        sample_weight : array-like of shape (n_rows,), optional
            Scales how closely each row is held to its label.
        graph : Graph, optional
            The graph of X, if it is already built. Unlike a Graph passed as X, this leaves
            the model with features, which `predict` and the kernel methods need.
        """
        self._solve(
            lambda settings: pose(settings, X, checked_labels(settings, y, sample_weight), graph)
        )
        given = X if isinstance(X, Graph) else graph
        if given and unwrap(given) is self._fit.problem.graph:
            self.graph_ = given
        return self

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def refit(self, y: Any, sample_weight: Any = None) -> Self:
        """Fit new labels, which may name new classes, on the same graph."""
        problem = fit_of(self).problem
        return self._solve(
            lambda settings: relabelled(
                settings, problem, checked_labels(settings, y, sample_weight)
            )
        )

    def extend(self, X: Any, y: Any = None) -> Self:
        """Join more rows to the graph, after the old ones, and label all rows again."""
        problem = fit_of(self).problem
        if problem.index is None:
            raise prediction.no_features("extend")
        new = problem.columns.scaled(self._new_rows(X))
        return self._solve(lambda settings: extended(settings, problem, new, y))

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities for new rows. A row that was fitted gets its fitted answer.

        With a precomputed metric or affinity, X holds the distances or weights from each new
        row to the fitted rows.
        """
        fit = fit_of(self)
        if not isinstance(X, Graph):
            with using_threads(self.n_jobs):
                probabilities, reached = prediction.predict(fit, self._new_rows(X))
        elif unwrap(X) is fit.problem.graph:
            probabilities, reached = fit.probabilities.copy(), fit.reached
        else:
            raise InputError("predict takes features, and not another Graph. Fit that Graph.")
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
            return prediction.novelty(fit, self._new_rows(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the rows that y labels."""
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
        parameters = self.get_params()
        if hasattr(self.class_prior, "to_dict") or isinstance(self.class_prior, Mapping):
            parameters["class_prior"] = dict(self.class_prior)
        if not isinstance(self.random_state, Real):
            parameters["random_state"] = None  # a generator has done its work by now
        content = {"kind": self._method.name, "parameters": parameters}
        write_archive(path, content | content_of(fit_of(self)))

    def _solve(self, make_problem: Callable[[Settings], Problem]) -> Self:
        settings = settings_of(self)
        return with_fit(self, Fit.run(settings, lambda: make_problem(settings)))

    def _new_rows(self, X: Any) -> Matrix:
        checked = check_matrix(X, min_rows=1)
        if prediction.are_features(self._fit, checked):
            with as_input_error():
                validate_data(self, X, reset=False, skip_check_array=True)
        return checked

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        precomputed = "precomputed" in (self.metric, self.affinity)
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = precomputed
        tags.input_tags.positive_only = precomputed
        return tags


def fit_of(model: GraphEstimator) -> Fit:
    """The record behind a fitted model's attributes."""
    check_is_local(model)
    check_is_fitted(model)
    return model._fit  # noqa: SLF001


def with_fit(model: Model, fit: Fit) -> Model:
    """Make the model's attributes those of `fit`."""
    problem = fit.problem
    model._fit = fit  # noqa: SLF001
    if not hasattr(model, "graph_") or unwrap(model.graph_) is not problem.graph:
        model.graph_ = Graph(problem.graph)
    model.classes_ = fit.classes
    model.transduction_ = fit.classes[fit.codes]
    model.scores_ = fit.scores
    model.label_distributions_ = fit.probabilities
    model.confidence_ = fit.confidence
    model.reached_ = fit.reached
    model.report_ = fit.report
    model.n_iter_ = fit.report["iterations"]
    optional = {
        "novelty_": fit.novelty,
        "n_features_in_": problem.columns.count,
        "feature_names_in_": problem.columns.names,
    }
    for name, value in optional.items():
        model.__dict__.pop(name, None)
        if value is not None:
            setattr(model, name, value)
    return model


def check_is_local(model: Any) -> None:
    if not isinstance(model, GraphEstimator):
        raise InputError(
            f"{type(model).__name__} does not support evaluate, the other workflows or "
            "plot_labels. They take one of this package's estimators for one machine, such as CLGC."
        )
