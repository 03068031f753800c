"""A plan applied to all rows: votes, smoothing, calibration, and the given labels."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime.arrays import Array, totals
from .confidence import (
    Calibration,
    as_probabilities,
    certainty,
    guess,
    margins,
    normalise,
    set_confidence,
    top_two,
)
from .learnt import Learnt
from .rows import Part, Rows, fetch
from .sources.propagation import Propagation


@dataclass(frozen=True)
class Plan:
    """What a decision has learnt from its sample."""

    graph: Propagation
    learnt: Learnt
    least_degree: float  # with less, a row is a far outlier
    pull: float  # of the smoothing
    default: Array | None  # the probabilities of a row that nothing speaks for
    watched: Array  # the keys of some unlabelled rows,
    tested: Array  # and their probabilities by the pool that the held-out labels have tested
    n_tests: float
    report: dict[str, Any]

    def apply(self, table: Rows, given: Labels) -> dict[str, Any]:
        """Leave probabilities in the table's `values`, and return the report."""
        table.write(self._vote)
        if self.pull > 0.01:
            table.smooth(self.pull)
        final = certainty(self.tested)
        if len(self.watched):
            final = self._certainty(fetch(table, self.watched, "values", "strength"))
        table.write(partial(self._calibrate, Calibration.by_rank(final, self.tested, self.n_tests)))
        ballots = None
        if any(table.read(_has_copies)):
            table.unify_copies()
            ballots = _count_ballots(table, given.effective)
        undecided, counts = totals(table.write(partial(_keep_labels, given, ballots)))
        return self.report | {
            "class_shares": (counts / counts.sum()).tolist(),
            "undecided": undecided,
        }

    def _vote(self, part: Part) -> None:
        learnt, (evidence, silent) = self.learnt, self.graph.weigh(part)
        assert learnt.novelty
        scores = learnt.pool(learnt.models | {"graph": lambda _: evidence.values}, part)
        error = (
            learnt.pool.weights["graph"]
            * learnt.pool.units["graph"]
            * evidence.noise.clip(max=1e100)
        )
        undecided = (margins(scores) <= error + 1e-6 * bool(learnt.models)) | (
            part.degree < self.least_degree
        )
        if learnt.by_features and silent.any():
            scores[silent] = learnt.feature_scores(part.coordinates[silent])
        part.novelty[:] = learnt.novelty(part.coordinates, evidence.strength)
        part.strength[:] = evidence.strength
        part.undecided[:] = undecided & part.reached
        part.values[:] = as_probabilities(scores)

    def _certainty(self, part: Part) -> Array:
        weight = self.learnt.pool.shares["graph"]
        return certainty(part.values) + weight * np.log(self.graph.firmness(part.strength))

    def _calibrate(self, calibration: Calibration, part: Part) -> None:
        votes, lost = part.values, ~part.reached
        normalise(votes)
        confidence = calibration(self._certainty(part))
        confidence[part.undecided | lost] = guess(votes.shape[1])
        if self.learnt.calibration:
            confidence[lost] = self.learnt.calibration(certainty(votes[lost]))
        set_confidence(votes, confidence)
        if self.default is not None and not self.learnt.calibration:
            votes[lost] = self.default


def _has_copies(part: Part) -> bool:
    return bool(np.any(part.originals != part.keys))


def _count_ballots(table: Rows, labels: Labels) -> Labels:
    """The labels of each group of equal rows, added up under its original's key."""
    keys, group = np.unique_inverse(fetch(table, labels.rows, "originals").originals)
    grouping = sparse.csr_array(
        (labels.relative_weights, (group, np.arange(len(group)))), (len(keys), len(group))
    )
    return replace(labels, rows=keys, shares=grouping @ labels.shares)


def _keep_labels(labels: Labels, ballots: Labels | None, part: Part) -> tuple[int, Array]:
    probabilities = part.values
    if ballots:
        # The fit's own answer is one more ballot, which settles a tie.
        here, among_ballots = ballots.find(part.originals)
        votes = probabilities[here] + ballots.shares[among_ballots].toarray()
        probabilities[here] = votes / votes.sum(axis=1, keepdims=True)
    here, among_labels = labels.find(part.keys)
    if len(here):
        probabilities[here] = labels.shares[among_labels].toarray()
        part.undecided[here] = False
        part.novelty[here] = 0.0
    counts = np.bincount(top_two(probabilities)[0], minlength=probabilities.shape[1])
    return int(part.undecided.sum()), counts
