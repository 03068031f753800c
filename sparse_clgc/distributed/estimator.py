"""`DaskCLGC`."""

from dataclasses import dataclass
from typing import Any, NoReturn, Self

import dask
import numpy as np

from ..estimators.parameters import CLGCParameters, settings_of
from ..fitting.diagnostics import summarise
from ..fitting.infer import infer
from ..fitting.problem import as_graphs, by_row
from ..fitting.settings import Settings
from ..graph.graph import Graph
from ..graph.space import ANGULAR
from ..runtime.errors import InputError
from ..runtime.messages import stage
from .build import from_features, from_weights
from .cluster import Cluster, Round
from .engine import ShardedEngine
from .results import fitted_arrays, in_user_order

_ON_ONE_MACHINE = ("predict", "predict_proba", "score", "refit", "extend", "save", "graph_")
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "metric": ("euclidean", "l2", *ANGULAR),
    "neighbors": ("auto", "approximate"),
    "power": (1,),
    "solver": ("auto", "amg"),
    "n_jobs": (-1,),
}


class _Unsupported(InputError, AttributeError):
    """`hasattr` says no, and a call says why."""


@dataclass(kw_only=True, eq=False, repr=False)
class DaskCLGC(CLGCParameters):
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
    transduction_, scores_, label_distributions_, confidence_, novelty_, reached_ : dask.array.Array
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
        settings = settings_of(self)
        check_supported(settings)
        X, _ = as_graphs(X, None, settings.graph)
        if not dask.is_dask_collection(X):
            (y,) = by_row(X, y=y)
        for name, value in (("sample_weight", sample_weight), ("graph", graph)):
            if value is not None:
                raise InputError(f"DaskCLGC does not support {name}. Leave it out, or use CLGC.")
        build = (
            from_weights if settings.graph.precomputed or isinstance(X, Graph) else from_features
        )
        with settings.applied() as seconds:
            built = build(settings, self.n_shards, Cluster(), X, y)
            sharded, bounds = built.graph, built.outline.bounds
            classes = built.outline.census.classes
            engine = ShardedEngine(built)
            report = built.report | infer(settings, engine)[0]
            with stage("results"):
                self._answers = in_user_order(sharded.shards, engine.parts, bounds, len(classes))
        self.__dict__.update(fitted_arrays(self._answers, bounds, classes))
        self.classes_ = classes
        self.n_iter_ = report["iterations"]
        self.report_ = report | {
            "shards": len(sharded.shards),
            "boundary_rows": sharded.n_ghosts,
            "seconds": seconds,
        }
        self._remember_columns(X, built.outline.n_columns)
        summarise(self.report_, engine.labels, settings)
        return self

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """`fit`, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def __getattr__(self, name: str) -> NoReturn:
        if name in _ON_ONE_MACHINE:
            raise _Unsupported(
                f"DaskCLGC does not support {name}. It labels the rows that `fit` is given: fit "
                "them all together, or use CLGC on one machine."
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _remember_columns(self, X: Any, n_columns: int) -> None:
        self.n_features_in_, names = n_columns, list(getattr(X, "columns", ()))
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)


def check_supported(settings: Settings) -> None:
    for name, allowed in _SUPPORTED.items():
        if (value := getattr(settings, name)) not in allowed:
            raise InputError(
                f"DaskCLGC does not support {name}={value!r}. Use "
                f"{' or '.join(map(repr, allowed))}, or CLGC on one machine."
            )


def answers_of(model: DaskCLGC) -> Round:
    """A fitted model's `Answers`, for tasks that run beside them."""
    return model._answers  # noqa: SLF001
