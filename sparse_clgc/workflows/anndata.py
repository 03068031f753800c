"""Single-cell data in AnnData objects."""

from inspect import signature
from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.runtime.errors import InputError, spelling_options, warn
from ..estimators import CLGC, Classifier, get_fit, open_classifier
from ..graphs.graph import build_graph
from ..inputs.intake import check_matrix
from ..inputs.messages import some
from ..inputs.parameters import Settings
from ..inputs.representations import (
    check_labels_kept,
    choose_representation,
    describe_representation,
    features_beside,
    holds_distances,
    warn_of_noisy_genes,
)
from ..inputs.same_space import check_embeddings_alike, comparable_genes
from ..inputs.statuses import read_statuses
from ..model.new_rows import predict_rows
from ..model.results import Acceptance, judge_rows

# With a smaller share of their genes in common, the two probably name them differently.
_LEAST_SHARED = 0.1


def annotate(
    adata: Any,
    label_key: str,
    *,
    reference: Any = None,
    model: Classifier | None = None,
    use_rep: str | None = None,
    key_added: str = "clgc",
    min_confidence: float = 0.0,
    copy: bool = False,
) -> Any:
    """Label every cell of an AnnData, from a few of its own labels or from a reference.

    It adds the columns `key_added`, and that name with "_confidence", "_status" and "_novelty",
    to ``adata.obs``. ``adata.uns[key_added]`` says what was used.

    Parameters
    ----------
    adata : AnnData
    label_key : str
        The column of `obs` that holds the labels, in `reference` if that is given.
    reference : AnnData, optional
        Labelled cells, which must be normalised as `adata` is. The two are compared over the
        `var_names` that they share. Their own principal components are unrelated spaces, so
        `obsm` is used only if `use_rep` names a key that both have in one space. Two sides whose
        statistics show them to be in different spaces are refused, or get a warning.
    model : estimator, default=CLGC()
    use_rep : str, optional
        A key of `obsp`, `obsm` or `layers`, or "X". A key of `obsp` with "distance" in it holds
        distances. Without a reference, the default is the neighbour graph with the PCA as features;
        else the PCA; else X; else the only entry of `obsm`.
    key_added : str, default="clgc"
    min_confidence : float, default=0
        Cells under this confidence are left without a label.
    copy : bool, default=False
        Whether to return a changed copy, and leave `adata` as it is.

    Examples
    --------
    >>> from anndata import AnnData
    >>> from sklearn.datasets import load_iris
    >>> X, kind = load_iris(return_X_y=True)
    >>> reference, query = AnnData(X[::2]), AnnData(X[1::2])
    >>> reference.obs["kind"] = kind[::2]
    >>> annotate(query, "kind", reference=reference)
    >>> list(query.obs)
    ['clgc', 'clgc_confidence', 'clgc_status', 'clgc_novelty']
    """
    labelled, name = (adata, "adata") if reference is None else (reference, "reference")
    if label_key not in labelled.obs:
        raise InputError(
            f"{name}.obs has no column {label_key!r}. It has {some(labelled.obs, 20)}."
        )
    if label_key in adata.obs:
        check_labels_kept(label_key, key_added, "Choose another key_added.")
    model, acceptance = CLGC() if model is None else clone(model), Acceptance(min_confidence, 1.0)
    if adata.isbacked and adata.is_view and not copy:
        raise InputError("A view of a backed AnnData cannot be changed. Pass copy=True.")
    with spelling_options(_spell_option):
        labels = _given_labels(labelled.obs, label_key, name)
        if reference is None:
            used = _fit_own_labels(model, adata, labels, use_rep)
            result = judge_rows(get_fit(model), None, acceptance)
        else:
            known, new, used = _common_features(reference, adata, use_rep)
            settings, fit = open_classifier(model.fit(known, labels))
            answers = predict_rows(settings, fit, new, with_novelty=True)
            result = judge_rows(fit, None, acceptance, answers)
    adata = _copy_in_memory(adata) if copy else adata
    for column, values in result.obs_columns(key_added).items():
        adata.obs[column] = values
    adata.uns[key_added] = {"label_key": label_key, "used": used}
    return adata if copy else None


def _spell_option(name: str, value: Any) -> str:
    """Spell a parameter for a message. The estimator's own are reached through `model`."""
    spelt = name if value is ... else f"{name}={value!r}"
    if name in signature(annotate).parameters:
        return spelt
    return f"the model's {name}" if value is ... else f"model=CLGC({spelt})"


