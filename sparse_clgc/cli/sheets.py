"""The commands that list rows for a person: suggest, audit, review, discover, explain."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, announce, option
from ..inputs.labels import read_labels
from ..inputs.messages import some
from ..inputs.spelling import canonical
from ..model.fit import Fit
from ..model.results import row_ids
from ..workflows.audit import random_rows
from ..workflows.checks import rows_of_class
from ..workflows.discovery import find_groups
from ..workflows.explanation import Explanation, explain_rows
from ..workflows.suggestion import first_rows, likeliest_rows, next_rows
from .arguments import Arguments
from .files.own_tables import beside, with_digests
from .files.workbook import CONFIRMATION, is_workbook
from .files.writing import check_table_format, write_table
from .output import finish, judge_fit, keep, summarize_labels, write_text
from .route import Job, make_job, makes_a_sheet

Listing = dict[str, Array]


def run_suggest(args: Arguments) -> None:
    """Run `suggest`, which lists the rows to label next."""
    check_table_format(args.output or "")
    job = make_job(args)
    known = read_labels(job.y, job.settings.unlabeled)
    if len(known.classes) >= 2 or job.weak or args.seek:
        fit = job.fit()
        if args.seek:
            spelt = {str(name): name for name in fit.classes.tolist()}
            rows = likeliest_rows(fit, args.count, spelt.get(args.seek, args.seek))
        else:
            with job.settings.applied():
                rows = next_rows(fit, args.count, job.settings.draw_seed())
        _list_rows(args, job, fit, "suggestions", _as_sheet(job, rows, _guesses(job, fit, rows)))
        return
    announce("there are not two classes yet, so these are the rows that cover the data best")
    if args.save or args.plot:
        announce("--save and --plot need a model, and are left out")
    settings = job.settings
    graph = job.build_graph()
    with settings.applied():
        rows = first_rows(graph, known.rows, args.count, settings.draw_seed())
    columns = {"id": row_ids(job.data.ids, rows), "guess": _blank(rows), "confidence": _blank(rows)}
    columns = _as_sheet(job, rows, columns)
    finish(args, summarize_labels(known), suggestions=_write(job, known.classes, columns))


def run_audit(args: Arguments) -> None:
    """Run `audit`, which lists random rows to check."""
    check_table_format(args.output or "")
    job = make_job(args)
    fit = job.fit()
    is_audited = ~fit.problem.labels.mask & rows_of_class(fit, args.of_class)
    rows = random_rows(~is_audited, args.count, job.settings.draw_seed())
    announce(
        "fill in the label of every row, from the top. Then run `sparse-clgc label` with the same "
        f"labels and options, and --audit {args.output or 'FILE'} --target-accuracy 0.95"
        + ("" if args.of_class is None else f" {option('of_class', args.of_class)}")
    )
    columns = _as_sheet(job, rows, _guesses(job, fit, rows))
    _list_rows(args, job, fit, "checks", columns)


def run_review(args: Arguments) -> None:
    """Run `review`, which lists the labels that look wrong."""
    from ..workflows.suspects import find_suspects

    check_table_format(args.output or "")
    job = make_job(args)
    fit = job.fit()
    found = find_suspects(job.settings, fit, job.data.groups)
    (low, high), count = found.interval, round(found.estimate)
    announce(
        f"about {count:,} of {len(found.rows):,} {'guesses' if args.guess_columns else 'labels'} "
        f"are wrong (95% interval {low:,.0f} to {high:,.0f})"
    )
    shown = np.arange(len(found.rows))[
        : args.count or max(count, np.sum(found.given != found.proposed))
    ]
    if args.sample:
        shown = np.argsort(found.rows)
        shown = shown[
            random_rows(np.zeros(len(shown), bool), args.sample, job.settings.draw_seed())
        ]
        announce("these are drawn at random, so their share of wrong ones is about that of all")
    rows = found.rows[shown]
    columns = {
        "id": row_ids(job.data.ids, rows),
        "given" if makes_a_sheet(args) else "label": found.given[shown].astype(object),
        "proposed": found.proposed[shown].astype(object),
        "doubt": found.doubt[shown],
    }
    _list_rows(
        args,
        job,
        fit,
        "suspects",
        _as_sheet(job, rows, columns),
        estimate=found.estimate,
        interval=found.interval,
    )


def run_discover(args: Arguments) -> None:
    """Run `discover`, which lists examples of groups that may be a new class."""
    check_table_format(args.output or "")
    job = make_job(args)
    fit = job.fit()
    with job.settings.applied():
        groups = find_groups(fit, args.count)
    for number, group in enumerate(groups, 1):
        announce(f"group {number}: {len(group.rows):,} rows, now labelled {str(group.guess)!r}")
    announce(
        "to name a group, type the name as its first row's label, and pass the sheet to --labels"
        if groups
        else "found nothing: no group of similar rows is short of labels"
    )
    rows = np.array([row for group in groups for row in group.examples], int)
    counts = [len(group.examples) for group in groups]
    columns = _guesses(job, fit, rows) | {
        "group": np.repeat(1 + np.arange(len(groups)), counts),
        "group_size": np.repeat(np.array([len(group.rows) for group in groups], int), counts),
    }
    columns.pop("runner_up", None)
    _list_rows(args, job, fit, "examples", _as_sheet(job, rows, columns))


def run_explain(args: Arguments) -> None:
    """Run `explain`, which says why some rows got their labels."""
    from .files.joining import row_of_id

    job = make_job(args)
    row_of, wanted = row_of_id(job.data), [canonical(name) for name in args.rows]
    if strays := [name for name in wanted if name not in row_of]:
        raise InputError(
            f"--rows names {some(strays)}, and the rows' ids are such as {some(row_of, 3)}."
        )
    fit = job.fit()
    found = explain_rows(job.settings, fit, np.array([row_of[x] for x in wanted]), args.count)
    text = "\n".join(line for place in range(len(wanted)) for line in _tell(job, fit, found, place))
    keep(job, fit)
    if args.output:
        write_text(args.output, text)
    elif args.json != "-":
        print(text, flush=True)
    ids = {name: row_ids(job.data.ids, getattr(found, name)) for name in ("rows", "labelled")}
    finish(args, judge_fit(job, fit).summary(), fit.report, explanation=vars(found) | ids)


def _tell(job: Job, fit: Fit, found: Explanation, place: int) -> Iterator[str]:
    def show(row: int) -> str:
        cells = (textwrap.shorten(column[row], 100) for column in job.data.shown.values())
        return "  ".join([f"id {row_ids(job.data.ids, np.array([row]))[0]}", *cells])

    row = found.rows[place]
    yield show(row)
    sure = "given" if row in fit.problem.labels.rows else f"confidence {fit.confidence[row]:.2f}"
    yield f"  label: {fit.classes[fit.values[row].argmax()]} ({sure})"
    yield "  sources, by weight:"
    weights = fit.stacker.weights.shares
    for name, weight in sorted(weights.items(), key=lambda item: -item[1]):
        chances = found.sources[name][place]
        yield f"    {weight:4.0%}  {name}: {fit.classes[chances.argmax()]} ({chances.max():.2f})"
    yield "  labelled rows, by influence in the graph:" + " none" * (not fit.reached[row])
    for other, share, name, is_given in zip(
        *(x[place] for x in (found.labelled, found.shares, found.classes, found.is_given))
    ):
        if other >= 0:
            kind = "" if is_given else " (a pseudo-label)"
            yield f"    {share:4.0%}  {name}{kind}  {show(other)}"
    yield ""


def _guesses(job: Job, fit: Fit, rows: Array) -> Listing:
    """List the rows with our guesses. Beside shown columns there is room for the runner-up."""
    ranked = fit.classes.astype(object)[np.argsort(-fit.values[rows], kind="stable")[:, :2]]
    ranked[~fit.answered[rows]] = None
    columns = {
        "id": row_ids(job.data.ids, rows),
        "guess": ranked[:, 0],
        "confidence": fit.confidence[rows],
    }
    return columns | {"runner_up": ranked[:, 1]} if job.args.show else columns


def _as_sheet(job: Job, rows: Array, columns: Listing) -> Listing:
    """Add the digests, and for a sheet also the columns of --show and an empty label."""
    digests = None if job.data.digests is None else job.data.digests[rows]
    if not makes_a_sheet(job.args):
        return with_digests(columns, digests)
    shown = {name: np.array(cells, object)[rows] for name, cells in job.data.shown.items()}
    columns = beside(columns, shown)
    if is_workbook(job.args.output) and job.args.command != "discover":
        columns[CONFIRMATION] = _blank(rows)
    return with_digests(columns | {"label": _blank(rows)}, digests)


def _blank(rows: Array) -> Array:
    return np.full(len(rows), None, object)


def _list_rows(
    args: Arguments, job: Job, fit: Fit, title: str, columns: Listing, **report: Any
) -> None:
    keep(job, fit)
    records = _write(job, fit.classes, columns)
    finish(args, judge_fit(job, fit).summary(), fit.report, **{title: records}, **report)


def _write(job: Job, classes: Array, columns: Listing) -> list[dict[str, object]]:
    """Write the list, and return its rows for the JSON report."""
    if job.args.output or job.args.json != "-":
        write_table(job.args.output, columns, job.all_classes(classes))
    return [dict(zip(columns, row)) for row in zip(*columns.values())]
