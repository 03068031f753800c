"""A `Fit` as the content of a saved file, and back. schema.py has checked what comes back."""

import os
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from functools import partial
from numbers import Real
from typing import Any

from ..inputs.data_graph import DataGraph
from ..inputs.intake import Schema
from ..inputs.labels import Labels
from ..inputs.parameters import METHODS, Settings
from ..inputs.preparation.embedding import Embedding
from ..inputs.preparation.encoders import Categories, Numbers
from ..inputs.preparation.features import Preparation
from ..inputs.preparation.notation import Notation
from ..inputs.preparation.tfidf import Tfidf
from ..inputs.votes import Votes
from ..model.classes import Resolved
from ..model.fit import Fit, Promise
from ..model.index import Index
from ..model.problem import Problem
from ..model.stacking.novelty import Novelty
from ..model.stacking.sources.forest import Forest
from ..model.stacking.sources.kernel import KernelModel
from ..model.stacking.sources.linear import LinearModel
from ..model.stacking.sources.raters import Raters
from ..model.stacking.stacker import Stacker, StoredScores, Weights
from ..model.stacking.top_classes import TopClasses
from ..model.tasks import solve_scores
from ..model.values import Values
from ..model.weak_labels import WeakLabels
from .archive import PathLike, write_archive
from .forms import ensure

_PARTS = {
    "numbers": Numbers,
    "categories": Categories,
    "tfidf": Tfidf,
    "embedding": Embedding,
    "kernel": KernelModel,
    "linear": LinearModel,
    "forest": Forest,
    "stored": StoredScores,
}
_RECORDS: dict[str, Any] = {"resolved": Resolved, "raters": Raters, "promise": Promise}
_UNSAVED = ("problem", "stacker", "novelty_model")


def save_fit(path: PathLike, settings: Settings, fit: Fit) -> None:
    """Write a fit and its settings to one file."""
    parameters = settings.parameters
    prior = settings.class_prior
    if hasattr(prior, "to_dict") or isinstance(prior, Mapping):
        parameters["class_prior"] = dict(prior)
    if not isinstance(settings.random_state, Real):
        parameters["random_state"] = None  # a generator has done its work by now
    parameters["text_model"] = settings.text_model and os.fspath(settings.text_model)
    write_archive(path, {"kind": settings.method.name, "parameters": parameters} | pack_fit(fit))


def pack_fit(fit: Fit) -> dict[str, Any]:
    """Turn a fit into the content of a saved file."""
    problem, labels = fit.problem, fit.problem.labels
    names = ("classes", "rows", "shares", "n_rows", "sample_weight")
    preparation = problem.schema.preparation
    return {
        "graph": problem.graph.content(),
        "features": problem.features,
        "schema": vars(problem.schema) | {"preparation": preparation and _pack_steps(preparation)},
        "labels": {name: value for name, value in vars(labels).items() if name in names},
        "hints": problem.weak and vars(problem.weak) | {"votes": vars(problem.weak.votes)},
        "stacker": _pack_stacker(fit.stacker),
        "novelty": fit.novelty_model and asdict(fit.novelty_model),
        "fitted": _pack_answers(fit),
    }


def _pack_answers(fit: Fit) -> dict[str, Any]:
    """Pack what the fit found for each row.

    Of a fit that keeps the likeliest classes, the scores are worked out again when read.
    """
    answers = {x.name: getattr(fit, x.name) for x in fields(fit) if x.name not in _UNSAVED}
    answers |= {name: answers[name] and vars(answers[name]) for name in _RECORDS}
    if isinstance(fit.values, TopClasses):
        return (
            answers | {x: vars(answers[x]) for x in ("values", "graph_scores")} | {"scores": None}
        )
    return answers | {"scores": fit.full_scores}


def unpack_problem(content: dict[str, Any]) -> Problem:
    """Rebuild the `Problem` from a saved file's content."""
    graph, schema = DataGraph.from_content(content["graph"]), content["schema"]
    index = None if content["features"] is None else Index(graph, content["features"])
    preparation = schema["preparation"] and _unpack_steps(schema["preparation"])
    ensure(not preparation or preparation.width == schema["count"], "its preparation is too wide")
    kind = Labels if METHODS[content["kind"]].task == "classes" else Values
    hints = content["hints"]
    weak = hints and WeakLabels(**hints | {"votes": Votes(**hints["votes"])})
    schema = Schema(**schema | {"preparation": preparation})
    return Problem(graph, index, schema, kind(**content["labels"]), weak)


def unpack_fit(content: dict[str, Any], settings: Settings) -> Fit:
    """Rebuild the `Fit` from a saved file's content."""
    saved = content["stacker"]
    models = {name: _unpack_part(model) for name, model in saved["models"].items()}
    weights = {name: Weights(**saved[name]) for name in ("weights", "fallback")}
    lacking = {x: tuple(Weights(**one) for one in pair) for x, pair in saved["lacking"].items()}
    stacker = Stacker(**saved | weights | {"models": models, "lacking": lacking})
    novelty = content["novelty"] and Novelty.from_content(content["novelty"])
    problem, answers = unpack_problem(content), content["fitted"]
    answers |= {name: answers[name] and kind(**answers[name]) for name, kind in _RECORDS.items()}
    if isinstance(answers["values"], dict):
        answers |= {name: TopClasses(**answers[name]) for name in ("values", "graph_scores")}
        answers["scores"] = partial(solve_scores, settings, problem)
    return Fit(problem, stacker=stacker, novelty_model=novelty, **answers)


def _pack_stacker(stacker: Stacker) -> dict[str, Any]:
    models = {name: _pack_part(model) for name, model in stacker.models.items()}
    return asdict(replace(stacker, models={})) | {"models": models}


def _pack_steps(preparation: Preparation) -> dict[str, Any]:
    encoders = [*map(_pack_part, preparation.encoders)]
    return vars(preparation) | {"encoders": encoders, "text": _pack_part(preparation.text)}


def _unpack_steps(content: dict[str, Any]) -> Preparation:
    encoders = [*map(_unpack_part, content["encoders"])]
    steps: dict[str, Any] = {"encoders": encoders, "text": _unpack_part(content["text"])}
    return Preparation(**content | steps)


def _pack_part(part: Any) -> Any:
    kinds = {cls: kind for kind, cls in _PARTS.items()}
    return part and {"kind": kinds[type(part)], **asdict(part)}


def _unpack_part(part: Any) -> Any:
    if part is None:
        return None
    entries = {name: value for name, value in part.items() if name != "kind"}
    if "notation" in entries:
        entries["notation"] = Notation(**entries["notation"])
    return _PARTS[part["kind"]](**entries)
