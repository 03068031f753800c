"""What regression and multi-label fits share: columns from the graph and the features."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from ..decision.feature_model import Examples, FeatureModel, KernelRidge
from ..decision.sample import Sampling, uniform
from ..fitting import prediction
from ..fitting.content import content_of_inputs, inputs_from
from ..fitting.problem import Inputs
from ..graph.weighted import WeightedGraph
from ..runtime.threads import serial_blas
from ..system import Array, Matrix

N_FOLDS = 5


@dataclass(frozen=True)
class ColumnFit:
    """A row's score is the graph's part plus the features' part."""

    inputs: Inputs
    of_graph: Array  # with the intercept
    features: FeatureModel | None
    values: Array  # the scores, with the given values in their place
    reached: Array
    names: Array | None  # of the labels, whose scores are log-odds; None in a regression
    report: dict[str, Any]

    @cached_property
    def usual(self) -> Array:
        return self.of_graph.mean(axis=0)

    def predict(self, X: Matrix) -> tuple[Array, Array]:
        """The new rows' values, and whether a given value has any bearing on each."""
        usual = self.usual
        placed = prediction.placed(self.inputs, X)
        if placed is None:
            scores, reached = np.tile(usual, (X.shape[0], 1)), np.ones(X.shape[0], bool)
        else:
            offsets = placed.shares @ (self.of_graph[placed.neighbors] - usual)
            scores = usual + offsets * placed.trust[:, None]
            reached = placed.reached(self.reached)
        if self.features and prediction.are_features(self.inputs, X):
            scores += self.features(prediction.coordinates_of(self.inputs, X))
        values = scores if self.names is None else expit(scores)
        if placed is not None:
            placed.keep_fitted(values, self.values)
        return values, reached

    def content(self) -> dict[str, Any]:
        unsaved = ("inputs", "usual")
        fields = {name: value for name, value in vars(self).items() if name not in unsaved}
        fields["features"] = self.features and asdict(self.features)
        return content_of_inputs(self.inputs, {"columns": fields})

    @classmethod
    def from_content(cls, content: dict[str, Any]) -> "ColumnFit":
        fields = content["fitted"]["columns"]
        features = fields["features"] and FeatureModel(**fields["features"])
        return cls(inputs_from(content), **fields | {"features": features})


def folds_of(rows: Array) -> Array:
    return uniform(rows).argsort().argsort() % N_FOLDS


def fit_features(
    graph: WeightedGraph, rows: Array, targets: Array, ridges: tuple[float, ...]
) -> tuple[FeatureModel, Array]:
    """Kernel ridge regression on centred `targets`, and each row's scores had it been left out.

    It takes the best of `ridges`. A NaN is no example, so each pattern of them has its own fit.
    """
    coordinates = graph.coordinates
    assert coordinates is not None
    sample = coordinates[:: 1 + len(coordinates) // 1000]
    drawn = uniform(rows).argsort()[: Sampling().n_labels(graph.n_rows)]
    anchors, is_known = coordinates[rows[drawn]], ~np.isnan(targets[drawn])
    patterns, pattern_of = np.unique(is_known, axis=1, return_inverse=True)

    def fitted(ridge: float) -> tuple[float, FeatureModel, Array]:
        coefficients, left_out = np.zeros((2, *is_known.shape), np.float32)
        for number, known in enumerate(patterns.T):
            if known.any():
                cells = np.ix_(known, pattern_of.ravel() == number)
                examples = Examples(anchors[known], targets[drawn][cells], np.ones(known.sum()))
                model, left_out[cells] = KernelRidge(ridge).fit_and_hold_out(examples, sample)
                coefficients[cells] = model.coefficients
        error = float(np.nansum(np.square(left_out - targets[drawn])))
        return (
            error,
            replace(model, anchors=anchors @ model.metric, coefficients=coefficients),
            left_out,
        )

    _, model, left_out = min(map(fitted, ridges), key=lambda found: found[0])
    with serial_blas:
        scores = model(coordinates[rows])
    scores[drawn] = np.where(is_known, left_out, scores[drawn])
    return model, scores


def weighted(model: FeatureModel, factors: Array | float) -> FeatureModel:
    return replace(model, coefficients=(model.coefficients * factors).astype(np.float32))
