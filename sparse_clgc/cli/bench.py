"""The commands that bring their own data: bench, demo and warmup."""

import platform
import sys
import time
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from .. import __version__
from ..core.runtime.errors import announce
from ..core.runtime.threads import thread_count
from ..estimators import CLGC
from ..inputs.messages import require
from .arguments import Arguments
from .destinations import check_destinations
from .output import write_json, write_plot
from .scaling import GENERATED, Data, accuracy, draw_labels, growth, measure, series

_STAGES = ("neighbors", "graph", "setup", "solve", "decision", "total")
_HEADINGS = (*_STAGES, "peak GB", "iter.", "recall", "accuracy", "vs dense")


def run_bench(args: Arguments) -> None:
    """Run `bench`, which measures time and memory as the rows grow."""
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
    for name in series(records):
        show(f"{name}: {_describe_growth(exponents.get(name))}")
    machine = {"threads": thread_count(), "processor": platform.machine(), "version": __version__}
    name = Path(args.data).name
    write_json(args.json, {"data": name, **machine, "measurements": records, "growth": exponents})
    write_plot(args, lambda: plot_scaling(records, name))


def _describe_growth(slope: dict[str, float] | None) -> str:
    if slope is None:
        return "overhead decides the time at these sizes; two larger ones would show its growth"
    return "time grows as n^{exponent:.2f} from {from:,} to {to:,} rows".format(**slope)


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


def plot_scaling(records: list[dict[str, Any]], title: str) -> Any:
    """Draw time and memory against the number of rows."""
    figure = require("matplotlib.figure", "plot").Figure((10, 4.2), layout="constrained")
    time, memory = figure.subplots(1, 2, sharex=True)
    for name, group in series(records).items():
        rows, seconds = [r["rows"] for r in group], [r["seconds"]["total"] for r in group]
        (line,) = time.loglog(rows, seconds, marker="o", label=name)
        memory.semilogx(rows, [r["peak_bytes"] / 1e9 for r in group], marker="o")
        if group[0]["solver"] == "dense":
            beyond = rows[-1] * np.array([1, 10])
            time.loglog(
                beyond,
                seconds[-1] * (beyond / rows[-1]) ** 3,
                ":",
                color=line.get_color(),
                label="n³, extrapolated",
            )
    if refused := [r["rows"] for r in records if r["solver"] == "dense" and "skipped" in r]:
        for axes in (time, memory):
            axes.axvline(min(refused), color="grey", linestyle="--", label="dense does not fit")
    time.set(xlabel="rows", ylabel="seconds", title=f"A whole fit: {title}")
    memory.set(xlabel="rows", ylabel="GB", ylim=0, title="Peak memory of the process")
    for axes in (time, memory):
        axes.grid(alpha=0.3)
    if time.lines:
        time.legend(loc="upper left")
    return figure


def run_demo(_: Arguments) -> None:
    """Run `demo`, which labels handwritten digits and prints the accuracy."""
    from sklearn.datasets import load_digits

    X, truth = load_digits(return_X_y=True)
    y = draw_labels(truth, 5)
    labels = CLGC().fit_predict(X, y)
    print(f"Handwritten digits: {len(X):,} images, of which {np.sum(y >= 0)} are labelled.")
    print(f"Accuracy on the other {np.sum(y < 0):,}: {accuracy(labels, truth, y):.1%}")


def run_warmup(_: Arguments) -> None:
    """Run each shape of problem that compiles something of its own."""
    started = time.perf_counter()
    announce("compiling; the first time, this takes about two minutes.")
    with warnings.catch_warnings(action="ignore"):
        for n_classes in (2, 10, 15, 200):
            _rehearse(2000, 16, n_classes)
            _rehearse(2000, 16, n_classes, eta=1.0)
        _rehearse(2000, 2, 2)
        for n_rows, n_classes in ((300_000, 2), (150_000, 10), (30_000, 200)):  # rough solves
            _rehearse(n_rows, 8, n_classes)
        for search in ("blocks", "approximate"):
            for n_features in (16, 200, 600):
                _rehearse(6000, n_features, 10, neighbors=search)
        words = sparse.random_array((2000, 2000), density=0.01, format="csr")
        CLGC(neighbors="inverted").fit(words, draw_labels(np.arange(2000) % 2, 5))
    print(f"Ready after {time.perf_counter() - started:.0f} s.")


def _rehearse(n_rows: int, n_features: int, n_classes: int, **parameters: Any) -> None:
    X = np.random.default_rng(0).normal(size=(n_rows + 20, n_features))
    X[1] = X[0]  # a copy takes a path of its own
    y = draw_labels(np.arange(n_rows) % n_classes, 10 if n_classes == 2 else 5)  # trees need more
    model = CLGC(**parameters).fit(X[:n_rows], y)
    model.predict(X[n_rows:])
    model.extend(X[n_rows:])
