"""Single-cell data in AnnData objects."""

from typing import Any

from sklearn.base import clone

from .estimators import CLGC, Classifier, get_fit
from .graph.build import build_graph
from .io.h5ad import (
    add_columns,
    check_labels_kept,
    choose_representation,
    describe_representation,
    features_beside,
    holds_distances,
)
from .model.results import Acceptance, judge_rows
from .runtime.messages import InputError, some
from .runtime.parameters import Settings


def annotate(
    adata: Any,
    label_key: str,
    *,
    model: Classifier | None = None,
    use_rep: str | None = None,
    key_added: str = "clgc",
    min_confidence: float = 0.0,
    copy: bool = False,
) -> Any:
    """Label every cell of an AnnData from the few labelled in ``adata.obs[label_key]``.

    It uses the object's neighbour graph, with its PCA as features; else the PCA; else X; else
    the only entry of `obsm`. `use_rep` names one key of `obsp` or `obsm`, or "X"; a key of `obsp`
    with "distance" in it is read as distances. It adds ``obs[key_added]``, with the suffixes
    "_confidence" and "_status" beside it, and says what it used in ``uns[key_added]``.
    Returns a changed copy if `copy`, and else None.
    """
    if label_key not in adata.obs:
        raise InputError(f"adata.obs has no column {label_key!r}. It has {some(adata.obs, 20)}.")
    check_labels_kept(label_key, key_added, "Choose another key_added.")
    slot, key = choose_representation(list(adata.obsp), list(adata.obsm), _has_X(adata), use_rep)
    model = CLGC() if model is None else clone(model)
    X, graph = getattr(adata, slot)[key] if key else adata.X, None
    asks_for_distances = slot == "obsp" and use_rep and model.metric == "precomputed"
    if holds_distances(slot, key) or (asks_for_distances and "connectivities" not in key):
        affinity = Settings.affinity if model.affinity == "precomputed" else model.affinity
        model.set_params(metric="precomputed", affinity=affinity)
    elif slot == "obsp":
        model.set_params(affinity="precomputed")
    if beside := features_beside(slot, list(adata.obsm), use_rep):
        X, graph = adata.obsm[beside], build_graph(X, affinity="precomputed")
    model.fit(X, adata.obs[label_key], graph=graph)
    adata = _copy_in_memory(adata) if copy else adata
    add_columns(adata.obs, judge_rows(get_fit(model), None, Acceptance(min_confidence)), key_added)
    adata.uns[key_added] = {"label_key": label_key, "used": describe_representation(slot, key)}
    return adata if copy else None


def _copy_in_memory(adata: Any) -> Any:
    if not adata.isbacked:
        return adata.copy()
    if _has_X(adata):
        return adata.to_memory(copy=True)
    # to_memory fails without X, which is the only part that stays in the file.
    parts = ("obs", "var", "uns", "obsm", "varm", "obsp", "varp", "layers")
    return type(adata)(**{name: getattr(adata, name) for name in parts}).copy()


def _has_X(adata: Any) -> bool:
    try:
        return adata.X is not None
    except KeyError:  # a backed one looks for it in its file
        return False
