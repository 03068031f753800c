"""Fashion-MNIST from 50 labels and the mixture at 500,000 rows, through the command."""

import csv
import sys
import tempfile
from pathlib import Path

import numpy as np
from data import fashion
from measure import process, timed
from peers import explicit_system, pyamg_by_column

from sparse_clgc import CLGC
from sparse_clgc.benchmark.cases import accuracy, draw_labels, mixture


def through_the_command(name: str, X: np.ndarray, truth: np.ndarray) -> None:
    y = draw_labels(truth, 5)
    with tempfile.TemporaryDirectory() as folder:
        features, labels, out = (Path(folder) / file for file in ("X.npy", "y.npy", "out.csv"))
        np.save(features, X)
        np.save(labels, y)
        command = (sys.executable, "-m", "sparse_clgc", "label", features, "--labels", labels)
        process(*command, "-o", out)  # compiles
        seconds, peak = process(*command, "-o", out)
        with out.open() as lines:
            found = np.array([int(row["label"] or -1) for row in csv.DictReader(lines)])
    print(f"{name}: {accuracy(found, truth, y):.1%} right, {seconds:.1f} s, {peak:.2f} GB")


if __name__ == "__main__":
    X, truth = fashion()
    through_the_command("Fashion-MNIST", X, truth)
    through_the_command("Fashion-MNIST as float64", X.astype(np.float64), truth)
    through_the_command("mixture 500,000", *mixture(500_000))
    y = draw_labels(truth, 5)
    first = CLGC().fit(X, y)
    print(f"Fashion-MNIST: recall {first.report_['recall']:.3f}")
    seconds = CLGC().fit(first.graph_, y).report_["seconds"]
    ours = seconds["setup"] + seconds["solve"]
    system = explicit_system(first.graph_.weights, y, first.report_["eta"])
    theirs, _ = timed(lambda: pyamg_by_column(*system))
    print(f"set-up and solve: {ours:.2f} s, pyamg by column {theirs:.2f} s ({theirs / ours:.1f}×)")
