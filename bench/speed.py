"""Warm speed beside the peers, in one run. Name some of the parts to run only those."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import peers
from data import book_file, book_splits, fashion, solver_cases
from measure import process, row, timed
from scipy import sparse
from threadpoolctl import threadpool_limits

from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import accuracy, draw_labels, in_own_process


def whole_fit() -> None:
    from sklearn.semi_supervised import LabelSpreading

    X, truth = fashion()
    y = draw_labels(truth, 5)
    ours, model = timed(partial(CLGC().fit, X, y), 5)
    row("Fashion-MNIST, whole fit", "seconds", "accuracy", "ratio")
    row(
        f"CLGC, recall {model.report_['recall']:.3f}",
        f"{ours:.2f}",
        f"{accuracy(model.transduction_, truth, y):.1%}",
        model.report_["seconds"],
    )
    for name, run in {
        "graphlearning": lambda: peers.graphlearning("poisson", peers.graphlearning_graph(X), y),
        "LabelSpreading": lambda: (
            LabelSpreading("knn", n_neighbors=10, alpha=0.99, max_iter=1000, n_jobs=-1)
            .fit(X, y)
            .transduction_
        ),
    }.items():
        seconds, labels = timed(run)
        row(name, f"{seconds:.1f}", f"{accuracy(labels, truth, y):.1%}", f"{seconds / ours:.1f}")


def given_graph() -> None:
    row("From W", "CLGC", "pyamg", "SciPy CG", "SuperLU")
    for name, (X, truth) in solver_cases().items():
        W, y = build_graph(X).weights, draw_labels(truth, 5)
        model = CLGC(affinity="precomputed", eta=1.01, decision="argmax")
        ours, _ = timed(partial(model.fit, W, y), 5)
        system = peers.explicit_system(W, y)
        # In more than two dimensions, a direct solver fills in beyond this machine's patience.
        solvers = [peers.pyamg_by_column, peers.scipy_cg_by_column] + [peers.sparse_direct] * (
            name == "moons"
        )
        theirs = [timed(partial(solver, *system))[0] for solver in solvers]
        cells = [f"{seconds:.1f} ({seconds / ours:.1f}×)" for seconds in theirs] + ["-"]
        row(name, f"{ours:.2f}", *cells[:3])


def decision_cost() -> None:
    row("From W", "default", "argmax", "ratio")
    for name, (X, truth) in solver_cases().items():
        W, y = build_graph(X).weights, draw_labels(truth, 5)
        fits = [
            partial(CLGC(affinity="precomputed", decision=rule).fit, W, y)
            for rule in ("auto", "argmax")
        ]
        default, paper = np.median([[timed(fit)[0] for fit in fits] for _ in range(5)], axis=0)
        row(name, f"{default:.2f}", f"{paper:.2f}", f"{default / paper:.2f}")


def _solve_seconds(graph, y: np.ndarray, n_jobs: int) -> float:
    model = CLGC(eta=1.01, decision="argmax", n_jobs=n_jobs)
    return model.fit(graph, y).report_["seconds"]["solve"]


def threads() -> None:
    """Two one-thread solves at once never wait for each other: their gain is the machine's most."""
    row("The solve", "1 thread", "2 threads", "gain", "gain of two separate solves")
    for name, (X, truth) in solver_cases().items():
        solve, runs = partial(_solve_seconds, build_graph(X), draw_labels(truth, 5)), []
        for _ in range(9):
            with threadpool_limits(1), ThreadPoolExecutor(2) as pool:
                apart = np.mean(list(pool.map(solve, [1, 1]))) / 2
            runs.append([solve(1), solve(2), apart])
        one, two, apart = np.median(runs, axis=0)
        row(name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}", f"{one / apart:.2f}")


def _two_classes() -> float:
    rng = np.random.default_rng(0)
    truth = (rng.random(700_000) < 0.02).astype(int)
    X = rng.normal(size=(700_000, 5)) @ rng.normal(size=(5, 15)) + 3 * truth[:, None]
    return timed(partial(CLGC().fit, X, draw_labels(truth, [13_000, 260])))[0]


def many_labels() -> None:
    seconds, peak = in_own_process(_two_classes)
    print(f"700,000 × 15 with 13,260 labels: {seconds:.0f} s, {peak / 1e9:.2f} GB")


def _secstr(search: str) -> str:
    known, extra = book_file("data8"), book_file("data8extra")
    windows = np.vstack([known["T"], extra["T"]]).astype(np.int32)
    columns = windows - windows.min() + np.arange(15) * (np.ptp(windows) + 1)
    X = sparse.csr_array(
        (np.ones(windows.size, np.float32), columns.ravel(), np.arange(0, windows.size + 1, 15))
    )
    truth = np.unique(known["y"].ravel(), return_inverse=True)[1]
    seconds, graph = timed(partial(build_graph, X, neighbors=search))
    text = f"{graph!r} in {seconds:.0f} s at recall {graph.recall:.3f}"
    for n_labels in (100, 1000, 10_000):
        y = book_splits(8, n_labels, truth)[0]
        seconds, labels = timed(
            partial(CLGC().fit_predict, graph, np.append(y, [-1] * len(extra["T"])))
        )
        text += (
            f"; {n_labels:,} labels: {accuracy(labels[: len(y)], truth, y):.1%} in {seconds:.0f} s"
        )
    return text


def secstr(search: str = "auto") -> None:
    text, peak = in_own_process(_secstr, search)
    print(f"SecStr, {search}: {text}; {peak / 1e9:.1f} GB")


def secstr_blocks() -> None:
    secstr("blocks")


def start_up() -> None:
    commands = ("-m", "sparse_clgc", "demo"), ("-c", "import sklearn.semi_supervised")
    runs = [[process(sys.executable, *command)[0] for command in commands] for _ in range(7)]
    demo, bare = np.median(runs, axis=0)
    print(
        f"demo: {demo:.2f} s, import of sklearn.semi_supervised {bare:.2f} s ({demo / bare:.2f}×)"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    beside_peers = whole_fit, given_graph, decision_cost, start_up
    for part in (*beside_peers, threads, many_labels, secstr, secstr_blocks):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            sys.stdout.flush()
