"""LapRLS and LapSVM: a kernel function of the features, kept smooth on the graph."""

from dataclasses import replace

import numpy as np

from ..graph.laplacian import make_laplacian
from ..graph.nystrom import choose_landmarks, kernel_columns, roughness
from ..methods.manifold import lapsvm, regularized_basis, ridge, smooth_modes
from ..runtime.errors import InputError
from ..runtime.memory import ensure_memory
from ..runtime.messages import stage
from ..system import Array, Solution
from .equation import Equation
from .problem import Problem


def fit_kernel(problem: Problem, equation: Equation) -> tuple[Array, Solution, str]:
    """F, a solution whose values stand for the influence U, and the route's name."""
    settings, graph, labels = equation.settings, problem.graph, problem.labels
    name, learner = settings.method.name, settings.method.learner
    assert learner is not None
    if problem.features is None:
        raise InputError(
            f"{name} needs features for its kernel, and was given only a graph. "
            "Fit it on the features X, or use CLGC."
        )
    n_rows = graph.n_rows
    rank = n_rows if settings.solver == "dense" else min(settings.n_components, n_rows)
    ensure_memory(
        8 * rank * (n_rows + 6 * rank + 4 * len(labels.rows)),
        f"{name} on {n_rows:,} rows at rank {rank:,}",
        'Lower n_components with solver="auto", or use CLGC.',
    )
    with stage("setup"):
        landmarks = choose_landmarks(n_rows, labels.effective.rows, rank, settings.draw_seed())
        options = graph.options
        columns = kernel_columns(problem.features, options.metric, landmarks, options.n_neighbors)
        laplacian = make_laplacian(graph, settings.laplacian, equation.eta)
        modes = smooth_modes(columns[landmarks], roughness(columns, laplacian, settings.power))
        basis = regularized_basis(*modes, settings.gamma_a, settings.gamma_i)
    with stage("solve"):
        known = columns[labels.rows] @ basis
        targets = labels.shares.toarray()
        solution = learner(known, targets, labels.weights, settings.tol, settings.max_iter)
        F = columns @ (basis @ solution.values)
        influence = F.copy()
        if learner is lapsvm:
            # The decision rules read evidence for a class, from 0 up, and not from -1.
            presence = ridge(known, np.ones((len(known), 1)), labels.weights)
            influence = (F + columns @ (basis @ presence)) / 2
    return F, replace(solution, values=influence), "dense" if rank == n_rows else "nystrom"
