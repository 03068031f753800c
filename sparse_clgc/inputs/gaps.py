"""Close the huge gaps in a column, such as that between a sentinel and the true values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..core.runtime.arrays import Array

# A gap is wild if it is over this many times as wide as all smaller gaps of its column together.
_WILD = 2.0


@dataclass(frozen=True)
class Gaps:
    """Empty stretches of some columns, each with the part of its width that is taken out."""

    columns: Array
    lows: Array
    highs: Array
    closed: Array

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
        closed = 1 - usual / steps[places, columns]
        places, columns = places[closed > 0], columns[closed > 0]
        return cls(
            columns, ranked[places, columns], ranked[places + 1, columns], closed[closed > 0]
        )

    def close(self, points: Array) -> Array:
        """Return the points with the gaps closed. Values near zero stay where they are."""
        if not len(self.columns):
            return points
        closed = points.astype(np.float64)
        for column, low, high, part in zip(self.columns, self.lows, self.highs, self.closed):
            crossed = np.clip(points[:, column].astype(np.float64), low, high) - np.clip(
                0, low, high
            )
            closed[:, column] -= part * crossed
        return closed.astype(points.dtype)
