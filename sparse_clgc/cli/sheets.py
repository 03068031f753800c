"""The commands that list rows for a person to look at: suggest, audit and review."""

import numpy as np

from ..graph.build import unwrap
from ..io.dataset import loosely
from ..io.writing import check_table_format, write_table
from ..labels import read_labels
from ..model.fit import Fit
from ..model.results import row_ids
from ..runtime.arrays import Array
from ..runtime.messages import announce
from ..workflows.audit import random_rows
from ..workflows.suggestion import first_rows, next_rows
from .arguments import Arguments
from .output import finish, judge_fit, keep, summarize_labels
from .route import Job, make_job

Listing = dict[str, Array]


def run_suggest(args: Arguments) -> None:
    check_table_format(args.output or "")
    job = make_job(args)
    known = read_labels(job.y, job.settings.unlabeled)
    if len(known.classes) >= 2:
        fit = job.fit()
        with job.settings.applied():
            rows = next_rows(fit, args.count, job.settings.draw_seed())
        _list_rows(args, job, fit, "suggestions", _guesses(args, job, fit, rows))
        return
    announce("there are not two classes yet, so these are the rows that cover the data best")
    if args.save or args.plot:
        announce("--save and --plot need a model, and are left out")
    settings = job.settings
    graph = unwrap(job.build_graph())
    with settings.applied():
        rows = first_rows(graph, known.rows, args.count, settings.draw_seed())
    columns = {"id": row_ids(job.data.ids, rows), "guess": _blank(rows), "confidence": _blank(rows)}
    columns = _as_sheet(job, rows, columns) if args.show else columns
    finish(args, summarize_labels(known), suggestions=_write(args, columns))


def run_audit(args: Arguments) -> None:
    check_table_format(args.output or "")
    job = make_job(args)
    fit = job.fit()
    rows = random_rows(fit.problem.labels.mask, args.count, job.settings.draw_seed())
    announce(
        "fill in the label of every row, from the top. Then run `sparse-clgc label` with the same "
        f"labels and options, and --audit {args.output or 'FILE'} --target-accuracy 0.95"
    )
    columns = _guesses(args, job, fit, rows)
    _list_rows(args, job, fit, "checks", columns if args.show else _as_sheet(job, rows, columns))


def run_review(args: Arguments) -> None:
    from ..workflows.suspects import find_suspects

    check_table_format(args.output or "")
    job = make_job(args)
    fit = job.fit()
    found = find_suspects(job.settings, fit.problem, job.data.groups)
    disputed = int(np.sum(found.given != found.proposed))
    announce(f"{disputed:,} of {len(found.rows):,} labels are more likely wrong than right")
    shown = slice(args.count or disputed)
    rows = found.rows[shown]
    columns = {
        "id": row_ids(job.data.ids, rows),
        "given" if args.show else "label": found.given[shown].astype(object),
        "proposed": found.proposed[shown].astype(object),
        "doubt": found.doubt[shown],
    }
    _list_rows(args, job, fit, "suspects", _as_sheet(job, rows, columns) if args.show else columns)


def _guesses(args: Arguments, job: Job, fit: Fit, rows: Array) -> Listing:
    ranked = fit.classes.astype(object)[np.argsort(-fit.values[rows], kind="stable")[:, :2]]
    ranked[~fit.answered[rows]] = None
    columns = {
        "id": row_ids(job.data.ids, rows),
        "guess": ranked[:, 0],
        "confidence": fit.confidence[rows],
    }
    return _as_sheet(job, rows, columns | {"runner_up": ranked[:, 1]}) if args.show else columns


def _as_sheet(job: Job, rows: Array, columns: Listing) -> Listing:
    """With the columns of --show, and an empty label for a person to fill in."""
    taken = {*map(loosely, columns), "label"}
    shown = {
        f"data_{name}" if loosely(name) in taken else name: np.array(cells, object)[rows]
        for name, cells in job.data.shown.items()
    }
    return columns | shown | {"label": _blank(rows)}


def _blank(rows: Array) -> Array:
    return np.full(len(rows), None, object)


def _list_rows(args: Arguments, job: Job, fit: Fit, title: str, columns: Listing) -> None:
    keep(job, fit)
    records = _write(args, columns)
    finish(args, judge_fit(job, fit).summary(), fit.report, **{title: records})


def _write(args: Arguments, columns: Listing) -> list[dict[str, object]]:
    """It also returns the rows, for the JSON report."""
    if args.output or args.json != "-":
        write_table(args.output, columns)
    return [dict(zip(columns, row)) for row in zip(*columns.values())]
