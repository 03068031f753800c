"""predict, evaluate, tune, suspect_labels, suggest, refit and extend, against hidden classes.

Name parts to run only those.
"""

import sys
import warnings
from copy import copy
from functools import partial

import data
import numpy as np
from accuracy_cases import built, coil, digits, loaded
from measure import timed
from scipy import sparse

from sparse_clgc import CLGC, evaluate, suggest, suspect_labels, tune
from sparse_clgc.cli.scaling import accuracy, draw_labels


def right(model: CLGC, truth: np.ndarray, y: np.ndarray) -> float:
    return 100 * accuracy(model.transduction_, truth, y)


def new_rows(X, truth, graph, draws) -> str:
    order = np.random.default_rng(0).permutation(len(X))
    new, old = np.split(order, [len(X) // 7])
    model, results = CLGC().fit(X[old], draw_labels(truth[old], 5)), []
    for seed in draws:
        model.refit(y := draw_labels(truth[old], 5, seed))
        seconds, score = timed(partial(model.score, X[new], truth[new]))
        results.append([100 * score, right(model, truth[old], y), seconds])
    return "new rows {:.1f}, fitted rows {:.1f}, in {:.2f} s".format(*np.mean(results, axis=0))


def estimates(X, truth, graph, draws) -> str:
    results = []
    for seed in draws:
        y, shuffled = draw_labels(truth, 10, seed), draw_labels(truth, 10, seed)
        shuffled[y >= 0] = np.random.default_rng(seed).permutation(y[y >= 0])
        estimate, nonsense = (100 * evaluate(CLGC(), graph, v).accuracy for v in (y, shuffled))
        error = estimate - right(CLGC().fit(graph, y), truth, y)
        results.append([abs(error), error, nonsense])
    return "off by {:.1f} (bias {:+.1f}); shuffled {:.1f}".format(*np.mean(results, axis=0))


def suspects(X, truth, graph, draws) -> str:
    found = []
    for seed in draws:
        y, rng = draw_labels(truth, 50, seed), np.random.default_rng(seed)
        wrong = rng.choice(np.flatnonzero(y >= 0), 50, replace=False)
        y[wrong] = (y[wrong] + rng.integers(1, 10, 50)) % 10
        found.append(np.isin(suspect_labels(CLGC().fit(graph, y)).rows[:50], wrong).mean())
    return f"{np.mean(found):.0%} of the top 50 are wrong labels (least {min(found):.0%})"


def suggestions(X, truth, graph, draws) -> str:
    results = []
    for seed in draws:
        y, by_chance = draw_labels(truth, 1, seed), draw_labels(truth, 1, seed)
        rows = np.random.default_rng(seed).choice(np.flatnonzero(y < 0), 50, replace=False)
        by_chance[rows] = truth[rows]
        model = CLGC().fit(graph, y)
        for _ in range(5):
            rows = suggest(model, 10)
            y[rows] = truth[rows]
            model.refit(y)
        results.append([right(model, truth, y), right(model.refit(by_chance), truth, by_chance)])
    return "suggested {:.1f}, random {:.1f}".format(*np.mean(results, axis=0))


def tuning_gain(X, truth, ys, **settings) -> str:
    gains = [
        right(tune(CLGC(**settings), X, y), truth, y) - right(CLGC(**settings).fit(X, y), truth, y)
        for y in ys
    ]
    return f"gain {np.mean(gains):+.1f} (worst {min(gains):+.1f})"


def tuning(X, truth, graph, draws) -> str:
    draws = draws[:3] if len(X) > 10_000 else draws
    return tuning_gain(X, truth, [draw_labels(truth, 5, seed) for seed in draws])


def reuse(X, truth, graph, draws) -> str:
    n_old = len(X) - len(X) // 100
    y = np.append(draw_labels(truth[:n_old], 5), np.full(len(X) - n_old, -1))
    fresh_seconds, fresh = timed(lambda: CLGC().fit(X, y), 3)
    old = CLGC().fit(X[:n_old], y[:n_old])
    extend_seconds, grown = timed(lambda: copy(old).extend(X[n_old:]), 3)
    gap = right(grown, truth, y) - right(fresh, truth, y)
    refit_seconds, _ = timed(partial(fresh.refit, other := draw_labels(truth, 5, 1)), 5)
    same = np.mean(fresh.transduction_ == CLGC().fit_predict(X, other))
    return (
        f"fit {fresh_seconds:.2f} s; refit {refit_seconds / fresh_seconds:.2f} of it, {same:.1%} "
        f"the same; extend {extend_seconds / fresh_seconds:.2f} of it, {gap:+.2f} points"
    )


def documents(n_rows: int) -> tuple[sparse.csr_array, np.ndarray]:
    """TF-IDF of 150 words a row from 50,000, by Zipf's law. A third go by one of 20 topics."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(0)
    topics = rng.integers(20, size=n_rows)
    words = (50_000 ** rng.random((n_rows, 150))).astype(int)
    words[:, :50] = (words[:, :50] + 2000 * topics[:, None]) % 50_000
    entries = np.ones(words.size), (np.repeat(np.arange(n_rows), 150), words.ravel())
    counts = sparse.csr_array(entries, (n_rows, 50_000))
    return sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(counts)), topics


def one_row_seconds(metric: str, n_rows: int) -> float:
    """The median time to predict one new document."""
    warnings.simplefilter("ignore")
    X, topics = documents(n_rows + 21)
    y = draw_labels(topics[:n_rows], 5)
    model = CLGC(metric=metric, neighbors="exact").fit(X[:n_rows], y)
    rows = iter([X[[row]] for row in range(n_rows, n_rows + 21)])
    return timed(lambda: model.predict(next(rows)), 21)[0]


def one_row() -> None:
    for metric in ("cosine", "euclidean"):
        small, large = (1000 * one_row_seconds(metric, n) for n in (1900, 19_000))
        print(f"one_row, {metric}: {small:.1f} ms at 1,900 rows and {large:.1f} ms at 19,000")


def ten_rows_seconds(n_classes: int, n_rows: int = 200_000) -> tuple[float, float]:
    """The median times of a fresh fit of 4 features, and of extending one by 10 rows."""
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(0)
    truth = rng.integers(n_classes, size=n_rows + 50)
    X = 2 * rng.normal(size=(n_classes, 4))[truth] + rng.normal(size=(len(truth), 4))
    y = draw_labels(truth[:n_rows], 10)
    fresh, model = timed(lambda: CLGC().fit(X[:n_rows], y), 3)
    rows = iter(np.split(X[n_rows:], 5))
    return fresh, timed(lambda: model.extend(next(rows)), 5)[0]


def ten_rows() -> None:
    for n_classes in (3, 10):
        fresh, extend = ten_rows_seconds(n_classes)
        print(f"ten_rows, {n_classes} classes: fit {fresh:.2f} s, extend {extend:.2f} s")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (one_row, ten_rows):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
    checks = [new_rows, estimates, suspects, suggestions, tuning, reuse]
    for check in (check for check in checks if check.__name__ in sys.argv or len(sys.argv) == 1):
        for load, draws in ((digits, range(10)), (data.fashion, range(10))):
            result = check(*loaded(load), built(load, ()), draws)
            print(f"{check.__name__}, {load.__name__}: {result}", flush=True)
    if "coil" in sys.argv or len(sys.argv) == 1:
        # On digits, random labels leave under 3 points to gain.
        print(
            "suggestions, COIL:", suggestions(*loaded(coil), built(coil, ()), range(10)), flush=True
        )
    if "book" in sys.argv or len(sys.argv) == 1:
        chosen = [name for name in data.SSL_BOOK if name in sys.argv] or data.SSL_BOOK
        for name in chosen:
            number = data.SSL_BOOK[name]
            X, truth = data.ssl_book(name)
            metric = "cosine" if name == "Text" else "euclidean"
            for count in (10, 100):
                gain = tuning_gain(X, truth, data.book_splits(number, count, truth), metric=metric)
                print(f"tuning, {name}, {count} labels: {gain}", flush=True)
