"""Results, reports, plots and the closing summary."""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..core.runtime.errors import announce
from ..inputs.labels import Labels
from ..model.fit import Fit
from ..model.results import STATUSES, Acceptance, Result, judge_rows
from ..saving.content import save_fit
from ..saving.replacing import replacing
from .arguments import Arguments
from .destinations import is_for_spreadsheets
from .files.dataset import Dataset
from .files.h5ad import write_h5ad
from .files.own_tables import beside, with_digests
from .files.writing import write_table
from .files.written_guesses import record_guesses
from .route import Job, select

_SHOWN_CLASSES = 5  # a longer summary would hide the warnings above it


def judge_fit(job: Job, fit: Fit) -> Any:
    """Give each fitted row its label and status, under the run's limits."""
    return judge_rows(fit, job.data.ids, select(job.args, Acceptance))


def keep(job: Job, fit: Fit) -> None:
    """Write the files of --save and --plot. They come first, in case a pipe closes."""
    settings = replace(job.settings, verbose=0)
    if job.args.save:
        save_fit(job.args.save, settings, fit)
    if job.args.plot:
        from ..estimators import make_estimator
        from ..plot import plot_labels

        write_plot(job.args, lambda: plot_labels(make_estimator(settings, fit)))


def write_result(args: Arguments, result: Any, data: Dataset) -> dict[str, Any]:
    """Write the answers beside the shown columns of the data, and return their summary."""
    if args.output and args.output.lower().endswith(".h5ad"):
        with replacing(args.output) as draft:
            write_h5ad(draft, Path(args.input), result.obs_columns("clgc"))
    else:
        shown = {name: np.array(cells, object) for name, cells in data.shown.items()}
        columns = with_digests(beside(result.columns(), shown), data.digests)
        write_table(args.output, columns, getattr(result, "classes", ()))
        if args.output and isinstance(result, Result) and data.digests is not None:
            record_guesses(args.output, result, data.digests)
    return result.summary()


def write_report_page(job: Job, fit: Fit, result: Any) -> None:
    """Write the page of --report."""
    if job.args.report:
        from ..workflows.report.page import make_title, write_page

        title = make_title(fit, job.args.input, job.args.label_column)
        write_page(job.args.report, job.settings, fit, result, job.data.shown, title)


def summarize_labels(labels: Labels) -> dict[str, Any]:
    """Count the rows and each class's labels, for the closing summary."""
    counts = np.bincount(labels.codes, minlength=len(labels.classes)).tolist()
    classes = dict(zip(map(str, labels.classes), counts))
    return {"rows": labels.n_rows, "classes": classes, "given": len(labels.rows)}


def write_plot(args: Arguments, draw: Callable[[], Any]) -> None:
    """Draw and write the figure of --plot, if one was asked for."""
    if args.plot:
        figure = draw()
        with replacing(args.plot) as draft:
            figure.savefig(draft, format=Path(args.plot).suffix[1:].lower(), dpi=110)


def write_text(name: str, text: str) -> None:
    """Write a text to a file, so that no spreadsheet would run any of it."""
    if is_for_spreadsheets(name):  # each line as one cell, whatever the user's text holds
        first, *lines = text.splitlines()
        return write_table(name, {first: np.array(lines, object)})
    with replacing(name) as draft:
        draft.write_text(f"{text}\n", encoding="utf-8")


def write_json(name: str | None, content: Any) -> None:
    """Write the report of --json to a file, or to standard output if `name` is "-"."""
    if name is None:
        return
    text = json.dumps(_plain(content), indent=2)
    if name == "-":
        print(text)
    else:
        with replacing(name) as draft:
            draft.write_text(text + "\n")


def _plain(value: Any) -> Any:
    """Convert a value to strict JSON, which has no NaN and knows nothing of NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def finish(args: Arguments, summary: dict[str, Any], of_fit: Any = (), /, **report: Any) -> None:
    """Write the JSON report, and end with the summary. `of_fit` is the fit's own report."""
    summary |= {"undecided": of_fit["undecided"]} if "undecided" in of_fit else {}
    seconds = time.perf_counter() - args.started
    sources = {"sources": of_fit["sources"]} if "sources" in of_fit else {}
    write_json(args.json, {**summary, **sources, "seconds": seconds, **report})
    statuses = ", ".join(f"{summary[name]:,} {name}" for name in STATUSES if name in summary)
    if classes := summary.get("classes"):
        kind = "as predicted" if "inferred" in summary else "as labelled"
        listed = list_classes({name: (count, "") for name, count in classes.items()})
        announce(f"{len(classes):,} classes, {kind}: {listed}")
    if undecided := summary.get("undecided"):
        statuses += f" ({undecided:,} undecided, at chance confidence)"
    announce(f"{summary['rows']:,} rows: {statuses}; {seconds:.1f} s")


def list_classes(counts: dict[str, tuple[int, str]]) -> str:
    """List the classes for a message, the largest first, each with its count and any interval."""
    ranked = sorted(counts.items(), key=lambda item: -item[1][0])
    shown = [
        f"{x if x.isprintable() else repr(x)} ({count:,}{more})" for x, (count, more) in ranked
    ]
    return ", ".join(shown[:_SHOWN_CLASSES] + ["... (see --json)"] * (len(shown) > _SHOWN_CLASSES))
