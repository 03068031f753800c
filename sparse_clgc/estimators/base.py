"""What all estimators share: checking the input, the graph, and the fitted attributes."""

import time
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import validate_data

from ..decision.rules import Verdict, decide
from ..decision.table import LocalTable
from ..graph.build import graph_of
from ..graph.features import check_matrix
from ..graph.graph import Graph
from ..graph.laplacian import automatic_eta, hops_to
from ..labels import Labels, check_enough, check_length, class_shares, labels_per_class, read_labels
from ..methods.propagation import Scores
from ..runtime.messages import recording, stage
from ..runtime.parameters import check_parameters
from ..runtime.threads import using_threads
from ..solvers.dense import check_dense_size
from ..system import Array
from .diagnostics import check_convergence, check_rows, check_shares

GRAPH_PARAMETERS = ("n_neighbors", "metric", "affinity", "neighbors")


@dataclass(frozen=True)
class Task:
    """One set of labels on one graph."""

    graph: Graph
    features: Any
    labels: Labels
    prior: Array
    reached: Array
    eta: float


@dataclass(frozen=True)
class Outcome:
    """What a method and its decision rule make of one set of labels."""

    scores: Array
    probabilities: Array
    confidence: Array
    reached: Array
    prior: Array
    verdict: Verdict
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
        started = time.perf_counter()
        check_parameters(**self.get_params())
        with using_threads(self.n_jobs), recording(self.verbose) as seconds:
            data = X if isinstance(X, Graph) else check_matrix(X)
            labels = read_labels(y, self.unlabeled, sample_weight)
            self._check_task(labels, data.n_rows if isinstance(data, Graph) else data.shape[0])
            graph = self._graph_for(data if graph is None else graph)
            check_length(labels, graph.n_rows)
            features = (
                None
                if isinstance(data, Graph) or "precomputed" in (graph.metric, graph.affinity)
                else data
            )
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
            power = self._smoothness[1]
            eta = self.eta
            if isinstance(eta, str):
                rows_by_hops = np.bincount(hops[hops >= 0])
                eta = automatic_eta(rows_by_hops, labels_per_class(labels.tally), power)
            task = Task(graph, features, labels, prior, hops >= 0, float(eta))
        scores, route = self._scores(task)
        F, offset, solution = scores.centred, scores.offset, scores.solution
        check_convergence(solution.errors.max(), solution.iterations, self.tol, power)
        report = {
            "solver": route,
            "eta": task.eta,
            "iterations": solution.iterations,
            "residuals": solution.residuals.tolist(),
            "error": float(solution.errors.max()),
            "history": solution.history,
        }
        influence, noise = scores.influence, solution.noise
        del scores, solution
        with stage("decision"):
            if self.decision == "auto" and self._sharpens:
                del influence  # as large as F
                influence, noise = self._sharpened_influence(task)
            noise = np.zeros(graph.n_rows) if noise is None else noise
            table = LocalTable(
                graph,
                labels,
                task.reached,
                influence,
                noise,
                F if self.decision == "argmax" else None,
            )
            verdict = decide(table, self.decision, prior, labels.tally)
        F += offset
        return Outcome(F, table.values, table.confidence, task.reached, prior, verdict, report)

    @property
    def _sharpens(self) -> bool:
        return False

    def _sharpened_influence(self, task: Task) -> tuple[Array, Array | None]:
        """U on the sharpened graph, and its noise."""
        raise NotImplementedError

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
        self._report(graph.neighbors, graph.recall, int(np.sum(~outcome.reached)), outcome)

    def _report(self, search: str, recall: float | None, unreached: int, outcome: Outcome) -> None:
        verdict = outcome.verdict
        n_rows = int(verdict.counts.sum())
        self.report_ = {
            "neighbors": search,
            "recall": recall,
            **outcome.report,
            "decision": verdict.rule,
            "class_prior": outcome.prior.tolist(),
            "class_shares": (verdict.counts / n_rows).tolist(),
            "unreached": unreached,
            "undecided": verdict.undecided,
        }
        self.n_iter_ = self.report_["iterations"]
        check_rows(n_rows, unreached, verdict.undecided)
        check_shares(verdict.rule, outcome.prior, verdict.counts / n_rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self._precomputed
        return tags

    @property
    def _precomputed(self) -> bool:
        return "precomputed" in (self.metric, self.affinity)
