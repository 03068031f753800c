"""What all estimators share: the steps of a fit, and the fitted attributes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from ..graph.build import graph_from_neighbors, graph_of, seed_of
from ..graph.features import check_matrix
from ..graph.graph import Graph
from ..graph.index import Index
from ..labels import Labels, check_enough, check_length, class_shares, read_labels
from ..limits import check_size
from ..methods.propagation import Scores
from ..runtime.archive import PathLike
from ..runtime.messages import recording, stage
from ..runtime.parameters import check_parameters
from ..runtime.threads import using_threads
from ..solvers.dense import check_dense_size
from ..system import Array
from . import prediction
from .diagnostics import check_new_rows, summarise
from .inference import Task, infer
from .saving import save_model

GRAPH_PARAMETERS = ("n_neighbors", "metric", "affinity", "neighbors")


@dataclass(kw_only=True, eq=False, repr=False)
class GraphEstimator(ClassifierMixin, BaseEstimator):
    n_neighbors: int = 10
    metric: str = "euclidean"
    affinity: str = "local"
    neighbors: str = "auto"
    eta: float | str = "auto"
    class_prior: Any = "uniform"
    decision: str = "auto"
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int = 2000
    unlabeled: Any = -1
    n_jobs: int | None = -1
    random_state: Any = 0
    verbose: int = 0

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
        with self._fitting():
            data, labels = self._checked(X, y, sample_weight)
            self._fit_labels(*self._graph_and_features(data, graph), labels)
        for name in ("n_features_in_", "feature_names_in_", "_scaling"):
            self.__dict__.pop(name, None)
        if not isinstance(X, Graph):
            validate_data(self, X, skip_check_array=True)
        return self

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def refit(self, y: Any, sample_weight: Any = None) -> Self:
        """Fit new labels, which may name new classes, on the same graph."""
        check_is_fitted(self)
        with self._fitting():
            graph, labels = self._checked(self.graph_, y, sample_weight)
            self._check_graph(graph)
            self._fit_labels(graph, self._features, labels)
        return self

    def extend(self, X: Any, y: Any = None) -> Self:
        """Join more rows to the graph, after the old ones, and label all rows again."""
        check_is_fitted(self)
        if self._index is None:
            raise prediction.no_features("extend")
        with self._fitting():
            old, X = self.graph_, prediction.new_features(self, X)
            added = read_labels([None] * X.shape[0] if y is None else y, self.unlabeled)
            check_length(added.n_rows, X.shape[0])
            labels = self._labels.followed_by(added)
            self._check_task(labels, X.shape[1])
            self._check_graph(old)
            with stage("neighbors"):
                found, features = self._index.extended(X, seed_of(self.random_state))
            graph = graph_from_neighbors(found, old.n_neighbors, old.metric, old.affinity)
            self._fit_labels(graph, features, labels)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Class probabilities for new rows. A row that was fitted gets its fitted answer.

        With a precomputed metric or affinity, X holds the distances or weights from each new
        row to the fitted rows.
        """
        check_is_fitted(self)
        probabilities, reached = prediction.predict(self, X)
        check_new_rows(reached)
        return probabilities

    def predict(self, X: Any) -> Array:
        """The most probable class of each new row."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy of `predict` on the rows that y labels."""
        labels, predicted = read_labels(y, self.unlabeled, sample_weight), self.predict(X)
        check_length(labels.n_rows, len(predicted))
        if not len(labels.rows):
            raise ValueError(
                "y has no labels to score against. In cross-validation, use LabeledKFold."
            )
        right = predicted[labels.rows].astype(object) == labels.classes[labels.codes].astype(object)
        return float(np.average(right, weights=labels.weights))

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its features, to one .npz file that `load` reads."""
        check_is_fitted(self)
        save_model(self, path)

    def _scores(self, task: Task) -> tuple[Scores, str]:
        """The method's own F, and the name of the route that found it."""
        raise NotImplementedError

    def _sharpened_influence(self, task: Task) -> tuple[Array, Array | None]:
        """U on the sharpened graph and its noise, for a method that `_sharpens`."""
        raise NotImplementedError

    @property
    def _sharpens(self) -> bool:
        return False

    @property
    def _smoothness(self) -> tuple[str, int]:
        """The kind of Laplacian and its power. RMGT has no choice of either."""
        return getattr(self, "laplacian", "unnormalized"), getattr(self, "power", 1)

    @property
    def _features(self) -> Any:
        return self._index and self._index.features

    @contextmanager
    def _fitting(self) -> Iterator[None]:
        started = time.perf_counter()
        with self._working() as seconds:
            yield
        self.report_["seconds"] = {**seconds, "total": time.perf_counter() - started}

    @contextmanager
    def _working(self) -> Iterator[dict[str, float]]:
        check_parameters(**self.get_params())
        with using_threads(self.n_jobs), recording(self.verbose) as seconds:
            yield seconds

    def _checked(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Labels]:
        """Everything that can be refused before the slow steps."""
        data = X if isinstance(X, Graph) else check_matrix(X)
        labels = read_labels(y, self.unlabeled, sample_weight)
        check_length(labels.n_rows, data.n_rows if isinstance(data, Graph) else data.shape[0])
        n_features = data.shape[1] if isinstance(data, np.ndarray) and not self._precomputed else 0
        self._check_task(labels, n_features)
        return data, labels

    def _check_task(self, labels: Labels, n_features: int) -> None:
        check_enough(labels, self.unlabeled)
        class_shares(self.class_prior, labels)
        if self.solver == "dense":
            check_dense_size(labels.n_rows, self._smoothness[1])
        check_size(labels.n_rows, n_features, len(labels.classes), self.n_neighbors)

    def _check_graph(self, graph: Graph) -> None:
        for field in fields(self):
            if field.name in GRAPH_PARAMETERS:
                own, built = getattr(self, field.name), getattr(graph, field.name)
                if own not in (field.default, built) and (field.name, built) != (
                    "neighbors",
                    "precomputed",
                ):
                    raise ValueError(
                        f"{field.name}={own!r} differs from the {built!r} that the Graph was built "
                        "with. Leave it at its default, or build the graph again."
                    )

    def _graph_and_features(self, data: Any, graph: Graph | None = None) -> tuple[Graph, Any]:
        graph = data if isinstance(data, Graph) else graph
        if graph is None:
            graph = graph_of(
                data,
                self.n_neighbors,
                self.metric,
                self.affinity,
                self.neighbors,
                self.random_state,
            )
        self._check_graph(graph)
        if isinstance(data, Graph) or graph.neighbors == "precomputed":
            return graph, None
        graph._check_features(data)
        return graph, data

    def _fit_labels(self, graph: Graph, features: Any, labels: Labels) -> None:
        check_length(labels.n_rows, graph.n_rows)
        outcome = infer(self, graph, features, labels)
        self._attach(graph, features, labels)
        self.scores_, self.label_distributions_ = outcome.scores, outcome.probabilities
        self.transduction_ = labels.classes[outcome.probabilities.argmax(axis=1)]
        self.confidence_, self.reached_ = outcome.confidence, outcome.reached
        self.report_ = {"neighbors": graph.neighbors, "recall": graph.recall, **outcome.report}
        self.n_iter_ = self.report_["iterations"]
        summarise(self.report_, graph.n_rows)

    def _attach(self, graph: Graph, features: Any, labels: Labels) -> None:
        if getattr(self, "graph_", None) is not graph or self._features is not features:
            self._index: Index | None = None if features is None else Index(graph, features)
        self.graph_, self._labels, self.classes_ = graph, labels, labels.classes

    @property
    def _precomputed(self) -> bool:
        return "precomputed" in (self.metric, self.affinity)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        return tags
