"""From no labels to an audited result on banking77, and novelty on clinc150."""

import argparse
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from real import at_random, read
from sklearn.metrics import roc_auc_score

from sparse_clgc import CLGC, audit, audit_sample, build_graph, evaluate, suggest, suspect_labels
from sparse_clgc.cli.scaling import accuracy, draw_labels


def suggested(graph, truth: np.ndarray) -> tuple[CLGC, np.ndarray]:
    y, model = np.full(len(truth), -1), None
    for _ in range(4):
        rows = suggest(graph if model is None else model, 100)
        y[rows] = truth[rows]
        model = CLGC().fit(graph, y)
        print(f"{np.sum(y >= 0)} suggested labels: {accuracy(model.transduction_, truth, y):.1%}")
    return model, y


def promises(model: CLGC, truth: np.ndarray) -> None:
    right, results = model.transduction_ == truth, []
    for seed in range(1000):
        rows = audit_sample(model, 400, random_state=seed)
        found = audit(model, rows, truth[rows])
        broken = found.accepted.any() and right[found.accepted].mean() < 0.95
        results.append([broken, found.coverage, not found.coverage])
    summary = "broken in {:.1%}, delivers {:.0%} of the rows, and none in {:.0%}"
    print("1,000 audits:", summary.format(*np.mean(results, axis=0)))


def estimates(graph, truth: np.ndarray, y: np.ndarray) -> None:
    draws = {"suggested": y} | {f"random {seed}": at_random(truth, seed) for seed in range(3)}
    for name, labels in draws.items():
        found, true = evaluate(CLGC(), graph, labels), CLGC().fit_predict(graph, labels)
        print(
            f"evaluate, {name}: {found.accuracy:.1%} for {accuracy(true, truth, labels):.1%}, "
            f"{'no warning' if found.representative else 'warns'}"
        )


def doubts(model: CLGC, y: np.ndarray) -> None:
    print(f"right labels with doubt over 0.9: {np.mean(suspect_labels(model).doubt > 0.9):.1%}")
    rng, spoilt = np.random.default_rng(0), y.copy()
    wrong = rng.choice(np.flatnonzero(y >= 0), 40, replace=False)
    spoilt[wrong] = (y[wrong] + rng.integers(1, y.max() + 1, 40)) % (y.max() + 1)
    top = suspect_labels(CLGC().fit(model.graph_, spoilt)).rows[:40]
    print(f"of 40 planted errors, {np.isin(top, wrong).sum()} are in the top 40")


def rounds_by_command(X: np.ndarray, y: np.ndarray) -> None:
    def processor_seconds(*more: str) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        command = "-m", "sparse_clgc", "suggest", "X.npy", "--labels", "y.npy", "-n", "100"
        subprocess.run(
            [sys.executable, *command, *more], cwd=folder, check=True, capture_output=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/X.npy", X)
        np.save(f"{folder}/y.npy", y)
        processor_seconds("--graph", "graph.npz")
        runs = [(processor_seconds(), processor_seconds("--graph", "graph.npz")) for _ in range(3)]
    without, kept = np.median(runs, axis=0)
    print(f"a round: {without:.1f} s of CPU, and with --graph {kept:.1f} ({kept / without:.0%})")


def novelty(folder: Path) -> None:
    content = np.load(folder / "clinc150.npz")
    foreign, truth = content["y"] == "oos", np.unique(content["y"], return_inverse=True)[1]
    y = np.where(foreign, -1, draw_labels(truth, 5))
    found = CLGC().fit(content["X"].astype(np.float32), y).novelty_
    print(
        f"out-of-scope rows: AUC {roc_auc_score(foreign[y < 0], found[y < 0]):.3f}; over 0.9 are "
        f"{np.mean(found[foreign] > 0.9):.0%} of them, "
        f"and {np.mean(found[~foreign] > 0.9):.0%} of the others"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="that of bench/real.py")
    folder = parser.parse_args().folder
    warnings.simplefilter("ignore")
    X, truth = read(folder, "banking77")
    graph = build_graph(X)
    model, y = suggested(graph, truth)
    rounds_by_command(X, y)
    promises(model, truth)
    estimates(graph, truth, y)
    doubts(model, y)
    novelty(folder)
