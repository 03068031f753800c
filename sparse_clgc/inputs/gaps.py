"""Close the huge gaps in a column, such as that between a sentinel and the true values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.runtime.arrays import Array

# A gap is wild if it is over this many times as wide as all smaller gaps of its column together.
_WILD = 2.0


@dataclass(frozen=True)
class Gaps:
    """Empty stretches of some columns, each with the part of its width that is kept."""

    columns: Array  # of each gap. Within a column, the gaps are in rising order
    lows: Array
    highs: Array
    kept: Array

    @classmethod
    def find(cls, sample: Array) -> Self:
        """Find the wild gaps in a sample, and close them so that they set no scale.

        Together they keep about the usual distance between two rows. So the rows beyond a gap stay
        apart from the others, and their other columns still count.
        """
        ranked = np.sort(sample, axis=0).astype(np.float64)
        steps = np.diff(ranked, axis=0)
        # Only a column whose widest gap is a good part of its range is worth sorting again.
        suspects = np.flatnonzero(2 * _WILD * steps.max(axis=0, initial=0) > np.ptp(ranked, axis=0))
        is_wild = np.zeros(steps.shape, bool)
        for column in suspects:
            sizes = np.sort(steps[:, column])
            sizes = sizes[sizes > 0]
            # The smaller half of the gaps, and at least one, is never wild.
            first = max(len(sizes) // 2, 1)
            wild = sizes[first:][sizes[first:] > _WILD * np.cumsum(sizes)[first - 1 : -1]]
            is_wild[:, column] = steps[:, column] >= wild.min(initial=np.inf)
        places, columns = np.nonzero(is_wild)
        tamed = np.cumsum(np.where(is_wild, 0, steps), axis=0)
        usual = np.sqrt(2 * tamed.var(axis=0).sum() / max(len(places), 1)) if len(tamed) else 0.0
        kept = usual / steps[places, columns]
        places, columns = places[kept < 1], columns[kept < 1]
        return cls(columns, ranked[places, columns], ranked[places + 1, columns], kept[kept < 1])

    def close(self, points: Array) -> Array:
        """Return the points with the gaps closed. Values near zero stay where they are."""
        closed = points.copy() if len(self.columns) else points
        for column in np.unique(self.columns):
            own = self.columns == column
            ends = np.sort([-np.inf, *self.lows[own], *self.highs[own], np.inf])
            slopes = np.ones(len(ends) - 1)
            slopes[1::2] = self.kept[own]
            # The way from zero to a value is added up stretch by stretch, so that nothing cancels.
            covered = points[:, [column]].clip(ends[:-1], ends[1:]) - np.clip(
                0, ends[:-1], ends[1:]
            )
            closed[:, column] = covered @ slopes
        return closed
