"""The inverse of an operator plus a few diagonal entries, from the inverse of the operator."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..linalg.blocks import column_batches, largest, new_block
from ..runtime.memory import ensure_memory
from ..runtime.messages import progress
from ..system import Array


class Woodbury:
    """(G⁻¹ + diag(weights on rows))⁻¹, for G = `inverse`. A weight may be infinite.

    Only G's block on `rows` is kept: memory is that of one batch plus len(rows)².
    """

    def __init__(
        self, inverse: Callable[[Array], Array], n_rows: int, rows: Array, weights: Array
    ) -> None:
        self.inverse, self.rows, self.slack = inverse, rows, 1 / weights[:, None]
        ensure_memory(
            8 * len(rows) ** 2, f"A power above 1 with {len(rows):,} labels", "Use power=1."
        )
        block = np.empty((len(rows), len(rows)), order="F")
        for batch in column_batches(len(rows)):
            width = batch.stop - batch.start
            units = new_block(n_rows, width)
            units[rows[batch], np.arange(width)] = 1.0
            block[:, batch] = inverse(units)[rows, :width]
            progress(f"label {batch.stop:,} of {len(rows):,}")
        block[np.diag_indices_from(block)] += self.slack[:, 0]
        # LU, because rounding may have left the block slightly indefinite.
        self.factor = linalg.lu_factor(block, overwrite_a=True)

    def __call__(self, residual: Array) -> Array:
        # The load on the rows goes straight into the small system: through G it would cancel.
        load = new_block(*residual.shape)
        load[:] = residual
        load[self.rows] = 0.0
        gap = self.slack * residual[self.rows]
        # At first only the column of ones has a load anywhere else.
        if len(loaded := np.flatnonzero(largest(load))):
            narrow = new_block(len(load), len(loaded))
            narrow[:, : len(loaded)] = load[:, loaded]
            gap[:, loaded] -= self.inverse(narrow)[self.rows, : len(loaded)]
        load[self.rows] = linalg.lu_solve(self.factor, gap, check_finite=False)
        return self.inverse(load)
