"""`label --task`: real values, several labels a row, or positive examples alone."""

from argparse import Namespace
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..estimators.columns import GraphRegressor, MultiLabelCLGC, column_fit_of, with_column_fit
from ..fitting.problem import inputs_of
from ..fitting.results import row_ids
from ..io.label_cells import label_sets, real_values
from ..io.writing import check_table_format, write_table
from ..jobs.columns import ColumnFit
from ..jobs.relevance import relevance_of
from ..labels import read_labels
from ..runtime.errors import InputError
from ..system import Array
from .arguments import MODEL_OPTIONS, flag
from .job import make_job
from .output import finish

_EMPTY = np.array(None)
_FOR_CLASSES = (
    "audit", "target_accuracy", "risk", "min_confidence", "max_novelty", "plot", "workers",
    "scheduler", "n_shards",
)  # fmt: skip


def label_task(args: Namespace) -> None:
    check_options(
        args,
        args.task,
        [name for name in MODEL_OPTIONS if name not in GraphRegressor().get_params()],
    )
    if args.task == "positive":
        return _rank(args)
    read = partial(real_values, decimal=args.decimal) if args.task == "regression" else label_sets
    job = make_job(args, read_cells=read)
    model = GraphRegressor() if args.task == "regression" else MultiLabelCLGC()
    model.set_params(**{name: getattr(job.settings, name) for name in model.get_params()})
    fit = column_fit_of(model.fit(job.X, job.y, graph=job.graph()))
    is_given = _is_given(job.y)
    if args.save:
        described = replace(fit, inputs=job.described(fit.inputs))
        with_column_fit(model.set_params(verbose=0), described).save(args.save)
    summary = write_values(args, job.data.ids, fit, fit.values, fit.reached, is_given)
    finish(args, summary, report=fit.report)


def check_options(args: Namespace, task: str, more: list[str]) -> None:
    """Refuse the options that mean nothing for the task, and an output that is no table."""
    given = [name for name in (*_FOR_CLASSES, *more) if getattr(args, name, None) not in (None, 0)]
    given += ["method"] if getattr(args, "method", "clgc") != "clgc" else []
    given += ["probabilities"] if args.probabilities and task != "multilabel" else []
    given += ["save"] if task == "positive" and args.save else []
    if given:
        flags = ", ".join(map(flag, given))
        raise InputError(f"--task {task} does not take {flags}.")
    check_table_format(args.output or "")


def write_values(
    args: Namespace,
    ids: list[Any] | None,
    fit: ColumnFit,
    values: Array,
    reached: Array,
    is_given: Array,
) -> dict[str, Any]:
    """An unreached row's answer is left empty, as a class is. It returns the summary."""
    if fit.names is None:
        columns = {"value": np.where(reached, values[:, 0].astype(object), _EMPTY)}
    else:
        names = fit.names.astype(str)
        answers = np.array(["|".join(names[row > 0.5]) or "[]" for row in values], object)
        columns = {"labels": np.where(reached, answers, _EMPTY)}
    further = {}
    if args.probabilities and fit.names is not None:
        further = {f"p_{name}": chances for name, chances in zip(fit.names, values.T)}
    return _write(args, ids, columns, is_given, reached, further)


def _rank(args: Namespace) -> None:
    job = make_job(args)
    examples = read_labels(job.y, job.settings.unlabeled)
    if len(examples.classes) > 1:
        raise InputError(
            f"--task positive takes examples of one class, and the labels name "
            f"{len(examples.classes):,}. Leave the others empty, or leave out --task."
        )
    with job.settings.applied():
        graph = inputs_of(job.settings, job.X, job.graph(), examples.n_rows, 1).graph
    columns = {"relevance": relevance_of(graph, examples.rows, job.settings)}
    everywhere = np.ones(graph.n_rows, bool)
    finish(args, _write(args, job.data.ids, columns, examples.mask, everywhere, {}))


def _is_given(y: Any) -> Array:
    if isinstance(y, np.ndarray):
        return np.isnan(y.reshape(len(y), -1)).sum(axis=1) == 0
    return np.array([isinstance(row, set) for row in y])


def _write(
    args: Namespace,
    ids: list[Any] | None,
    answers: dict[str, Array],
    is_given: Array,
    reached: Array,
    further: dict[str, Array],
) -> dict[str, Any]:
    status = np.select([is_given, reached], ["given", "inferred"], "unreached").astype(object)
    rows = np.arange(len(status))
    write_table(args.output, {"id": row_ids(ids, rows), **answers, "status": status, **further})
    counts = {name: int(np.sum(status == name)) for name in ("given", "inferred", "unreached")}
    return {"rows": len(rows), **counts}
