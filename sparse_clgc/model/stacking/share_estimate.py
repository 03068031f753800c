"""Estimate the classes' shares of the rows, where the labels' own shares may misstate them.

The stacker has learnt the labels' shares. If the labels were drawn at random, those are right. If
a person chose how many to give each class, they say nothing, and the rows must show the shares.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from ...core.runtime.arrays import Array
from .losses import class_loss
from .probabilities import as_probabilities
from .stacker import TOTAL_PENALTY, Stacker

# The odds, beforehand, that labels of unequal counts were drawn at random.
_ODDS_OF_RANDOM = 3.0
# With this many held-out labels a class, what they show counts half.
_HALF_TOLD = 10.0
# Expectation-maximisation (Saerens et al. 2002) collapses if it is run to its end.
_EM_STEPS = 2
# The factors by which the log-odds may be damped. They are never raised, because a learnt metric
# has seen the tests, which then seem too easy.
_SHARPNESSES = np.geomspace(0.3, 1, 12)


@dataclass(frozen=True)
class ShareEvidence:
    """The stacker's log-odds for the held-out labels, and for a sample of the unlabelled rows."""

    held_out: Array
    targets: Array
    weights: Array  # of the held-out labels
    sampled: Array
    given_counts: Array  # of each class's labels
    counts: Array  # the same, with those that have been made up for

    def follow(self, stacker: Stacker, is_comparable: bool) -> tuple[Stacker, Array]:
        """Return the stacker that follows the estimated shares, and those shares.

        It stays as it is if the labels differ from the other rows in more than the shares.
        """
        own = self.counts / self.counts.sum()
        if len(self.sampled) < 2:
            return stacker, own
        if not (is_comparable and self.weights.any()):
            return stacker, as_probabilities(self.sampled).mean(axis=0)
        learnt, shares = self._learnt_shares, self._estimate()
        sharpness = self._find_sharpness(shares)
        shift = (np.log(shares) - sharpness * np.log(learnt)) * (self.counts > 0)
        # Where the labels were drawn at random, their own shares are the better estimate.
        reported = own * shares / learnt
        return stacker.damped(sharpness).shifted(shift), reported / reported.sum()

    @cached_property
    def _n_tests(self) -> float:
        return _effective_count(self.weights)

    def _told(self, n_rows: float) -> float:
        """Say from 0 to 1 how much so many rows can tell of each class."""
        return n_rows / (n_rows + _HALF_TOLD * len(self.counts))

    @cached_property
    def _learnt_shares(self) -> Array:
        """The shares that the stacker assumes, as its mean probabilities for the labels show."""
        mean = self.weights @ as_probabilities(self.held_out) / self.weights.sum()
        own = self.counts / self.counts.sum()
        return own + self._told(self._n_tests) * (mean - own) + 1e-12

    def _estimate(self) -> Array:
        """Leave the labels' shares as far as they were chosen, and then follow the sample."""
        learnt, is_present = self._learnt_shares, self.counts > 0
        # Counts that are more alike than chance would leave them have been chosen so.
        given = self.given_counts[is_present]
        evenness = np.exp(-given.var() / given.mean())
        chosen = evenness + (1 - evenness) * self._chance_of_chosen_counts()
        shares = start = learnt + chosen * (is_present / is_present.sum() - learnt) + 1e-12
        for _ in range(_EM_STEPS):
            shares = as_probabilities(self.sampled + np.log(shares / learnt)).mean(axis=0)
        told = self._told(1 / (1 / self._n_tests + 1 / len(self.sampled)))
        return start + chosen * told * (shares - start)

    def _chance_of_chosen_counts(self) -> float:
        """Weigh two accounts of the sample's mean log-odds against each other.

        If the labels were drawn at random, it is that of the held-out labels. Otherwise it is a
        mixture of the classes' own means, in unknown shares that are roughly equal.
        """
        n_rows, n_classes = self.sampled.shape
        if n_rows < _HALF_TOLD * n_classes:  # too few rows to show how the log-odds vary
            return 0.0
        tests, rows = (x - x.mean(axis=1, keepdims=True) for x in (self.held_out, self.sampled))
        spread, even = np.cov(rows.T), np.full(n_classes, 1 / n_classes)
        at_random = _log_density(
            rows.mean(axis=0) - self.weights @ tests / self.weights.sum(),
            spread * (1 / self._n_tests + 1 / n_rows),
        )
        # A class with few held-out labels borrows the mean of the rows that resemble it.
        resembling = as_probabilities(self.sampled - np.log(self._learnt_shares))
        borrowed = resembling.T @ rows / resembling.sum(axis=0)[:, None]
        of_class = self.targets * (self.weights > 0)[:, None]
        sizes = 1 + of_class.sum(axis=0)
        means = (borrowed + of_class.T @ tests) / sizes[:, None]
        unevenness = (np.diag(even) - np.outer(even, even)) / (_HALF_TOLD * n_classes / 2)
        if_chosen = _log_density(
            rows.mean(axis=0) - even @ means,
            means.T @ unevenness @ means + spread * (np.sum(even**2 / sizes) + 1 / n_rows),
        )
        return float(expit(if_chosen - at_random - np.log(_ODDS_OF_RANDOM)))

    def _find_sharpness(self, shares: Array) -> float:
        """Find the factor for the log-odds that best suits the tests, weighed by these shares.

        The errors in a class with few labels have counted for little, but its rows may be many.
        """
        weights = self.weights * (self.targets @ (shares / self._learnt_shares))
        weights *= _effective_count(weights) / weights.sum()
        evidence = self.held_out - np.log(self._learnt_shares)

        def loss(factor: float) -> float:
            value, _ = class_loss(self.targets, weights, factor * evidence + np.log(shares))
            return value + TOTAL_PENALTY * (factor - np.log(factor))

        return float(min(_SHARPNESSES, key=loss))


def _effective_count(weights: Array) -> float:
    return float(weights.sum() ** 2 / (weights @ weights))


def _log_density(offset: Array, covariance: Array) -> float:
    """Return the log of a normal density, but for a constant, among vectors that sum to zero."""
    full = covariance + 1.0 + 1e-7 * np.eye(len(offset))
    return float(-(np.linalg.slogdet(full)[1] + offset @ np.linalg.solve(full, offset)) / 2)
