"""The last stage: calibrated probabilities, one answer for equal rows, and the given labels."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..labels import Labels
from ..runtime.arrays import Array, totals
from ..runtime.threads import over_slices
from .confidence import Calibration, Certainty, guess, set_confidence
from .kernels import top_two
from .table import Part, Rows
from .votes import normalise


@dataclass(frozen=True)
class Conclusion:
    labels: Labels
    ballots: Labels  # the labels of each group of equal rows, added up under its original's key
    certainty: Certainty
    calibration: Calibration
    default: Array | None  # for unreached rows
    has_copies: bool

    @classmethod
    def of(
        cls,
        table: Rows,
        labels: Labels,
        certainty: Certainty,
        calibration: Calibration,
        default: Array | None,
    ) -> "Conclusion":
        voting = labels.effective
        found = table.read(partial(_labelled_originals, voting))
        among_labels, originals, has_copies = zip(*found)
        keys, group = np.unique(np.concatenate(originals), return_inverse=True)
        places = np.concatenate(among_labels)
        weights = voting.relative_weights[places]
        grouping = sparse.csr_array((weights, (group, places)), (len(keys), len(places)))
        ballots = replace(voting, rows=keys, shares=grouping @ voting.shares)
        return cls(labels, ballots, certainty, calibration, default, any(has_copies))

    def apply(self, table: Rows) -> tuple[int, Array]:
        """It returns the number of undecided rows, and of the rows in each class."""
        table.write(self._calibrate)
        if self.has_copies:
            table.unify_copies()
        undecided, counts = totals(table.write(self._keep_labels))
        return undecided, counts

    def _calibrate(self, part: Part) -> None:
        votes = part.values
        normalise(votes)
        confidence = self.calibration(self.certainty.of_part(part))
        confidence[part.undecided | ~part.reached] = guess(votes.shape[1])
        set_confidence(votes, confidence)
        if self.default is not None:
            votes[~part.reached] = self.default

    def _keep_labels(self, part: Part) -> tuple[int, Array]:
        probabilities = part.values
        if self.has_copies:
            # The fit's own answer is one more ballot, which settles a tie.
            here, among_ballots = self.ballots.find(part.originals)
            ballots = probabilities[here] + self.ballots.shares[among_ballots].toarray()
            probabilities[here] = ballots / ballots.sum(axis=1, keepdims=True)
        here, among_labels = self.labels.find(part.keys)
        if len(here):
            probabilities[here] = self.labels.shares[among_labels].toarray()
            part.undecided[here] = False
            part.novelty[here] = 0.0
        counts = np.bincount(top_two(probabilities)[0], minlength=probabilities.shape[1])
        return int(part.undecided.sum()), counts


def _labelled_originals(labels: Labels, part: Part) -> tuple[Array, Array, bool]:
    here, among_labels = labels.find(part.keys)
    return among_labels, part.originals[here], bool(np.any(part.originals != part.keys))


def confidence_of(probabilities: Array, reached: Array) -> Array:
    largest = over_slices(lambda rows: top_two(probabilities[rows])[1], *probabilities.shape)
    return np.concatenate([np.empty(0), *largest]) * reached
