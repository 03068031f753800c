"""CLGC (Sousa and Batista, 2016), and the methods that the paper compares it with.

Each function takes the weights W and the labels y, and returns the scores F. `equations` has the
formulas, which the estimators and the cluster share.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .equations import (
    Totals,
    constrain_columns,
    constrain_rows_and_columns,
    label_terms,
    ones_column,
)
from .given import Given, checked_mu
from .options import SolveOptions, check_options
from .runtime.arrays import Array, as_dense
from .runtime.entries import checked_matrix
from .runtime.errors import InputError
from .solver import check_convergence, set_up_solver
from .solver.manifold import (
    minimize_hinge,
    minimize_squares,
    regularized_basis,
    roughness,
    smooth_modes,
)
from .solver.system import Solution, System


def clgc(
    W: Any,
    y: Any,
    *,
    mu: float = 0.1,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
    class_prior: Any = None,
    solver: str = "amg",
    tol: float = 1e-8,
) -> Array:
    """Return the scores F of Constrained Local and Global Consistency, which is Eq. 8.

    F minimises tr(F'LᵖF + (F - Y)'Σ(F - Y)) among the matrices whose rows sum to 1 and whose
    columns sum to nω. A row's class is its largest score.

    Parameters
    ----------
    W : sparse matrix or array of shape (n_rows, n_rows)
        The symmetric weights, as `knn_graph` gives them.
    y : array of shape (n_rows,)
        Class numbers from 0, and -1 for unknown.
    mu : float
        Σ on the labelled rows. It is 0 on the others.
    eta, power, laplacian
        L is ηI - D^-½ W D^-½, or ηD - W if `laplacian` is "unnormalized". The power p is 1 to 5.
    class_prior : array of shape (n_classes,), optional
        The classes' shares ω. By default they are equal.
    solver : "amg", "cg" or "dense"
        "amg" is conjugate gradients under multigrid. "dense" is exact, and takes O(n³) time.
    tol : float
        The bound on each column's relative residual, or on its error at a power above 1.

    Returns
    -------
    ndarray of shape (n_rows, n_classes)

    Examples
    --------
    >>> W = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> F = clgc(W, [0, -1, 1])
    >>> F.sum(axis=1).round(6).tolist(), F.sum(axis=0).round(6).tolist()
    ([1.0, 1.0, 1.0], [1.5, 1.5])
    """
    given = Given.checked(W, y, class_prior, eta, SolveOptions(laplacian, power, solver, tol))
    sigma = np.where(given.is_labelled, checked_mu(mu), 0.0)
    U, v = _apply_theta(given, sigma)
    return constrain_rows_and_columns(U, v, given.prior, Totals.add_up(U, v)).whole()


def _apply_theta(given: Given, sigma: Array) -> tuple[Array, Array]:
    """Return U = ΘΣY and a multiple v of Θ1, where Θ = (Lᵖ + Σ)⁻¹, without forming Θ.

    A row whose Σ is infinite is held at its row of Y.
    """
    L, options, (n_rows, n_classes) = given.laplacian, given.options, given.Y.shape
    hold = np.where(np.isinf(sigma), 1.0, sigma) * given.is_labelled
    sigma, sigma_Y = label_terms(
        sigma, sparse.diags_array(hold) @ given.Y, given.prior, given.reached, L
    )
    rhs = sparse.hstack([sigma_Y, ones_column(sigma, hold.sum(), n_rows, n_classes)], format="csc")
    system = System(L, sigma, options.power)
    solver = set_up_solver(system, options.solver, options.tol, options.iteration_limit)
    solution = solver.solve(rhs)
    check_convergence(solution, options)
    return solution.values[:, :n_classes], solution.values[:, n_classes]


def lgc(
    W: Any,
    y: Any,
    *,
    mu: float = 0.1,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
    solver: str = "amg",
    tol: float = 1e-8,
) -> Array:
    """Return the scores F = (Lᵖ + μI)⁻¹ μY of Local and Global Consistency, which is Eq. 3.

    The parameters are those of `clgc`, but Σ is `mu` on all rows.
    """
    given = Given.checked(W, y, None, eta, SolveOptions(laplacian, power, solver, tol))
    U, _ = _apply_theta(given, np.full(len(given.is_labelled), checked_mu(mu)))
    return U


def gfhf(
    W: Any,
    y: Any,
    *,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
    solver: str = "amg",
    tol: float = 1e-8,
) -> Array:
    """Return the scores of Gaussian Fields and Harmonic Functions, which is Eq. 1.

    F minimises tr(F'LᵖF), and equals Y on the labelled rows. The parameters are those of `clgc`.
    """
    given = Given.checked(W, y, None, eta, SolveOptions(laplacian, power, solver, tol))
    U, _ = _apply_theta(given, np.where(given.is_labelled, np.inf, 0.0))
    return U


def rmgt(
    W: Any,
    y: Any,
    *,
    eta: float = 1.01,
    class_prior: Any = None,
    solver: str = "amg",
    tol: float = 1e-8,
) -> Array:
    """Return the scores of Robust Multi-class Graph Transduction, which is Eq. 5.

    It is `gfhf` on the Laplacian ηD - W, with columns that sum to nω.
    """
    given = Given.checked(W, y, class_prior, eta, SolveOptions("unnormalized", 1, solver, tol))
    U, v = _apply_theta(given, np.where(given.is_labelled, np.inf, 0.0))
    return constrain_columns(U, v, given.prior, Totals.add_up(U, v)).whole()


def rmgthor(
    W: Any,
    y: Any,
    *,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
    class_prior: Any = None,
    solver: str = "amg",
    tol: float = 1e-8,
) -> Array:
    """Return the scores of RMGT with Higher Order Regularisation, which is Eq. 6.

    It is `clgc` with an infinite `mu`.
    """
    given = Given.checked(W, y, class_prior, eta, SolveOptions(laplacian, power, solver, tol))
    U, v = _apply_theta(given, np.where(given.is_labelled, np.inf, 0.0))
    return constrain_rows_and_columns(U, v, given.prior, Totals.add_up(U, v)).whole()


def laprls(
    W: Any,
    K: Any,
    y: Any,
    *,
    gamma_a: float = 1e-4,
    gamma_i: float = 1.0,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
) -> Array:
    """Return the scores of Laplacian Regularised Least Squares, for an n × n kernel matrix K.

    F = Kα minimises the squared error on the labelled rows, plus γ_A tr(α'Kα) + γ_I tr(F'LᵖF).
    It is exact, and takes O(n³) time. The estimator `LapRLS` also takes many rows.
    """
    given = Given.checked(W, y, None, eta, SolveOptions(laplacian, power, "dense", 1e-8))
    return _fit_kernel(minimize_squares, given, K, gamma_a, gamma_i)


def lapsvm(
    W: Any,
    K: Any,
    y: Any,
    *,
    gamma_a: float = 1e-4,
    gamma_i: float = 1.0,
    eta: float = 1.01,
    power: int = 1,
    laplacian: str = "normalized",
) -> Array:
    """Return the scores of a Laplacian SVM, which is `laprls` with the squared hinge loss."""
    given = Given.checked(W, y, None, eta, SolveOptions(laplacian, power, "dense", 1e-8))
    return _fit_kernel(minimize_hinge, given, K, gamma_a, gamma_i)


def _fit_kernel(
    minimize: Callable[..., Solution], given: Given, K: Any, gamma_a: float, gamma_i: float
) -> Array:
    check_options(gamma_a=gamma_a, gamma_i=gamma_i)
    K, options = as_dense(checked_matrix(K, "K")).astype(np.float64), given.options
    if K.shape != given.laplacian.weights.shape:
        raise InputError(f"K has the shape {K.shape}. Give the kernel between all pairs of rows.")
    modes = smooth_modes(K, roughness(K, given.laplacian, options.power))
    basis = K @ regularized_basis(*modes, gamma_a, gamma_i)
    rows = np.flatnonzero(given.is_labelled)
    Y, weights = given.Y[rows].toarray(), np.ones(len(rows))
    return basis @ minimize(basis[rows], Y, weights, options.tol, options.iteration_limit).values
