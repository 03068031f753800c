"""The few rows from which a decision learns what it then applies to all."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from ..system import Array
from .table import Part, Table


@dataclass(frozen=True)
class Sampling:
    n_rows: int = 12_000  # class shares to within half a point
    rows_a_class: int = 20

    def draw(self, table: Table, n_reached: int, n_classes: int) -> Part:
        """Reached rows, at random by their keys: so the same ones on any engine."""
        rate = max(self.n_rows, self.rows_a_class * n_classes) / n_reached
        return Part.joined(table.read(partial(_drawn, rate)))


def uniform(keys: Array) -> Array:
    """A number in [0, 1) for each key, by the finaliser of SplitMix64 (Steele et al., 2014)."""
    mixed = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (mixed >> np.uint64(11)) * 2.0**-53


def _drawn(rate: float, part: Part) -> Part:
    return part[np.flatnonzero(part.reached & (uniform(part.keys) < rate))]
