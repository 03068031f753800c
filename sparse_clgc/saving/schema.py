"""What a saved file must hold. The kernels check no index, so nothing is used unchecked."""

from itertools import chain
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.search import SEARCHES
from ..core.runtime.arrays import Array
from ..inputs.parameters import METHODS, check_parameters
from ..model.stacking.sources import NEED_GRAPH
from ..model.stacking.top_classes import N_KEPT
from .forms import (
    Count,
    Each,
    Or,
    Shaped,
    Sizes,
    check_axis,
    check_form,
    ensure,
    maybe,
    shaped_sparse,
)

_SPACE = {"metric": str, "dense": bool, "center": Or(float, Shaped("features")), "unit": Real}
_GRAPH = {
    "n_neighbors": int,
    "metric": str,
    "affinity": str,
    "recall": Or(str, Real),
    "weights": shaped_sparse("rows rows"),
    "order": Shaped("rows", "i"),
    "shuffled": maybe(Shaped("rows", "i")),
    "neighbors": maybe(
        {
            "indices": Shaped("rows neighbours", "i"),
            "distances": Shaped("rows neighbours"),
            "search": str,
            "recall": maybe(Real),
            "space": maybe(_SPACE),
            "cells": maybe(Shaped("rows", "i")),
        }
    ),
    "names": maybe({"keys": maybe(Shaped("rows", "O")), "are_nodes": bool}),
    "coordinates": maybe(Shaped("rows coordinates")),
    "projection": maybe(
        {
            "space": _SPACE,
            "columns": maybe(Shaped("inputs", "i")),
            "axes": maybe(Shaped("inputs coordinates")),
            "center": Shaped("coordinates"),
            "length": Real,
            "gaps": maybe(
                {
                    "columns": Shaped("gaps", "i"),
                    **dict.fromkeys(("lows", "highs", "kept"), Shaped("gaps")),
                }
            ),
        }
    ),
}
_PREPARATION = {
    "encoders": Each({"kind": str}),
    "text_columns": Each(str),
    "text": maybe({"kind": str}),
    "text_weight": float,
    "treatments": dict,
    "inputs": maybe(Each(str)),
}
_PART_FORMS: dict[str, dict[str, Any]] = {
    "numbers": {
        "name": str,
        "fill": maybe(Shaped("numbers")),
        "mean": Shaped("numbers"),
        "deviation": Shaped("numbers"),
        "limits": Shaped("bounds numbers"),
        "notation": {"mark": str, "unit": str, "dates": maybe(str), "times": bool},
    },
    "categories": {"name": str, "categories": Shaped("categories", "O")},
    "tfidf": {
        "words": Shaped("words", "O"),
        "letters": Shaped("letters", "O"),
        "idf": Shaped("terms"),
        "axes": Shaped("terms axes"),
    },
    "embedding": {
        "model": str,
        "probe": Shaped("dimensions"),
        "role": maybe(str),
        "revision": maybe(str),
    },
}
_PROBLEM = {
    "parameters": dict,
    "features": maybe(Shaped("rows features", "biuf", (np.ndarray, sparse.csr_array))),
    "schema": {"count": maybe(int), "preparation": maybe(_PREPARATION)},
    "hints": maybe(
        {
            "classes": Shaped("named", None),
            "votes": {
                **dict.fromkeys(("rows", "raters", "codes"), Shaped("votes", "i")),
                "n_rows": Count("rows"),
                "n_raters": Count("raters"),
            },
            "raters": maybe(Each(str, "raters")),
            "described": Shaped("prototypes", "i"),
            "prototypes": maybe(Shaped("prototypes features")),
        }
    ),
    "labels": {
        "classes": maybe(Shaped("classes", None)),
        "rows": Shaped("labels", "i"),
        "shares": Shaped("labels classes", "biuf", (np.ndarray, sparse.csr_array)),
        "n_rows": Count("rows"),
    },
}
_MODEL_FORMS: dict[str, dict[str, Any]] = {
    "kernel": {
        "metric": Shaped("coordinates coordinates"),
        "anchors": Shaped("examples coordinates"),
        "coefficients": Shaped("examples classes"),
    },
    "linear": {
        "inputs": Each(str),
        "coefficients": Shaped("terms classes"),
        "intercept": Shaped("classes"),
        "limits": Shaped("sides"),
    },
    "forest": {
        "roots": Shaped("trees", "u"),
        "columns": Shaped("nodes", "u"),
        "thresholds": Shaped("nodes"),
        "children": Shaped("nodes sides", "u"),
        "values": shaped_sparse("nodes classes"),
    },
    "stored": {"place": maybe(int)},
}
_WEIGHTS = {"by_source": dict, "offsets": Shaped("classes")}
_SCALE = {"median": Real, "spread": Real}
_PROMISE = {
    **dict.fromkeys(("threshold", "new_threshold"), Real),
    "max_novelty": maybe(Real),
    "of_class": maybe(int),
    **dict.fromkeys(("figures", "counts"), dict),
}
_FIT = {
    "stacker": {
        "models": dict,
        "units": dict,
        "weights": _WEIGHTS,
        "fallback": _WEIGHTS,
        "shift": Shaped("classes"),
        "lacking": dict,
        "low_density": Real,
        "far_length": Real,
    },
    "fitted": {
        **dict.fromkeys(("reached", "answered"), Shaped("rows", "b")),
        "reliance": Shaped("rows"),
        "uses_features": bool,
        "weak_scores": maybe(Shaped("rows weak_sources classes")),
        "raters": maybe({"table": shaped_sparse("kinds_of_vote classes")}),
        "promise": maybe(_PROMISE),
        "report": {"iterations": int},
    },
}
_VALUES = {"fitted": dict.fromkeys(("values", "graph_scores"), Shaped("rows classes"))}
_FULL = dict.fromkeys(("values", "graph_scores", "scores"), Shaped("rows classes"))
_TOP_CLASSES = {
    "codes": Shaped("rows kept", "i"),
    "largest": Shaped("rows kept"),
    "total": Shaped("rows"),
    "n_classes": Count("classes"),
}
_CLASSES = {
    "labels": {
        "classes": Shaped("classes", None),
        "shares": sparse.csr_array,
        "sample_weight": maybe(Shaped("rows")),
    },
    "novelty": {
        "anchors": maybe(Shaped("anchors coordinates")),
        **dict.fromkeys(("distance", "isolation", "both"), _SCALE),
        **dict.fromkeys(("isolation_weight", "far_weight"), Real),
    },
    "fitted": {
        **dict.fromkeys(("confidence", "label_density", "novelty"), Shaped("rows")),
        "resolved": {
            "eta": Real,
            **dict.fromkeys(("prior", "shares"), Shaped("classes")),
            "n_held_out": int,
        },
        "report": {"solver": str, "history": list},  # which `plot_convergence` draws
    },
}


