"""Other tools, set up as their own documentation suggests."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def explicit_system(W: sparse.csr_array, y: np.ndarray, eta: float = 1.01, mu: float = 0.1):
    """L + Σ and [ΣY | 1], as a general-purpose solver needs them."""
    scale = sparse.diags_array(W.sum(axis=1) ** -0.5)
    A = sparse.csr_matrix(sparse.diags_array(eta + mu * (y >= 0)) - scale @ W @ scale)
    return A, np.column_stack([mu * (y[:, None] == np.arange(y.max() + 1)), np.ones(len(y))])


def pyamg_by_column(A, B: np.ndarray, tol: float = 1e-6) -> np.ndarray:
    import pyamg

    solver = pyamg.smoothed_aggregation_solver(A)
    return np.column_stack([solver.solve(b, tol=tol, accel="cg", maxiter=2000) for b in B.T])


def graphlearning_graph(X):
    """Its own search (annoy above five dimensions) and its own self-tuning weights."""
    import graphlearning as gl

    return gl.weightmatrix.knn(X.toarray() if sparse.issparse(X) else X, 10)


def graphlearning(method: str, W, y: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
    """`method` is "poisson", "laplace" or "randomwalk"."""
    import graphlearning as gl

    known = np.flatnonzero(y >= 0)
    # Poisson's default solver diverges on a graph in several pieces.
    in_pieces = method == "poisson" and connected_components(W, return_labels=False) > 1
    options = {"solver": "gradient_descent"} if in_pieces else {}
    model = getattr(gl.ssl, method)(sparse.csr_matrix(W), class_priors=shares, **options)
    return model.fit_predict(known, y[known])


def label_spreading(W, y: np.ndarray) -> np.ndarray:
    """On a given W, with the α = 0.99 of its paper: its default of 0.2 reaches a few hops."""
    from sklearn.semi_supervised import LabelSpreading

    model = LabelSpreading(kernel=lambda *_: sparse.csr_matrix(W), alpha=0.99, max_iter=1000)
    return model.fit(np.zeros((len(y), 1)), y).transduction_


def scikit_network(W, y: np.ndarray) -> np.ndarray:
    """Its PageRank classifier, with the damping and iterations for labels to travel far."""
    from sknetwork.classification import PageRankClassifier

    known = {int(row): int(y[row]) for row in np.flatnonzero(y >= 0)}
    return PageRankClassifier(0.99, n_iter=100).fit_predict(sparse.csr_matrix(W), known)


def scipy_cg_by_column(A, B: np.ndarray, tol: float = 1e-6) -> np.ndarray:
    from scipy.sparse.linalg import cg

    diagonal = sparse.diags_array(1 / A.diagonal())
    return np.column_stack([cg(A, b, rtol=tol, M=diagonal)[0] for b in B.T])


def sparse_direct(A, B: np.ndarray) -> np.ndarray:
    """SuperLU, with the ordering and pivoting that suit a symmetric positive definite matrix."""
    from scipy.sparse.linalg import splu

    factor = splu(A.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return factor.solve(B)


def logistic(X, y: np.ndarray) -> np.ndarray:
    """What users would run without us, on features that are centred and of unit mean length."""
    from sklearn.linear_model import LogisticRegression

    X = X if sparse.issparse(X) else X - X.mean(axis=0)
    X = X / np.sqrt((X * X).sum(axis=1).mean())
    return LogisticRegression(C=30, max_iter=200).fit(X[y >= 0], y[y >= 0]).predict(X)


def approximate_cholesky_by_column(A, B: np.ndarray, tol: float = 1e-6) -> np.ndarray:
    """CG under approx-chol. That needs a diagonally dominant A: an unnormalised Laplacian's."""
    import approx_chol
    from scipy.sparse.linalg import LinearOperator, cg

    factor = approx_chol.factorize(A)
    inverse = LinearOperator(
        A.shape, lambda residual: factor.solve(residual)[: len(B)], dtype=float
    )
    return np.column_stack([cg(A, b, rtol=tol, M=inverse)[0] for b in np.ascontiguousarray(B.T)])
