"""The `bench` command."""

import platform
import sys
from argparse import Namespace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from .. import __version__
from ..benchmark.figure import plot_scaling
from ..benchmark.scaling import GENERATED, Data, growth, measure, series
from ..runtime.threads import thread_count
from .job import check_destinations
from .output import write_json, write_plot

_STAGES = ("neighbors", "graph", "setup", "solve", "decision", "total")
_HEADINGS = (*_STAGES, "peak GB", "iter.", "recall", "accuracy", "vs dense")


def bench(args: Namespace) -> None:
    check_destinations(args, args.data, args.labels)
    data = Data(args.data, args.labels, args.label_column)
    if args.data not in GENERATED:
        data.read()  # a bad file is an error, and not a skipped size
    show = partial(print, file=sys.stderr if args.json == "-" else sys.stdout, flush=True)
    show(f"{'rows':>10} solver p", *(f"{heading:>9}" for heading in _HEADINGS))
    records = []
    for size, solver, power in product(args.sizes, args.solvers, args.powers):
        records.append(measure(data, int(size), solver, power, args.labels_per_class))
        show(f"{int(size):>10,} {solver:>6} {power}", *_cells(records[-1]))
    exponents = {name: slope for name, group in series(records).items() if (slope := growth(group))}
    for name, slope in exponents.items():
        show(
            "{}: time grows as n^{exponent:.2f} from {from:,} to {to:,} rows".format(name, **slope)
        )
    machine = {"threads": thread_count(), "processor": platform.machine(), "version": __version__}
    name = Path(args.data).name
    write_json(args.json, {"data": name, **machine, "measurements": records, "growth": exponents})
    write_plot(args, lambda: plot_scaling(records, name))


def _cells(record: dict[str, Any]) -> list[str]:
    if "skipped" in record:
        return [f" skipped: {record['skipped']}"]
    values = [(record["seconds"][name], ".2f") for name in _STAGES] + [
        (record["peak_bytes"] / 1e9, ".2f"),
        (record["iterations"], "d"),
        (record["recall"], ".3f"),
        (record["accuracy"], ".1%"),
        (record["error_against_dense"], ".0e"),
    ]
    return [f"{'-' if value is None else format(value, spec):>9}" for value, spec in values]
