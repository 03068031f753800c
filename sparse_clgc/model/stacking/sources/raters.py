"""Untrusted labels: what each rater's vote is worth, after Dawid and Skene (1979).

A rater has a weight, which is the log-odds that its vote adds to the class that it names. The
weight comes first from the rater's agreement with the others and with the rows' surroundings, and
then from its own record on the trusted labels. Those also show which classes it confuses.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, logsumexp, softmax

from ....core.runtime.arrays import Array, scramble
from ....inputs.labels import Labels
from ....inputs.votes import Votes
from ..trust import PRIOR_ODDS

# Before any evidence, a rater has this skill, as firmly as a few votes would show it. A rater of
# skill s names the true class with the chance s, and otherwise names any class.
_USUAL_SKILL, _PRIOR_VOTES = 0.7, 5.0
# The surroundings repeat a rater's systematic mistakes, and so overrate one who has no peers. For
# each of its lone votes, the usual skill counts as this many votes more.
_LONE_PRIOR = 0.3
_SKILLS = np.linspace(0, 0.99, 34)  # the values that are weighed against each other
# A rater's agreement counts as this many trusted labels, if it is not wholly misleading.
AGREEMENT_LABELS = 20.0
# The one weight may describe a rater as well as any of these numbers of labels would.
_FIRMNESSES = 4.0 ** np.arange(5)


@dataclass(frozen=True)
class Raters:
    """The log-odds that each rater's vote for each class adds to every class."""

    table: sparse.csr_array  # with a row for each rater and class, and a column for each class

    def __call__(self, votes: Votes) -> Array:
        """Add up the log-odds of each row's votes."""
        kinds = votes.raters * self.table.shape[1] + votes.codes
        entries = np.ones(len(votes), np.float32), (votes.rows, kinds)
        return (
            sparse.csr_array(entries, (votes.n_rows, self.table.shape[0])) @ self.table
        ).toarray()


def without_copies(votes: Votes) -> Votes:
    """Leave out each rater who repeats an earlier one on more rows than chance would explain."""
    hashes = np.zeros(votes.n_raters, np.uint64)
    np.add.at(hashes, votes.raters, scramble(scramble(votes.rows) + votes.codes.astype(np.uint64)))
    is_own = np.bincount(votes.raters, minlength=votes.n_raters) < AGREEMENT_LABELS
    is_own[np.unique(hashes, return_index=True)[1]] = True
    return votes.only(is_own[votes.raters])


def vouched_accuracy(votes: Votes, n_classes: int) -> float:
    """Return the greatest accuracy that the raters' agreement could bear out.

    Nothing tests a vote without peers, and its agreeing with the surroundings makes it no surer.
    """
    return float(np.where(_are_lone(votes), _accuracy(_USUAL_SKILL, n_classes), 1.0).mean())


def _are_lone(votes: Votes) -> Array:
    return np.bincount(votes.rows)[votes.rows] == 1


def judge_by_agreement(votes: Votes, surroundings: Array) -> tuple[Array, Array]:
    """Estimate the raters' skills without any label, by the likelihood of their votes.

    `surroundings` are some scores of the rows, sources × rows × classes, that have not seen a row's
    own votes. They set each row's prior, under factors that are returned too.
    """
    from scipy.optimize import minimize

    n_sources, _, n_classes = surroundings.shape
    is_lone = _are_lone(votes)
    firmness = _PRIOR_VOTES + _LONE_PRIOR * np.bincount(votes.raters, is_lone, votes.n_raters)
    n_votes = np.bincount(votes.raters, minlength=votes.n_raters) + firmness
    prior_right = firmness * _accuracy(_USUAL_SKILL, n_classes)

    def surprise(point: Array) -> tuple[float, Array]:
        factors, weights = point[:n_sources], point[n_sources:]
        prior = log_softmax(np.tensordot(factors, surroundings, 1), axis=1)
        joint = prior + votes.tally(n_classes, weights)
        evidence = logsumexp(joint, axis=1)
        posterior, odds = np.exp(joint - evidence[:, None]), np.exp(weights) + n_classes - 1
        n_right = np.bincount(votes.raters, posterior[votes.rows, votes.codes], votes.n_raters)
        value = n_votes @ np.log(odds) - prior_right @ weights - evidence.sum()
        by_factors = np.tensordot(surroundings, np.exp(prior) - posterior, 2)
        by_weights = n_votes * np.exp(weights) / odds - n_right - prior_right
        return value, np.append(by_factors, by_weights)

    most = _weight(_greatest_skills(votes, surroundings.sum(axis=0)), n_classes)
    start = np.append(np.zeros(n_sources), np.minimum(most, _weight(_USUAL_SKILL, n_classes)))
    bounds = [(0, None)] * n_sources + [(0, weight) for weight in most]
    best = minimize(surprise, start, jac=True, bounds=bounds, options={"maxiter": 50}).x
    gains = np.expm1(best[n_sources:])
    return gains / (gains + n_classes), best[:n_sources]


