"""What new rows must have in common with the fitted X."""

from dataclasses import dataclass
from typing import Any

from ..graph.features import is_plain, standardized
from ..preparation import Preparation
from ..system import Array, Matrix


@dataclass(frozen=True)
class Columns:
    count: int | None = None
    names: Array | None = None
    scaling: tuple[Array, Array] | None = None  # the means and deviations that X has had
    preparation: Preparation | None = None  # which made X from a table, before any scaling

    @classmethod
    def of(cls, X: Any) -> "Columns":
        if is_plain(X):
            return cls(X.shape[1])
        from sklearn.base import BaseEstimator
        from sklearn.utils.validation import validate_data

        probe = BaseEstimator()
        validate_data(probe, X, skip_check_array=True)
        return cls(
            getattr(probe, "n_features_in_", None), getattr(probe, "feature_names_in_", None)
        )

    def scaled(self, X: Matrix) -> Matrix:
        return X if self.scaling is None else standardized(X, *self.scaling)
