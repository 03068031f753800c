"""Single-cell data in AnnData objects."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..core.runtime.arrays import as_dense
from ..core.runtime.errors import InputError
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
)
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
        `obsm` is used only if `use_rep` names a key that both have in one space.
    model : estimator, default=CLGC()
    use_rep : str, optional
        A key of `obsp` or `obsm`, or "X". A key of `obsp` with "distance" in it holds distances.
        Without a reference, the default is the neighbour graph with the PCA as features; else the
        PCA; else X; else the only entry of `obsm`.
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
    if reference is None:
        used = _fit_own_labels(model, adata, label_key, use_rep)
        result = judge_rows(get_fit(model), None, acceptance)
    else:
        known, new, used = _common_features(reference, adata, use_rep)
        model.fit(known, reference.obs[label_key])
        settings, fit = open_classifier(model)
        answers = predict_rows(settings, fit, new, with_novelty=True)
        result = judge_rows(fit, None, acceptance, answers)
    adata = _copy_in_memory(adata) if copy else adata
    for column, values in result.obs_columns(key_added).items():
        adata.obs[column] = values
    adata.uns[key_added] = {"label_key": label_key, "used": used}
    return adata if copy else None


def _common_features(reference: Any, query: Any, use_rep: str | None) -> tuple[Any, Any, str]:
    """Return the two objects' cells in one space, and a description of that space."""
    if use_rep not in (None, "X"):
        if use_rep not in reference.obsm or use_rep not in query.obsm:
            raise InputError("With a reference, use_rep must be a key of obsm in both, or 'X'.")
        return (
            reference.obsm[use_rep],
            query.obsm[use_rep],
            describe_representation("obsm", use_rep),
        )
    if not (_has_X(reference) and _has_X(query)):
        raise InputError("One of the two has no X. Name a key of obsm with use_rep.")
    if not (reference.var_names.is_unique and query.var_names.is_unique):
        raise InputError("Some var_names repeat. Call var_names_make_unique() on both objects.")
    shared = reference.var_names.intersection(query.var_names)
    if len(shared) < _LEAST_SHARED * min(reference.n_vars, query.n_vars):
        raise InputError(
            f"The two share only {len(shared):,} var_names: the reference has "
            f"{some(reference.var_names, 3)}, and the query {some(query.var_names, 3)}. Name the "
            "genes alike, or keep only the shared ones in both."
        )
    known, new = (
        check_matrix(cells.X, 1)[:, cells.var_names.get_indexer(shared)]
        for cells in (reference, query)
    )
    if _are_counts(known) != _are_counts(new):
        raise InputError("Only one of the two holds raw counts in X. Normalise both alike.")
    return known, new, f"X, over {len(shared):,} shared var_names"


def _are_counts(X: Any) -> bool:
    values = as_dense(X[:100])
    return bool((values == np.round(values)).all())


def _fit_own_labels(model: Classifier, adata: Any, label_key: str, use_rep: str | None) -> str:
    """Fit the model on the object's own graph or features, and say which were used."""
    slot, key = choose_representation(list(adata.obsp), list(adata.obsm), _has_X(adata), use_rep)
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
    return describe_representation(slot, key)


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
