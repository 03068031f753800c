"""`DaskCLGC`."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import numpy as np

from ..estimators.diagnostics import summarise
from ..estimators.propagation import CLGC
from ..graph.graph import Graph
from ..graph.space import ANGULAR
from ..runtime.messages import stage
from ..runtime.parameters import check_parameters
from .build import from_features, from_weights
from .cluster import Cluster
from .inference import infer
from .results import fitted_arrays, in_user_order

_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "metric": ("euclidean", "l2", *ANGULAR),
    "neighbors": ("auto", "approximate"),
    "power": (1,),
    "solver": ("auto", "amg"),
    "n_jobs": (-1,),
}


def _unsupported(name: str) -> Any:
    def refuse(self: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise ValueError(
            f"DaskCLGC does not support {name}. It labels the rows that `fit` is given: fit "
            "them all together, or use CLGC on one machine."
        )

    refuse.__doc__ = "Not supported on a cluster."
    return refuse


@dataclass(kw_only=True, eq=False, repr=False)
class DaskCLGC(CLGC):
    """`CLGC` on the cluster of the current `distributed.Client`.

    Parameters
    ----------
    n_shards : int or "auto", default="auto"
        The parts that the rows are cut into. "auto" goes by the workers' number, threads and
        memory. A shard has at least 250 rows.

    The others are those of `CLGC`. `metric` is "euclidean", "cosine" or "correlation", `power`
    is 1, `solver` is "amg", the search is approximate, and threads are the workers' own.

    Attributes
    ----------
    transduction_, scores_, label_distributions_, confidence_, reached_ : dask.array.Array
        As in `CLGC`, with the rows in X's order and chunks. The cluster holds them.
    classes_, n_iter_, report_
        As in `CLGC`. The report also has "shards", "boundary_rows" and "copies".
    """

    n_shards: int | str = "auto"

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, graph: Graph | None = None) -> Self:
        """Label every row.

        Parameters
        ----------
        X : Dask array or DataFrame, array-like or Graph
            Dense features, or W if `affinity` is "precomputed".
        y : Dask array or Series, or array-like, of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown. Its chunks may be any.
        sample_weight, graph : None
            Not supported.
        """
        self._check_support(sample_weight=sample_weight, graph=graph)
        if isinstance(X, Graph):
            self._check_graph(X)
        build = from_weights if self._precomputed or isinstance(X, Graph) else from_features
        with self._fitting():
            built = build(self, self.n_shards, Cluster(), X, y)
            sharded, bounds, census = built.graph, built.outline.bounds, built.outline.census
            scores, parts, report = infer(self, sharded, census)
            with stage("results"):
                answers = in_user_order(sharded.shards, scores, parts, bounds, len(census.classes))
            self.__dict__.update(fitted_arrays(answers, bounds, census.classes))
            self._answers, self.classes_ = answers, census.classes
            shape = {"shards": len(sharded.shards), "boundary_rows": sharded.n_ghosts}
            self.report_, self.n_iter_ = built.report | report | shape, report["iterations"]
            self._remember_columns(X, built.outline.n_columns)
            summarise(self.report_, sharded.n_rows)
        return self

    refit, extend, save = map(_unsupported, ("refit", "extend", "save"))
    predict, predict_proba, score = map(_unsupported, ("predict", "predict_proba", "score"))
    _checked = _unsupported("evaluate, tune or suspect_labels")

    def __getattr__(self, name: str) -> Any:
        hint = ": its graph is in shards, which plots and workflows cannot use. Use CLGC."
        hint *= name in ("graph_", "_labels", "_index")
        raise AttributeError(f"{type(self).__name__} has no {name}{hint}")

    def _check_support(self, **arguments: Any) -> None:
        check_parameters(**self.get_params())
        for name, allowed in _SUPPORTED.items():
            if (value := getattr(self, name)) not in allowed:
                raise ValueError(
                    f"DaskCLGC does not support {name}={value!r}. Use "
                    f"{' or '.join(map(repr, allowed))}, or CLGC on one machine."
                )
        for name, value in arguments.items():
            if value is not None:
                raise ValueError(f"DaskCLGC does not support {name}. Leave it out, or use CLGC.")

    def _remember_columns(self, X: Any, n_columns: int) -> None:
        self.n_features_in_, names = n_columns, list(getattr(X, "columns", ()))
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
