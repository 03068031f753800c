"""The paper's grid on one graph.

The graph, the Laplacian and every method's formula are the package's. Only the solver is
swapped: one eigendecomposition serves all powers, weights and splits.
"""

import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import product

import numpy as np
from data import SSL_BOOK, book_splits, ssl_book
from scipy import linalg
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import cosine_distances

from sparse_clgc import CLGC, Graph, build_graph
from sparse_clgc.cli.scaling import accuracy
from sparse_clgc.core.equations import FORMULAS, Totals
from sparse_clgc.core.graph.weighted import PAPER_ETA
from sparse_clgc.core.solver.manifold import (
    minimize_hinge,
    minimize_squares,
    regularized_basis,
    smooth_modes,
)
from sparse_clgc.inputs.labels import read_labels
from sparse_clgc.model.kernel_methods import kernel_columns

K_VALUES = range(4, 41, 2)
LABEL_COUNTS = (10, 100)
POWERS = range(1, 6)
MUS = (0.01, 0.05, 0.1, 0.5, 1, 2, 5, 10, 50, 100)
# The paper does not give the kernel methods' grid.
GAMMAS = list(product((1e-6, 1e-4, 1e-2, 1), (1e-2, 1, 100)))


def solve_from_inverse(columns, row_sums, labels, mu: float) -> tuple[np.ndarray, np.ndarray]:
    """U and v for G⁻¹ + Σ with Σ on the labelled rows, given G's columns there and G1."""
    rows, slack = labels.rows, 1 / mu
    pull = row_sums - columns.sum(axis=1)  # of the ones on the unlabelled rows
    gap = np.column_stack([labels.shares.toarray(), slack - pull[rows]])
    solved = columns @ np.linalg.solve(columns[rows] + slack * np.eye(len(rows)), gap)
    return solved[:, :-1], solved[:, -1] + pull


@cache
def features(name: str):
    """The paper's text leaves out that all sets but Text are reduced to 50 components."""
    X, _ = ssl_book(name)
    return (X, "cosine") if name == "Text" else (PCA(50, svd_solver="full").fit_transform(X), "l2")


def paper_graph(name: str, k: int) -> Graph:
    X, metric = features(name)
    if name == "Text":
        # It has a few equal documents, which the paper treats as any others.
        X, metric = cosine_distances(X), "precomputed"
    return build_graph(X, n_neighbors=k, metric=metric, affinity="rbf", neighbors="exact")


def graph_scores(graph: Graph, splits: list, prior: np.ndarray) -> Iterator:
    """(method, settings, split number, scores) for the five graph methods."""
    values, vectors = linalg.eigh(graph.laplacian("normalized").toarray(), driver="evd")

    def run(inverse: np.ndarray, cases: list) -> Iterator:
        row_sums = inverse.sum(axis=1)
        for number, labels in enumerate(splits):
            columns = inverse[labels.rows].T
            for name, settings, method, mu in cases:
                U, v = solve_from_inverse(columns, row_sums, labels, mu)
                yield name, settings, number, method(U, v, prior, Totals.add_up(U, v)).centred

    for power in POWERS:
        cases = [("CLGC", {"power": power, "mu": mu}, FORMULAS["clgc"], mu) for mu in MUS]
        cases += [("RMGTHOR", {"power": power}, FORMULAS["clgc"], np.inf)]
        cases += [("GFHF", {}, FORMULAS["lgc"], np.inf)] * (power == 1)
        yield from run((vectors / values**power) @ vectors.T, cases)
    yield from run(
        np.linalg.inv(graph.laplacian("unnormalized").toarray()),
        [("RMGT", {}, FORMULAS["rmgt"], np.inf)],
    )
    # With Σ = μI, Eq. 3 is a function of L's spectrum alone.
    spectra = np.hstack([vectors[labels.rows].T @ labels.shares for labels in splits])
    for mu in MUS:
        scores = vectors @ (spectra * (mu / (values + mu))[:, None])
        for number, F in enumerate(np.hsplit(scores, len(splits))):
            yield "LGC", {"mu": mu}, number, F


def kernel_scores(name: str, graph: Graph, splits: list) -> Iterator:
    K = kernel_columns(*features(name), np.arange(graph.n_rows), graph.n_neighbors)
    modes, energies = smooth_modes(K, K @ graph.laplacian("normalized").toarray() @ K)
    modes = K @ modes
    for gamma_a, gamma_i in GAMMAS:
        Z = regularized_basis(modes, energies, gamma_a, gamma_i)
        gram = Z @ Z.T
        for number, labels in enumerate(splits):
            # The answer lies in the span of the labelled rows of Z, so that is basis enough.
            sizes, axes = np.linalg.eigh(gram[np.ix_(labels.rows, labels.rows)])
            kept = sizes > 1e-12 * sizes[-1]
            basis = gram[labels.rows].T @ (axes[:, kept] / np.sqrt(sizes[kept]))
            for method, learner in (("LapRLS", minimize_squares), ("LapSVM", minimize_hinge)):
                w = learner(
                    basis[labels.rows], labels.shares.toarray(), labels.weights, 1e-6, 100
                ).values
                yield method, {"gamma_a": gamma_a, "gamma_i": gamma_i}, number, basis @ w


def grid_errors(name: str, k: int) -> list[dict]:
    """The error over the 12 splits, in %, for each method, setting and number of labels."""
    truth, graph = ssl_book(name)[1], paper_graph(name, k)
    ys = [y for count in LABEL_COUNTS for y in book_splits(SSL_BOOK[name], count, truth)]
    splits, errors = [read_labels(y, -1) for y in ys], defaultdict(list)
    for scores in (
        graph_scores(graph, splits, true_shares(truth)),
        kernel_scores(name, graph, splits),
    ):
        for method, settings, number, F in scores:
            key = method, tuple(settings.items()), len(splits[number].rows)
            errors[key].append(100 * (1 - accuracy(F.argmax(axis=1), truth, ys[number])))
    return [
        {"method": method, "settings": dict(settings), "labels": count, "k": k,
         "mean": np.mean(values), "std": np.std(values, ddof=1)}
        for (method, settings, count), values in errors.items()
    ]  # fmt: skip


def true_shares(truth: np.ndarray) -> np.ndarray:
    """The paper's protocol hands every constrained method the true ω."""
    return np.bincount(truth) / len(truth)


def errors_on_the_sparse_path(name: str, row: dict) -> list[float]:
    """One cell again, through the public estimator."""
    truth, graph = ssl_book(name)[1], paper_graph(name, row["k"])
    model = CLGC(
        eta=PAPER_ETA, class_prior=true_shares(truth), decision="argmax", solver="amg",
        **row["settings"],
    )  # fmt: skip
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*unreached")
        splits = book_splits(SSL_BOOK[name], row["labels"], truth)
        return [100 * (1 - accuracy(model.fit_predict(graph, y), truth, y)) for y in splits]
