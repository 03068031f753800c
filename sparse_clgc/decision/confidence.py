"""From scores to probabilities, whose largest is the chance that a row's class is right."""

from dataclasses import dataclass

import numpy as np

from ..runtime.arrays import Array
from ..runtime.jit import kernel
from ..runtime.threads import over_slices

_KNOTS = 200
# m tests cannot show an error under 1/m. With fewer than these, they count as these.
_FEWEST_TESTS = 9


@dataclass(frozen=True)
class Calibration:
    """Confidence as a rising function of a row's `certainty`."""

    certainties: Array
    confidences: Array

    @classmethod
    def by_rank(cls, final: Array, tested: Array, n_tests: float) -> "Calibration":
        """Some rows' `final` certainties get the confidences of their `tested` probabilities.

        The learnt metric and the smoothing have seen all labels, so no held-out label can test
        them. They order the rows, and the pool as it was tested says how sure those are.
        """
        levels = np.linspace(0, 1, _KNOTS)
        error = 1 - np.quantile(top_two(tested)[1], levels)
        # The curve bends towards its limit, and so keeps the rows in order.
        error = (error**4 + max(n_tests, _FEWEST_TESTS) ** -4.0) ** (1 / 4)
        least = guess(tested.shape[1])
        certainties, first = np.unique(np.quantile(final, levels), return_index=True)
        confidences = np.add.reduceat(1 - error, first) / np.diff(first, append=_KNOTS)
        # A tie is a guess.
        tie = min(np.log(1e-3), certainties[0] - 1e-9)
        return cls(np.append(tie, certainties), np.append(least, confidences).clip(least))

    def __call__(self, certainties: Array) -> Array:
        return np.interp(certainties, self.certainties, self.confidences)


def certainty(probabilities: Array) -> Array:
    """The log of the margin, in log-odds, between a row's two largest probabilities."""
    _, first, second = top_two(probabilities)
    return np.log(np.log(np.maximum(first, 1e-30) / np.maximum(second, 1e-30)) + 1e-3)


def top_probability(probabilities: Array, answered: Array) -> Array:
    largest = over_slices(lambda rows: top_two(probabilities[rows])[1], *probabilities.shape)
    return np.concatenate([np.empty(0), *largest]) * answered


def set_confidence(probabilities: Array, confidence: Array) -> None:
    """Mix each row with equal shares, or with its winner, until that has `confidence`."""
    best, first, _ = top_two(probabilities)
    chance = 1 / probabilities.shape[1]
    is_lower = confidence < first
    kept = np.where(
        is_lower,
        (confidence - chance) / np.maximum(first - chance, 1e-300),
        (1 - confidence) / np.maximum(1 - first, 1e-300),
    ).clip(0, 1)
    probabilities *= kept[:, None]
    probabilities += (is_lower * (1 - kept) * chance)[:, None]
    probabilities[np.arange(len(best)), best] = confidence


def guess(n_classes: int) -> float:
    """Just above chance, so that the largest probability still names the class."""
    return (1 + 1e-6) / n_classes


def margins(scores: Array) -> Array:
    """Each row's lead of its best class over the next."""
    _, first, second = top_two(scores)
    return first - second


def margin_unit(scores: Array) -> float:
    """The factor that brings the mean margin to 1."""
    return 1 / max(float(margins(scores).mean()), 1e-9)


def winners(scores: Array) -> Array:
    """Each row's best class, or -1 in a tie, which the classes' names would settle."""
    best, first, second = top_two(scores)
    return np.where(first > second, best, -1)


def as_probabilities(log_odds: Array) -> Array:
    odds = log_odds - top_two(log_odds)[1][:, None]
    np.exp(np.maximum(odds, -60, out=odds), out=odds)
    normalise(odds)
    return odds


def normalise(votes: Array) -> None:
    """Make each row sum to 1."""
    votes *= 1 / np.einsum("ij->i", votes)[:, None]


def top_two(values: Array) -> tuple[Array, Array, Array]:
    """Each row's argmax, its largest value and its second largest."""
    best = np.zeros(len(values), np.intp)
    first, second = np.empty(len(values)), np.empty(len(values))
    # One layout and one precision, so that it is compiled once.
    _top_two(best, first, second, np.ascontiguousarray(values, np.float64))
    return best, first, second


@kernel
def _top_two(best: Array, first: Array, second: Array, values: Array) -> None:
    for row in range(len(values)):
        top, runner_up, place = -np.inf, -np.inf, 0
        for column in range(values.shape[1]):
            value = values[row, column]
            if value > runner_up:
                if value > top:
                    top, runner_up, place = value, top, column
                else:
                    runner_up = value
        best[row], first[row], second[row] = place, top, runner_up
