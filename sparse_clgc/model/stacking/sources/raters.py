"""Untrusted labels: how far each rater counts, after Dawid and Skene (1979)."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from ....core.runtime.arrays import Array
from ....inputs.labels import Labels
from ..probabilities import as_probabilities, margin_unit

_ROUNDS = 4
_SHARPNESS = 5.0
# The raters' agreement with the rows near by counts as this many trusted labels.
_AGREEMENT_LABELS = 20.0


def count_guesses(guesses: Array, trusted: Labels, nearby: Callable[[Array], Array]) -> Array:
    """Return each row's log-odds by its own guesses.

    A rater's vote has the log of the odds that it is right, over those of a blind one. It is
    judged by the guesses for the rows near by, and not by the other raters of the same row, who
    may share its mistakes. `nearby` averages any values over each row's surroundings.
    """
    n_rows, n_classes = len(guesses), len(trusted.classes)
    ballots = [Labels.from_codes(trusted.classes, codes) for codes in _distinct(guesses)]

    def add_up(weights: Array) -> Array:
        votes = np.zeros((n_rows, n_classes), np.float32)
        for weight, ballot in zip(weights, ballots):
            votes[ballot.rows, ballot.codes] += weight
        return votes

    weights = np.ones(len(ballots))
    for _ in range(_ROUNDS):
        around = nearby(add_up(weights))
        chances = as_probabilities(_SHARPNESS * margin_unit(around) * around)
        shares = chances.mean(axis=0)
        weights = np.array([_weigh(ballot, chances, shares, trusted) for ballot in ballots])
    return add_up(weights)


def measure_agreement(guesses: Array) -> float:
    """Estimate how often the raters' majority is right, from how many guesses agree with it.

    Returns 0 unless most rows have guesses from several raters.
    """
    guesses = np.column_stack(_distinct(guesses))
    counts = (guesses >= 0).sum(axis=1)
    if np.mean(counts > 1) <= 0.5:
        return 0.0
    alike = ((guesses[:, :, None] == guesses[:, None]) & (guesses[:, None] >= 0)).sum(axis=2)
    return float(np.mean((alike.max(axis=1) / counts.clip(1))[counts > 1]))


def _distinct(guesses: Array) -> list[Array]:
    """Return each rater's guesses. A rater who copies another adds nothing."""
    return list({column.tobytes(): column for column in guesses.T}.values())


def _weigh(ballot: Labels, chances: Array, shares: Array, trusted: Labels) -> float:
    if not len(ballot.rows):
        return 0.0
    here, places = trusted.find(ballot.rows)
    n_right = trusted.shares[places].multiply(ballot.shares[here]).sum()
    blind = shares[ballot.codes].mean()
    agreed = (chances[ballot.rows, ballot.codes].sum() + 1) / (len(ballot.rows) + 2)
    right = (n_right + _AGREEMENT_LABELS * agreed) / (len(here) + _AGREEMENT_LABELS)
    return float(np.maximum(logit(right) - logit(np.clip(blind, 1e-6, 1 - 1e-6)), 1e-3))
