"""The commands that bring their own data."""

import time
import warnings
from argparse import Namespace
from typing import Any

import numpy as np

from ..benchmark.cases import accuracy, draw_labels
from ..estimators.methods import CLGC
from ..runtime.messages import announce


def demo(_: Namespace) -> None:
    from sklearn.datasets import load_digits

    X, truth = load_digits(return_X_y=True)
    y = draw_labels(truth, 5)
    labels = CLGC().fit_predict(X, y)
    print(f"Handwritten digits: {len(X):,} images, of which {np.sum(y >= 0)} are labelled.")
    print(f"Accuracy on the other {np.sum(y < 0):,}: {accuracy(labels, truth, y):.1%}")


def warmup(_: Namespace) -> None:
    """Run each shape of problem that compiles something of its own."""
    started = time.perf_counter()
    announce("compiling; the first time, this takes about two minutes.")
    with warnings.catch_warnings(action="ignore"):
        for n_classes in (2, 10, 15, 200):
            _rehearse(2000, 16, n_classes)
            _rehearse(2000, 16, n_classes, eta=1.0)
        _rehearse(2000, 2, 2)
        for search in ("blocks", "approximate"):
            for n_features in (16, 200, 600):
                _rehearse(6000, n_features, 10, neighbors=search)
    print(f"Ready after {time.perf_counter() - started:.0f} s.")


def _rehearse(n_rows: int, n_features: int, n_classes: int, **parameters: Any) -> None:
    X = np.random.default_rng(0).normal(size=(n_rows + 20, n_features))
    X[1] = X[0]  # a copy takes a path of its own
    y = draw_labels(np.arange(n_rows) % n_classes, 5)
    model = CLGC(**parameters).fit(X[:n_rows], y)
    model.predict(X[n_rows:])
    model.extend(X[n_rows:])
