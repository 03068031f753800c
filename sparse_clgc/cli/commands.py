"""The commands label, predict, evaluate and tune."""

import sys
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, announce
from ..graphs.diffusion import rank_by_relevance
from ..inputs.data_graph import DataGraph
from ..inputs.intake import Schema
from ..inputs.labels import Labels, read_labels
from ..inputs.messages import flag, some
from ..inputs.preparation.frames import RawTable
from ..inputs.spelling import canonical
from ..model.fit import Fit, Promise
from ..model.new_rows import predict_rows
from ..model.problem import Problem, make_problem
from ..model.results import GIVEN, INFERRED, Acceptance, Result, ValueResult, judge_rows, row_ids
from ..model.weak_labels import with_classes
from ..saving.upgrade import read_saved
from ..workflows.audit import certify, random_rows, with_audit
from ..workflows.checks import rows_of_class
from .arguments import Arguments
from .destinations import check_destinations, is_for_spreadsheets
from .files.dataset import Dataset, RawCells, Request, loosely
from .files.digests import digest_rows
from .files.label_cells import as_labels
from .files.reading import read_dataset, read_labels_for
from .files.workbook import check_workbook_size, is_workbook
from .files.writing import as_inert_text, check_table_format
from .output import (
    finish,
    judge_fit,
    keep,
    list_classes,
    summarize_labels,
    write_plot,
    write_report_page,
    write_result,
    write_text,
)
from .route import Job, check_task_options, describe, make_job, select


def run_label(args: Arguments) -> None:
    """Run `label`, which fits and writes a label for every row."""
    if args.task == "classes" and (args.workers or args.scheduler):
        from .on_cluster import label_on_cluster

        if args.show or args.report:
            raise InputError("A cluster does not write --show or --report. Leave them out.")
        return label_on_cluster(args)
    if args.task == "classes" and args.n_shards:
        raise InputError("--n-shards needs a cluster: pass --workers N or --scheduler ADDRESS.")
    if not args.audit and (args.target_accuracy or args.risk or args.of_class):
        raise InputError(
            "A promise needs checks: fill in the sheet of `sparse-clgc audit`, and pass --audit."
        )
    job = make_job(args)
    if args.task == "positive":
        return _rank(args, job)
    checks = _read_checks(args, job) if args.audit else None
    fit = job.fit()
    result, report = judge_fit(job, fit), {"report": fit.report}
    if checks is not None:
        fit, result = _audited(job, fit, result, checks)
        report |= {name: fit.report[name] for name in ("audit", "counts")}
    keep(job, fit)
    write_report_page(job, fit, result)
    finish(args, write_result(args, result, job.data), fit.report, **report)


def _rank(args: Arguments, job: Job) -> None:
    examples = read_labels(job.y, job.settings.unlabeled)
    if len(examples.classes) > 1:
        raise InputError(
            f"--task positive takes examples of one class, and the labels name "
            f"{len(examples.classes):,}. Leave the others empty, or leave out --task."
        )
    with job.settings.applied():
        graph = make_problem(job.settings, job.X, examples, job.graph()).graph
    scores = rank_by_relevance(graph, examples.rows, job.settings)
    result = ValueResult(
        job.data.ids, {"relevance": scores}, np.where(examples.mask, GIVEN, INFERRED)
    )
    finish(args, write_result(args, result, job.data))


def _read_checks(args: Arguments, job: Job) -> Labels:
    """Read an audit's sheet.

    A check names the class that is spelt alike, be that a number or text.
    """
    notes: list[str] = []
    request = replace(select(args, Request), label_column=None)
    cells = read_labels_for(replace(job.data, notes=notes), args.audit, request)
    for note in notes:
        announce(note)
    known = with_classes(read_labels(job.y, job.settings.unlabeled), job.weak)
    spelt = {canonical(name): name for name in known.classes.tolist()}
    typed = as_labels(cells, request.marker).tolist()
    names = [name if name is None else spelt.get(canonical(name), name) for name in typed]
    checks = read_labels(names, job.settings.unlabeled)
    if args.of_class is None and not known.mask[checks.rows].any():  # else `certify` says more
        _check_random(args.audit, job, known.mask, checks)
    return checks