def check_content(content: dict[str, Any]) -> None:
    """Refuse a saved file's content unless it is whole and consistent."""
    sizes = check_problem(content)
    if content["kind"] != "Graph":
        check_form(content, _FIT, sizes, "")
        task = METHODS[content["kind"]].task
        check_form(content, _CLASSES if task == "classes" else _VALUES, sizes, "")
        if isinstance(content["fitted"].get("values"), dict):
            form = dict.fromkeys(("values", "graph_scores"), _TOP_CLASSES)
            check_form(content["fitted"], form, sizes | {"kept": N_KEPT}, "fitted")
        elif task == "classes":
            check_form(content["fitted"], _FULL, sizes, "fitted")
        _check_stacker(content["stacker"], sizes)
        is_named = content["labels"]["classes"] is not None
        ensure(is_named or (task == "regression" and sizes["classes"] == 1), "it has no classes")


def check_problem(content: dict[str, Any]) -> Sizes:
    """Check all but what the fit found, and return the lengths of the axes."""
    sizes: Sizes = {}
    check_form(content, {"kind": str, "graph": _GRAPH}, sizes, "")
    if content["kind"] != "Graph":
        check_form(content, _PROBLEM, sizes, "")
        for name in METHODS[content["kind"]].parameters:
            ensure(name in content["parameters"], f"parameters.{name} is missing")
        _check_schema(content["schema"], content["features"] is not None, sizes)
        _check_indices(content["labels"]["rows"], sizes["rows"], "labels.rows")
        if weak := content["hints"]:
            votes = weak["votes"]
            codes = np.append(votes["codes"], weak["described"])
            for values, axis in (
                (codes, "named"),
                (votes["rows"], "rows"),
                (votes["raters"], "raters"),
            ):
                ensure(
                    ((values >= 0) & (values < sizes[axis])).all(), "its guesses are out of range"
                )
    _check_graph(content["graph"], sizes)
    return sizes


