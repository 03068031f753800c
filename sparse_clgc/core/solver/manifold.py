"""LapRLS and LapSVM, as ridge regression and a linear SVM on a basis that absorbs both norms.

In the `regularized_basis` Z, a function f = Zw has γ_A ‖f‖²_K + γ_I f'Lf = ‖w‖².
"""

import numpy as np
from scipy import linalg

from ..runtime.arrays import Array
from .blocks import column_batches, explicit, like, new_block, product
from .system import Laplacian, Solution, Status


def smooth_modes(landmark_kernel: Array, roughness: Array) -> tuple[Array, Array]:
    """Find the combinations of the kernel's columns C that diagonalise `roughness` = C'LC. Each has
    a kernel norm of 1.

    Returns them as columns, with the f'Lf of each.
    """
    values, vectors = linalg.eigh(landmark_kernel, driver="evd")
    kept = values > 1e-10 * values[-1]
    whitening = vectors[:, kept] / np.sqrt(values[kept])
    energies, rotation = linalg.eigh(whitening.T @ roughness @ whitening, driver="evd")
    return whitening @ rotation, np.maximum(energies, 0)


def regularized_basis(modes: Array, energies: Array, gamma_a: float, gamma_i: float) -> Array:
    """Scale the modes, so that the squared length of the weights is the method's whole penalty."""
    return modes / np.sqrt(gamma_a + gamma_i * energies)


def ridge(Z: Array, targets: Array, weights: Array) -> Array:
    """Return the w that minimises Σ weights (Zw - targets)² + ‖w‖²."""
    root = np.sqrt(weights)[:, None]
    Z, targets = root * Z, root * targets
    if len(Z) < Z.shape[1]:
        return Z.T @ np.linalg.solve(Z @ Z.T + np.eye(len(Z)), targets)
    return np.linalg.solve(Z.T @ Z + np.eye(Z.shape[1]), Z.T @ targets)


def minimize_squares(Z: Array, Y: Array, weights: Array, tol: float, max_iter: int) -> Solution:
    """Minimise the squared loss against Y, on the labelled rows Z of the basis."""
    w = ridge(Z, Y, weights)
    residuals = _relative_gradient(Z, w, weights[:, None] * (Y - Z @ w), weights[:, None] * Y)
    error = float(residuals.max())
    return Solution(w, residuals, residuals, 1, [error], Status.judge(error, tol))


def minimize_hinge(Z: Array, Y: Array, weights: Array, tol: float, max_iter: int) -> Solution:
    """Minimise each class's squared hinge loss, by Newton's method in the primal.

    A soft label counts as a positive row with its share and a negative row with the rest.
    """
    Z, signs = np.vstack([Z, Z]), np.repeat([1.0, -1.0], len(Z))
    costs = np.vstack([Y, 1 - Y]) * np.tile(weights, 2)[:, None]
    columns = [_newton(Z[cost > 0], signs[cost > 0], cost[cost > 0], max_iter) for cost in costs.T]
    w = np.column_stack([column for column, _ in columns])
    pull = costs * signs[:, None]
    residuals = _relative_gradient(Z, w, pull * np.maximum(0, 1 - signs[:, None] * (Z @ w)), pull)
    error, iterations = float(residuals.max()), max(count for _, count in columns)
    status = Status.judge(error, tol, iterations >= max_iter)
    return Solution(w, residuals, residuals, iterations, [error], status)


def _newton(Z: Array, signs: Array, costs: Array, max_iter: int) -> tuple[Array, int]:
    def objective(w: Array) -> float:
        return float(costs @ np.maximum(0, 1 - signs * (Z @ w)) ** 2 + w @ w)

    w = np.zeros(Z.shape[1])
    for iteration in range(1, max_iter + 1):
        active = signs * (Z @ w) < 1
        proposal = ridge(Z[active], signs[active, None], costs[active])[:, 0]
        if np.array_equal(active, signs * (Z @ proposal) < 1):
            return proposal, iteration
        step, before = 1.0, objective(w)
        while objective(w + step * (proposal - w)) >= before:
            if (step := step / 2) < 1e-10:
                return w, iteration
        w = w + step * (proposal - w)
    return w, max_iter


def _relative_gradient(Z: Array, w: Array, pull: Array, pull_at_zero: Array) -> Array:
    start = np.linalg.norm(Z.T @ pull_at_zero, axis=0)
    return np.linalg.norm(w - Z.T @ pull, axis=0) / np.where(start > 0, start, 1)


def roughness(columns: Array, laplacian: Laplacian, power: int) -> Array:
    """Return C' L^power C for the kernel's columns C."""
    matrix, (n_rows, count) = explicit(laplacian), columns.shape
    result = np.empty((count, count))
    # Wide slabs for BLAS, narrow blocks for the sparse product.
    for slab in column_batches(count, 128):
        rough = columns[:, slab].copy()
        for batch in column_batches(rough.shape[1]):
            width = batch.stop - batch.start
            block = new_block(n_rows, width)
            block[:, :width], spare = rough[laplacian.order, batch], like(block)
            for _ in range(power):
                product(spare, 1.0, matrix, block)
                block, spare = spare, block
            rough[laplacian.order, batch] = block[:, :width]
        result[:, slab] = columns.T @ rough
    return result
