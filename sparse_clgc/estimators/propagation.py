"""The estimators that spread labels over the graph alone."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..decision import probabilities
from ..graph.graph import Graph
from ..graph.laplacian import automatic_eta, hops_to, make_laplacian
from ..labels import Labels, class_shares
from ..methods.propagation import deviations, spread
from ..runtime.messages import stage, warn
from ..solvers import prepare
from ..system import System
from .base import GraphEstimator, Outcome


@dataclass(kw_only=True, eq=False, repr=False)
class CLGC(GraphEstimator):
    """Minimise tr(F'LF + (F - Y)'Σ(F - Y)), with rows that sum to 1 and columns to nω."""

    laplacian: str = "normalized"
    mu: float = 0.1
    mu_unlabeled: float = 0.0
    class_prior: Any = "uniform"

    def _check_task(self, labels: Labels, n_rows: int) -> None:
        super()._check_task(labels, n_rows)
        class_shares(self.class_prior, labels)

    def _infer(self, graph: Graph, labels: Labels) -> Outcome:
        prior = class_shares(self.class_prior, labels)
        with stage("setup"):
            hops = hops_to(graph, labels.rows[labels.weights > 0])
            eta = automatic_eta(hops, 1) if self.eta == "auto" else float(self.eta)
            laplacian = make_laplacian(graph, self.laplacian, eta)
            sigma = np.full(graph.n_rows, float(self.mu_unlabeled))
            sigma[labels.rows] = self.mu
            if labels.sample_weight is not None:
                sigma *= labels.sample_weight
            load = labels.spread(sigma[labels.rows])
            singular = (
                (hops < 0) & (sigma == 0) & ((eta == 1) | (laplacian.diagonal == 0)[laplacian.rank])
            )
            sigma[singular] = np.inf
            load = load + np.outer(singular, prior) if singular.any() else load
            solver = prepare(System(laplacian, sigma), self.solver, self.tol, self.max_iter)
        with stage("solve"):
            from scipy import sparse

            solution = spread(solver, sparse.csc_array(load))
        if not solution.errors.max() <= self.tol:
            warn(
                f"The solve stopped after {solution.iterations} iterations at an error of "
                f"{solution.errors.max():.1e}, above tol={self.tol:g}, so labels may be wrong. "
                'Try a larger max_iter, solver="amg", a larger eta, or a larger tol.',
                ConvergenceWarning,
            )
        with stage("decision"):
            scores = deviations(solution.values[:, :-1], solution.values[:, -1], prior)
            shares = probabilities(scores)
            shares[labels.rows] = labels.shares.toarray()
            scores += 1 / len(prior)
        report = {
            "solver": solver.route,
            "eta": eta,
            "iterations": solution.iterations,
            "residuals": solution.residuals.tolist(),
        }
        return Outcome(scores, shares, shares.max(axis=1) * (hops >= 0), hops >= 0, report)
