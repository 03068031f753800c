"""The commands evaluate and tune."""

from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from ..estimators.base import fit_of
from ..estimators.methods import estimator_of
from ..estimators.parameters import settings_of
from ..io.writing import as_inert_text, write_table
from ..labels import read_labels
from ..plot import plot_confusion
from ..runtime.files import replacing
from ..workflows import evaluation, tuning
from .arguments import flag
from .job import is_for_spreadsheets, make_job
from .label import fitted_result, keep
from .output import finish, result_summary, write_plot, write_result


def evaluate(args: Namespace) -> None:
    job = make_job(args)
    found = evaluation.evaluation_of(
        job.settings, job.X, job.y, job.graph(), job.data.groups, args.folds
    )
    write_plot(args, lambda: plot_confusion(found))
    if args.output:
        _write_report(args.output, found)
    elif args.json != "-":
        print(found, flush=True)
    labels = read_labels(job.y, job.settings.unlabeled)
    counts = dict(
        zip(
            map(str, labels.classes),
            np.bincount(labels.codes, minlength=len(labels.classes)).tolist(),
        )
    )
    figures = {name: value for name, value in vars(found).items() if name != "classes"}
    finish(args, {"rows": labels.n_rows, "classes": counts, "given": len(labels.rows)}, **figures)


def _write_report(name: str, found: evaluation.Evaluation) -> None:
    if is_for_spreadsheets(name):  # each line as one cell, whatever a class's name holds
        first, *lines = str(found).splitlines()
        return write_table(name, {first: np.array(lines, object)})
    classes = np.array(list(map(as_inert_text, found.classes.tolist())), object)
    with replacing(name) as draft:
        draft.write_text(f"{replace(found, classes=classes)}\n", encoding="utf-8")


def tune(args: Namespace) -> None:
    job = make_job(args)
    model = tuning.tune(
        estimator_of(job.settings),
        job.data.X,
        job.y,
        groups=job.data.groups,
        n_splits=args.folds or 5,
    )
    found = model.report_["tuning"]
    job, fit = replace(job, settings=settings_of(model)), fit_of(model)
    keep(args, job, fit)
    if args.json != "-":
        for trial in found["trials"]:
            print(f"{trial['accuracy']:6.1%}  {_as_options(trial['settings']) or '(as given)'}")
        print(
            f"chosen: {_as_options(found['chosen']) or 'as given (nothing is clearly better)'}",
            flush=True,
        )
    result = fitted_result(args, job, fit)
    summary = write_result(args, result) if args.output else result_summary(result)
    finish(args, summary | {"undecided": model.report_["undecided"]}, **found)


def _as_options(settings: dict[str, Any]) -> str:
    return " ".join(f"{flag(name)} {value:.10g}" for name, value in settings.items())
