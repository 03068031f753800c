"""The commands that write a label for every row."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from scipy import sparse

from ..estimators.base import GraphEstimator, fit_of, with_fit
from ..estimators.saving import load
from ..fitting import prediction
from ..fitting.diagnostics import check_new_rows
from ..fitting.problem import Columns
from ..graph.features import check_matrix
from ..io.parquet import whole_columns
from ..io.reading import read_dataset
from ..io.results import Result
from ..io.sources import open_source
from ..plot import plot_labels
from ..runtime.errors import InputError
from ..runtime.threads import using_threads
from .job import Job, check_destinations, describe, make_job, request_of
from .output import finish, write_plot, write_result


def label(args: Namespace) -> None:
    if args.workers or args.scheduler:
        from .cluster import label_on_cluster

        return label_on_cluster(args)
    if args.n_shards or Path(args.input).is_dir():
        cause = "--n-shards" if args.n_shards else f"{args.input} is a folder, which"
        raise InputError(f"{cause} needs a cluster: pass --workers N or --scheduler ADDRESS.")
    job = make_job(args)
    model = job.model.fit(job.data.X, job.y)
    summary = write_result(args, fitted_result(args, job, model))
    keep(args, job, model)
    finish(args, summary, report=model.report_)


def fitted_result(args: Namespace, job: Job, model: GraphEstimator) -> Result:
    least, in_full = getattr(args, "min_confidence", 0.0), getattr(args, "probabilities", False)
    return Result.of_fit(fit_of(model), job.data.ids, least, in_full)


def keep(args: Namespace, job: Job, model: GraphEstimator) -> None:
    """--save and --plot."""
    if args.save:
        with_fit(model, job.described(fit_of(model)))
        model.set_params(verbose=0).save(args.save)
    write_plot(args, lambda: plot_labels(model))


def predict(args: Namespace) -> None:
    check_destinations(args, args.input, args.model)
    model = load(args.model)
    if not isinstance(model, GraphEstimator) or fit_of(model).problem.index is None:
        raise InputError(
            f"{args.model} holds a graph and no features, so it cannot place new rows. Save a "
            "model from features (for an .h5ad file, with --use-rep X_pca or --use-rep X)."
        )
    fit = fit_of(model)
    X, ids = _matching_features(args, fit.problem.columns)
    with using_threads(model.n_jobs):
        probabilities, reached = prediction.predict(fit, check_matrix(X, min_rows=1))
    check_new_rows(reached)
    result = Result.of(
        ids, model.classes_, probabilities, reached, [], args.min_confidence, args.probabilities
    )
    finish(args, write_result(args, result))


def _matching_features(args: Namespace, columns: Columns) -> tuple[Any, list[str] | None]:
    request = request_of(args)
    names = [] if columns.names is None else list(columns.names)
    kind = "text"
    if args.input != "-" and Path(args.input).is_file():
        with open_source(args.input) as source:
            kind = source.kind
    wholes = whole_columns(names)
    if kind == "h5ad" and len(wholes) == 1 < len(names):
        request = replace(request, use_rep=wholes[0])
    elif names and kind in ("text", "xlsx", "parquet", "h5ad"):
        request = replace(request, columns=wholes if kind == "parquet" else names, use_rep="X")
    data = read_dataset(args.input, request)
    describe(data)
    X, width = data.X, columns.count
    if kind == "svmlight" and X.shape[1] < width:  # its last columns happen to be empty
        X = sparse.csr_array((X.data, X.indices, X.indptr), (X.shape[0], width))
    if X.shape[1] != width:
        raise InputError(
            f"{args.input} has {X.shape[1]:,} features, but the model is expecting {width:,}."
        )
    return X, data.ids
