"""LapRLS and LapSVM: a kernel function of the features, kept smooth on the graph."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.search.exact import pairwise
from ..core.graph.space import Space
from ..core.graph.weighted import make_laplacian
from ..core.graph.weights import gaussian, paper_bandwidth
from ..core.runtime.arrays import Array, squared_norms
from ..core.runtime.errors import InputError, option
from ..core.runtime.limits import ensure_memory
from ..core.runtime.progress import stage
from ..core.runtime.threads import row_slices
from ..core.solver.manifold import (
    minimize_hinge,
    minimize_squares,
    regularized_basis,
    ridge,
    roughness,
    smooth_modes,
)
from ..core.solver.system import Solution
from .classes import Equation
from .problem import Problem


def fit_kernel(problem: Problem, equation: Equation) -> tuple[Array, Solution, str]:
    """Fit a kernel method.

    Returns F, a solution that stands for the influence U, and the route's name.
    """
    settings, graph, labels = equation.settings, problem.graph, equation.labels
    name = settings.method.name
    learner = minimize_hinge if settings.method.learner == "lapsvm" else minimize_squares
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
        f"Lower {option('n_components')} with {option('solver', 'auto')}, or use CLGC.",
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
        solution = learner(known, targets, labels.weights, settings.solving.tol, settings.max_iter)
        F = columns @ (basis @ solution.values)
        influence = F.copy()
        if learner is minimize_hinge:
            # The decision rules read evidence for a class, from 0 up, and not from -1.
            presence = ridge(known, np.ones((len(known), 1)), labels.weights)
            influence = (F + columns @ (basis @ presence)) / 2
    return F, replace(solution, values=influence), "dense" if rank == n_rows else "nystrom"


def choose_landmarks(n_rows: int, labelled: Array, count: int, seed: int) -> Array:
    """Choose the kernel's landmarks. Up to half are labelled rows, and the rest are random."""
    if count >= n_rows:
        return np.arange(n_rows)
    rng = np.random.default_rng(seed)
    priority = rng.random(n_rows)
    priority[rng.permutation(labelled)[: count // 2]] = -1
    return np.sort(np.argpartition(priority, count)[:count])


def kernel_columns(X: Any, metric: str, landmarks: Array, k: int) -> Array:
    """Return K[:, landmarks], at the paper's bandwidth if every row is a landmark.

    That bandwidth is a third of the distance to the k-th neighbour. With fewer landmarks it is
    measured among them, or most rows would be out of every landmark's range.
    """
    space = Space.fit(X, metric)
    anchors = space.embed(X[landmarks], np.float64)
    columns = np.empty((X.shape[0], len(landmarks)))
    slices = list(row_slices(X.shape[0], len(landmarks), 1 << 21))
    for rows in slices:
        columns[rows] = _distances(space, space.embed(X[rows], np.float64), anchors)
    columns[landmarks, np.arange(len(landmarks))] = 0.0
    k = min(k, len(landmarks) - 1)
    radius = np.partition(columns[landmarks], k, axis=1)[:, k]
    # One far outlier must not set the mean.
    bandwidth = paper_bandwidth(np.minimum(radius, 30 * np.median(radius) or np.inf))
    for rows in slices:
        # Far enough is zero: products of smaller numbers would be slow denormals.
        columns[rows] = gaussian(np.minimum(columns[rows], 20 * bandwidth), bandwidth)
    return columns


def _distances(space: Space, points: Any, anchors: Any) -> Array:
    if not space.euclidean:
        return pairwise(space.metric, points, anchors)
    inner = points @ anchors.T
    inner = inner.toarray() if sparse.issparse(inner) else inner
    squared = np.maximum(squared_norms(points)[:, None] - 2 * inner + squared_norms(anchors), 0)
    return space.from_squared(squared)
