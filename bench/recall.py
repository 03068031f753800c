"""What the default search's misses cost, beside recall=0.98: labels, small classes, smoothing."""

import warnings

import numpy as np
from large import CASES, metric_for
from measure import row

from sparse_clgc import CLGC, build_graph, smooth
from sparse_clgc.cli.scaling import accuracy, draw_labels

DRAWS = 3


def in_all(X: np.ndarray, truth: np.ndarray, seed: int, **options: object) -> float:
    y = draw_labels(truth, 5, seed)
    return accuracy(CLGC(**options).fit_predict(X, y), truth, y)


def in_a_small_class(X: np.ndarray, truth: np.ndarray, seed: int, **options: object) -> float:
    """The share found of a class that is cut to 200 rows."""
    kept = np.ones(len(truth), bool)
    kept[np.random.default_rng(seed).permutation(np.flatnonzero(truth == seed))[200:]] = False
    y = draw_labels(truth[kept], 5, seed)
    small = truth[kept] == seed
    return accuracy(CLGC(**options).fit_predict(X[kept], y)[small], truth[kept][small], y[small])


def restored(X: np.ndarray, truth: np.ndarray, **options: object) -> float:
    """The accuracy after smoothing labels of which half were drawn at random."""
    rng, n_classes = np.random.default_rng(0), truth.max() + 1
    noisy = np.where(rng.random(len(X)) < 0.5, truth, rng.integers(n_classes, size=len(X)))
    smoothed = smooth(build_graph(X, **options), np.eye(n_classes)[noisy])
    return float(np.mean(smoothed.argmax(axis=1) == truth))


def scores(X: np.ndarray, truth: np.ndarray, **options: object) -> list[float]:
    options["metric"] = metric_for(X)
    return [
        np.mean([in_all(X, truth, seed, **options) for seed in range(DRAWS)]),
        np.mean([in_a_small_class(X, truth, seed, **options) for seed in range(DRAWS)]),
        restored(X, truth, **options),
    ]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    row("Default (`recall=0.98`)", "accuracy", "in a class of 200 rows", "after `smooth`")
    for name in ("fashion", "text", "blended", "thirty_thousand", "million"):
        make, _ = CASES[name]
        X, truth = make()
        pairs = zip(scores(X, truth), scores(X, truth, recall=0.98))
        row(name, *(f"{100 * ours:.1f} ({100 * fuller:.1f})" for ours, fuller in pairs))