def _check_random(sheet: str, job: Job, is_left_out: Array, checks: Labels) -> None:
    """Refuse checks that are not the first rows of the order in which `audit` draws them."""
    order = random_rows(is_left_out, len(is_left_out), job.settings.draw_seed())
    is_checked = checks.mask[order]
    end = np.flatnonzero(is_checked).max(initial=0)
    if len(skipped := order[:end][~is_checked[:end]]):
        raise InputError(
            f"The checks in {sheet} are no random sample: {len(skipped):,} rows that `audit` draws "
            f"before the last checked one are blank or missing (ids "
            f"{some(row_ids(job.data.ids, skipped).tolist(), 5)}). Fill them in; a word such as "
            "unsure counts as an error. If the sheet has no gaps, use the data, labels and "
            "--random-state that `audit` had."
        )


def _audited(job: Job, fit: Fit, result: Result, checks: Labels) -> tuple[Fit, Result]:
    """Test the fit by the checks, and keep only the labels that the promise covers."""
    args, known = job.args, fit.classes.tolist()
    if args.of_class is not None:
        is_audited = ~fit.problem.labels.mask & rows_of_class(fit, args.of_class)
        if is_audited[checks.rows].all():  # else `certify` says more
            _check_random(args.audit, job, ~is_audited, checks)
    if strange := [name for name in checks.classes.tolist() if name not in known]:
        announce(f"these checks name no class of the labels, and count as errors: {some(strange)}")
    truth, eligible = checks.classes[checks.codes], result.statuses == INFERRED
    found = certify(
        fit,
        checks.rows,
        truth,
        eligible,
        args.target_accuracy or 0.95,
        args.risk or 0.05,
        args.of_class,
    )
    if found.accepted.any():
        announce(str(found))
    fit = with_audit(fit, found, checks.rows, truth, args.max_novelty)
    assert fit.promise
    counts = {
        name: (x["count"], f" [{x['low']:,} to {x['high']:,}]")
        for name, x in fit.promise.counts.items()
    }
    if counts:
        announce(
            f"rows in each class by the checks, with {100 - 100 * found.risk:g}% intervals: "
            f"{list_classes(counts)}"
        )
    return fit, result.promised(fit.promise).checked(checks)


def run_predict(args: Arguments) -> None:
    """Run `predict`, which labels new rows with a saved model."""
    check_destinations(args, args.input, args.features, args.model)
    saved = read_saved(args.model)
    if isinstance(saved, DataGraph) or not _takes_rows(saved[1].problem):
        raise InputError(
            f"{args.model} holds a graph and no features, so it cannot place new rows. Save a "
            "model from features (for an .h5ad file, fit with --use-rep X_pca or --use-rep X)."
        )
    settings, fit = replace(saved[0], verbose=int(sys.stderr.isatty())), saved[1]
    if settings.method.task != "classes":
        check_task_options(args, settings.method.task, [])
        check_table_format(args.output or "")
    raters = fit.problem.weak.raters if fit.problem.weak and fit.raters else None
    X, data, guesses = _read_new_rows(args, fit.problem.schema, raters or [])
    if is_workbook(args.output):
        check_workbook_size(args.output, data.X.shape[0])
    acceptance = select(args, Acceptance).under(fit.promise)
    with_novelty = acceptance.max_novelty is not None
    new = predict_rows(replace(settings, unlabeled=None), fit, X, None, guesses, with_novelty)
    if fit.promise:
        _announce_promise(fit, fit.promise)
    result = judge_rows(fit, data.ids, acceptance, new)
    finish(args, write_result(args, result, data))


def _announce_promise(fit: Fit, promise: Promise) -> None:
    row = "row" if promise.of_class is None else f"row of the class {fit.classes[promise.of_class]}"
    if promise.new_threshold == np.inf:
        announce(f"the model's audit could promise nothing, so every {row} is uncertain")
        return
    announce(
        f"the model's audit covers a confidence of {promise.new_threshold:.4f} or more, on rows "
        f"like those that were fitted; a {row} under that is uncertain"
    )


def _takes_rows(problem: Problem) -> bool:
    """Tell whether a model can answer for a file of new rows.

    Beside the user's own graph, only a table's columns can be found again by name.
    """
    return bool(problem.index or (problem.graph.projection and problem.schema.names is not None))


