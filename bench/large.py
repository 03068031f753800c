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

from sparse_clgc import CLGC, explain
from sparse_clgc.cli.scaling import accuracy, draw_labels, in_own_process, mixture


def many_classes(n_classes: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = np.arange(200_000) % n_classes
    X = rng.normal(size=(n_classes, 16))[truth] + rng.normal(size=(len(truth), 16)) / 2
    return X.astype(np.float32), truth


def table() -> tuple[np.ndarray, np.ndarray]:
    """Three of twelve columns decide, and not linearly."""
    X = np.random.default_rng(0).normal(size=(1_000_000, 12)).astype(np.float32)
    return X, 1 * (X[:, 0] * X[:, 1] > 0) + (X[:, 2] > 1)


# How to make it, and its labels a class.
CASES = {
    "fashion": (data.fashion, 5),
    "text": (data.text, 5),
    "blended": (partial(data.blended_text, 300_000), 5),
    "blended_million": (partial(data.blended_text, 1_000_000), 5),
    "thirty_thousand": (partial(mixture, 30_000), 5),
    "million": (partial(mixture, 1_000_000), 5),
    "ten_million": (partial(mixture, 10_000_000), 5),
    "table": (table, 1000),
    "classes": (partial(many_classes, 1000), 3),
    "more_classes": (partial(many_classes, 5000), 3),
}


def metric_for(X: np.ndarray) -> str:
    """The cases of 384 features are sentence embeddings."""
    return "cosine" if X.shape[1] == 384 else "euclidean"


def fit(name: str, parameters: dict) -> list[str]:
    warnings.simplefilter("ignore")
    make, per_class = CASES[name]
    X, truth = make()
    y = draw_labels(truth, per_class)
    model = CLGC(metric=metric_for(X), **parameters)
    model.fit(X[:9000], draw_labels(np.arange(9000) % len(np.unique(truth[truth < 10])), 20))
    seconds, _ = timed(partial(model.fit, X, y))
    stages = model.report_["seconds"]
    if name == "million":
        explaining, _ = timed(partial(explain, model, range(16)))
        print(
            f"explain of 16 rows: {explaining:.1f} s; set-up {stages['setup']:.1f}, solve "
            f"{stages['solve']:.1f}"
        )
    figures = f"{seconds:.2f}", f"{stages['neighbors']:.2f}", f"{model.report_['recall']:.2f}"
    return [*figures, f"{accuracy(model.transduction_, truth, y):.1%}", f"{X.nbytes / 1e9:.2f}"]


if __name__ == "__main__":
    given = {x.split("=")[0]: literal_eval(x.split("=")[1]) for x in sys.argv if "=" in x}
    row("Case", "seconds", "of the search", "recall", "accuracy", "GB of X", "peak GB")
    for name in [x for x in sys.argv[1:] if "=" not in x] or CASES:
        cells, peak = in_own_process(fit, name, given)
        row(name, *cells, f"{peak / 1e9:.2f}")
