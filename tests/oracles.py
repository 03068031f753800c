"""Slow, obvious versions of the mathematics, which share no code with the package."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from scipy.special import expit, softmax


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


def smoothed_votes(W, y, eta, kind="normalized", mu=0.1):
    """The graph's own decision for equal numbers of labels, with Θ formed, before calibration."""
    W, Y = W.toarray(), one_hot(y)
    theta = np.linalg.inv(laplacian(W, kind, eta).toarray() + np.diag(mu * (y >= 0)))
    U, v = mu * theta @ Y, theta.sum(axis=1)
    background = np.outer(v, U.sum(axis=0)) / v.sum()
    strength = U.sum(axis=1, keepdims=True)
    background *= np.minimum(1, strength / background.sum(axis=1, keepdims=True))
    evidence = (U - background) / strength
    start = softmax(1.5 * evidence / np.median(evidence.std(axis=1)), axis=1)
    step = 0.85 * W / W.sum(axis=1, keepdims=True)
    powers = [np.linalg.matrix_power(step, count) for count in range(7)]
    return (powers[6] + 0.15 * sum(powers[:6])) @ start, strength[:, 0]


def default_probabilities(W, y, eta, kind):
    """Of the unlabelled rows, as docs/accuracy.md describes them."""
    votes, strength = smoothed_votes(W, y, eta, kind)
    c = votes.shape[1]
    second, first = np.sort(votes, axis=1).T[-2:]
    margin = np.log(first / second)
    log_odds = (
        0.87 + 0.89 * np.log(margin + 1e-3) - 0.47 / np.mean(one_hot(y).sum(axis=0))
        + 1.31 * np.log(np.clip(strength / np.median(strength), 0.02, 1))
        + 0.91 * np.log(np.clip(np.quantile(margin, 0.1), 0.2, 3)) + 0.32 * np.log(c)
    )  # fmt: skip
    confidence = 1 / c + (1 - 1 / c) * expit(log_odds)
    target = np.where((confidence < first)[:, None], 1 / c, np.eye(c)[votes.argmax(axis=1)])
    way = (confidence - first) / (target.max(axis=1) - first)
    return (votes + way[:, None] * (target - votes))[y < 0]
