"""What the page says about each class: its counts, its share, its rows and its confusions."""

from collections import defaultdict
from colorsys import hls_to_rgb
from typing import Any, NamedTuple

import numpy as np

from ...core.runtime.arrays import Array, spaced
from ...inputs.unknown import are_no_answers
from ...model.fit import Fit
from ...model.results import GIVEN, Result
from ...model.stacking.examples import rank_in_class

# Okabe and Ito's colours, which most colour-blind readers can tell apart, and five more.
# All of them show on a light page and on a dark one.
COLOURS = (
    "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#b5a900", "#7a66d9",
    "#c2305f", "#5c9e1f", "#996633", "#aa4499",
)  # fmt: skip
_N_EXAMPLES, _N_CONFUSED = 3, 4
_SAMPLED_ROWS, _SAMPLED_CELLS = 100_000, 20_000_000


class Confusion(NamedTuple):
    """Two classes, by their codes, and how many rows the model expects to mix up between them."""

    first: int
    second: int
    n_rows: int


class ClassSummary(NamedTuple):
    """What the page says about one class."""

    code: int
    name: str
    colour: str
    is_new: bool  # whether only an audit's checks name it, so that the model lacks it
    size: int  # the model's own count of its rows
    corrected: dict[str, int] | None  # an audit's "count", with its "low" and "high"
    measured: dict[str, Any]  # its "precision" and "recall" among the checks, if they are known
    n_given: int
    share: float  # of the rows, as the fit estimated it or was told it
    label_share: float | None  # of the fit's labels, if it had any
    confusions: list[Confusion]  # with this class first
    typical: list[int]  # rows
    doubtful: list[int]

    @property
    def differs_from_labels(self) -> bool:
        """Whether its two shares are five points apart, or one is over half as large again."""
        if self.label_share is None:
            return False
        smaller, larger = sorted([self.share, self.label_share])
        return larger - smaller >= 0.05 or larger > 1.5 * smaller


def summarize_classes(fit: Fit, result: Result, confusions: list[Confusion]) -> list[ClassSummary]:
    """Describe each class, also those that only the checks name.

    They are sorted by the model's own count, because a few hundred checks leave the corrected
    counts of small classes too rough to rank.
    """
    corrected = fit.promise.counts if fit.promise else {}
    measured = fit.promise.figures.get("by_class", {}) if fit.promise else {}
    names = [str(name) for name in result.classes.tolist()]
    # Earlier releases counted a check such as "unsure" as a class.
    more = np.array(sorted(corrected.keys() - set(names)), object)
    names += more[~are_no_answers(more, fit.classes)].tolist()
    labels, n_new = fit.problem.labels, len(names) - len(fit.classes)

    sizes = np.bincount(fit.codes[fit.answered | labels.mask], minlength=len(names))
    n_given = np.bincount(result.guesses[result.statuses == GIVEN], minlength=len(names))
    shares = np.pad(fit.resolved.shares, (0, n_new))
    n_labels = np.pad(labels.shares.sum(axis=0), (0, n_new))
    typical, doubtful = _choose_examples(fit, result)
    confused = _confusions_by_class(confusions)
    return [
        ClassSummary(
            code=code,
            name=names[code],
            colour=_colour(place),
            is_new=code >= len(fit.classes),
            size=int(sizes[code]),
            corrected=corrected.get(names[code]),
            measured=measured.get(names[code], {}),
            n_given=int(n_given[code]),
            share=float(shares[code]),
            label_share=float(n_labels[code] / n_labels.sum()) if n_labels.any() else None,
            confusions=confused[code][:_N_CONFUSED],
            typical=typical[result.guesses[typical] == code].tolist(),
            doubtful=doubtful[result.guesses[doubtful] == code].tolist(),
        )
        for place, code in enumerate(np.argsort(-sizes, kind="stable").tolist())
    ]


def checks_can_rank(classes: list[ClassSummary]) -> bool:
    """Tell whether most classes' intervals lie clear of the next one's."""
    intervals = sorted((x.corrected["low"], x.corrected["high"]) for x in classes if x.corrected)
    are_apart = [high < low for (_, high), (low, _) in zip(intervals, intervals[1:])]
    return 2 * sum(are_apart) >= len(are_apart)


def find_confusions(fit: Fit) -> list[Confusion]:
    """Return the pairs of classes that the model expects to mix up, the most confused first.

    A row counts for its two likeliest classes, by the probability of the second.
    """
    n_classes = len(fit.classes)
    unlabelled = np.flatnonzero(fit.answered & ~fit.problem.labels.mask)
    rows = spaced(unlabelled, min(_SAMPLED_ROWS, _SAMPLED_CELLS // n_classes))
    if not len(rows):
        return []
    chances = fit.values[rows]
    leaders = np.argpartition(-chances, 1, axis=1)[:, :2]
    pairs, which = np.unique_inverse(np.sort(leaders) @ [n_classes, 1])
    seconds = np.take_along_axis(chances, leaders, 1).min(axis=1)
    expected = np.round(np.bincount(which, seconds) * len(unlabelled) / len(rows)).astype(int)
    return [
        Confusion(*divmod(int(pairs[at]), n_classes), int(expected[at]))
        for at in np.argsort(-expected, kind="stable")
        if expected[at]
    ]


def _confusions_by_class(confusions: list[Confusion]) -> dict[int, list[Confusion]]:
    by_class = defaultdict(list)
    for first, second, n_rows in confusions:
        by_class[first].append(Confusion(first, second, n_rows))
        by_class[second].append(Confusion(second, first, n_rows))
    return by_class


def _choose_examples(fit: Fit, result: Result) -> tuple[Array, Array]:
    """Choose a few typical rows of each class, the surest first, and a few of the least sure."""
    is_original = fit.problem.graph.originals == np.arange(len(fit.reached))
    is_guessed = fit.answered & (result.statuses != GIVEN)
    rows = spaced(np.flatnonzero(is_guessed & is_original), _SAMPLED_ROWS)
    rows = rows[np.argsort(-result.confidence[rows])]
    codes, confidence = result.guesses[rows], result.confidence[rows]
    is_typical = rank_in_class(codes, fit.novelty[rows] / 10 - confidence) < _N_EXAMPLES
    is_doubtful = (rank_in_class(codes, confidence) < _N_EXAMPLES) & ~is_typical
    return rows[is_typical], rows[is_doubtful][::-1]


def _colour(place: int) -> str:
    """Return a colour of its own for the class at this place in the list."""
    if place < len(COLOURS):
        return COLOURS[place]
    # Steps of the golden angle never return to an earlier hue.
    channels = hls_to_rgb(place * 0.381966 % 1, (0.42, 0.52, 0.62)[place % 3], 0.6)
    return "#" + "".join(f"{round(255 * channel):02x}" for channel in channels)
