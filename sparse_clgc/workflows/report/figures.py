"""Work out what the page's tables and pictures show."""

from typing import Any, NamedTuple

import numpy as np

from ...core.operators import diffusion_embedding
from ...core.runtime.arrays import Array, spaced
from ...model.fit import Fit
from ...model.results import GIVEN, Result
from ...model.stacking.examples import rank_in_class

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and five more.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b5a900", "#332288",
    "#882255", "#117733", "#996633", "#aa4499",
)  # fmt: skip
MAP_WIDTH, MAP_HEIGHT = 720, 520
_MAPPED_ROWS, _MOST_CAPTIONS = 1500, 20
_N_EXAMPLES, _N_PAIRS, _N_BINS = 3, 8, 10
_SAMPLED_ROWS, _SAMPLED_CELLS = 100_000, 20_000_000


class ClassSummary(NamedTuple):
    """What the page says about one class."""

    code: int
    name: str
    colour: str
    size: int  # of the rows, corrected by an audit if there was one
    interval: tuple[int, int] | None
    n_given: int
    typical: list[int]  # rows
    doubtful: list[int]


def summarize_classes(fit: Fit, result: Result) -> list[ClassSummary]:
    """Describe each class, the largest first."""
    n_classes, is_given = len(result.classes), result.statuses == GIVEN
    is_open = fit.answered & ~is_given
    counts = np.bincount(result.guesses[is_open | is_given], minlength=n_classes)
    given = np.bincount(result.guesses[is_given], minlength=n_classes)
    rows = spaced(np.flatnonzero(is_open & _is_original(fit)), _SAMPLED_ROWS)
    codes, sureness = result.guesses[rows], result.confidence[rows]
    typical = rank_in_class(codes, fit.novelty[rows] / 10 - sureness) < _N_EXAMPLES
    doubtful = (rank_in_class(codes, sureness) < _N_EXAMPLES) & ~typical
    examples = [
        rows[kind][np.argsort(sign * sureness[kind])]
        for kind, sign in ((typical, -1), (doubtful, 1))
    ]
    audited = fit.promise.counts if fit.promise else {}
    names = [str(name) for name in result.classes.tolist()]
    sizes = [
        audited.get(name, {"count": count})["count"] for name, count in zip(names, counts.tolist())
    ]
    return [
        ClassSummary(
            code,
            names[code],
            COLOURS[place % len(COLOURS)],
            sizes[code],
            (x["low"], x["high"]) if (x := audited.get(names[code])) else None,
            int(given[code]),
            *(some[result.guesses[some] == code].tolist() for some in examples),
        )
        for place, code in enumerate(sorted(range(n_classes), key=lambda code: -sizes[code]))
    ]


def _is_original(fit: Fit) -> Array:
    return fit.problem.graph.originals == np.arange(len(fit.reached))


def count_by_confidence(result: Result) -> list[int]:
    """Count the rows without a given label in each tenth of the range of confidence."""
    confidence = result.confidence[result.statuses != GIVEN]
    return np.histogram(confidence, _N_BINS, (0, 1))[0].tolist()


def find_confusions(fit: Fit) -> list[tuple[str, str, int]]:
    """Return the pairs of classes that are most often mixed up, with the expected number of rows.

    A row counts for its two likeliest classes, by the probability of the second.
    """
    unlabelled, n_classes = (
        np.flatnonzero(fit.answered & ~fit.problem.labels.mask),
        len(fit.classes),
    )
    rows = spaced(unlabelled, min(_SAMPLED_ROWS, _SAMPLED_CELLS // n_classes))
    if not len(rows):
        return []
    chances = fit.values[rows]
    leaders = np.argpartition(-chances, 1, axis=1)[:, :2]
    pairs, which = np.unique_inverse(np.sort(leaders) @ [n_classes, 1])
    seconds = np.take_along_axis(chances, leaders, 1).min(axis=1)
    expected = np.round(np.bincount(which, seconds) * len(unlabelled) / len(rows)).astype(int)
    names = [str(name) for name in fit.classes.tolist()]
    return [
        (names[pairs[at] // n_classes], names[pairs[at] % n_classes], int(expected[at]))
        for at in np.argsort(-expected, kind="stable")[:_N_PAIRS]
        if expected[at]
    ]


def map_rows(fit: Fit, rows: Array) -> Array:
    """Return two coordinates a row: the features if there are two, and else by t-SNE."""
    features = fit.problem.features
    if isinstance(features, np.ndarray) and features.shape[1] == 2:
        return features[rows]
    from sklearn.manifold import TSNE

    points = diffusion_embedding(fit.problem.graph, 1 + 10 * (fit.resolved.eta - 1), rows, 0)
    if (coordinates := fit.problem.graph.coordinates) is not None:
        # The graph alone would scatter its islands, and the features say where they belong.
        points = np.hstack([points, 1.5 * coordinates[rows]])
    method = TSNE(perplexity=min(40, len(rows) / 2), max_iter=500, random_state=0)
    return method.fit_transform(points)


def draw_map(fit: Fit, result: Result, classes: list[ClassSummary]) -> dict[str, Any]:
    """Place a sample of the rows, and the names of the largest classes, within the picture."""
    rows = np.sort(np.random.default_rng(0).permutation(len(fit.reached))[:_MAPPED_ROWS])
    points = map_rows(fit, rows).astype(float)
    low, high = np.quantile(points, [0.002, 0.998], axis=0)
    inside = ((points - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    points = 20 + inside * [MAP_WIDTH - 40, MAP_HEIGHT - 40]
    colours, codes = {summary.code: summary.colour for summary in classes}, result.guesses[rows]
    dots = [
        {"row": row, "x": x, "y": y, "colour": colours[code] if fit.answered[row] else "#aaaaaa"}
        for row, (x, y), code in zip(rows.tolist(), points.tolist(), codes.tolist())
    ]
    captions: list[dict[str, Any]] = []
    for summary in classes[: 3 * _MOST_CAPTIONS]:
        if len(own := points[codes == summary.code]) and len(captions) < _MOST_CAPTIONS:
            _add_caption(captions, summary.name, own)
    return {"dots": dots, "captions": captions, "width": MAP_WIDTH, "height": MAP_HEIGHT}


def _add_caption(captions: list[dict[str, Any]], name: str, points: Array) -> None:
    """Put a class's name on its most central point, unless it would cover another name."""
    text = name if len(name) <= 24 else name[:23] + "…"
    x, y = points[np.abs(points[:, None] - points).sum(axis=(1, 2)).argmin()]
    half = 4.5 * len(text)  # about half the text's width
    x = float(np.clip(x, half, MAP_WIDTH - half))
    if all(abs(x - c["x"]) > half + c["half"] or abs(y - c["y"]) > 20 for c in captions):
        captions.append({"text": text, "x": x, "y": float(y), "half": half})
