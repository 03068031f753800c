"""The scikit-learn classes: parameters go in, and views of one `Fit` come out."""

import inspect
from typing import Any, ClassVar, Self, TypeVar

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from .core.runtime.arrays import Array
from .core.runtime.errors import InputError
from .graphs.graph import Graph, unwrap
from .inputs.cross_validation import refuse_encoded_markers
from .inputs.data_graph import DataGraph
from .inputs.intake import Schema
from .inputs.messages import require
from .inputs.names import index_names
from .inputs.parameters import METHODS, Settings, describe_parameters, takes
from .model.extension import extended
from .model.fit import Fit
from .model.new_rows import predict_novelty, predict_rows
from .model.prediction import no_features, read_new_rows
from .model.problem import as_graphs, by_row, checked_labels, make_problem, read_classes, relabelled
from .model.results import Acceptance, judge_rows
from .model.tasks import TASKS, Task, run_fit
from .saving.archive import PathLike
from .saving.content import save_fit
from .saving.upgrade import read_saved

Model = TypeVar("Model", bound="Estimator")
ESTIMATORS: dict[str, Any] = {}  # by method


class Parameterized(BaseEstimator):
    """A subclass that names a `method` gets its parameters from the table, and any `more`."""

    _method: ClassVar[str]
    _parameters: ClassVar[tuple[str, ...]]

    def __init_subclass__(
        cls, method: str | None = None, more: tuple[str, ...] = (), **rest: Any
    ) -> None:
        super().__init_subclass__(**rest)
        if method is None:
            return
        cls._method, cls._parameters = method, (*METHODS[method].parameters, *more)
        defaults = METHODS[method].defaults

        def __init__(self: Any, **parameters: Any) -> None:
            vars(self).update(parameters)

        cls.__init__ = takes(cls._parameters, **defaults)(__init__)  # type: ignore[method-assign]
        described = describe_parameters(cls._parameters, **defaults)
        prose, *examples = inspect.cleandoc(cls.__doc__ or "").partition("\n\nExamples\n")
        cls.__doc__ = f"{prose}\n\n{described}{''.join(examples)}"
        ESTIMATORS.setdefault(method, cls)