def _given_labels(obs: Any, label_key: str, name: str) -> Any:
    """Return the column of labels, without those that an earlier `annotate` inferred."""
    labels, status_key = obs[label_key], f"{label_key}_status"
    if status_key not in obs or f"{label_key}_confidence" not in obs:
        return labels
    statuses = read_statuses(obs[status_key].tolist(), f"{name}.obs", obs.index.tolist())
    is_inferred = np.array(statuses) == "inferred"
    if is_inferred.any():
        warn(
            f"{is_inferred.sum():,} cells of {name} are marked inferred in {status_key!r}, and are "
            "not taken as labels. To keep one, change its status to given; to keep all, copy "
            f"{label_key!r} to another column."
        )
    return labels.astype("category").where(~is_inferred)


def _common_features(reference: Any, query: Any, use_rep: str | None) -> tuple[Any, Any, str]:
    """Return the two objects' cells in one space, and a description of that space."""
    sides, key = (reference, query), use_rep or "X"
    if key != "X" and all(key in cells.obsm for cells in sides):
        known, new = (check_matrix(cells.obsm[key], 1) for cells in sides)
        check_embeddings_alike(known, new, key)
        return reference.obsm[key], query.obsm[key], describe_representation("obsm", key)
    if not all(_has_X(cells) if key == "X" else key in cells.layers for cells in sides):
        raise InputError(
            f"One of the two has no {key}. With a reference, use_rep must be 'X', or a key of obsm "
            "or of layers in both."
        )
    if not (reference.var_names.is_unique and query.var_names.is_unique):
        raise InputError("Some var_names repeat. Call var_names_make_unique() on both objects.")
    shared = reference.var_names.intersection(query.var_names)
    if len(shared) < _LEAST_SHARED * min(reference.n_vars, query.n_vars):
        raise InputError(
            f"The two share only {len(shared):,} var_names: the reference has "
            f"{some(reference.var_names, 3)}, and the query {some(query.var_names, 3)}. Name the "
            "genes alike, or keep only the shared ones in both."
        )
    are_numbered = all(name.isdecimal() for name in map(str, shared))
    is_counted = all(
        list(map(str, cells.var_names)) == list(map(str, range(cells.n_vars))) for cells in sides
    )
    if is_counted and reference.n_vars != query.n_vars:
        raise InputError(
            f"The var_names only number the genes, {reference.n_vars:,} in the reference and "
            f"{query.n_vars:,} in the query. Set var_names to the genes' names in both."
        )
    matrices = [check_matrix(cells.X if key == "X" else cells.layers[key], 1) for cells in sides]
    known, new = (X[:, cells.var_names.get_indexer(shared)] for X, cells in zip(matrices, sides))
    if not (kept := comparable_genes(known, new, are_numbered)).all():
        known, new = known[:, kept], new[:, kept]
    used = "X" if key == "X" else describe_representation("layers", key)
    return known, new, f"{used}, over {kept.sum():,} shared var_names"


def _fit_own_labels(model: Classifier, adata: Any, labels: Any, use_rep: str | None) -> str:
    """Fit the model on the object's own graph or features, and say which were used."""
    keys = list(adata.obsp), list(adata.obsm), list(_named_layers(adata))
    slot, key = choose_representation(*keys, _has_X(adata), use_rep)
    X, graph = getattr(adata, slot)[key] if key else adata.X, None
    warn_of_noisy_genes(slot, key, X.shape)
    asks_for_distances = slot == "obsp" and use_rep and model.metric == "precomputed"
    if holds_distances(slot, key) or (asks_for_distances and "connectivities" not in key):
        affinity = Settings.affinity if model.affinity == "precomputed" else model.affinity
        model.set_params(metric="precomputed", affinity=affinity)
    elif slot == "obsp":
        model.set_params(affinity="precomputed")
    if beside := features_beside(slot, list(adata.obsm), use_rep):
        X, graph = adata.obsm[beside], build_graph(X, affinity="precomputed")
    model.fit(X, labels, graph=graph)
    return describe_representation(slot, key)


def _copy_in_memory(adata: Any) -> Any:
    if not adata.isbacked:
        return adata.copy()
    # anndata's own copy fails on a backed view, and its to_memory on an object without X.
    if _has_X(adata):
        return adata.to_memory().copy()
    names = ("obsm", "varm", "obsp", "varp", "uns")
    parts = {name: dict(getattr(adata, name)) for name in names}
    return type(adata)(obs=adata.obs, var=adata.var, layers=_named_layers(adata), **parts).copy()


def _named_layers(adata: Any) -> dict[str, Any]:
    """Return the layers without X, which anndata 0.14 lists under the key None."""
    return {key: adata.layers[key] for key in adata.layers if key is not None}


def _has_X(adata: Any) -> bool:
    try:
        return adata.X is not None
    except KeyError:  # a backed one looks for it in its file
        return False