def _read_new_rows(args: Arguments, schema: Schema, raters: list[str]) -> tuple[Any, Dataset, Any]:
    """Read the new rows, and the columns of guesses that the fit read, if the file has any."""
    # A fit's digests also cover the columns that its preparation left out.
    used = schema.preparation.names if schema.preparation else None
    unused = [] if used is None or schema.names is None else sorted({*schema.names} - {*used})
    request = replace(select(args, Request), prepare=False, optional=[*raters, *unused])
    try:
        X, data = _read_features(args, schema, request)
    except RawCells as error:  # whose advice is for the commands that fit
        raise InputError(
            f"{error.fault} The model takes numbers: correct the cell, or leave its column out "
            "with --exclude."
        ) from None
    found = {loosely(name): cells for name, cells in data.shown.items()}
    if more := {name: found[loosely(name)] for name in unused if loosely(name) in found}:
        data.digests = digest_rows(data, more)
    asked = set(map(loosely, args.show or ()))
    data.shown = {name: cells for name, cells in data.shown.items() if loosely(name) in asked}
    if not any(loosely(name) in found for name in raters):
        return X, data, None
    if missing := [name for name in raters if loosely(name) not in found]:
        announce(f"there is no column {some(missing)}, so its rater abstains")
    columns = [found.get(loosely(name), [""] * data.X.shape[0]) for name in raters]
    cells = request.rename([*chain(*columns)])
    return X, data, as_labels(cells, request.marker).reshape(len(raters), -1).T


def _read_features(args: Arguments, schema: Schema, request: Request) -> tuple[Any, Dataset]:
    preparation = schema.preparation
    if preparation and (schema.names is not None or preparation.inputs is None):
        names, texts = preparation.names, preparation.text_names
        request = replace(request, fitted=names, text_columns=texts, prepare=True)
    elif schema.names is not None:
        request = replace(request, fitted=list(schema.names), prepare="auto")
    if args.features and request.text_columns:
        raise InputError(f"{args.model} makes its own features from raw rows. Drop --features.")
    data = read_dataset(args.input, replace(request, fitted=None) if args.features else request)
    describe(data)
    if data.raw and (preparation or schema.names is not None):
        spelt = {loosely(name): name for name in (preparation or schema).names}  # type: ignore[union-attr]
        found = {spelt.get(loosely(name), name): cells for name, cells in data.raw.items()}
        return RawTable(found | data.raw), data
    X = data.X
    if data.kind == "svmlight":  # its width is only that of the last feature that it uses
        if unseen := X[:, schema.count :].nnz:
            announce(
                f"{unseen:,} values are of features that the model has not seen, and are left out"
            )
        X.resize(X.shape[0], schema.count)
    announce(f"{X.shape[0]:,} rows, {X.shape[1]:,} features")
    return X, data


def run_evaluate(args: Arguments) -> None:
    """Run `evaluate`, which estimates the accuracy from the given labels."""
    from ..plot import plot_confusion
    from ..workflows.evaluation import cross_validate

    job = make_job(args)
    found = cross_validate(_as_inputs(job), args.folds)
    write_plot(args, lambda: plot_confusion(found))
    if args.output:
        _write_report(args.output, found)
    elif args.json != "-":
        print(found, flush=True)
    left_out = ("classes", "rows", "probabilities")
    figures = {name: value for name, value in vars(found).items() if name not in left_out}
    finish(args, summarize_labels(read_labels(job.y, job.settings.unlabeled)), **figures)


def _as_inputs(job: Job) -> Any:
    from ..workflows.carried import Inputs

    return Inputs(job.settings, job.X, job.y, job.graph(), job.data.groups, job.weak)


def _write_report(name: str, found: Any) -> None:
    if is_for_spreadsheets(name):
        return write_text(name, str(found))
    classes = np.array(list(map(as_inert_text, found.classes.tolist())), object)
    write_text(name, str(replace(found, classes=classes)))


def run_tune(args: Arguments) -> None:
    """Run `tune`, which chooses settings on held-out labels."""
    from ..workflows.tuning import search_settings

    job = make_job(args)
    fit = search_settings(_as_inputs(job), args.folds or 5)
    found = fit.report["tuning"]
    keep(replace(job, settings=replace(job.settings, **found["chosen"])), fit)
    if args.json != "-":
        for trial in found["trials"]:
            print(f"{trial['accuracy']:6.1%}  {_as_options(trial['settings']) or '(as given)'}")
        chosen = _as_options(found["chosen"]) or "as given (nothing is clearly better)"
        print(f"chosen: {chosen}", flush=True)
    result = judge_fit(job, fit)
    finish(
        args,
        write_result(args, result, replace(job.data, shown={}))
        if args.output
        else result.summary(),
        fit.report,
        **found,
    )


def _as_options(settings: dict[str, Any]) -> str:
    return " ".join(f"{flag(name)} {value:.10g}" for name, value in settings.items())
