"""The commands that list rows for a person to look at: suggest, audit, review and explain."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..graph.build import unwrap
from ..io.dataset import loosely
from ..io.writing import check_table_format, write_table
from ..labels import read_labels
from ..model.fit import Fit
from ..model.results import row_ids
from ..runtime.arrays import Array
from ..runtime.messages import InputError, announce, some
from ..spelling import canonical
from ..workflows.audit import random_rows
from ..workflows.explanation import Explanation, explain_rows
from ..workflows.suggestion import first_rows, likeliest_rows, next_rows
from .arguments import Arguments
from .output import finish, judge_fit, keep, summarize_labels, write_text
from .route import Job, make_job

Listing = dict[str, Array]


def run_suggest(args: Arguments) -> None:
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
        "given" if args.show else "label": found.given[shown].astype(object),
        "proposed": found.proposed[shown].astype(object),
        "doubt": found.doubt[shown],
    }
    _list_rows(
        args,
        job,
        fit,
        "suspects",
        _as_sheet(job, rows, columns) if args.show else columns,
        estimate=found.estimate,
        interval=found.interval,
    )


def run_explain(args: Arguments) -> None:
    from ..io.joining import row_of_id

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
    weights = {name: fit.report["sources"][name]["weight"] for name in found.sources}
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


def _list_rows(
    args: Arguments, job: Job, fit: Fit, title: str, columns: Listing, **report: Any
) -> None:
    keep(job, fit)
    records = _write(args, columns)
    finish(args, judge_fit(job, fit).summary(), fit.report, **{title: records}, **report)


def _write(args: Arguments, columns: Listing) -> list[dict[str, object]]:
    """It also returns the rows, for the JSON report."""
    if args.output or args.json != "-":
        write_table(args.output, columns)
    return [dict(zip(columns, row)) for row in zip(*columns.values())]
