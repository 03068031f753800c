"""Coordinates in which rows are close if the graph joins them by many short paths."""

import numpy as np

from ..solvers import prepare
from ..system import Array, System
from .laplacian import make_laplacian
from .weighted import WeightedGraph

_BATCHES, _WIDTH = 8, 16


def diffusion_embedding(graph: WeightedGraph, eta: float, rows: Array, seed: int) -> Array:
    """Random noise, smoothed twice as labels are, at `rows`; each is scaled to unit length."""
    rng = np.random.default_rng(seed)
    laplacian = make_laplacian(graph, "unnormalized", max(eta, 1 + 1e-6))
    mass = laplacian.diagonal[laplacian.rank]
    solver = prepare(System(laplacian, 1.0 * (mass == 0)), "amg", 1e-2, 100)

    def smoothed_noise() -> Array:
        values = rng.normal(size=(graph.n_rows, _WIDTH))
        for weight in (np.sqrt(mass), mass):
            values = solver.solve(values * weight[:, None]).values
            values -= values.mean(axis=0)
        return values[rows]

    return unit_rows(np.hstack([smoothed_noise() for _ in range(_BATCHES)]))


def unit_rows(points: Array) -> Array:
    points = points.astype(np.float64, copy=False)
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-300)
