"""What all estimators share: checking the input, the graph, and the fitted attributes."""

import time
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import validate_data

from ..decision import probabilities
from ..graph.build import graph_of
from ..graph.features import check_matrix
from ..graph.graph import Graph
from ..graph.laplacian import automatic_eta, hops_to, make_laplacian
from ..labels import Labels, check_enough, check_length, class_shares, read_labels
from ..methods.propagation import Scores
from ..runtime.messages import recording, stage, warn
from ..runtime.parameters import check_parameters
from ..runtime.threads import using_threads
from ..solvers.dense import check_dense_size
from ..system import Array, Laplacian, Solution

GRAPH_PARAMETERS = ("n_neighbors", "metric", "affinity", "neighbors")


@dataclass(frozen=True)
class Task:
    """One set of labels on one graph."""

    graph: Graph
    features: Any
    labels: Labels
    prior: Array
    hops: Array
    laplacian: Laplacian


def warn_unconverged(solution: Solution, tol: float, power: int) -> None:
    cures = 'a larger max_iter, solver="amg", a larger eta'
    if power > 1:
        cures = 'a lower power, a larger eta, laplacian="normalized", a larger max_iter'
    warn(
        f"The solve stopped after {solution.iterations} iterations at an error of "
        f"{solution.errors.max():.1e}, above tol={tol:g}, so labels may be wrong. "
        f'Try {cures}, a larger tol, or solver="dense" on small data.',
        ConvergenceWarning,
    )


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
    class_prior: Any = "uniform"
    decision: str = "auto"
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
            features = None if data is graph or self._precomputed else data
            self._keep(graph, labels, self._infer(graph, features, labels))
        if not isinstance(X, Graph):
            validate_data(self, X, skip_check_array=True)
        self.report_["seconds"] = {**seconds, "total": time.perf_counter() - started}
        return self

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def _infer(self, graph: Graph, features: Any, labels: Labels) -> Outcome:
        prior = class_shares(self.class_prior, labels)
        with stage("setup"):
            hops = hops_to(graph, labels.rows[labels.weights > 0])
            kind, power = self._smoothness
            eta = automatic_eta(hops, power) if self.eta == "auto" else float(self.eta)
            task = Task(graph, features, labels, prior, hops, make_laplacian(graph, kind, eta))
        scores, route = self._scores(task)
        solution = scores.solution
        if not solution.errors.max() <= self.tol:
            warn_unconverged(solution, self.tol, power)
        with stage("decision"):
            shares = probabilities(scores.centred)
            shares[labels.rows] = labels.shares.toarray()
        report = {
            "solver": route,
            "eta": eta,
            "iterations": solution.iterations,
            "residuals": solution.residuals.tolist(),
            "error": float(solution.errors.max()),
            "history": solution.history,
        }
        F = np.add(scores.centred, scores.offset, out=scores.centred)
        return Outcome(F, shares, shares.max(axis=1) * (hops >= 0), hops >= 0, report)

    def _scores(self, task: Task) -> tuple[Scores, str]:
        """The method's own F, and the name of the route that found it."""
        raise NotImplementedError

    @property
    def _smoothness(self) -> tuple[str, int]:
        """The kind of Laplacian and its power. RMGT has no choice of either."""
        return getattr(self, "laplacian", "unnormalized"), getattr(self, "power", 1)

    def _check_task(self, labels: Labels, n_rows: int) -> None:
        """Everything that can be refused before the slow steps."""
        check_length(labels, n_rows)
        check_enough(labels, self.unlabeled)
        class_shares(self.class_prior, labels)
        if self.solver == "dense":
            check_dense_size(n_rows, self._smoothness[1])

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
