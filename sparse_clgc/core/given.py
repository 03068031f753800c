"""The arguments of the paper's methods, checked and turned into its matrices."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from .graph.adjacency import refuse_laplacian
from .graph.build import connect
from .graph.weighted import hops_to, make_laplacian
from .options import LEAST_MU, MOST_MU, GraphOptions, SolveOptions, check_options
from .runtime.arrays import Array
from .runtime.entries import checked_matrix
from .runtime.errors import InputError, warn
from .runtime.limits import check_classes
from .solver.dense import check_dense_size
from .solver.system import Laplacian


@dataclass(frozen=True)
class Given:
    """The matrices L, Y and ω of the paper, and how to solve with them."""

    laplacian: Laplacian
    Y: sparse.csr_array  # with a 1 in the class of each labelled row
    prior: Array  # ω
    is_labelled: Array
    reached: Array  # whether a path leads from the row to a label
    options: SolveOptions

    @classmethod
    def checked(cls, W: Any, y: Any, class_prior: Any, eta: float, options: SolveOptions) -> Self:
        """Check a user's arguments, and warn of rows that no label reaches."""
        check_options(eta=eta, laplacian=options.laplacian, power=options.power)
        check_options(solver=options.solver, tol=options.tol)
        W = checked_matrix(W, "W")
        if W.shape[0] != W.shape[1]:
            raise InputError(
                f"W must be square, and has the shape {W.shape}. For features, use knn_graph(X)."
            )
        refuse_laplacian(W)
        classes = _checked_classes(y, W.shape[0])
        prior = _checked_prior(class_prior, classes)
        if options.solver == "dense":
            check_dense_size(len(classes), options.power)
        graph = connect(W, GraphOptions(1, "auto", "precomputed", "auto", "auto"), seed=0)
        rows = np.flatnonzero(classes >= 0)
        Y = sparse.csr_array(
            (np.ones(len(rows)), (rows, classes[rows])), (len(classes), len(prior))
        )
        reached = hops_to(graph, rows) >= 0
        if not reached.all():
            warn(
                f"No path leads from {np.count_nonzero(~reached):,} rows to a label, so their "
                "scores say nothing of their classes. Label a row of each island, or use more "
                "neighbours."
            )
        L = make_laplacian(graph, options.laplacian, float(eta))
        return cls(L, Y, prior, classes >= 0, reached, options)


def checked_mu(mu: float) -> float:
    """Refuse a μ that is not positive, or that the solvers cannot compute with."""
    check_options(mu=mu)
    if not LEAST_MU <= mu <= MOST_MU:
        raise InputError(f"mu must be from {LEAST_MU:g} to {MOST_MU:g}; got {mu!r}.")
    return float(mu)


def _checked_classes(y: Any, n_rows: int) -> Array:
    y = np.asarray(y)
    if y.shape != (n_rows,):
        raise InputError(f"y has the shape {y.shape}. Give one class for each of {n_rows:,} rows.")
    if y.dtype.kind not in "biuf" or not (np.isfinite(y) & (y >= -1) & (y == np.round(y))).all():
        raise InputError(
            "y must hold class numbers from 0, and -1 for unknown. The estimators, such as CLGC, "
            "also take names and blanks."
        )
    if y.max(initial=-1) < 0:
        raise InputError("y has no labels. Give at least one row of each class its number.")
    check_classes(int(y.max()) + 1)
    return y.astype(np.int64)


def _checked_prior(class_prior: Any, classes: Array) -> Array:
    counts = np.bincount(classes[classes >= 0])
    if class_prior is None:
        # The constraint would give a class without labels its equal share of the scores.
        if not counts.all():
            raise InputError(
                f"No row has the class {counts.argmin()}. Number the classes from 0 to "
                f"{np.count_nonzero(counts) - 1}, without gaps."
            )
        return np.full(len(counts), 1 / len(counts))
    wanted = f"class_prior must hold a share for each of the {len(counts)} classes, which sum to 1"
    try:
        prior = np.asarray(class_prior, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{wanted}; got {class_prior!r}.") from None
    is_shares = prior.ndim == 1 and (prior >= 0).all() and np.isclose(prior.sum(), 1, atol=1e-3)
    if not is_shares or len(prior) < len(counts):
        raise InputError(f"{wanted}; got {class_prior!r}.")
    return prior / prior.sum()
