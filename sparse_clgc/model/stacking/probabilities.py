"""Small operations on a matrix of scores or probabilities, with a row for each row of data."""

import numpy as np

from ...core.runtime.arrays import Array
from ...core.runtime.jit import kernel
from ...core.runtime.threads import over_slices


def top_probability(probabilities: Array, answered: Array) -> Array:
    """Return each row's largest probability, or 0 where it has no answer."""
    largest = over_slices(lambda rows: top_two(probabilities[rows])[1], *probabilities.shape)
    return np.concatenate([np.empty(0), *largest]) * answered


def margins(scores: Array) -> Array:
    """Return each row's lead of its best class over the next."""
    _, first, second = top_two(scores)
    return first - second


def margin_unit(scores: Array) -> float:
    """Return the factor that brings the mean margin to 1, or 1 if every row has a tie."""
    leads = margins(scores)
    return 1 / max(float(leads[leads > 0].mean()), 1e-9) if leads.any() else 1.0


def winners(scores: Array) -> Array:
    """Return each row's best class, or -1 in a tie, which the classes' names would settle."""
    best, first, second = top_two(scores)
    return np.where(first > second, best, -1)


def as_probabilities(log_odds: Array) -> Array:
    """Return the softmax of each row."""
    odds = log_odds - top_two(log_odds)[1][:, None]
    np.exp(np.maximum(odds, -60, out=odds), out=odds)
    normalise(odds)
    return odds


def normalise(votes: Array) -> None:
    """Make each row sum to 1."""
    votes *= 1 / np.einsum("ij->i", votes)[:, None]


def top_two(values: Array) -> tuple[Array, Array, Array]:
    """Return each row's argmax, its largest value and its second largest."""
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
