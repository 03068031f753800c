"""scikit-learn's conventions, as all the estimators keep them."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from sklearn.utils.validation import validate_data

from ..fitting.prediction import are_features
from ..fitting.problem import Inputs, as_graphs
from ..graph.features import check_matrix
from ..graph.foreign import is_networkx
from ..graph.frames import flattened
from ..graph.graph import Graph, unwrap
from ..preparation.frames import columns_of, is_frame
from ..preparation.notes import listed
from ..runtime.errors import InputError, as_input_error
from ..system import Matrix


def set_inputs(model: Any, inputs: Inputs, given: Graph | None) -> None:
    """`graph_` is the `given` graph itself, unless features have joined that."""
    is_unchanged = given and unwrap(given) is inputs.graph
    model.graph_ = given if is_unchanged else Graph(inputs.graph)
    columns = {"n_features_in_": inputs.columns.count, "feature_names_in_": inputs.columns.names}
    for name, value in columns.items():
        model.__dict__.pop(name, None)
        if value is not None:
            setattr(model, name, value)


def is_fitted_graph(X: Any, inputs: Inputs) -> bool:
    """False for a matrix, and an error for any other graph."""
    if not (isinstance(X, Graph) or is_networkx(X)):
        return False
    if is_networkx(X):
        X = as_graphs(X, None, replace(inputs.graph.options, neighbors="auto"))[0]
    graph = unwrap(X)
    if graph is inputs.graph:
        return True
    if (
        graph.n_rows != inputs.graph.n_rows
        or (graph.in_user_order() != inputs.graph.in_user_order()).nnz
    ):
        raise InputError("predict takes features, and not another Graph. Fit that Graph.")
    return True


def new_rows(model: Any, inputs: Inputs, X: Any) -> Matrix:
    """If the model has a preparation, a frame holds raw rows, and a matrix prepared ones."""
    preparation = inputs.columns.preparation
    if preparation and is_frame(X):
        X = preparation.apply(columns_of(X, preparation), bool(model.verbose))
    X = flattened(X)
    checked = check_matrix(X, min_rows=1)
    if not are_features(inputs, checked):
        return checked
    if preparation is None:
        with as_input_error():
            validate_data(model, X, reset=False, skip_check_array=True)
    elif checked.shape[1] != preparation.width:
        raise InputError(
            f"X has {checked.shape[1]:,} features, and this model prepares {preparation.width:,} "
            f"from a table. Pass a pandas or polars frame with {listed(preparation.names)}."
        )
    return checked


def savable(parameters: dict[str, Any]) -> dict[str, Any]:
    prior = parameters.get("class_prior")
    if hasattr(prior, "to_dict") or isinstance(prior, Mapping):
        parameters["class_prior"] = dict(parameters["class_prior"])
    if not isinstance(parameters["random_state"], Real):
        parameters["random_state"] = None  # a generator has done its work by now
    return parameters


def tagged(tags: Any, metric: str, affinity: str) -> Any:
    precomputed = "precomputed" in (metric, affinity)
    tags.input_tags.sparse = True
    tags.input_tags.pairwise = precomputed
    tags.input_tags.positive_only = precomputed
    return tags
