"""Whole warm fits, each in a process of its own. Name some of the cases to run only those.

A word such as recall=0.98 sets that parameter.
"""

import sys
import warnings
from ast import literal_eval
from functools import partial

import data
import numpy as np
from measure import row, timed

from sparse_clgc import CLGC
from sparse_clgc.cli.scaling import accuracy, draw_labels, in_own_process, mixture


def many_classes(n_classes: int, n_rows: int = 200_000) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_classes, 16))[truth] + rng.normal(size=(len(truth), 16)) / 2
    return X.astype(np.float32), truth


def table() -> tuple[np.ndarray, np.ndarray]:
    """Three of twelve columns decide, and not linearly."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 12)).astype(np.float32)
    return X, 1 * (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1)


# How to make each case, and its labels a class.
CASES = {
    "fashion": (data.fashion, 5),
    "text": (data.text, 5),
    "blended": (partial(data.blended_text, 300_000), 100),
    "blended_million": (partial(data.blended_text, 1_000_000), 5),
    "thirty_thousand": (partial(mixture, 30_000), 5),
    "million": (partial(mixture, 1_000_000), 100),
    "ten_million": (partial(mixture, 10_000_000), 5),
    "table": (table, 1000),
    "classes": (partial(many_classes, 1000), 3),
    "small_classes": (partial(many_classes, 1000, 10_000), 3),
    "more_classes": (partial(many_classes, 5000), 3),
}


def metric_for(X: np.ndarray) -> str:
    """The cases of 384 features are sentence embeddings."""
    return "cosine" if X.shape[1] == 384 else "euclidean"


def fit(name: str, parameters: dict) -> tuple[float, float, float, float, float]:
    """Return the seconds of a fit and of its search, the recall, the accuracy and X's size."""
    warnings.simplefilter("ignore")
    if name == "arxiv":
        W, y, truth = data.arxiv()
        model = CLGC(affinity="precomputed", **parameters).fit(W, y)
        seconds, _ = timed(partial(model.fit, W, y))
        return seconds, 0.0, 1.0, np.mean((model.transduction_ == truth)[truth >= 0]), 0.0
    make, per_class = CASES[name]
    X, truth = make()
    y = draw_labels(truth, per_class)
    model = CLGC(metric=metric_for(X), **parameters)
    model.fit(X[:9000], draw_labels(np.arange(9000) % len(np.unique(truth[truth < 10])), 20))
    seconds, _ = timed(partial(model.fit, X, y))
    report, right = model.report_, accuracy(model.transduction_, truth, y)
    return seconds, report["seconds"]["neighbors"], report["recall"], right, X.nbytes / 1e9


if __name__ == "__main__":
    given = {x.split("=")[0]: literal_eval(x.split("=")[1]) for x in sys.argv if "=" in x}
    row("Case", "seconds", "of the search", "recall", "accuracy", "GB of X", "peak GB")
    for name in [x for x in sys.argv[1:] if "=" not in x] or [*CASES, "arxiv"]:
        (*times, right, size), peak = in_own_process(fit, name, given)
        row(name, *(f"{x:.2f}" for x in times), f"{right:.1%}", f"{size:.2f}", f"{peak / 1e9:.2f}")
