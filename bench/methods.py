"""The seven methods and the five powers on Fashion-MNIST, and powers against an exact answer."""

import sys
import warnings
from functools import partial

import numpy as np
from data import fashion
from measure import row, timed
from peers import explicit_system

import sparse_clgc
from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import accuracy, draw_labels, in_own_process

METHODS = ("CLGC", "LGC", "GFHF", "RMGT", "RMGTHOR", "LapRLS", "LapSVM")


def one_method(name: str) -> list[str]:
    """Accuracy with 5 and 100 labels a class (draw 0), then the seconds after the search."""
    X, truth = fashion()
    graph, cells = build_graph(X), []
    for per_class in (5, 100):
        y = draw_labels(truth, per_class)
        model = getattr(sparse_clgc, name)()
        seconds, _ = timed(partial(model.fit, X, y, graph=graph))
        plain = np.argmax(model.scores_, axis=1)
        shares = (100 * accuracy(labels, truth, y) for labels in (model.transduction_, plain))
        cells.append("{:.1f} ({:.1f})".format(*shares))
    return [*cells, f"{seconds:.1f}"]


def one_power(graph, truth: np.ndarray, per_class: int, power: int) -> list[str]:
    y, model = draw_labels(truth, per_class), CLGC(power=power)
    CLGC(power=2).fit(graph, draw_labels(truth, 5))  # loads the kernels
    seconds, _ = timed(partial(model.fit, graph, y), 3 if per_class == 5 or power == 1 else 1)
    right = 100 * accuracy(model.transduction_, truth, y)
    return [model.report_["solver"], f"{right:.1f}", f"{seconds:.2f}"]


def agreement(n_rows: int = 5000) -> None:
    X, truth = (part[:n_rows] for part in fashion())
    graph = build_graph(X)
    values, vectors = np.linalg.eigh(explicit_system(graph.weights, 0 * truth - 1)[0].toarray())
    row("labels", "power", "sparse: same labels", "error", "dense: same labels", "error")
    for per_class in (5, 100):
        y = draw_labels(truth, per_class)
        for power in (2, 3, 5):
            # Eq. 7 as kriging: the labels and the class totals are observations of one field.
            root = vectors / values ** (power / 2)
            seen = np.vstack([root[y >= 0], root.mean(axis=0)])
            noise = np.diag(np.append(np.full(len(seen) - 1, 1 / 0.1), 0))
            targets = np.vstack([np.eye(10)[y[y >= 0]] - 0.1, np.zeros(10)])
            exact = root @ (seen.T @ np.linalg.solve(seen @ seen.T + noise, targets))
            cells = []
            for solver in ("amg", "dense"):
                model = CLGC(power=power, eta=1.01, decision="argmax", solver=solver).fit(graph, y)
                error = np.abs(model.scores_ - 0.1 - exact).max() / np.abs(exact).max()
                cells += [
                    f"{accuracy(model.transduction_, exact.argmax(axis=1), y):.2%}",
                    f"{error:.0e}",
                ]
            row(10 * per_class, power, *cells)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = sys.argv[1:] or ["methods", "powers", "agreement"]
    if "methods" in parts:
        row("Method", "5 a class (argmax)", "100 a class (argmax)", "seconds", "GB")
        for name in METHODS:
            cells, peak = in_own_process(one_method, name)
            row(name, *cells, f"{peak / 1e9:.1f}")
    if "powers" in parts:
        graph, truth = build_graph(fashion()[0]), fashion()[1]
        row("labels", "power", "route", "accuracy", "seconds", "GB")
        for per_class in (5, 100):
            for power in (1, 2, 3, 5):
                cells, peak = in_own_process(one_power, graph, truth, per_class, power)
                row(10 * per_class, power, *cells, f"{peak / 1e9:.1f}")
    if "agreement" in parts:
        agreement()
