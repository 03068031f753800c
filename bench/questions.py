"""Guesses, class names, counts, seeking and wrong labels, against the hidden classes.

The folder is that of suites.py, with `names/` (.npz files of `X`, `y` and the embedded `names`)
and `noisy/` (`X`, `y` and the `noisy` labels).
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
from accuracy_cases import digits
from measure import row
from real import at_random, read
from scipy.stats import binomtest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import normalize

from sparse_clgc import CLGC, audit_sample, build_graph, class_counts, suggest, suspect_labels


def embedded(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    content = np.load(path)
    return normalize(content["X"]), *np.unique(content["y"], return_inverse=True)


def names(folder: Path) -> None:
    row("No labels", "CLGC", "nearest name", "half the classes absent: CLGC", "nearest name")
    for path in sorted((folder / "names").iterdir()):
        (X, classes, truth), points, cells = embedded(path), normalize(np.load(path)["names"]), []
        present = np.random.default_rng(0).permutation(len(classes))[: (len(classes) + 1) // 2]
        for rows in (slice(None), np.isin(truth, present)):
            found = CLGC().fit_predict(X[rows], None, prototypes=dict(enumerate(points)))
            cells += [np.mean(x == truth[rows]) for x in (found, (X[rows] @ points.T).argmax(1))]
        row(path.stem, *(f"{100 * cell:.1f}" for cell in cells))


def guesses(folder: Path) -> None:
    from cleanlab.rank import get_label_quality_scores

    row("One rater", "guesses", "CLGC", "with 50 labels", "and a blind rater", "AP", "cleanlab's")
    for name in ("cifar10n_raters", "trec_rules"):
        X, classes, truth = embedded(path := folder / "noisy" / f"{name}.npz")
        said = np.load(path)["noisy"].reshape(len(X), -1)[:, 0]
        said, rng = (
            np.where(said == "", -1, np.searchsorted(classes, said)),
            np.random.default_rng(0),
        )
        y, rows = np.where(rng.permutation(len(X)) < 50, truth, -1), np.flatnonzero(said >= 0)
        blind = np.column_stack([said, rng.integers(len(classes), size=len(X))])
        models = [
            CLGC().fit(X, labels, guesses=x) for labels, x in ((None, said), (y, said), (y, blind))
        ]
        right = [np.mean(x == truth) for x in (said, *(model.transduction_ for model in models))]
        found = suspect_labels(models[0])
        ours = average_precision_score(found.given != truth[found.rows], -np.arange(len(rows)))
        chances = cross_val_predict(
            LogisticRegression(C=10, max_iter=500), X[rows], said[rows], method="predict_proba"
        )
        theirs = average_precision_score(
            said[rows] != truth[rows], -get_label_quality_scores(said[rows], chances)
        )
        row(name, *(f"{100 * figure:.1f}" for figure in (*right, ours, theirs)))


def counts(folder: Path) -> None:
    row("500 audits of 400", "accuracy", "coverage", "of the worst class", "width against Wilson's")
    for name in ("banking77", "trec", "sms_spam"):
        X, truth = read(folder / "real", name)
        model, true = CLGC().fit(X, y := at_random(truth, 0)), np.bincount(truth)
        wilson = np.diff([binomtest(k, 400).proportion_ci(method="wilson") for k in range(401)])[
            :, 0
        ]
        covered, widths = [], []
        for seed in range(500):
            rows = audit_sample(model, 400, random_state=seed)
            found = class_counts(model, rows, truth[rows])
            covered.append((found.low <= true) & (true <= found.high))
            alone = np.sum(y < 0) * wilson[np.bincount(truth[rows], minlength=len(true))]
            widths.append(np.sum(found.high - found.low) / alone.sum())
        figures = (
            np.mean((model.transduction_ == truth)[y < 0]),
            np.mean(covered),
            np.mean(covered, axis=0).min(),
        )
        row(name, *(f"{x:.1%}" for x in figures), f"{np.mean(widths):.2f}")


def seek(folder: Path) -> None:
    row("Found in five rounds of 20", "seek", "logistic regression")
    for name in ("mammography", "shuttle"):
        X, truth = read(folder / "real", name)
        graph, rare = build_graph(X), np.bincount(truth).argmin()

        def ours(y, graph=graph, rare=rare):
            return suggest(CLGC().fit(graph, y), 20, seek=rare)

        def linear(y, X=X, rare=rare):
            chances = LogisticRegression().fit(X[y >= 0], y[y >= 0]).predict_proba(X)[:, rare]
            return np.argsort(-chances * (y < 0))[:20]

        found = np.zeros(2)
        for seed, method in np.ndindex(5, 2):
            y = at_random(truth, seed)
            for _ in range(5):
                rows = (ours, linear)[method](y)
                y[rows] = truth[rows]
                found[method] += np.sum(truth[rows] == rare) / 5
        row(name, *(f"{mean:.1f}" for mean in found))


def wrong_labels(folder: Path) -> None:
    row("Half labelled", "made wrong", "estimate", "interval")
    for name, (X, truth) in {
        "digits": digits(),
        "banking77": read(folder / "real", "banking77"),
    }.items():
        graph, rng, n_classes = build_graph(X), np.random.default_rng(0), truth.max() + 1
        for rate in (0.05, 0.3):
            y = np.where(rng.random(len(X)) < 0.5, truth, -1)
            wrong = np.flatnonzero((y >= 0) & (rng.random(len(X)) < rate))
            y[wrong] = (y[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
            found = suspect_labels(CLGC().fit(graph, y))
            row(
                name,
                len(wrong),
                f"{found.estimate:.0f}",
                "{:.0f} to {:.0f}".format(*found.interval),
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (names, guesses, counts, seek, wrong_labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.only:
        parts[name](args.folder)
