"""Accuracy and calibration with the defaults, beside the peers on the same graphs and draws."""

import argparse
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import data
import numpy as np
import peers
from accuracy_cases import (
    Case,
    all_cases,
    built,
    digits,
    fashion_part,
    loaded,
    lopsided,
    outcome,
    scored_rows,
)
from measure import row
from sklearn.metrics import roc_auc_score

from sparse_clgc import CLGC
from sparse_clgc.cli.scaling import accuracy, draw_labels

PEERS = {
    "Poisson": partial(peers.graphlearning, "poisson"),
    "Laplace": partial(peers.graphlearning, "laplace"),
    "random walk": partial(peers.graphlearning, "randomwalk"),
    "LabelSpreading": lambda W, y, _: peers.label_spreading(W, y),
    "scikit-network": lambda W, y, _: peers.scikit_network(W, y),
}


def ours(case: Case) -> list[str]:
    X, truth = loaded(case.load)
    found, rival = outcome(case, CLGC()), np.nan
    if case.graph.neighbors != "precomputed":
        rival = 100 * np.mean([accuracy(peers.logistic(X, y), truth, y) for y in case.labels()])
    return [f"{figure:.1f}" for figure in (found.accuracy, rival, *found[1:])]


def theirs(case: Case) -> list[str]:
    W, shares = case.graph.weights, case.prior if case.shares_given else None
    # graphlearning divides by the degree, so a lone node gets a loop.
    W = W + peers.sparse.diags_array(1.0 * (W.sum(axis=1) == 0))
    # The peers take long on the large cases, which get fewer draws.
    draws, accuracies = 10 if len(case.truth) <= 10_000 else 3, []
    for y in islice(case.labels(), draws):
        model = CLGC(class_prior=case.prior).fit(case.graph, y)
        found = [model.transduction_, *(run(W, y, shares) for run in PEERS.values())]
        accuracies.append(
            np.mean((found == case.truth)[:, scored_rows(case, y, model.reached_)], 1)
        )
    return [str(len(accuracies)), *(f"{100 * mean:.1f}" for mean in np.mean(accuracies, axis=0))]


def lopsided_labels() -> None:
    for n_rows in (70_000, 10_000, 1500):
        load, taken = fashion_part(n_rows), []
        graph, truth = built(load, ()), loaded(load)[1]
        for heavy in range(10):
            labels = CLGC().fit_predict(graph, lopsided(truth, heavy))
            taken.append(np.mean(labels[truth != heavy] == heavy))
        print(
            f"60 labels against 2, {n_rows:,} rows: "
            f"takes {np.mean(taken):.1%} of the others, at most {max(taken):.1%}"
        )


def one_class_left_out() -> None:
    for load in (data.fashion, digits):
        graph, truth, results = built(load, ()), loaded(load)[1], []
        for absent in range(10):
            y = np.where(truth == absent, -1, draw_labels(truth, 5, absent))
            model = CLGC().fit(graph, y)
            confidence, novel = model.confidence_[y < 0], (truth == absent)[y < 0]
            auc = roc_auc_score(novel, model.novelty_[y < 0])
            results.append([confidence[novel].mean(), confidence[~novel].mean(), auc])
        summary = "confidence {:.2f} against {:.2f}, novelty's AUC {:.2f}".format(
            *np.mean(results, axis=0)
        )
        print(f"{load.__name__}, one class left out: {summary}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--citations", type=Path, help="a folder with cora/ and citeseer/")
    parser.add_argument("--only", choices=["ours", "peers"])
    parser.add_argument("--match", default="", help="run the cases with this in their name")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    cases = [case for case in all_cases(args.citations) if args.match in case.name]
    if args.only != "peers":
        row("Case", "CLGC", "logistic", "calibration error", "right over 0.9")
        for case in cases:
            row(case.name, *ours(case))
        lopsided_labels()
        one_class_left_out()
    if args.only != "ours":
        row("Case", "draws", "CLGC", *PEERS)
        for case in cases:
            if len(case.truth) <= 100_000:  # one Poisson solve on the moons takes over 5 minutes
                row(case.name, *theirs(case))
