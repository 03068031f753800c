"""`DaskCLGC`, and its results as Dask arrays in the user's row order and chunks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any, NoReturn, Self
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask.task_spec import Task

from ..core.graph.space import ANGULAR
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, option
from ..core.runtime.progress import stage
from ..estimators import Parameterized, read_settings, set_attributes
from ..graphs.graph import Graph, unwrap
from ..inputs.data_graph import DataGraph
from ..inputs.intake import Schema
from ..inputs.parameters import Settings
from ..inputs.preparation.features import Preparation, prepare_table
from ..inputs.preparation.frames import RawTable, read_frame
from ..model.classes import infer
from ..model.diagnostics import warn_of_doubts
from ..model.problem import as_graphs, by_row
from ..model.stacking.decide import WeakSources
from ..model.stacking.probabilities import top_probability
from ..model.stacking.rows import Answers, RowBlock
from .engine import ShardedEngine
from .rounds import Cluster, Inbox, Round, Step, by_owner
from .sharding import from_features, from_weights
from .shards import Shard

_ON_ONE_MACHINE = ("predict", "predict_proba", "score", "refit", "extend", "save", "graph_")
_SUPPORTED: dict[str, tuple[Any, ...]] = {
    "metric": ("auto", "euclidean", "l2", *ANGULAR),
    "neighbors": ("auto", "approximate"),
    "recall": ("auto", 0.98),
    "power": (1,),
    "solver": ("auto", "amg"),
    "n_jobs": (-1,),
}


class _Unsupported(InputError, AttributeError):
    """The error for a method that a cluster lacks. `hasattr` says no, and a call says why."""


class DaskCLGC(Parameterized, method="CLGC", more=("n_shards",)):
    """Label every row as `CLGC` does, on the cluster of the current `distributed.Client`.

    The `metric` must be "euclidean", "cosine" or "correlation", and the `power` 1. The search is
    always approximate, and the threads are the workers' own. docs/cluster.md has an example.

    Attributes
    ----------
    transduction_, scores_, label_distributions_, confidence_, novelty_, reached_ : dask.array.Array
        As in `CLGC`, with the rows in X's order and chunks. The cluster holds them.
    classes_, n_iter_, report_
        As in `CLGC`. The report also has "shards", "boundary_rows" and "copies".
    """

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        graph: Graph | None = None,
        guesses: Any = None,
        prototypes: Any = None,
    ) -> Self:
        """Label every row.

        Parameters
        ----------
        X : Dask array or DataFrame, array-like or Graph
            Dense features, or W if `affinity` is "precomputed".
        y : Dask array or Series, or array-like, of shape (n_rows,)
            Classes, with `unlabeled`, None or NaN where unknown. Its chunks may be any.
        sample_weight, graph, guesses, prototypes : None
            Not supported.
        """
        settings = read_settings(self)
        check_supported(settings)
        X, _ = as_graphs(unwrap(X), None, settings.graph)
        if not dask.is_dask_collection(X):
            (y,) = by_row(X, y=y)
        others = {"sample_weight": sample_weight, "graph": graph, "guesses": guesses}
        for name, value in (others | {"prototypes": prototypes}).items():
            if value is not None:
                raise InputError(f"DaskCLGC does not support {name}. Leave it out, or use CLGC.")
        columns = [*getattr(X, "columns", ())]
        is_named = columns and all(isinstance(name, str) for name in columns)
        names = np.array(columns, object) if is_named else None
        build = (
            from_weights
            if settings.graph.precomputed or isinstance(X, DataGraph)
            else from_features
        )
        with settings.applied() as seconds:
            X, preparation = (X, None) if build is from_weights else _prepared(X, settings)
            if settings.metric == "auto" and build is from_features:
                is_text = preparation and not preparation.encoders
                settings = replace(settings, metric="cosine" if is_text else "euclidean")
            built = build(settings, Cluster(), X, y)
            sharded, bounds = built.graph, built.outline.bounds
            classes = built.outline.census.classes
            engine = ShardedEngine(built)
            report = built.report | infer(settings, engine, engine.labels, WeakSources()).report
            with stage("results"):
                self._answers = in_user_order(engine, bounds, len(classes))
        schema = Schema(built.outline.n_columns, names, None, preparation)
        report.update(shards=len(sharded.shards), boundary_rows=sharded.n_ghosts, seconds=seconds)
        report["preparation"] = schema.treatments
        warn_of_doubts(report, engine.labels, settings)
        attributes = {"classes_": classes, "n_iter_": report["iterations"], "report_": report}
        return set_attributes(
            self, schema, fitted_arrays(self._answers, bounds, classes) | attributes
        )

    def fit_predict(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit, and return `transduction_`."""
        return self.fit(X, y, sample_weight).transduction_

    def __getattr__(self, name: str) -> NoReturn:
        if name in _ON_ONE_MACHINE:
            raise _Unsupported(
                f"DaskCLGC does not support {name}. It labels the rows that `fit` is given: fit "
                "them all together, or use CLGC on one machine."
            )
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")


