"""What a saved file must hold. The kernels check no index, so nothing is used unchecked."""

from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from ..graph.search import SEARCHES
from ..runtime.forms import (
    Count,
    Each,
    Or,
    Shaped,
    Sizes,
    check_form,
    check_size,
    ensure,
    maybe,
    shaped_sparse,
)
from ..runtime.parameters import check_parameters
from ..system import Array

_SPACE = {"metric": str, "dense": bool, "center": Or(float, Shaped("features")), "unit": Real}
_GRAPH = {
    "n_neighbors": int,
    "metric": str,
    "affinity": str,
    "weights": shaped_sparse("rows rows"),
    "order": Shaped("rows", "i"),
    "neighbors": maybe(
        {
            "indices": Shaped("rows neighbours", "i"),
            "distances": Shaped("rows neighbours"),
            "search": str,
            "recall": maybe(Real),
            "space": maybe(_SPACE),
            "merges_copies": bool,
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
        }
    ),
}
_MODEL = {
    "parameters": dict,
    "features": maybe(Shaped("rows features", "biuf", (np.ndarray, sparse.csr_array))),
    "preparation": maybe(dict),
    "fitted": dict,
}
_FEATURE_MODEL = {
    "metric": Shaped("coordinates coordinates"),
    "anchors": Shaped("examples coordinates"),
    "coefficients": Shaped("examples classes"),
}
# Of a report, these hold the entries that the package itself reads again.
_CLASSES = {
    "labels": {
        "classes": Shaped("classes", None),
        "rows": Shaped("labels", "i"),
        "shares": shaped_sparse("labels classes"),
        "n_rows": Count("rows"),
        "sample_weight": maybe(Shaped("rows")),
    },
    "fitted": {
        "scores_": Shaped("rows classes"),
        "label_distributions_": Shaped("rows classes"),
        "confidence_": Shaped("rows"),
        "reached_": Shaped("rows", "b"),
        "threshold": Real,
        "n_iter_": int,
        "report_": {
            "iterations": int,
            "class_prior": Each(Real, "classes"),
            "eta": Real,
            "solver": str,
            "history": list,
            "undecided": int,
        },
    },
}
_YARDSTICK = {"median": Real, "spread": Real}
_LEARNT = {
    "learnt": {
        "novelty": {
            "anchors": maybe(Shaped("anchors coordinates")),
            **dict.fromkeys(("distance", "weakness", "both"), _YARDSTICK),
        },
        "features": maybe(_FEATURE_MODEL),
        "calibration": maybe({"certainties": Shaped("knots"), "confidences": Shaped("knots")}),
    },
    "fitted": {
        "strength": Shaped("rows"),
        "novelty_": Shaped("rows"),
        "report_": {"feature_weight": Real, "held_out": int},
    },
}
_VALUES = {
    "of_graph": Shaped("rows classes"),
    "features": maybe(_FEATURE_MODEL),
    "values": Shaped("rows classes"),
    "reached": Shaped("rows", "b"),
    "names": maybe(Shaped("classes", None)),
    "report": {"iterations": int},
}


def check_content(content: dict[str, Any]) -> None:
    sizes = check_solution(content)
    if content["kind"] != "Graph" and "columns" not in content["fitted"]:
        check_form(content, _LEARNT, sizes, "")


def check_solution(content: dict[str, Any]) -> Sizes:
    """All but what a model has learnt for new rows."""
    sizes: Sizes = {}
    check_form(content, {"kind": str, "graph": _GRAPH}, sizes, "")
    if content["kind"] != "Graph":
        _check_model(content, sizes)
    _check_graph(content["graph"], sizes)
    return sizes


def _check_graph(graph: dict[str, Any], sizes: Sizes) -> None:
    """`WeightedGraph.from_content` checks the order and the neighbours' indices."""
    check_parameters(n_neighbors=graph["n_neighbors"], affinity=graph["affinity"])
    lists, projection = graph["neighbors"], graph["projection"]
    ensure((lists is None) == (graph["affinity"] == "precomputed"), "it has no neighbours")
    if lists and graph["metric"] != "precomputed":
        ensure(lists["space"] and lists["search"] in SEARCHES, "its search is unknown")
    ensure((projection is None) == (graph["coordinates"] is None), "it lacks coordinates")
    if projection:
        inputs = "features" if projection["columns"] is None else "inputs"
        outputs = "coordinates" if projection["axes"] is None else "inputs"
        check_size(sizes[outputs], inputs, sizes, "graph.projection")
        if projection["columns"] is not None:
            _check_indices(projection["columns"], sizes.get("features"), "graph.projection.columns")


def _check_model(content: dict[str, Any], sizes: Sizes) -> None:
    check_form(content, _MODEL, sizes, "")
    fitted = content["fitted"]
    _check_columns(content, sizes)
    if "columns" in fitted:
        check_form(fitted["columns"], _VALUES, sizes, "fitted.columns")
        ensure(fitted["columns"]["names"] is not None or sizes["classes"] == 1, "it has no names")
        return
    check_form(content, _CLASSES, sizes, "")
    _check_indices(content["labels"]["rows"], sizes["rows"], "labels.rows")


def _check_columns(content: dict[str, Any], sizes: Sizes) -> None:
    fitted, has_features = content["fitted"], content["features"] is not None
    # Beside a precomputed graph, X may have been the matrix that it came from.
    was_matrix = not has_features and fitted.get("n_features_in_") == sizes["rows"]
    axis = "rows" if was_matrix else "features"
    # A prepared table has fewer names than features.
    named = "columns" if content["preparation"] else axis
    optional = {
        "n_features_in_": Count(axis),
        "feature_names_in_": Shaped(named, "OU"),
        "_scaling": Each(Shaped(axis), "moments"),
    }
    sizes["moments"] = 2
    check_form(fitted, {key: optional[key] for key in optional if key in fitted}, sizes, "fitted")
    ensure("n_features_in_" in fitted or not has_features, "fitted.n_features_in_ is missing")


def _check_indices(indices: Array, stop: int | None, name: str) -> None:
    """They rise from 0 or more to under `stop`, if that is known."""
    ensure(len(indices) and indices[0] >= 0, f"{name} is out of range")
    ensure((indices[1:] > indices[:-1]).all(), f"{name} is out of order")
    ensure(stop is None or indices[-1] < stop, f"{name} is out of range")
