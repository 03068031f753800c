"""--graph FILE: keep the graph between runs, and build it again when the data has changed."""

import hashlib
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from ..fitting.settings import Settings
from ..fitting.upgrade import checked_content
from ..graph.build import graph_of
from ..graph.features import check_matrix
from ..graph.graph import Graph, unwrap
from ..graph.weighted import WeightedGraph
from ..runtime.archive import write_archive
from ..runtime.errors import InputError
from ..runtime.files import together
from ..runtime.messages import announce
from ..runtime.threads import row_slices
from ..system import Matrix


def graph_for(settings: Settings, X: Any, path: str | None) -> Graph:
    X = check_matrix(X)
    if path is None:
        return _built(settings, X)
    source = {"data": _digest(X), **vars(settings.graph), "random_state": settings.random_state}
    if Path(path).exists():
        with checked_content(path) as content:
            kind, before = content["kind"], content.get("source") or {}
            kept = WeightedGraph.from_content(content["graph"]) if before == source else None
        if kind != "Graph":
            raise InputError(f"--graph {path} holds a model. Name a file of its own for the graph.")
        if kept:
            announce(f"the graph is from {path}")
            return Graph(kept)
        if not before:
            raise InputError(
                f"--graph {path} was not written by --graph, so it does not say what data it is "
                "of. Name another file."
            )
        changed = "data has" if before["data"] != source["data"] else "graph's options have"
        announce(f"the {changed} changed since {path} was written, so the graph is built again")
    graph = _built(settings, X)
    with together():  # by itself, so that it is kept if the fit then fails
        write_archive(path, {"kind": "Graph", "graph": unwrap(graph).content(), "source": source})
    return graph


def _built(settings: Settings, X: Matrix) -> Graph:
    with settings.applied():
        return Graph(graph_of(X, settings.graph, settings.draw_seed()))


def _digest(X: Any) -> str:
    digest = hashlib.sha256(repr((X.shape, X.dtype.str)).encode())
    for part in (X.indptr, X.indices, X.data) if sparse.issparse(X) else (X,):
        for rows in row_slices(len(part), part[:1].size, 1 << 20):
            digest.update(np.ascontiguousarray(part[rows]).data)
    return digest.hexdigest()
