"""A fitted model as the content of a saved file, and back."""

from collections.abc import Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ..graph.graph import Graph
from ..labels import Labels
from ..runtime.archive import PathLike, damaged, read_archive, write_archive

if TYPE_CHECKING:
    from .base import GraphEstimator

_ATTRIBUTES = (
    "scores_", "label_distributions_", "confidence_", "reached_", "n_iter_", "report_",
    "n_features_in_", "feature_names_in_", "_scaling",
)  # fmt: skip


def save_model(model: "GraphEstimator", path: PathLike) -> None:
    labels, parameters = model._labels, model.get_params()
    prior = parameters["class_prior"]
    if hasattr(prior, "to_dict") or isinstance(prior, Mapping):
        parameters["class_prior"] = dict(prior)
    if not isinstance(parameters["random_state"], Real):
        parameters["random_state"] = None  # a generator has done its work by now
    content = {
        "kind": next(c.__name__ for c in type(model).__mro__ if c.__name__ in estimator_classes()),
        "parameters": parameters,
        "graph": model.graph_._content(),
        "features": model._features,
        "labels": {name: getattr(labels, name) for name in Labels.__dataclass_fields__},
        "fitted": {name: getattr(model, name) for name in _ATTRIBUTES if hasattr(model, name)},
    }
    write_archive(path, content)


def load(path: PathLike) -> Any:
    """The model or `Graph` that `save` wrote to `path`. Nothing in the file is run as code."""
    content = read_archive(path)
    try:
        graph = Graph._from_content(content["graph"])
        if content["kind"] == "Graph":
            return graph
        model = estimator_classes()[content["kind"]](**content["parameters"])
        labels, features = Labels(**content["labels"]), content["features"]
        if features is not None:
            graph._check_features(features)
        model._attach(graph, features, labels)
        for name in set(_ATTRIBUTES) & set(content["fitted"]):
            setattr(model, name, content["fitted"][name])
        shape = (graph.n_rows, len(labels.classes))
        if model.label_distributions_.shape != shape or not np.all(np.abs(labels.rows) < shape[0]):
            raise ValueError("its labels do not match its graph")
        model.transduction_ = labels.classes[model.label_distributions_.argmax(axis=1)]
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
    return model


def estimator_classes() -> dict[str, Any]:
    from .manifold import LapRLS, LapSVM
    from .propagation import CLGC, GFHF, LGC, RMGT, RMGTHOR

    return {cls.__name__: cls for cls in (CLGC, LGC, GFHF, RMGT, RMGTHOR, LapRLS, LapSVM)}
