"""A `Fit` as the content of a saved file, and back. docs/saved-files.md has the format."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from ..decision.confidence import Calibration
from ..decision.decide import Learnt
from ..decision.feature_model import FeatureModel
from ..decision.novelty import Novelty
from ..graph.index import Index
from ..graph.weighted import WeightedGraph
from ..labels import Labels
from ..runtime.errors import InputError
from .columns import Columns
from .fit import Fit
from .problem import Inputs, Problem

_COLUMN_KEYS = ("n_features_in_", "feature_names_in_", "_scaling")


def content_of_inputs(inputs: Inputs, fitted: dict[str, Any]) -> dict[str, Any]:
    columns = dict(zip(_COLUMN_KEYS, vars(inputs.columns).values()))
    return {
        "graph": inputs.graph.content(),
        "features": inputs.features,
        "fitted": fitted | {name: value for name, value in columns.items() if value is not None},
    }


def inputs_from(content: dict[str, Any]) -> Inputs:
    graph = WeightedGraph.from_content(content["graph"])
    index = None if content["features"] is None else Index(graph, content["features"])
    if index:
        index.check_shape()
    return Inputs(graph, index, Columns(*map(content["fitted"].get, _COLUMN_KEYS)))


def content_of(fit: Fit) -> dict[str, Any]:
    fitted = {
        "scores_": fit.scores,
        "label_distributions_": fit.probabilities,
        "confidence_": fit.confidence,
        "reached_": fit.reached,
        "strength": fit.strength,
        "novelty_": fit.novelty,
        "n_iter_": fit.report["iterations"],
        "report_": fit.report,
    }
    return content_of_inputs(fit.problem, fitted) | {
        "labels": {field.name: getattr(fit.problem.labels, field.name) for field in fields(Labels)},
        "learnt": fit.learnt and asdict(fit.learnt),
    }


def fit_from(content: dict[str, Any]) -> Fit:
    labels = Labels(**content["labels"])
    fitted = content["fitted"]
    fit = Fit(
        Problem(**vars(inputs_from(content)), labels=labels),
        fitted["scores_"],
        fitted["label_distributions_"],
        fitted["confidence_"],
        fitted["reached_"],
        fitted["report_"],
        fitted.get("strength"),
        fitted.get("novelty_"),
        _learnt_from(content.get("learnt")),
    )
    shape = (fit.problem.graph.n_rows, len(labels.classes))
    sound = fit.scores.shape == fit.probabilities.shape == shape
    sound &= fit.confidence.shape == fit.reached.shape == shape[:1]
    sound &= labels.shares.shape == (len(labels.rows), shape[1]) and labels.n_rows == shape[0]
    sound &= bool(np.all((labels.rows >= 0) & (labels.rows < shape[0])))
    if not sound or len(fit.report["class_prior"]) != shape[1]:
        raise InputError("its labels do not match its graph")
    return fit


def _learnt_from(content: dict[str, Any] | None) -> Learnt | None:
    if content is None:
        return None
    features, calibration = content["features"], content["calibration"]
    return Learnt(
        Novelty.from_content(content["novelty"]),
        features and FeatureModel(**features),
        calibration and Calibration(**calibration),
    )
