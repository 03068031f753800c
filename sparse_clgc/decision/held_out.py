"""What the other labels say of a labelled row, from a few more columns in the one solve.

At a row of class y, every other class's column of U is already free of its label. Its own column
is not. But the labels are dealt into folds, each fold has a column that holds the influence of
its labels together, and taking that away takes the row's own label with it. What it also takes
of the other classes is put back at its mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..labels import Labels
from ..runtime.arrays import Array
from .sample import rank_in_class, uniform
from .table import Part

# The last fold is what the others leave of U, so there is one column less.
N_FOLDS = 5


@dataclass(frozen=True)
class Folds:
    labels: Labels
    fold: Array  # of each label

    @classmethod
    def of(cls, labels: Labels) -> "Folds | None":
        """None if no class has a label to spare."""
        codes = labels.codes
        if np.bincount(codes).max() < 2:
            return None
        return cls(labels, (rank_in_class(codes, uniform(labels.rows)) + codes) % N_FOLDS)

    def held_out(self, keys: Array, rows: Part) -> tuple[Part, Array]:
        """`rows` without the labels that have these `keys`, and which of those could be spared."""
        labels = self.labels
        _, among_labels = labels.find(keys)
        fold, codes = self.fold[among_labels], labels.codes[among_labels]
        in_fold = (np.eye(N_FOLDS)[self.fold] * labels.weights[:, None]).T @ labels.shares
        lost = (in_fold / np.maximum(labels.counts, 1e-300))[fold]
        own = np.arange(len(keys)), codes

        influence = rows.values.copy()
        last_fold = influence.sum(axis=1) - rows.by_fold.sum(axis=1)
        of_fold = np.column_stack([rows.by_fold, last_fold])[own[0], fold]
        # A soft label is also part of the other columns. Only a hard one can be taken out.
        spared = (lost[own] < 1 - 1e-9) & (np.diff(labels.shares.indptr)[among_labels] == 1)
        of_others = np.einsum("ij,ij->i", influence, lost) - influence[own] * lost[own]
        left = np.maximum(influence[own] - (of_fold - of_others), 0)
        influence[own] = left / np.where(spared, 1 - lost[own], np.inf)
        return replace(rows, values=influence), spared
