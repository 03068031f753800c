"""The commands that write a label for every row."""

import sys
from argparse import Namespace
from dataclasses import replace
from typing import Any

import numpy as np

from ..fitting import prediction
from ..fitting.columns import Columns
from ..fitting.diagnostics import check_new_rows
from ..fitting.fit import Fit
from ..fitting.problem import Inputs
from ..fitting.results import INFERRED, Result, row_ids
from ..graph.features import check_matrix
from ..io.dataset import loosely
from ..io.label_cells import as_labels
from ..io.reading import read_dataset, read_labels_for
from ..labels import Labels, read_labels
from ..runtime.errors import InputError
from ..runtime.messages import announce, some
from ..runtime.threads import using_threads
from ..system import Matrix
from ..workflows.audit import certify, random_rows
from .job import Job, check_destinations, delivery_of, describe, make_job, request_of
from .output import finish, write_plot, write_result
from .preparing import raw_columns
from .spelling import in_command_spelling


def label(args: Namespace) -> None:
    if args.task != "classes":
        from .tasks import label_task

        return label_task(args)
    if args.workers or args.scheduler:
        from .cluster import label_on_cluster

        return label_on_cluster(args)
    if args.n_shards:
        raise InputError("--n-shards needs a cluster: pass --workers N or --scheduler ADDRESS.")
    if not args.audit and (args.target_accuracy or args.risk):
        raise InputError(
            "A promise needs checks: fill in the sheet of `sparse-clgc audit`, and pass --audit."
        )
    job = make_job(args)
    checks = _read_checks(args, job) if args.audit else None
    fit = job.fit()
    result = fitted_result(args, job, fit)
    report = {"report": fit.report}
    if checks is not None:
        result, report["audit"] = _audited(args, fit, result, checks)
        fit = replace(fit, threshold=report["audit"]["threshold"])
    keep(args, job, fit)
    summary = write_result(args, result)
    finish(args, summary | {"undecided": fit.report["undecided"]}, **report)


def _read_checks(args: Namespace, job: Job) -> Labels:
    """A check names the class that is spelt alike, be that a number or text."""
    notes: list[str] = []
    request = replace(request_of(args), label_column=None)
    cells = read_labels_for(replace(job.data, notes=notes), args.audit, request)
    for note in notes:
        announce(in_command_spelling(note))
    known = read_labels(job.y, job.settings.unlabeled)
    spelt = {f"{name}{end}": name for end in (".0", "") for name in known.classes.tolist()}
    names = [spelt.get(str(name), name) for name in as_labels(cells, request.marker).tolist()]
    checks = read_labels(names, job.settings.unlabeled)
    if not known.mask[checks.rows].any():  # `certify` has the better message for that
        _check_random(args.audit, job, known, checks)
    return checks


def _check_random(sheet: str, job: Job, known: Labels, checks: Labels) -> None:
    """Only a first part of the order in which `audit` draws the rows is a random sample."""
    order = random_rows(known.mask, known.n_rows, job.settings.draw_seed())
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


def _audited(
    args: Namespace, fit: Fit, result: Result, checks: Labels
) -> tuple[Result, dict[str, Any]]:
    if strange := [name for name in checks.classes.tolist() if name not in fit.classes.tolist()]:
        announce(
            f"the checks name classes that no label has, which count as errors: {some(strange)}"
        )
    truth, eligible = checks.classes[checks.codes], result.statuses == INFERRED
    found = certify(
        fit, checks.rows, truth, eligible, args.target_accuracy or 0.95, args.risk or 0.05
    )
    if found.accepted.any():
        announce(str(found))
    figures = {name: value for name, value in vars(found).items() if name != "accepted"}
    return result.audited(found.accepted, checks), figures


def fitted_result(args: Namespace, job: Job, fit: Fit) -> Result:
    return Result.of_fit(fit, job.data.ids, delivery_of(args))


def keep(args: Namespace, job: Job, fit: Fit) -> None:
    """--save and --plot. They come first, since the reader of standard output may leave."""
    if args.save or args.plot:
        from ..estimators.methods import estimator_of
        from ..plot import plot_labels

        described = replace(fit, problem=job.described(fit.problem))
        model = estimator_of(replace(job.settings, verbose=0), described)
        if args.save:
            model.save(args.save)
        write_plot(args, lambda: plot_labels(model))


def predict(args: Namespace) -> None:
    from ..estimators.base import GraphEstimator, fit_of
    from ..estimators.columns import ColumnEstimator, column_fit_of
    from ..estimators.saving import load
    from .tasks import check_options, write_values

    check_destinations(args, args.input, args.features, args.model)
    model = load(args.model)
    if isinstance(model, ColumnEstimator):
        columns = column_fit_of(model)
        check_options(args, "regression" if columns.names is None else "multilabel", [])
        X, ids = _new_rows(args, columns.inputs)
        with using_threads(model.n_jobs):
            values, reached = columns.predict(X)
        check_new_rows(reached)
        return finish(
            args, write_values(args, ids, columns, values, reached, np.zeros_like(reached))
        )
    X, ids = _new_rows(args, fit_of(model).problem if isinstance(model, GraphEstimator) else None)
    fit = fit_of(model)
    with using_threads(model.n_jobs):
        novelty = None if args.max_novelty is None else prediction.novelty(fit, X)
        probabilities, reached = prediction.predict(fit, X)
    check_new_rows(reached)
    if fit.threshold == np.inf:
        announce("the model's audit could promise nothing, so every row is uncertain")
    elif fit.threshold:
        announce(
            f"the model's audit covers a confidence of {fit.threshold:.4f} or more, on rows like "
            "those that were fitted; rows under that are uncertain"
        )
    delivery = delivery_of(args).within_promise(fit)
    result = Result.of(ids, fit.classes, probabilities, reached, novelty, [], delivery)
    finish(args, write_result(args, result))


def _new_rows(args: Namespace, inputs: Inputs | None) -> tuple[Matrix, list[Any] | None]:
    if inputs is None or inputs.index is None:
        raise InputError(
            f"{args.model} holds a graph and no features, so it cannot place new rows. Save a "
            "model from features (for an .h5ad file, with --use-rep X_pca or --use-rep X)."
        )
    X, ids = _matching_features(args, inputs.columns)
    return check_matrix(X, min_rows=1), ids


def _matching_features(args: Namespace, columns: Columns) -> tuple[Any, list[Any] | None]:
    request, preparation = request_of(args), columns.preparation
    if preparation and args.features:
        raise InputError(f"{args.model} makes its own features from raw rows. Drop --features.")
    if preparation:
        names, texts = preparation.names, preparation.text_names
        request = replace(request, fitted=names, text_column=texts, prepare=True)
    elif columns.names is not None and not args.features:
        request = replace(request, fitted=list(columns.names))
    data = read_dataset(args.input, request)
    describe(data)
    X, width = data.X, columns.count
    if preparation:
        found = raw_columns(data)
        spelt = {loosely(name): name for name in names}
        found |= {spelt.get(loosely(x), x): cells for x, cells in found.items() if x not in names}
        X = preparation.apply(found, sys.stderr.isatty())
    if data.kind == "svmlight":  # its width is only that of the last feature that it uses
        if unseen := X[:, width:].nnz:
            announce(
                f"{unseen:,} values are of features that the model has not seen, and are left out"
            )
        X.resize(X.shape[0], width)
    if X.shape[1] != width:
        raise InputError(
            f"{args.input} has {X.shape[1]:,} features, but the model is expecting {width:,}."
        )
    return X, data.ids
