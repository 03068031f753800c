"""SciPy operators that work on whole blocks of columns."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..runtime.arrays import Array, as_dense
from ..runtime.errors import InputError, as_input_error
from .system import Solution


class BlockOperator(LinearOperator):
    """A real, square operator, which SciPy may hand a vector, a matrix or a batch of either."""

    def __init__(self, n_rows: int) -> None:
        super().__init__(np.float64, (n_rows, n_rows))

    def _apply(self, columns: Any) -> Array:
        """Apply the operator to a vector or to the columns of a matrix."""
        raise NotImplementedError

    def dot(self, x: Any) -> Any:
        if isinstance(x, LinearOperator) or np.isscalar(x):
            return super().dot(x)
        return self._matmat(x).reshape(np.shape(x))

    def _matvec(self, x: Any) -> Array:
        # From SciPy 1.18, x may be a batch of vectors, which then lie along the last axis.
        is_batch = np.ndim(x) > 1 and np.shape(x)[-1] == self.shape[0]
        return self._matmat(x[..., None])[..., 0] if is_batch else self._matmat(x)

    def _matmat(self, X: Any) -> Array:
        if np.ndim(X) <= 2:
            return self._apply(X)
        rows_first = np.moveaxis(X, -2, 0)
        result = self._apply(rows_first.reshape(len(rows_first), -1))
        return np.moveaxis(result.reshape(rows_first.shape), 0, -2)

    def _adjoint(self) -> LinearOperator:
        return self  # it is symmetric, unless a subclass says otherwise

    def _transpose(self) -> LinearOperator:
        return self._adjoint()


class LinearMap(BlockOperator):
    """The operator of a linear function of real columns. It also takes complex ones."""

    def __init__(
        self, n_rows: int, function: Callable[[Array], Array], adjoint: LinearOperator = None
    ) -> None:
        """Wrap the function. Without an `adjoint`, it must be symmetric."""
        super().__init__(n_rows)
        self._function, self._given_adjoint = function, adjoint

    def _apply(self, columns: Any) -> Array:
        columns = np.asarray(as_dense(columns))
        if np.iscomplexobj(columns):
            return self._apply(columns.real) + 1j * self._apply(columns.imag)
        return self._function(checked_columns(columns, self.shape[0], "The operator's argument"))

    def _adjoint(self) -> LinearOperator:
        return self._given_adjoint or self


class InverseOperator(BlockOperator):
    """An operator that is applied by solving, and keeps the figures of its last solve."""

    route = "amg"

    def __init__(self, n_rows: int) -> None:
        super().__init__(n_rows)
        self.residuals = np.empty(0)
        self.iterations = 0
        self.status: str | None = None

    def _record(self, solution: Solution) -> None:
        self.residuals = solution.residuals
        self.iterations = solution.iterations
        self.status = solution.status.name.lower()

    @property
    def report(self) -> dict[str, Any]:
        """The figures of the last solve, as an estimator's `report_` has them."""
        figures = {"iterations": self.iterations, "residuals": self.residuals.tolist()}
        return {"solver": self.route, "status": self.status, **figures}


def checked_columns(values: Any, n_rows: int, name: str, cure: str = "Correct it.") -> Array:
    """Return a vector or a matrix as finite float64 columns. `cure` is the advice for a NaN."""
    if np.iscomplexobj(values):
        raise InputError(f"{name} is complex. Pass its real and imaginary parts as columns.")
    with as_input_error(f"{name} must hold numbers: "):
        block = np.asarray(as_dense(values), np.float64)
    if block.ndim not in (1, 2) or len(block) != n_rows:
        raise InputError(
            f"{name} has the shape {block.shape}, and the graph has {n_rows:,} rows. Give one "
            "value a row, or one row of values a row."
        )
    block = block[:, None] if block.ndim == 1 else block
    if not (is_finite := np.isfinite(block)).all():
        row, column = np.argwhere(~is_finite)[0]
        place = f"row {row}, column {column}"
        raise InputError(f"{name} has NaN or infinity: {place} is {block[row, column]}. {cure}")
    return block