class Estimator(Parameterized):
    """What all estimators on one machine share."""

    _fit: Fit

    def fit_predict(self, X: Any, y: Any, *args: Any, **keywords: Any) -> Array:
        """Fit, and return `transduction_`, the answer for every row."""
        return self.fit(X, y, *args, **keywords).transduction_

    def predict(self, X: Any, *, edges: Any = None, guesses: Any = None) -> Array:
        """Answer for new rows, by the stacker that answered for the fitted ones.

        Parameters
        ----------
        X : frame, array-like or sparse matrix
            The new rows' features. A frame's columns go by name, and may have blanks. A row that
            was fitted gets its fitted answer. With a precomputed metric or affinity, X may instead
            hold the distances or weights from each new row to the fitted rows.
        edges : sparse matrix of shape (n_new, n_fitted), frame or array of edges, optional
            For a model of a network, the new nodes' edges to the fitted nodes. X then holds their
            attributes, or is None. In a list of edges, new nodes go by X's index, or by the
            numbers that follow the fitted nodes'.
        guesses : optional
            The new rows' guesses, from the raters that the fit had. Without them, the rows are
            scored by the other sources alone.
        """
        return self._task.answers(get_fit(self), self._predict_values(X, edges, guesses))

    def to_frame(self, X: Any = None, *, edges: Any = None, guesses: Any = None) -> Any:
        """Return the answers as a pandas frame, as the command writes them.

        Parameters
        ----------
        X, edges, guesses : optional
            New rows, as for `predict`. By default the frame has the fitted rows.

        Returns
        -------
        pandas.DataFrame
            Under the rows' own index, the columns label, confidence, status, guess and novelty.
            `label` is missing where the status is "uncertain", "unreached" or "novel". After an
            `audit`, the rows that its promise does not cover are uncertain, or novel if it had a
            limit on novelty.
        """
        settings, fit = read_settings(self), get_fit(self)
        names, new = fit.problem.graph.names, None
        if X is not None or edges is not None:
            new = predict_rows(settings, fit, unwrap(X), edges, guesses, with_novelty=True)
            names = index_names(X)
        columns = judge_rows(fit, None, Acceptance(max_novelty=1.0), new).columns()
        del columns["id"]
        pandas = require("pandas", "frames")
        return pandas.DataFrame(columns, index=names and names.as_index(pandas))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict`, or its R², on the rows where y is known.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.
        """
        fit, settings = get_fit(self), read_settings(self)
        X, _ = as_graphs(unwrap(X), None, settings.graph)
        y, sample_weight = by_row(X, y=y, sample_weight=sample_weight)
        return self._task.score(settings, fit, self.predict(X), y, sample_weight)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one .npz file that `load` reads.

        Parameters
        ----------
        path : str or path
            The file holds the fitted rows' features, so share it as you would share the data.
        """
        save_fit(path, read_settings(self), get_fit(self))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = "precomputed" in (self.metric, self.affinity)
        tags.input_tags.positive_only = tags.input_tags.pairwise
        return tags

    @property
    def _task(self) -> Task:
        return TASKS[METHODS[self._method].task]

    def _run(self, X: Any, y: Any, graph: Any) -> Self:
        settings = read_settings(self)
        rows, network = as_graphs(unwrap(X), unwrap(graph), settings.graph)
        labels = self._task.read(settings, *by_row(rows, network, y=y))
        fit = run_fit(settings, lambda: make_problem(settings, rows, labels, network))
        return with_fit(self, fit, X if isinstance(X, Graph) else graph)

    def _predict_values(self, X: Any, edges: Any, guesses: Any = None) -> Array:
        return predict_rows(read_settings(self), get_fit(self), unwrap(X), edges, guesses).values


class Classifier(ClassifierMixin, Estimator):
    """What the seven methods for classes share.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    transduction_ : ndarray of shape (n_rows,)
        A class for every row. Given labels are kept.
    scores_ : ndarray of shape (n_rows, n_classes)
        The method's own F, whatever `decision` is. It is not a probability.
    label_distributions_ : ndarray of shape (n_rows, n_classes)
        Probabilities.
    confidence_ : ndarray of shape (n_rows,)
        An estimate of the chance that `transduction_` is right.
    novelty_ : ndarray of shape (n_rows,)
        From 0 to 1, and high where a row is like none of the classes.
    reached_ : ndarray of shape (n_rows,)
        False where no path leads to a label, so that the class is a guess.
    audit_threshold_ : float
        The least confidence that the last `audit` of this fit covers; 0 without one.
    graph_ : Graph
    n_iter_ : int
    report_ : dict
        What each "auto" became, residuals, recall and seconds by stage.
    """

    score = Estimator.score

    @property
    def label_distributions_(self) -> Array:
        return get_fit(self).full_values

    @property
    def scores_(self) -> Array:
        return get_fit(self).full_scores

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        graph: Any = None,
        guesses: Any = None,
        prototypes: Any = None,
    ) -> Self:
        """Label every row.

        Parameters
        ----------
        X : frame, array-like, sparse matrix, Graph or networkx graph
            Features; distances if `metric` is "precomputed"; W if `affinity` is.
        y : array-like of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown. Or an n_rows × n_classes
            array of shares, with a row of zeros where unknown. Or a dict by node, index or row
            number. A pandas y is joined to the rows by its index.
        sample_weight : array-like of shape (n_rows,), optional
            Scales how closely each row is held to its label.
        graph : Graph, networkx graph, sparse matrix, frame or array of edges, optional
            Your own network, with X as its nodes' attributes. An array of edges is E × 2 or 2 × E,
            and a frame has the columns source, target and perhaps weight. The ends are X's index,
            or its row numbers. It may also be the `Graph` that was built from X, to save a search.
        guesses : array-like of shape (n_rows,) or (n_rows, n_raters), optional
            Untrusted labels, as from rules, a crowd or a language model, with y's markers where
            a rater abstains. A column for each class, as y may have, is one rater. Guesses may be
            overruled, and y may then be all unknown.
        prototypes : dict, optional
            From a class to a row in X's space, or to its name or description, which needs
            `text_model`. y may then be all unknown.
        """
        settings = read_settings(self)
        refuse_encoded_markers(settings.unlabeled)
        rows, network = as_graphs(unwrap(X), unwrap(graph), settings.graph)
        labels, weak = read_classes(settings, rows, network, y, sample_weight, guesses, prototypes)
        fit = run_fit(settings, lambda: make_problem(settings, rows, labels, network, weak))
        return with_fit(self, fit, X if isinstance(X, Graph) else graph)

    def refit(self, y: Any, sample_weight: Any = None) -> Self:
        """Fit other labels on the same graph, guesses and prototypes, without a new search.

        Parameters
        ----------
        y, sample_weight
            As for `fit`. They replace the earlier ones, and may name new classes.
        """
        last, settings = get_fit(self), read_settings(self)
        y, sample_weight = by_row(last.problem.graph, y=y, sample_weight=sample_weight)
        labels = checked_labels(settings, y, sample_weight, last.problem.weak)
        fit = run_fit(settings, lambda: relabelled(settings, last.problem, labels))
        return with_fit(self, fit, self.graph_)

    def extend(self, X: Any, y: Any = None, *, guesses: Any = None, edges: Any = None) -> Self:
        """Join more rows to the graph, after the old ones, and label all rows again.

        Parameters
        ----------
        X, edges
            As for `predict`. `edges` may also have a column for each new node, after the others.
        y, guesses : optional
            The new rows' labels and guesses, as for `fit`.
        """
        last, settings = get_fit(self), read_settings(self)
        if last.problem.index is None and not last.problem.graph.options.precomputed:
            raise no_features("extend")
        new = read_new_rows(settings, last.problem, X, edges)
        y, guesses = by_row(range(new.n_rows) if X is None else X, y=y, guesses=guesses)
        fit = run_fit(settings, lambda: extended(settings, last.problem, new, y, guesses))
        return with_fit(self, fit)

    def predict_proba(self, X: Any, *, edges: Any = None, guesses: Any = None) -> Array:
        """Return the classes' probabilities for new rows, which are given as for `predict`."""
        return self._predict_values(X, edges, guesses)

    def novelty(self, X: Any, *, edges: Any = None) -> Array:
        """Score each new row from 0 to 1, high where it is like none of the classes."""
        return predict_novelty(read_settings(self), get_fit(self), unwrap(X), edges)


class CLGC(Classifier, method="CLGC"):
    """Label every row from a few labels, by Constrained Local and Global Consistency.

    Its scores minimise tr(F'LF + (F - Y)'Σ(F - Y)) over the F whose rows sum to 1 and whose columns
    sum to nω (Sousa and Batista, 2016). By default, a stacker then weighs the graph against models
    of the features. For exactly the paper's method, use ``CLGC(affinity="rbf", eta=1.01,
    decision="argmax")``.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> CLGC(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class LGC(Classifier, method="LGC"):
    """Label every row by Local and Global Consistency.

    Its scores minimise tr(F'LF + (F - Y)'Σ(F - Y)), without constraints.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> LGC(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class GFHF(Classifier, method="GFHF"):
    """Label every row by Gaussian Fields and Harmonic Functions.

    Its scores minimise tr(F'LF), with F = Y on the labelled rows.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> GFHF(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class RMGT(Classifier, method="RMGT"):
    """Label every row by Robust Multi-class Graph Transduction.

    This is `GFHF` on the Laplacian D - W, with columns of scores that sum to nω.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> RMGT(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class RMGTHOR(Classifier, method="RMGTHOR"):
    """Label every row by `RMGT` with Higher Order Regularisation.

    It takes any Laplacian and any power of it, and its rows of scores sum to 1.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> RMGTHOR(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class LapRLS(Classifier, method="LapRLS"):
    """Label every row by Laplacian Regularised Least Squares (Belkin, Niyogi and Sindhwani, 2006).

    It minimises Σ ‖f(xᵢ) - yᵢ‖² + γ_A ‖f‖²_K + γ_I tr(F'LF), where the sum is over the labelled
    rows and K is an RBF kernel. It needs features. With `solver="dense"` the kernel is exact.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> LapRLS(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class LapSVM(Classifier, method="LapSVM"):
    """Label every row by a Laplacian Support Vector Machine.

    This is `LapRLS` with the squared hinge loss, one class against the rest, and no intercept.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> LapSVM(n_neighbors=2).fit_predict(X, ["cat", None, None, None, None, "dog"]).tolist()
    ['cat', 'cat', 'cat', 'dog', 'dog', 'dog']
    """


class GraphRegressor(RegressorMixin, Estimator, method="GraphRegressor"):
    """Predict a real value for every row from the values of a few.

    It stacks the harmonic solution with models of the features. After the fit, `transduction_` has
    the values, in which the given ones are kept. It also has `reached_`, `graph_`, `n_iter_` and
    `report_`, as `CLGC` does.

    Examples
    --------
    >>> X = [[0.0], [1.0], [2.0]]
    >>> GraphRegressor(n_neighbors=2).fit_predict(X, [10, None, 30]).round().tolist()
    [10.0, 20.0, 30.0]
    """

    score = Estimator.score

    def fit(self, X: Any, y: Any, *, graph: Any = None) -> Self:
        """Predict a value for every row.

        Parameters
        ----------
        X, graph
            As for `CLGC.fit`.
        y : array-like of shape (n_rows,)
            Real values, with NaN or None where they are unknown.
        """
        return self._run(X, y, graph)


class MultiLabelCLGC(ClassifierMixin, Estimator, method="MultiLabelCLGC"):
    """Give every row any number of labels, from a few rows whose labels are known.

    `label_distributions_` has the chance of each of the `classes_` on its own, and `transduction_`
    is 1 where that is over a half. It also has `reached_`, `graph_`, `n_iter_` and `report_`.
    `score` is the share of the rows in which every known entry is right.

    Examples
    --------
    >>> X = [[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]]
    >>> y = [{"small"}, None, None, None, None, {"large", "round"}]
    >>> model = MultiLabelCLGC(n_neighbors=2).fit(X, y)
    >>> model.classes_[model.transduction_[3] == 1].tolist()
    ['large', 'round']
    """

    score = Estimator.score

    label_distributions_ = Classifier.label_distributions_

    def fit(self, X: Any, y: Any, *, graph: Any = None) -> Self:
        """Find the labels of every row.

        Parameters
        ----------
        X, graph
            As for `CLGC.fit`.
        y : array-like of shape (n_rows, n_labels) or (n_rows,)
            A matrix has 1, 0, or NaN where an entry is unknown. Otherwise each row has a set of
            all its labels, which may be empty; or None if they are unknown; or a dict from label
            to 1 or 0, which leaves the other labels unknown. Give integer labels as sets, since
            lists of numbers that are all as long are read as a matrix.
        """
        return self._run(X, y, graph)

    def predict_proba(self, X: Any, *, edges: Any = None) -> Array:
        """Return the chance of each label for new rows, which are given as for `predict`."""
        return self._predict_values(X, edges)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


def load(path: PathLike) -> Any:
    """Read a model or a `Graph` that `save` wrote. Nothing in the file is run as code.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    fitted estimator or Graph

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> model = CLGC(n_neighbors=1).fit([[0.0], [0.1], [5.0], [5.2]], ["cat", None, None, "dog"])
    >>> with TemporaryDirectory() as folder:
    ...     model.save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz").predict([[5.1]]).tolist()
    ['dog']
    """
    saved = read_saved(path)
    return Graph(saved) if isinstance(saved, DataGraph) else make_estimator(*saved)


def make_estimator(settings: Settings, fit: Fit | None = None) -> Any:
    """Make the estimator for these settings, fitted if a fit is given."""
    model = ESTIMATORS[settings.method.name](**settings.parameters)
    return model if fit is None else with_fit(model, fit)


def read_settings(model: Parameterized) -> Settings:
    """Return the model's parameters as they are now, checked."""
    parameters = {name: getattr(model, name) for name in model._parameters}  # noqa: SLF001
    return Settings.checked(model._method, **parameters)  # noqa: SLF001


def get_fit(model: Estimator) -> Fit:
    """Return the record behind a fitted model's attributes."""
    check_is_fitted(model)
    return model._fit  # noqa: SLF001


def open_classifier(model: Any) -> tuple[Settings, Fit]:
    """Return a fitted classifier's settings and fit."""
    return read_settings(checked_classifier(model)), get_fit(model)


def checked_classifier(model: Any) -> Classifier:
    """Refuse any model but one of our classifiers for one machine."""
    if not isinstance(model, Classifier):
        raise InputError(
            f"{type(model).__name__} does not support evaluate, the other workflows or "
            "plot_labels. They take one of this package's estimators for one machine, such as CLGC."
        )
    return model


def with_fit(model: Model, fit: Fit, given: Any = None) -> Model:
    """Make the model's attributes those of `fit`. `graph_` is the `given` one, if still true."""
    graph, schema = fit.problem.graph, fit.problem.schema
    threshold = fit.promise.new_threshold if fit.promise else 0.0
    attributes = {
        "_fit": fit,
        "graph_": given if isinstance(given, Graph) and unwrap(given) is graph else Graph(graph),
        "transduction_": model._task.answers(fit, fit.values),  # noqa: SLF001
        "reached_": fit.reached,
        "report_": fit.report,
        "n_iter_": max(fit.report["iterations"], 1),  # scikit-learn allows no fewer
        "classes_": fit.classes,
        "confidence_": fit.confidence,
        "novelty_": fit.novelty,
        "audit_threshold_": None if fit.confidence is None else threshold,
    }
    return set_attributes(model, schema, attributes)


def set_attributes(model: Any, schema: Schema, attributes: dict[str, Any]) -> Any:
    """Set a model's fitted attributes. None removes one, which an earlier fit may have set."""
    count = schema.count if schema.names is None else len(schema.names)
    for name, value in (
        attributes | {"n_features_in_": count, "feature_names_in_": schema.names}
    ).items():
        vars(model).pop(name, None)
        if value is not None:
            setattr(model, name, value)
    return model
