"""Real embeddings, tables and cells, from a folder of NAME.npz files with `X` and `y`.

docs/accuracy.md names their sources. As a script, it runs batches of cells, and copies.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy_cases import digits
from peers import logistic

from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import accuracy, draw_labels


def read(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Without out-of-scope rows, and without classes of fewer than ten."""
    content = np.load(folder / f"{name}.npz")
    _, codes, counts = np.unique(content["y"], return_inverse=True, return_counts=True)
    kept = (counts[codes] >= 10) & (content["y"] != "oos")
    return content["X"][kept].astype(np.float32), np.unique(codes[kept], return_inverse=True)[1]


def at_random(truth: np.ndarray, seed: int) -> np.ndarray:
    """One label a class, and 20 times the classes at random: at least 100."""
    rng, classes = np.random.default_rng(seed), np.unique(truth)
    rows = [rng.choice(np.flatnonzero(truth == name), 1, False)[0] for name in classes]
    rows.extend(rng.choice(len(truth), max(100, 20 * len(classes)), False))
    return np.where(np.isin(np.arange(len(truth)), rows), truth, -1)


def batches(folder: Path) -> None:
    content = np.load(folder / "pbmc.npz")
    X, truth = content["X"], np.unique(content["y"], return_inverse=True)[1]
    for batch in np.unique(content["batch"]):
        y = np.where(content["batch"] == batch, truth, -1)
        ours, rival = (
            accuracy(found, truth, y) for found in (CLGC().fit_predict(X, y), logistic(X, y))
        )
        print(f"pbmc from batch {batch}: {ours:.1%}, logistic {rival:.1%}")


def copies(_: Path) -> None:
    X, truth = digits()
    for count, noise in [
        (1, 0),
        *((count, noise) for noise in (0, 0.1, 0.5) for count in (3, 6, 10)),
    ]:
        rng = np.random.default_rng(0)
        graph = build_graph(np.tile(X, (count, 1)) + noise * rng.normal(size=(count * len(X), 64)))
        results = []
        for seed in range(5):
            y = np.full((count, len(X)), -1)
            y[rng.integers(count, size=len(X)), np.arange(len(X))] = draw_labels(truth, 5, seed)
            results.append(
                accuracy(CLGC().fit_predict(graph, y.ravel()), np.tile(truth, count), y.ravel())
            )
        print(f"digits {count} times, noise {noise}: {np.mean(results):.1%}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (batches, copies)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only:
        parts[name](args.folder)
