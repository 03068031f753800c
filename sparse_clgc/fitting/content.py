"""A `Fit` as the content of a saved file, and back. saved_forms.py has checked what comes back."""

from dataclasses import asdict
from typing import Any

from ..decision.confidence import Calibration
from ..decision.decide import Learnt
from ..decision.feature_model import FeatureModel
from ..decision.novelty import Novelty
from ..graph.index import Index
from ..graph.weighted import WeightedGraph
from ..labels import Labels
from ..preparation import Preparation
from ..runtime.forms import ensure
from .columns import Columns
from .fit import Fit
from .problem import Inputs, Problem

_OF_LABELS = ("classes", "rows", "shares", "n_rows", "sample_weight")


def content_of_inputs(inputs: Inputs, fitted: dict[str, Any]) -> dict[str, Any]:
    own = inputs.columns
    columns = {
        "n_features_in_": own.count,
        "feature_names_in_": own.names,
        "_scaling": own.scaling,
    }
    return {
        "graph": inputs.graph.content(),
        "features": inputs.features,
        "preparation": own.preparation and own.preparation.content(),
        "fitted": fitted | {name: value for name, value in columns.items() if value is not None},
    }


def inputs_from(content: dict[str, Any]) -> Inputs:
    graph = WeightedGraph.from_content(content["graph"])
    index = None if content["features"] is None else Index(graph, content["features"])
    return Inputs(graph, index, _columns_from(content))


def _columns_from(content: dict[str, Any]) -> Columns:
    fitted = content["fitted"]
    count, preparation = fitted.get("n_features_in_"), None
    if content["preparation"] is not None:
        preparation = Preparation.from_content(content["preparation"])
        ensure(preparation.width == count, "its preparation does not match its features")
    return Columns(count, fitted.get("feature_names_in_"), fitted.get("_scaling"), preparation)


def content_of(fit: Fit) -> dict[str, Any]:
    fitted = {
        "scores_": fit.scores,
        "label_distributions_": fit.probabilities,
        "confidence_": fit.confidence,
        "reached_": fit.reached,
        "strength": fit.strength,
        "novelty_": fit.novelty,
        "threshold": fit.threshold,
        "n_iter_": fit.report["iterations"],
        "report_": fit.report,
    }
    return content_of_inputs(fit.problem, fitted) | {
        "labels": {name: getattr(fit.problem.labels, name) for name in _OF_LABELS},
        "learnt": asdict(fit.learnt),
    }


def fit_from(content: dict[str, Any]) -> Fit:
    labels = Labels(**content["labels"])
    fitted = content["fitted"]
    return Fit(
        Problem(**vars(inputs_from(content)), labels=labels),
        fitted["scores_"],
        fitted["label_distributions_"],
        fitted["confidence_"],
        fitted["reached_"],
        fitted["report_"],
        fitted["strength"],
        fitted["novelty_"],
        _learnt_from(content["learnt"]),
        threshold=fitted["threshold"],
    )


def _learnt_from(content: dict[str, Any]) -> Learnt:
    features, calibration = content["features"], content["calibration"]
    return Learnt(
        Novelty.from_content(content["novelty"]),
        features and FeatureModel(**features),
        calibration and Calibration(**calibration),
    )
