"""The estimators for real values and for several labels a row."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from ..fitting.diagnostics import check_new_rows
from ..fitting.problem import as_graphs, by_row, inputs_of
from ..fitting.settings import METHODS, Settings
from ..graph.graph import Graph
from ..jobs.columns import ColumnFit
from ..jobs.multilabel import fit_label_sets, read_label_sets
from ..jobs.regression import read_values, regress
from ..labels import check_length
from ..runtime.archive import PathLike, write_archive
from ..runtime.threads import using_threads
from ..system import Array
from .conventions import is_fitted_graph, new_rows, savable, set_inputs, tagged
from .parameters import CommonParameters

Model = TypeVar("Model", bound="ColumnEstimator")


@dataclass(kw_only=True, eq=False, repr=False)
class ColumnEstimator(CommonParameters):
    _kind: ClassVar[str]

    feature_weight: float | str = Settings.feature_weight

    def fit(self, X: Any, y: Any, *, graph: Graph | None = None) -> Self:
        """Fill in y for every row. X and `graph` are as in `CLGC.fit`."""
        settings = Settings.of(METHODS["LGC"], **self.get_params())
        with settings.applied() as seconds:
            X, graph = as_graphs(X, graph, settings.graph)
            fit = self._run(settings, X, by_row(X, graph, y=y)[0], graph)
        built = fit.inputs.graph
        fit.report.update(neighbors=built.options.neighbors, recall=built.recall, seconds=seconds)
        return with_column_fit(self, fit, X if isinstance(X, Graph) else graph)

    def fit_predict(self, X: Any, y: Any) -> Array:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y).transduction_

    def save(self, path: PathLike) -> None:
        """Write the fitted model, with its features, to one .npz file that `load` reads."""
        check_is_fitted(self)
        content = {"kind": self._kind, "parameters": savable(self.get_params())}
        write_archive(path, content | self._fit.content())

    def predict(self, X: Any) -> Array:
        """The answers for new rows. A row that was fitted gets its fitted one."""
        values = self._values(X)
        return _answers(values, self._fit)

    def _values(self, X: Any) -> Array:
        check_is_fitted(self)
        fit = self._fit
        if is_fitted_graph(X, fit.inputs):
            return fit.values.copy()
        with using_threads(self.n_jobs):
            values, reached = fit.predict(new_rows(self, fit.inputs, X))
        check_new_rows(reached)
        return values

    def _scored(self, X: Any, y: Any, sample_weight: Any) -> list[Any]:
        check_is_fitted(self)
        X, _ = as_graphs(X, None, Settings.of(METHODS["LGC"], **self.get_params()).graph)
        return [X, *by_row(X, y=y, sample_weight=sample_weight)]

    def _run(self, settings: Settings, X: Any, y: Any, graph: Graph | None) -> ColumnFit:
        raise NotImplementedError

    def __sklearn_tags__(self) -> Any:
        return tagged(super().__sklearn_tags__(), self.metric, self.affinity)


class GraphRegressor(RegressorMixin, ColumnEstimator):
    """Real values for all rows from those of a few. y is NaN or None where it is unknown.

    It blends the harmonic solution on the graph with a model of the features, as far as each
    predicts held-out values. Its parameters are those of `CLGC` that it takes.

    >>> X = [[0.0], [1.0], [2.0], [3.0]]
    >>> GraphRegressor(n_neighbors=1).fit_predict(X, [10, None, None, 40]).round().tolist()
    [10.0, 20.0, 30.0, 40.0]

    Attributes
    ----------
    transduction_ : ndarray of shape (n_rows,)
        A value for every row. Given values are kept.
    reached_, graph_, n_iter_, report_
        As in `CLGC`.
    """

    _kind = "GraphRegressor"

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² of `predict`, on the rows where y is known."""
        X, y, sample_weight = self._scored(X, y, sample_weight)
        values, predicted = read_values(y), self.predict(X)
        check_length(len(values), len(predicted))
        known = ~np.isnan(values)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(values[known], predicted[known], sample_weight=weights))

    def _run(self, settings: Settings, X: Any, y: Any, graph: Graph | None) -> ColumnFit:
        values = read_values(y)
        return regress(settings, inputs_of(settings, X, graph, len(values), 1), values)


class MultiLabelCLGC(ClassifierMixin, ColumnEstimator):
    """Any number of labels a row, from a few annotated rows.

    y is n_rows × n_labels, with 1, 0, and NaN where unknown. Or it has an entry a row: a set of
    all its labels, which may be empty; None if it is unknown; or a dict from label to 1 or 0,
    which leaves the others unknown. Its parameters are those of `CLGC` that it takes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_labels,)
    label_distributions_ : ndarray of shape (n_rows, n_labels)
        The chance of each label on its own. Given entries are kept.
    transduction_ : ndarray of shape (n_rows, n_labels)
        1 where that is over a half, and else 0.
    reached_, graph_, n_iter_, report_
        As in `CLGC`.
    """

    _kind = "MultiLabelCLGC"

    def predict_proba(self, X: Any) -> Array:
        """The chance of each label for new rows."""
        return self._values(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The part of the annotated rows in which `predict` gets every known entry right."""
        X, y, sample_weight = self._scored(X, y, sample_weight)
        predicted, truth = self.predict(X), read_label_sets(y, self.classes_)[1]
        check_length(len(truth), len(predicted))
        known = ~np.isnan(truth).all(axis=1)
        right = (np.isnan(truth) | (truth == predicted)).all(axis=1)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(np.average(right[known], weights=weights))

    def _run(self, settings: Settings, X: Any, y: Any, graph: Graph | None) -> ColumnFit:
        names, Y = read_label_sets(y)
        inputs = inputs_of(settings, X, graph, len(Y), 3 * len(names))
        return fit_label_sets(settings, inputs, names, Y)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


COLUMN_ESTIMATORS: dict[str, type[ColumnEstimator]] = {
    cls.__name__: cls for cls in (GraphRegressor, MultiLabelCLGC)
}


def column_fit_of(model: ColumnEstimator) -> ColumnFit:
    return model._fit  # noqa: SLF001


def with_column_fit(model: Model, fit: ColumnFit, graph: Graph | None = None) -> Model:
    """Make the model's attributes those of `fit`."""
    set_inputs(model, fit.inputs, graph)
    model.__dict__.update(
        _fit=fit,
        transduction_=_answers(fit.values, fit),
        reached_=fit.reached,
        report_=fit.report,
        n_iter_=fit.report["iterations"],
    )
    if fit.names is not None:
        model.__dict__.update(classes_=fit.names, label_distributions_=fit.values)
    return model


def _answers(values: Array, fit: ColumnFit) -> Array:
    return values[:, 0] if fit.names is None else (values > 0.5).astype(int)
