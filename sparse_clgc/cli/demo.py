"""The commands that bring their own data."""

import time
import warnings
from argparse import Namespace

import numpy as np

from ..benchmark.cases import accuracy, draw_labels
from ..estimators.methods import CLGC
from ..graph.graph import build_graph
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
    rng = np.random.default_rng(0)
    announce("compiling; the first time, this takes a few minutes.")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for n_classes, n_features in ((2, 2), (5, 16), (10, 16)):
            X = rng.normal(size=(1000, n_features))
            y = np.where(np.arange(len(X)) < 30, np.arange(len(X)) % n_classes, -1)
            for eta in (1.01, 1.0):
                CLGC(eta=eta).fit(X, y)
        for n_rows, n_features in ((2000, 16), (20_000, 32), (6000, 200), (6000, 784)):
            X = rng.normal(size=(n_rows, 8)) @ rng.normal(size=(8, n_features))
            build_graph(X, neighbors="approximate")
    print(f"Ready after {time.perf_counter() - started:.0f} s.")
