"""What all estimators share: checking the input, the graph, and the fitted attributes."""

import time
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import validate_data

from ..graph.build import graph_of
from ..graph.features import check_matrix
from ..graph.graph import Graph
from ..labels import Labels, check_enough, check_length, read_labels
from ..runtime.messages import recording, warn
from ..runtime.parameters import check_parameters
from ..runtime.threads import using_threads
from ..solvers.dense import check_dense_size
from ..system import Array

GRAPH_PARAMETERS = ("n_neighbors", "metric", "affinity", "neighbors")


@dataclass(frozen=True)
class Outcome:
    """What a method and its decision rule make of one set of labels."""

    scores: Array
    probabilities: Array
    confidence: Array
    reached: Array
    report: dict[str, Any]


@dataclass(kw_only=True, eq=False, repr=False)
class GraphEstimator(ClassifierMixin, BaseEstimator):
    n_neighbors: int = 10
    metric: str = "euclidean"
    affinity: str = "local"
    neighbors: str = "auto"
    eta: float | str = "auto"
    solver: str = "auto"
    tol: float = 1e-6
    max_iter: int = 2000
    unlabeled: Any = -1
    n_jobs: int | None = -1
    random_state: Any = 0
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Label every row.

        Parameters
        ----------
        X : array-like, sparse matrix or Graph
            Features; distances if `metric` is "precomputed"; W if `affinity` is.
        y : array-like of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown.
        sample_weight : array-like of shape (n_rows,), optional
            Scales how closely each row is held to its label.
        """
        started = time.perf_counter()
        check_parameters(**self.get_params())
        with using_threads(self.n_jobs), recording(self.verbose) as seconds:
            data = X if isinstance(X, Graph) else check_matrix(X)
            labels = read_labels(y, self.unlabeled, sample_weight)
            self._check_task(labels, data.n_rows if isinstance(data, Graph) else data.shape[0])
            graph = self._graph_for(data)
            self._keep(graph, labels, self._infer(graph, labels))
        if not isinstance(X, Graph):
            validate_data(self, X, skip_check_array=True)
        self.report_["seconds"] = {**seconds, "total": time.perf_counter() - started}
        return self

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def _infer(self, graph: Graph, labels: Labels) -> Outcome:
        raise NotImplementedError

    def _check_task(self, labels: Labels, n_rows: int) -> None:
        """Everything that can be refused before the slow steps."""
        check_length(labels, n_rows)
        check_enough(labels, self.unlabeled)
        if self.solver == "dense":
            check_dense_size(n_rows, getattr(self, "power", 1))

    def _graph_for(self, data: Any) -> Graph:
        if not isinstance(data, Graph):
            return graph_of(
                data,
                self.n_neighbors,
                self.metric,
                self.affinity,
                self.neighbors,
                self.random_state,
            )
        for field in fields(self):
            if field.name in GRAPH_PARAMETERS:
                own, built = getattr(self, field.name), getattr(data, field.name)
                if own not in (field.default, built):
                    raise ValueError(
                        f"{field.name}={own!r} differs from the {built!r} that the Graph was built "
                        "with. Leave it at its default, or build the graph again."
                    )
        return data

    def _keep(self, graph: Graph, labels: Labels, outcome: Outcome) -> None:
        self.graph_, self._labels = graph, labels
        self.classes_ = labels.classes
        self.scores_, self.label_distributions_ = outcome.scores, outcome.probabilities
        self.transduction_ = labels.classes[outcome.probabilities.argmax(axis=1)]
        self.confidence_, self.reached_ = outcome.confidence, outcome.reached
        unreached = int(np.count_nonzero(~outcome.reached))
        self.report_ = {
            "neighbors": graph.neighbors,
            "recall": graph.recall,
            "unreached": unreached,
            **outcome.report,
        }
        self.n_iter_ = self.report_["iterations"]
        if unreached:
            warn(
                f"{unreached:,} of {graph.n_rows:,} rows are unreached: no path leads from them to "
                "a label, so their class is a guess (reached_ is False, confidence_ is 0). "
                "Label a row in each island, or raise n_neighbors."
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return "precomputed" in (self.metric, self.affinity)