def _check_stacker(stacker: dict[str, Any], sizes: Sizes) -> None:
    for name, model in stacker["models"].items():
        own = sizes | {"sides": 2}
        check_form(model, _MODEL_FORMS[model["kind"]], own, f"stacker.models.{name}")
        if model.get("inputs") == ["coordinates"]:
            check_axis(own["terms"], "coordinates", sizes, f"stacker.models.{name}")
        if model["kind"] == "forest":
            nodes, children = np.arange(own["nodes"])[:, None], model["children"]
            within = np.append(children, model["roots"]).max() < own["nodes"]
            within &= model["columns"].max() < sizes["coordinates"]
            ensure(within and (children >= nodes).all(), "its forest is out of order")
        if model.get("place") is not None:
            ensure(0 <= model["place"] < sizes.get("weak_sources", 0), "it lacks a source's scores")
    ensure(stacker["units"].keys() == stacker["models"].keys(), "it lacks a source's model")
    for name, left_out in (("weights", ()), ("fallback", NEED_GRAPH)):
        weights = stacker[name]["by_source"]
        ensure(weights.keys() == stacker["models"].keys() - left_out, "it lacks a source's weight")
        check_form([*weights.values()], Each(Real), sizes, f"stacker.{name}.by_source")
    for weights in chain(*stacker["lacking"].values()):
        check_form(weights, _WEIGHTS, sizes, "stacker.lacking")
        ensure(weights["by_source"].keys() <= stacker["models"].keys(), "it lacks a source's model")
    check_form(stacker["weights"]["by_source"], {"graph": Real}, sizes, "stacker.weights.by_source")


def _check_graph(graph: dict[str, Any], sizes: Sizes) -> None:
    """Check that the parts of a graph belong together.

    `DataGraph.from_content` checks the order and the neighbours' indices.
    """
    check_parameters(
        n_neighbors=graph["n_neighbors"], affinity=graph["affinity"], recall=graph["recall"]
    )
    lists, projection = graph["neighbors"], graph["projection"]
    ensure((lists is None) == (graph["affinity"] == "precomputed"), "it has no neighbours")
    if lists and graph["metric"] != "precomputed":
        ensure(lists["space"] and lists["search"] in SEARCHES, "its search is unknown")
    ensure((projection is None) == (graph["coordinates"] is None), "it lacks coordinates")
    if projection:
        inputs = "features" if projection["columns"] is None else "inputs"
        outputs = "coordinates" if projection["axes"] is None else "inputs"
        check_axis(sizes[outputs], inputs, sizes, "graph.projection")
        if projection["gaps"]:
            columns = projection["gaps"]["columns"]
            ensure(((columns >= 0) & (columns < sizes[inputs])).all(), "its gaps are out of range")
        if projection["columns"] is not None:
            _check_indices(projection["columns"], sizes.get("features"), "graph.projection.columns")


def _check_schema(schema: dict[str, Any], has_features: bool, sizes: Sizes) -> None:
    # Beside a precomputed graph, X may have been the matrix that it came from.
    axis = "rows" if not has_features and schema["count"] == sizes["rows"] else "features"
    preparation, sizes["moments"] = schema["preparation"], 2
    form = {
        "count": Count(axis) if has_features else maybe(Count(axis)),
        "names": maybe(Shaped("columns" if preparation else axis, "OU")),
        "medians": maybe(Shaped(axis)),
        "scaling": maybe(Each(Shaped(axis), "moments")),
    }
    check_form(schema, form, sizes, "schema")
    if preparation:
        if preparation["inputs"] is not None:
            check_axis(len(preparation["inputs"]), "columns", sizes, "schema.preparation.inputs")
        ensure(
            bool(preparation["text"]) == bool(preparation["text_columns"]), "its text lacks a part"
        )
        for part in filter(None, [*preparation["encoders"], preparation["text"]]):
            _check_part(part)


def _check_part(part: dict[str, Any]) -> None:
    name, sizes = f"preparation.{part['kind']}", Sizes(bounds=3)
    check_form(part, _PART_FORMS[part["kind"]], sizes, name)
    if part["kind"] == "tfidf":
        check_axis(sizes["words"] + sizes["letters"], "terms", sizes, name)
    for key in part.keys() & {"categories", "words", "letters"}:
        distinct = {item for item in part[key] if isinstance(item, str)}
        ensure(len(distinct) == len(part[key]), f"{name}.{key} are not distinct texts")


def _check_indices(indices: Array, stop: int | None, name: str) -> None:
    """Refuse indices unless they rise from 0 or more to under `stop`, if that is known."""
    ensure((indices >= 0).all(), f"{name} is out of range")
    ensure((indices[1:] > indices[:-1]).all(), f"{name} is out of order")
    ensure(stop is None or (indices < stop).all(), f"{name} is out of range")