def _greatest_skills(votes: Votes, scores: Array) -> Array:
    """Bound the raters' skills, so that two who share their mistakes cannot vouch for each other.

    A rater's covariance with the surroundings is its skill times a factor that all raters share.
    """
    centred = (scores - scores.mean(axis=0))[votes.rows, votes.codes]
    counts = np.bincount(votes.raters, minlength=votes.n_raters).clip(1)
    means = np.bincount(votes.raters, centred, votes.n_raters) / counts
    margins = 3 * centred.std() / np.sqrt(counts)
    best = (means - margins).max()
    bounds = (means + margins) / best if best > 0 else np.ones(votes.n_raters)
    return bounds.clip(0, _SKILLS[-1])


def fit_raters(votes: Votes, trusted: Labels, agreed: Array) -> tuple[Raters, Array]:
    """Judge the raters by the trusted labels, starting from the skills that were `agreed`.

    Also returns the log-odds of each labelled row, as if its own label had been hidden.
    """
    n_classes, tested = len(trusted.classes), votes.of_rows(trusted.rows)
    n_kinds, kinds = votes.n_raters * n_classes, tested.raters * n_classes + tested.codes
    truth, counts = trusted.codes[tested.rows], trusted.relative_weights.clip(max=1)[tested.rows]
    shares = (trusted.tally + 1) / (trusted.tally + 1).sum()
    weights = _weight(_learn_skills(tested, truth, counts, shares, agreed), n_classes)
    weights *= np.bincount(votes.raters, minlength=votes.n_raters) > 0

    def by_weight(kinds: Array, classes: Array) -> Array:
        """Return the chance of a class, given a kind of vote, by the rater's weight alone."""
        gain, named = np.exp(weights[kinds // n_classes]), kinds % n_classes
        return (
            shares[classes] * np.where(classes == named, gain, 1) / (1 + shares[named] * (gain - 1))
        )

    seen = sparse.csr_array((counts, (kinds, truth)), (n_kinds, n_classes))
    alike = seen[kinds, truth] - counts if len(kinds) else counts
    others, expected = seen.sum(axis=1)[kinds] - counts, by_weight(kinds, truth)
    logs = [np.log((alike + x * expected) / (others + x)) for x in _FIRMNESSES]
    evidence = np.array([np.bincount(tested.raters, counts * x, votes.n_raters) for x in logs])
    firmness = np.exp(np.log(_FIRMNESSES) @ softmax(evidence, axis=0))

    def correction(count: Array, kinds: Array, classes: Array) -> Array:
        return np.log1p(count / (firmness[kinds // n_classes] * by_weight(kinds, classes)))

    confusion, every = seen.tocoo(), np.arange(n_kinds)
    confusion.data = correction(confusion.data, confusion.row, confusion.col)
    named = sparse.csr_array((weights[every // n_classes], (every, every % n_classes)))
    raters = Raters(sparse.csr_array(named + confusion, dtype=np.float32))
    held_out = raters(tested)
    own = correction(alike + counts, kinds, truth) - correction(alike, kinds, truth)
    np.subtract.at(held_out, (tested.rows, truth), own)
    return raters, held_out


def _learn_skills(
    tested: Votes, truth: Array, counts: Array, shares: Array, agreed: Array
) -> Array:
    """Return each rater's mean skill, given its votes on labels whose classes have these shares."""
    n_classes, n_raters = len(shares), tested.n_raters
    right, centre = _accuracy(_SKILLS, n_classes), _accuracy(agreed, n_classes)[:, None]
    near = softmax(
        AGREEMENT_LABELS * (centre * np.log(right) + (1 - centre) * np.log1p(-right)), axis=1
    )
    prior = PRIOR_ODDS * near + 1 / len(_SKILLS)
    weights = _weight(_SKILLS, n_classes)
    n_right = np.bincount(tested.raters, counts * (tested.codes == truth), n_raters)
    named = sparse.csr_array((counts, (tested.raters, tested.codes)), (n_raters, n_classes))
    evidence = np.outer(n_right, weights) - named @ np.log1p(np.outer(shares, np.expm1(weights)))
    learnt = softmax(np.log(prior) + evidence, axis=1) @ _SKILLS
    return np.where(named.sum(axis=1) > 0, learnt, agreed)


def _accuracy(skill: Any, n_classes: int) -> Any:
    """Return the share of a rater's votes that is right."""
    return skill + (1 - skill) / n_classes


def _weight(skill: Any, n_classes: int) -> Any:
    return np.log1p(n_classes * skill / (1 - skill))
