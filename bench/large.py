"""Large fits, warm, beside the last release. Name some of the cases to run only those."""

import sys
import warnings
from functools import partial

import numpy as np
from measure import row, timed
from release import now_and_released

from sparse_clgc import CLGC
from sparse_clgc.cli.scaling import accuracy, draw_labels, mixture, peak_bytes


def many_classes(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    truth = np.arange(n_rows) % 1000
    X = rng.normal(size=(1000, 16))[truth] + rng.normal(size=(n_rows, 16)) / 2
    return X.astype(np.float32), truth


# How to make it, its rows, its labels a class, and the turns whose median counts.
CASES = {
    "million": (mixture, 1_000_000, 5, 3),
    "classes": (many_classes, 200_000, 3, 1),
    "ten_million": (mixture, 10_000_000, 5, 1),
}


def fit(name: str, n_rows: int, neighbors: str = "auto") -> list[float]:
    """Seconds, peak GB, recall and accuracy."""
    warnings.simplefilter("ignore")
    make, _, per_class, _ = CASES[name]
    X, truth = make(n_rows)
    y = draw_labels(truth, per_class)
    seconds, model = timed(partial(CLGC(neighbors=neighbors).fit, X, y))
    print(name, n_rows, model.report_["neighbors"], model.report_["seconds"], file=sys.stderr)
    right = accuracy(model.transduction_, truth, y)
    return [seconds, peak_bytes() / 1e9, model.report_["recall"], right]


def warm_fit(name: str) -> list[float]:
    """After small fits, which compile or load what it needs."""
    n_rows = CASES[name][1]
    fit(name, 20_000, "approximate" if n_rows > 1_000_000 else "auto")
    fit(name, 60_000)
    return fit(name, n_rows)


if __name__ == "__main__":
    row("Case", "code", "seconds", "speed", "GB", "recall", "accuracy")
    for name in sys.argv[1:] or CASES:
        runs = [now_and_released("large.warm_fit", name) for _ in range(CASES[name][3])]
        medians = np.median(runs, axis=0)
        for code, (seconds, peak, recall, right) in zip(("now", "released"), medians):
            times = f"{seconds:.1f}", f"{medians[1, 0] / seconds:.2f}"
            row(name, code, *times, f"{peak:.2f}", f"{recall:.3f}", f"{right:.1%}")
