"""The accuracy cases: data, draws of labels, and what the user would tell the estimator."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import data
import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale

from sparse_clgc import CLGC, Graph, build_graph
from sparse_clgc.cli.scaling import draw_labels, mixture, moons


@dataclass(frozen=True)
class Case:
    name: str
    load: Callable[[], tuple[Any, np.ndarray]]
    draw: Callable[[np.ndarray, int], np.ndarray]
    draws: int = 10
    shares_given: bool = False
    graph_settings: tuple = field(default=())

    @property
    def truth(self) -> np.ndarray:
        return loaded(self.load)[1]

    @property
    def graph(self) -> Graph:
        return built(self.load, self.graph_settings)

    @property
    def prior(self) -> Any:
        return np.bincount(self.truth) / len(self.truth) if self.shares_given else "uniform"

    def labels(self, first: int = 0) -> Iterator[np.ndarray]:
        return (self.draw(self.truth, seed) for seed in range(first, first + self.draws))


@cache
def loaded(load: Callable) -> tuple[Any, np.ndarray]:
    return load()


@cache
def built(load: Callable, settings: tuple) -> Graph:
    return build_graph(loaded(load)[0], **dict(settings))


def each(count: int) -> Callable:
    return lambda truth, seed: draw_labels(truth, count, seed)


def one_each_and(extra: int) -> Callable:
    def draw(truth: np.ndarray, seed: int) -> np.ndarray:
        y = draw_labels(truth, 1, seed)
        rows = np.random.default_rng([seed, 1]).choice(np.flatnonzero(y < 0), extra, replace=False)
        y[rows] = truth[rows]
        return y

    return draw


def lopsided(truth: np.ndarray, seed: int) -> np.ndarray:
    """60 labels in class `seed`, and 2 in the others."""
    return draw_labels(truth, np.roll([60] + [2] * truth.max(), seed), seed)


def digits():
    return datasets.load_digits(return_X_y=True)


def fashion_part(n_rows: int) -> Callable:
    return lambda: tuple(part[:n_rows] for part in data.fashion())


def breast_cancer():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    return scale(X), y


def coil():
    content = data.book_file("data6")
    return content["X"], np.unique(content["y"].ravel(), return_inverse=True)[1]


def forty_classes():
    return datasets.make_classification(
        8000, 24, n_informative=14, n_redundant=6, n_classes=40, n_clusters_per_class=1,
        class_sep=2.2, flip_y=0, random_state=0,
    )  # fmt: skip


def citation_case(folder: Path) -> Case:
    W, y, truth = data.planetoid(folder)
    settings = (("affinity", "precomputed"),)
    return Case(folder.name.title(), lambda: (W, truth), lambda *_: y, 1, False, settings)


def all_cases(citations: Path | None) -> list[Case]:
    cosine = (("metric", "cosine"),)
    return [
        Case("Fashion-MNIST, 1 a class", data.fashion, each(1)),
        Case("Fashion-MNIST, 5 a class", data.fashion, each(5)),
        Case("Fashion-MNIST, 100 a class", data.fashion, each(100)),
        Case("thinned, 5 a class, shares given", data.thinned, each(5), shares_given=True),
        Case("thinned, 1 a class and 100 at random", data.thinned, one_each_and(100)),
        Case("5,000 of it, 60 in one class, 2 in others", fashion_part(5000), lopsided),
        Case("moons 500,000, 5 a class", lambda: moons(500_000), each(5), 5),
        *(citation_case(citations / name) for name in ("cora", "citeseer") if citations),
        Case("digits, 1 a class", digits, each(1)),
        Case("digits, 5 a class", digits, each(5)),
        Case(
            "Text (TF-IDF), 10 a class", lambda: data.ssl_book("Text"), each(10), 10, False, cosine
        ),
        Case(
            "USPS (80:20), 1 a class and 30 at random",
            lambda: data.ssl_book("USPS"),
            one_each_and(30),
        ),
        Case("USPS, 5 a class, shares given", lambda: data.ssl_book("USPS"), each(5), 10, True),
        Case("COIL (6 classes), 5 a class", coil, each(5)),
        Case("breast cancer (a table), 3 a class", breast_cancer, each(3)),
        Case("mixture 20,000, 3 a class", lambda: mixture(20_000), each(3)),
        Case("40 generated classes, 2 a class", forty_classes, each(2)),
    ]


def scored_rows(case: Case, y: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """The unlabelled rows. A citation graph is scored on its reached test nodes."""
    return (y < 0) & (case.truth >= 0) & (reached | (case.truth >= 0).all())


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """Expected calibration error, in ten bins of equal width."""
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))


class Outcome(NamedTuple):
    """Over a case's draws, in points."""

    accuracy: float
    calibration: float  # the mean error of a single draw
    right_when_sure: float  # among rows over 0.9; NaN if those are under 2%


def outcome(case: Case, model: CLGC) -> Outcome:
    results, sure = [], []
    for y in case.labels():
        model.set_params(class_prior=case.prior).fit(case.graph, y)
        rows = scored_rows(case, y, model.reached_)
        right, confidence = (model.transduction_ == case.truth)[rows], model.confidence_[rows]
        results.append([right.mean(), calibration_error(confidence, right)])
        sure.extend(right[confidence > 0.9])
    enough = len(sure) > 0.02 * len(results) * len(case.truth)
    return Outcome(*100 * np.mean(results, axis=0), 100 * np.mean(sure) if enough else np.nan)
