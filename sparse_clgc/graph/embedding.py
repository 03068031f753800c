"""Coordinates in which rows are close if the graph joins them by many short paths."""

import numpy as np

from ..solvers import prepare
from ..system import Array, System
from .graph import Graph
from .laplacian import sharpened_laplacian


def diffusion_embedding(graph: Graph, eta: float, seed: int, width: int = 32) -> Array:
    """Random noise, smoothed twice as labels are, with each row then scaled to unit length."""
    laplacian = sharpened_laplacian(graph, max(eta, 1 + 1e-6))
    mass = laplacian.diagonal[laplacian.rank]
    solver = prepare(System(laplacian, 1.0 * (mass == 0)), "amg", 1e-3, 100)
    values = np.random.default_rng(seed).normal(size=(graph.n_rows, width))
    for weight in (np.sqrt(mass), mass):
        values = solver.solve(values * weight[:, None]).values
        values -= values.mean(axis=0)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-300)
