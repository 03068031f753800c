"""Untrusted labels: how far each rater counts, after Dawid and Skene (1979)."""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from ...labels import Labels
from ...runtime.arrays import Array
from ..confidence import as_probabilities

_ROUNDS = 8
# The raters' agreement with each other and with the rows near by counts as this many trusted
# labels.
_AGREEMENT_LABELS = 20.0


def count_votes(guesses: Array, trusted: Labels, nearby: Callable[[Array], Array]) -> Array:
    """Each row's log-odds by its own guesses.

    A rater's vote has the log of the odds that it is right, over those of a blind one. `nearby`
    averages any values over each row's surroundings, without the row itself.
    """
    n_rows, n_classes = len(guesses), len(trusted.classes)
    ballots = [Labels.from_codes(trusted.classes, codes) for codes in guesses.T]
    weights = np.ones(len(ballots))
    chances = np.zeros((n_rows, n_classes), np.float32)
    for turn in range(_ROUNDS):
        votes = np.zeros_like(chances)
        for weight, ballot in zip(weights, ballots):
            votes[ballot.rows, ballot.codes] += weight
        around = nearby(chances) if turn else chances
        chances = as_probabilities(votes + np.log(around + 0.1 / n_classes))
        shares = chances.mean(axis=0)
        weights = np.array([_weigh(ballot, chances, shares, trusted) for ballot in ballots])
    return votes


def _weigh(ballot: Labels, chances: Array, shares: Array, trusted: Labels) -> float:
    if not len(ballot.rows):
        return 0.0
    here, places = trusted.find(ballot.rows)
    n_right = trusted.shares[places].multiply(ballot.shares[here]).sum()
    blind = shares[ballot.codes].mean()
    agreed = (chances[ballot.rows, ballot.codes].sum() + 1) / (len(ballot.rows) + 2)
    right = (n_right + _AGREEMENT_LABELS * agreed) / (len(here) + _AGREEMENT_LABELS)
    return float(np.maximum(logit(right) - logit(np.clip(blind, 1e-6, 1 - 1e-6)), 1e-3))
