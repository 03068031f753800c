"""`theta` beside other solvers, and the jobs over it beside their plain rivals."""

import argparse
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from accuracy_cases import digits
from data import solver_cases
from measure import row, timed
from real import read
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import MultiLabelBinarizer, normalize, scale

from sparse_clgc import GraphRegressor, MultiLabelCLGC, build_graph, relevance, smooth, theta
from sparse_clgc.cli.scaling import accuracy, draw_labels


def solver(_: Path) -> None:
    """All get ηD - W + Σ, which is the form that approx-chol takes."""
    row("16 columns", "theta", "again", "bytes a row", "pyamg", "approx-chol")
    for name, (X, truth) in solver_cases().items():
        graph, eta = build_graph(X), 1.00001 if name == "moons" else 1.01
        sigma = 0.1 * (draw_labels(truth, 5) >= 0)
        B = np.random.default_rng(0).normal(size=(len(X), 16))
        set_up = partial(theta, graph, sigma, laplacian="unnormalized", eta=eta)
        ours, _ = timed(lambda set_up=set_up, B=B: set_up() @ B, 3)
        tracemalloc.start()
        operator = set_up()
        again, found = timed(partial(operator.dot, B))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        A = sparse.csr_matrix(graph.laplacian("unnormalized", eta) + sparse.diags_array(sigma))
        cells = []
        for peer in (peers.pyamg_by_column, peers.approximate_cholesky_by_column):
            seconds, theirs = timed(partial(peer, A, B))
            gap = np.abs(found - theirs).max() / np.abs(theirs).max()
            cells.append(f"{seconds:.1f} ({seconds / ours:.1f}×; differs by {gap:.0e})")
        row(name, f"{ours:.2f}", f"{again:.2f}", peak // len(X), *cells)


def regression(folder: Path) -> None:
    def column_of(name: str, column: int) -> tuple[np.ndarray, np.ndarray]:
        X = read(folder, name)[0]
        return np.delete(X, column, axis=1), X[:, column]

    X, y = datasets.load_diabetes(return_X_y=True)
    cases = {
        "swiss roll": (*datasets.make_swiss_roll(20_000, noise=0.1, random_state=0), 40),
        "S-curve": (*datasets.make_s_curve(20_000, noise=0.05, random_state=0), 40),
        "diabetes": (scale(X), y, 40),
        "penguins, column 3": (*column_of("penguins", 3), 40),
        "satimage, column 0": (*column_of("satimage", 0), 100),
        "adult, column 0": (*column_of("adult", 0), 200),
    }
    row("R²", "values", "GraphRegressor", "the graph alone", "KNeighborsRegressor")
    for name, (X, truth, count) in cases.items():
        graph, results = build_graph(X), []
        for seed in range(5):
            known = np.random.default_rng(seed).permutation(len(X)) < count
            y = np.where(known, truth, np.nan)
            found = [GraphRegressor(feature_weight=w).fit_predict(graph, y) for w in ("auto", 0)]
            found.append(KNeighborsRegressor().fit(X[known], y[known]).predict(X))
            results.append([r2_score(truth[~known], values[~known]) for values in found])
        row(name, count, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))


def ranking(folder: Path) -> None:
    row("Average precision from 10 examples", "relevance", "cosine to their mean")
    for name, wanted in (("sms_spam", [1] * 10), ("banking77", range(77))):
        X, truth = read(folder, name)
        graph, units, results = build_graph(X), normalize(X), []
        for seed, code in enumerate(wanted):
            rows = np.random.default_rng(seed).choice(np.flatnonzero(truth == code), 10, False)
            found = relevance(graph, rows), units @ units[rows].mean(axis=0)
            positive = np.delete(truth == code, rows)
            results.append([average_precision_score(positive, np.delete(s, rows)) for s in found])
        row(name, *(f"{mean:.3f}" for mean in np.mean(results, axis=0)))


def several_labels(folder: Path) -> None:
    content = np.load(folder / "goemotions.npz")
    X = normalize(content["X"].astype(np.float32))
    truth = MultiLabelBinarizer().fit_transform([cell.split("|") for cell in content["y"]])
    graph, results = build_graph(X), []
    for seed in range(3):
        known = np.random.default_rng(seed).permutation(len(X)) < 1000
        y = np.where(known[:, None], truth, np.nan)
        found = [MultiLabelCLGC().fit(graph, y).label_distributions_]
        for C in (1, 10, 100):
            columns = [
                LogisticRegression(C=C, max_iter=300).fit(X[known], column).decision_function(X)
                if column.any()
                else np.zeros(len(X))
                for column in truth[known].T
            ]
            found.append(np.column_stack(columns))
        results.append([average_precision_score(truth[~known], scores[~known]) for scores in found])
    summary = "{:.3f}; logistic at C = 1, 10, 100: {:.3f}, {:.3f}, {:.3f}"
    print("goemotions, macro average precision:", summary.format(*np.mean(results, axis=0)))


def smoothing(_: Path) -> None:
    X, truth = digits()
    graph, results = build_graph(X), []
    for y in (draw_labels(truth, 10, seed) for seed in range(10)):
        chances = LogisticRegression(max_iter=500).fit(X[y >= 0], y[y >= 0]).predict_proba(X)
        results.append(
            [accuracy(p.argmax(axis=1), truth, y) for p in (chances, smooth(graph, chances))]
        )
    print("digits, logistic regression: {:.1%}, smoothed {:.1%}".format(*np.mean(results, axis=0)))


if __name__ == "__main__":
    parts = {p.__name__: p for p in (solver, regression, ranking, several_labels, smoothing)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of bench/real.py")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only:
        parts[name](args.folder)
