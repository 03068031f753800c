"""The commands evaluate, tune, review and suggest."""

from argparse import Namespace
from typing import Any

import numpy as np

from ..io.results import row_ids
from ..io.writing import check_table_format, write_table
from ..labels import read_labels
from ..plot import plot_confusion
from ..runtime.files import replacing
from ..runtime.messages import announce
from ..system import Array
from ..workflows import evaluation, suggestion, suspects, tuning
from .job import make_job
from .label import fitted_result, keep
from .output import finish, result_summary, write_plot, write_result


def evaluate(args: Namespace) -> None:
    job = make_job(args)
    found = evaluation.evaluate(
        job.model, job.data.X, job.y, groups=job.data.groups, n_splits=args.folds
    )
    if args.output:
        with replacing(args.output) as draft:
            draft.write_text(f"{found}\n", encoding="utf-8")
    elif args.json != "-":
        print(found, flush=True)
    write_plot(args, lambda: plot_confusion(found))
    labels = read_labels(job.y, job.model.unlabeled)
    counts = dict(
        zip(
            map(str, labels.classes),
            np.bincount(labels.codes, minlength=len(labels.classes)).tolist(),
        )
    )
    figures = {name: value for name, value in vars(found).items() if name != "classes"}
    finish(args, {"rows": labels.n_rows, "classes": counts, "given": len(labels.rows)}, **figures)


def tune(args: Namespace) -> None:
    job = make_job(args)
    model = tuning.tune(
        job.model, job.data.X, job.y, groups=job.data.groups, n_splits=args.folds or 5
    )
    found = model.report_["tuning"]
    if args.json != "-":
        for trial in found["trials"]:
            print(f"{trial['accuracy']:6.1%}  {_as_options(trial['settings']) or '(as given)'}")
        print(
            f"chosen: {_as_options(found['chosen']) or 'as given (nothing is clearly better)'}",
            flush=True,
        )
    result = fitted_result(args, job, model)
    summary = write_result(args, result) if args.output else result_summary(result)
    keep(args, job, model)
    finish(args, summary, **found)


def _as_options(settings: dict[str, Any]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value:.10g}" for name, value in settings.items())


def review(args: Namespace) -> None:
    check_table_format(args.output or "")
    job = make_job(args)
    model = job.model.fit(job.data.X, job.y)
    found = suspects.suspect_labels(model, groups=job.data.groups)
    disputed = int(np.sum(found.given != found.proposed))
    announce(f"the other labels contradict {disputed:,} of {len(found.rows):,} labels")
    shown = slice(args.count or disputed)
    columns = {
        "id": row_ids(job.data.ids, found.rows[shown]),
        "label": found.given[shown].astype(object),
        "proposed": found.proposed[shown].astype(object),
        "doubt": found.doubt[shown],
    }
    _list_rows(args, job, model, "suspects", columns)


def suggest(args: Namespace) -> None:
    check_table_format(args.output or "")
    job = make_job(args)
    model = job.model.fit(job.data.X, job.y)
    rows = suggestion.suggest(model, args.count)
    guesses = model.transduction_[rows].astype(object)
    guesses[~model.reached_[rows]] = None
    columns = {
        "id": row_ids(job.data.ids, rows),
        "guess": guesses,
        "confidence": model.confidence_[rows],
    }
    _list_rows(args, job, model, "suggestions", columns)


def _list_rows(
    args: Namespace, job: Any, model: Any, title: str, columns: dict[str, Array]
) -> None:
    if args.output or args.json != "-":
        write_table(args.output, columns)
    keep(args, job, model)
    records = [dict(zip(columns, row)) for row in zip(*columns.values())]
    finish(args, result_summary(fitted_result(args, job, model)), **{title: records})
