"""All that a decision fetches from the table before it votes."""

from dataclasses import dataclass

import numpy as np

from ..labels import Labels, Prior
from ..runtime.arrays import Array
from .feature_model import Examples
from .held_out import Folds
from .sample import Sampling, fetch
from .table import Part, Rows


@dataclass(frozen=True)
class Probe:
    sample: Part
    edge_starts: Array  # places in the sample
    edge_ends: Part  # a neighbour of each of those
    labels: Labels  # those that were drawn
    labelled: Part  # their rows
    held_out: Part  # the same rows as the other labels see them
    held_out_weights: Array  # how much each counts as a test; 0 if it could not be spared
    beside_labels: Array  # the key of a neighbour of each

    @classmethod
    def of(
        cls,
        table: Rows,
        sampling: Sampling,
        sample: Part,
        labels: Labels,
        prior: Prior,
        folds: Folds | None,
        pinned: bool,
    ) -> "Probe":
        starts = sampling.edges(sample)
        partners = table.partners(np.append(sample.keys[starts], labels.rows))
        ends, beside_labels = np.split(partners, [len(starts)])
        fetched = fetch(table, np.append(partners, labels.rows))
        labelled = fetched.at(labels.rows)
        held_out, spared = labelled, np.zeros(len(labelled), bool)
        if folds:
            # A pinned row holds its label alone, so a neighbour stands in for it.
            seen = fetched.at(beside_labels) if pinned else labelled
            held_out, spared = folds.held_out(labels.rows, seen)
        # Under known shares, a class's tests together count as much as its rows do.
        weights = spared * np.minimum(1, labels.relative_weights)
        if prior.is_known and not prior.is_even:
            weights *= (prior.shares * len(weights) / np.maximum(labels.tally, 1))[labels.codes]
        return cls(
            sample, starts, fetched.at(ends), labels, labelled, held_out, weights, beside_labels
        )

    @property
    def examples(self) -> Examples:
        targets = self.labels.shares.toarray().astype(np.float32)
        return Examples(self.labelled.coordinates, targets, self.labels.relative_weights)

    def contact(self, all_labels: Labels) -> float:
        """How often a labelled row's neighbour is unlabelled, against labels drawn at random."""
        unlabelled = 1 - len(all_labels.find(self.beside_labels)[0]) / len(self.beside_labels)
        expected = 1 - len(all_labels.rows) / all_labels.n_rows
        # A few neighbours more or less say nothing.
        margin = 5 / len(self.beside_labels)
        return min(1.0, (unlabelled + margin) / (expected + margin))
