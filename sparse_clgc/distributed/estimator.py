"""`DaskCLGC`."""

from dataclasses import dataclass
from math import ceil
from typing import Any, NoReturn, Self

import dask
import numpy as np

from ..estimators.diagnostics import summarise
from ..estimators.propagation import CLGC
from ..graph.build import build_graph, check_square, seed_of
from ..graph.graph import Graph
from ..graph.space import ANGULAR
from ..labels import check_enough, class_shares
from ..limits import fit_bytes
from ..runtime.messages import stage
from ..runtime.parameters import check_parameters
from ..system import Array
from .cluster import Cluster
from .given import shard_weights
from .homes import lay_out
from .inference import infer
from .inputs import Input, read_input
from .results import fitted_arrays, in_user_order
from .search import search_shards, weigh
from .shards import ShardedGraph, join

_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "metric": ("euclidean", "l2", *ANGULAR),
    "neighbors": ("auto", "approximate"),
    "power": (1,),
    "solver": ("auto", "amg"),
    "n_jobs": (-1,),
}
_FEWEST_ROWS, _USUAL_ROWS, _MOST_ROWS = 250, 100_000, 1_000_000
# The share of a worker's memory for the shards that it is working on, guests included.
_WORKING_SHARE = 0.4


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
        with self._fitting():
            cluster = Cluster()
            sharded, bounds, census, n_columns, report = self._sharded(cluster, X, y)
            scores, parts, inferred = infer(self, sharded, census)
            with stage("results"):
                answers = in_user_order(sharded.shards, scores, parts, bounds, len(census.classes))
            self.__dict__.update(fitted_arrays(answers, bounds, census.classes))
            self.classes_, self.n_iter_, self._answers = (
                census.classes,
                inferred["iterations"],
                answers,
            )
            shape = {"shards": len(sharded.shards), "boundary_rows": sharded.n_ghosts}
            self.report_ = report | inferred | shape
            self._remember_columns(X, n_columns)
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

    def _sharded(
        self, cluster: Cluster, X: Any, y: Any
    ) -> tuple[ShardedGraph, Array, Any, int, dict[str, Any]]:
        report: dict[str, Any] = {"neighbors": "precomputed", "recall": None, "copies": None}
        is_graph, positions = self._precomputed or isinstance(X, Graph), None
        with stage("input"):
            if is_graph and not dask.is_dask_collection(X):
                # The client holds this W anyway, and can put neighbours into one shard.
                whole = X if isinstance(X, Graph) else build_graph(X, affinity="precomputed")
                report |= {"neighbors": whole.neighbors, "recall": whole.recall}
                X, positions = whole._weights[whole._rank], whole._rank
            data = read_input(cluster, X, y, self.unlabeled, is_graph)
            check_enough(data.census, self.unlabeled)
            class_shares(self.class_prior, data.census)
        n_shards = self._count_shards(cluster, data, 0 if is_graph else data.n_columns)
        facts = data.bounds, data.census, data.n_columns
        if is_graph:
            check_square(data.n_rows, data.n_columns)
            with stage("graph"):
                return shard_weights(data, n_shards, positions), *facts, report
        k, seed = min(self.n_neighbors, data.n_rows - 1), seed_of(self.random_state)
        with stage("neighbors"):
            layout = lay_out(data, n_shards, k, self.metric, self.neighbors, seed)
            del data
            (lists, report), bounds = search_shards(layout, k, seed), layout.bounds
            del layout
        with stage("graph"):
            rows = weigh(lists, bounds, self.affinity)
            del lists
            return join(rows, bounds, given=False), *facts, report

    def _count_shards(self, cluster: Cluster, data: Input, n_features: int) -> int:
        n_rows, n_workers = data.n_rows, len(cluster.workers)
        if isinstance(wanted := self.n_shards, str):
            bytes_a_row = (
                2
                * fit_bytes(n_rows, n_features, len(data.census.classes), self.n_neighbors)
                / n_rows
            )
            most_rows = min(
                _MOST_ROWS, _WORKING_SHARE * cluster.memory / cluster.threads / bytes_a_row
            )
            a_worker = min(cluster.threads, n_rows // (_USUAL_ROWS * n_workers))
            wanted = n_workers * max(a_worker, ceil(n_rows / most_rows / n_workers))
        return int(max(1, min(wanted, n_rows // _FEWEST_ROWS)))

    def _remember_columns(self, X: Any, n_columns: int) -> None:
        self.n_features_in_, names = n_columns, list(getattr(X, "columns", ()))
        self.__dict__.pop("feature_names_in_", None)
        if names and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
