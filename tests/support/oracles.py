"""Slow, obvious versions of the mathematics, which share no code with the package."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist


def laplacian(W, kind="normalized", eta=1.01):
    W = sparse.csr_array(W)
    degree = W.sum(axis=1)
    if kind == "unnormalized":
        return sparse.diags_array(eta * degree) - W
    inverse_root = sparse.diags_array([d**-0.5 if d else 0.0 for d in degree])
    return eta * sparse.eye_array(len(degree)) - inverse_root @ W @ inverse_root


def one_hot(y):
    return (np.asarray(y)[:, None] == np.unique(y[y >= 0])).astype(float)


def constrained_minimum(L, sigma, Y, prior=None, row_sums=True, pinned=()):
    """Eq. 7 as one KKT system in all n·c unknowns; each kind of constraint is optional."""
    n, c = Y.shape
    hessian = sparse.kron(sparse.csr_array(L) + sparse.diags_array(sigma), sparse.eye_array(c))
    free = np.setdiff1d(np.arange(n), pinned)
    rows, values = [sparse.csr_array((0, n * c))], [np.zeros(0)]
    if len(pinned):
        rows.append(sparse.kron(sparse.eye_array(n, format="csr")[pinned], sparse.eye_array(c)))
        values.append(Y[pinned].ravel())
    if row_sums:
        rows.append(sparse.kron(sparse.eye_array(n, format="csr")[free], np.ones((1, c))))
        values.append(np.ones(len(free)))
    if prior is not None:
        independent = c - 1 if row_sums else c
        rows.append(sparse.kron(np.ones((1, n)), np.eye(c)[:independent]))
        values.append(n * np.asarray(prior)[:independent])
    C = sparse.vstack(rows)
    kkt = sparse.block_array([[hessian, C.T], [C, None]], format="csc")
    rhs = np.concatenate([(sigma[:, None] * Y).ravel(), *values])
    x = spsolve(kkt, rhs, permc_spec="MMD_AT_PLUS_A" if n > 500 else "COLAMD")
    return x[: n * c].reshape(n, c)


def clgc(W, y, prior=None, kind="normalized", eta=1.01, mu=0.1, mu_unlabeled=0.0, weight=1.0):
    Y = one_hot(y)
    prior = np.full(Y.shape[1], 1 / Y.shape[1]) if prior is None else prior
    sigma = np.where(y >= 0, mu, mu_unlabeled) * weight
    return constrained_minimum(laplacian(W, kind, eta), sigma, Y, prior)


def score_error(scores, exact):
    """The largest error, relative to the largest |F - 1/c|."""
    return np.abs(scores - exact).max() / np.abs(exact - 1 / exact.shape[1]).max()


def knn_weights(X, k, metric="euclidean", affinity="local"):
    distance = cdist(X, X, metric)
    np.fill_diagonal(distance, np.inf)
    radius = np.sort(distance, axis=1)[:, k - 1]
    listed = distance <= radius[:, None]
    kernels = {
        "local": np.exp(-4 * distance**2 / np.outer(radius, radius)),
        "rbf": np.exp(-(distance**2) / (2 * (radius.mean() / 3) ** 2)),
        "connectivity": 1.0,
    }
    return np.where(listed | listed.T, kernels[affinity], 0.0)


def spectrum(W, kind, eta):
    return np.linalg.eigh(laplacian(W, kind, eta).toarray())


def clgc_by_spectrum(spectrum, y, power, mu=0.1, mu_unlabeled=0.0):
    """Eq. 7 for a uniform ω as kriging: labels and totals are observations of a Gaussian field."""
    values, vectors = spectrum
    known, Y = np.flatnonzero(y >= 0), one_hot(y)
    root = vectors / np.sqrt(values**power + mu_unlabeled)
    observed = np.vstack([root[known], root.mean(axis=0)])
    noise = np.append(np.full(len(known), 1 / (mu - mu_unlabeled)), 0)
    targets = (Y[known] - 1 / Y.shape[1]) * mu / (mu - mu_unlabeled)
    weights = np.linalg.solve(
        observed @ observed.T + np.diag(noise), np.vstack([targets, 0 * Y[0]])
    )
    return 1 / Y.shape[1] + root @ (observed.T @ weights)


def graph_evidence(W, y, eta, kind, mu=0.1):
    """The graph's scores and the labels' reach, with Θ formed, for one label a class."""
    theta = np.linalg.inv(laplacian(W, kind, eta).toarray() + np.diag(mu * (y >= 0)))
    U, v = mu * theta @ one_hot(y), theta.sum(axis=1)
    background = np.outer(v, U.sum(axis=0)) / v.sum()
    strength = U.sum(axis=1, keepdims=True)
    background *= np.minimum(1, strength / background.sum(axis=1, keepdims=True))
    return (U - background) / strength, strength[:, 0] / v


def margin(scores):
    return np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]


def kernel_ridge(Z, anchors, Y):
    bandwidth = np.sqrt(np.square(cdist(Z, Z)).mean())
    gram, kernel = (1 + np.exp(-cdist(rows, anchors) / bandwidth) for rows in (anchors, Z))
    return kernel @ np.linalg.solve(gram + 0.01 * np.eye(len(Y)), Y)


def spread(W, start, pull, n_steps):
    step = pull * W / W.sum(axis=1, keepdims=True)
    powers = [np.linalg.matrix_power(step, count) for count in range(n_steps + 1)]
    return (powers[-1] + (1 - pull) * sum(powers[:-1])) @ start
