"""Results, reports, plots and the closing summary."""

import json
import time
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..fitting.results import STATUSES, Result
from ..io.h5ad import write_h5ad
from ..io.writing import write_table
from ..runtime.files import replacing
from ..runtime.messages import announce
from ..system import Array

_SHOWN_CLASSES = 20


def write_result(args: Namespace, result: Result) -> dict[str, Any]:
    """Write the labels, and return their summary."""
    if args.output and args.output.lower().endswith(".h5ad"):
        with replacing(args.output) as draft:
            write_h5ad(draft, Path(args.input), result)
    else:
        write_table(args.output, result.columns())
    return result_summary(result)


def result_summary(result: Result) -> dict[str, Any]:
    return summary_of(result.classes, *result.counts())


def summary_of(classes: Array, counts: Array, statuses: Any) -> dict[str, Any]:
    return {
        "rows": int(sum(statuses)),
        "classes": dict(zip(map(str, classes), counts.tolist())),
        **dict(zip(STATUSES, map(int, statuses))),
    }


def write_plot(args: Namespace, draw: Callable[[], Any]) -> None:
    if args.plot:
        figure = draw()
        with replacing(args.plot) as draft:
            figure.savefig(draft, format=Path(args.plot).suffix[1:].lower(), dpi=110)


def write_json(name: str | None, content: Any) -> None:
    if name is None:
        return
    text = json.dumps(_plain(content), indent=2)
    if name == "-":
        print(text)
    else:
        with replacing(name) as draft:
            draft.write_text(text + "\n")


def _plain(value: Any) -> Any:
    """Strict JSON has no NaN, and knows nothing of NumPy."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value


def finish(args: Namespace, summary: dict[str, Any], **report: Any) -> None:
    """Write the JSON report, and end with the summary."""
    seconds = time.perf_counter() - args.started
    write_json(args.json, {**summary, "seconds": seconds, **report})
    statuses = ", ".join(f"{summary[name]:,} {name}" for name in STATUSES if name in summary)
    classes = sorted(summary.get("classes", {}).items(), key=lambda item: -item[1])
    shown = ", ".join(
        f"{name if name.isprintable() else repr(name)} ({count:,})"
        for name, count in classes[:_SHOWN_CLASSES]
    )
    if classes:
        more = ", ..." if len(classes) > _SHOWN_CLASSES else ""
        announce(f"{len(classes):,} classes: {shown}{more}")
    if undecided := summary.get("undecided"):
        statuses += f" ({undecided:,} undecided, at chance confidence)"
    announce(f"{summary['rows']:,} rows: {statuses}; {seconds:.1f} s")