def _prepared(X: Any, settings: Settings) -> tuple[Any, Preparation | None]:
    """Prepare X. For a Dask collection, the steps are learnt on some rows of every partition."""
    if not dask.is_dask_collection(X):
        return prepare_table(read_frame(X), settings)
    if not hasattr(X, "columns") and settings.prepare is not True:
        return X, None
    parts = X.to_delayed() if hasattr(X, "columns") else X.rechunk({1: -1}).to_delayed().ravel()
    tables = [dask.delayed(_as_table)(part) for part in parts]
    drawn = dask.compute(*(dask.delayed(_measure)(table, len(tables)) for table in tables))
    preparation = prepare_table(RawTable.stack([sample for _, sample in drawn]), settings)[1]
    if preparation is None:
        return X, None
    encode = dask.delayed(lambda table: preparation.apply(table.columns))
    blocks = [
        da.from_delayed(encode(table), (n_rows, preparation.width), np.float32)
        if n_rows
        else da.empty((0, preparation.width), dtype=np.float32)
        for table, (n_rows, _) in zip(tables, drawn)
    ]
    return da.concatenate(blocks), preparation


def _as_table(part: Any) -> RawTable:
    if not len(part):
        return RawTable({})
    return read_frame(part) if hasattr(part, "columns") else RawTable.from_matrix(part)


def _measure(table: RawTable, n_parts: int) -> tuple[int, RawTable]:
    return table.shape[0], table.sample(n_parts)


def check_supported(settings: Settings) -> None:
    """Refuse the settings that a cluster does not support."""
    for name, allowed in _SUPPORTED.items():
        if (value := getattr(settings, name)) not in allowed:
            raise InputError(
                f"DaskCLGC does not support {option(name, value)}. Use "
                f"{' or '.join(map(repr, allowed))}, or CLGC on one machine."
            )


def get_answers(model: DaskCLGC) -> Round:
    """Return a fitted model's `BlockResults`, for tasks that run beside them."""
    return model._answers  # noqa: SLF001


@dataclass(frozen=True)
class BlockResults:
    """The results for one block of the user's rows."""

    scores: Array
    probabilities: Array
    novelty: Array
    reached: Array
    answered: Array
    given: Array

    @property
    def confidence(self) -> Array:
        return top_probability(self.probabilities, self.answered)


def in_user_order(engine: ShardedEngine, bounds: Array, n_classes: int) -> Round:
    """Gather the results of each block, and wait for them, so that a failure is the fit's."""
    shards = engine.graph.shards
    places = shards.cluster.spread(len(bounds) - 1)
    inboxes = shards.then(_send, engine.parts, engine.answers, bounds=bounds).inboxes(places)
    answers = shards.cluster.start(_collect, np.diff(bounds).tolist(), inboxes, n_classes=n_classes)
    del inboxes
    shards.cluster.wait(answers.futures)
    return answers


def fitted_arrays(answers: Round, bounds: Array, classes: Array) -> dict[str, da.Array]:
    """Return the estimator's attributes, by name."""

    def array(read: Callable[[BlockResults], Array], dtype: Any, *width: int) -> da.Array:
        # Not by concatenating, which would drop the empty chunks that X has.
        name, chunks = f"answers-{uuid4().hex}", (np.diff(bounds).tolist(), *zip(width))
        keys = [(name, number, *[0] * len(width)) for number in range(len(answers))]
        tasks = {
            key: Task(key, _read_answers, read, step) for key, step in zip(keys, answers.futures)
        }
        return da.Array(tasks, name, tuple(map(tuple, chunks)), dtype)

    return {
        "transduction_": array(partial(_best_class, classes), classes.dtype),
        "scores_": array(attrgetter("scores"), float, len(classes)),
        "label_distributions_": array(attrgetter("probabilities"), float, len(classes)),
        "confidence_": array(attrgetter("confidence"), float),
        "novelty_": array(attrgetter("novelty"), float),
        "reached_": array(attrgetter("reached"), bool),
    }


def _send(shard: Shard, part: RowBlock, found: Answers, bounds: Array) -> Step:
    return Step(
        messages={
            to: (
                shard.ids[at] - bounds[to], found.scores[at], found.probabilities[at],
                found.novelty[at], part.reached[at], found.answered[at], shard.codes[at] >= 0,
            )
            for to, at in by_owner(shard.ids, bounds).items()
        }
    )  # fmt: skip


def _collect(n_rows: int, inbox: Inbox, n_classes: int) -> Step:
    columns = *np.empty((2, n_rows, n_classes)), np.empty(n_rows), *np.empty((3, n_rows), bool)
    for rows, *message in inbox.values():
        for column, values in zip(columns, message):
            column[rows] = values
    return Step(BlockResults(*columns))


def _read_answers(read: Callable[[BlockResults], Array], step: Step) -> Array:
    return read(step.kept)


def _best_class(classes: Array, answers: BlockResults) -> Array:
    return classes[answers.probabilities.argmax(axis=1)]
