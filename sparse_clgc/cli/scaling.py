"""Generated data of any size, one measurement of a fit, and the growth of many."""

import multiprocessing
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ..core.graph.search import choose_search
from ..core.graph.space import Space
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.limits import ensure_memory, fit_bytes
from ..core.runtime.threads import row_slices
from ..core.solver.dense import check_dense_size
from ..estimators import CLGC
from ..inputs.labels import read_labels
from .files.dataset import Request
from .files.label_cells import as_labels
from .files.reading import read_dataset

T = TypeVar("T")


def mixture(n_rows: int) -> tuple[Array, Array]:
    """Generate ten overlapping Gaussians in 8 dimensions, bent into 32 features."""
    rng = np.random.default_rng(0)
    y = rng.integers(10, size=n_rows)
    latent = rng.normal(size=(10, 8))[y] * 1.5 + rng.normal(size=(n_rows, 8))
    mixing = rng.normal(size=(8, 32))
    X = np.empty((n_rows, 32), np.float32)
    for rows in row_slices(n_rows, 32):
        X[rows] = np.tanh(latent[rows] @ mixing / 4) + 0.02 * rng.normal(size=X[rows].shape)
    return X, y


def moons(n_rows: int) -> tuple[Array, Array]:
    """Generate two noisy half-moons, whose graph is long and thin."""
    from sklearn.datasets import make_moons

    return make_moons(n_rows, noise=0.1, random_state=0)


def draw_labels(truth: Array, per_class: Any, seed: int = 0) -> Array:
    """Hide all but `per_class` labels of each class. That is one count, or one for each class."""
    rng = np.random.default_rng(seed)
    classes = np.unique(truth)
    y = np.full(len(truth), -1)
    for name, count in zip(classes, np.broadcast_to(per_class, len(classes))):
        y[rng.choice(np.flatnonzero(truth == name), count, replace=False)] = name
    return y


def accuracy(predicted: Array, truth: Array, y: Array) -> float:
    """Return the share of the unlabelled rows that is right."""
    return float(np.mean((predicted == truth)[y < 0]))


GENERATED = {"mixture": mixture, "moons": moons}
_VALIDATED_ROWS = 10_000
_WARM_UP_ROWS = 20_000
# Any fit spends up to a quarter of a second on learning the stacker from a sample.
_LEAST_SECONDS = 1.0


@dataclass(frozen=True)
class Data:
    """A generated case, or a file with the true classes of some or all of its rows."""

    name: str
    labels: str | None = None
    label_column: str | None = None

    def read(self) -> tuple[Any, Array]:
        data = read_dataset(
            self.name, Request(self.label_column), [self.labels] if self.labels else []
        )
        if data.labels is None or data.is_graph:
            raise InputError(f"{self.name} must hold features, with --labels or --label-column.")
        labels = read_labels(as_labels(data.labels, "-1"), -1)
        if labels.n_rows != data.X.shape[0]:
            raise InputError(
                f"{self.name} has {data.X.shape[0]:,} rows and {labels.n_rows:,} labels."
            )
        truth = np.full(labels.n_rows, -1)
        truth[labels.rows] = labels.codes
        return data.X, truth

    def take(self, n_rows: int) -> tuple[Any, Array]:
        if self.name in GENERATED:
            ensure_memory(fit_bytes(n_rows, 64, 10, 10), f"{n_rows:,} rows", "")
            return GENERATED[self.name](n_rows)
        X, truth = self.read()
        if n_rows > len(truth):
            raise InputError(f"{self.name} has only {len(truth):,} rows.")
        rows = np.sort(np.random.default_rng(0).permutation(len(truth))[:n_rows])
        return (X.tocsr() if hasattr(X, "tocsr") else X)[rows], truth[rows]


def measure(data: Data, n_rows: int, solver: str, power: int, per_class: int) -> dict[str, Any]:
    """Return the figures of one fit in a process of its own, or why it was skipped."""
    record = {"rows": n_rows, "solver": solver, "power": power}
    try:
        if solver == "dense":
            check_dense_size(n_rows, power)
        return record | in_own_process(_fit, data, n_rows, solver, power, per_class)[0]
    except (InputError, MemoryError) as error:
        return record | {"skipped": str(error).partition(". ")[0].rstrip(". ") or "out of memory"}
    except BrokenProcessPool:
        return record | {"skipped": "the process was killed, most likely for its memory"}


def _few_labels(truth: Array, per_class: int) -> Array:
    y, known = np.full(len(truth), -1), truth >= 0
    y[known] = draw_labels(
        truth[known], np.minimum(np.unique_counts(truth[known]).counts, per_class)
    )
    return y


def _fit(data: Data, n_rows: int, solver: str, power: int, per_class: int) -> dict[str, Any]:
    X, truth = data.take(n_rows)
    model = CLGC(
        solver=solver, power=power, neighbors=choose_search(Space.fit(X, "euclidean"), X).name
    )
    # A small fit of the same kind compiles or loads all that the timed one needs.
    some = np.arange(0, n_rows, 1 + n_rows // (500 if solver == "dense" else _WARM_UP_ROWS))
    warm_up = model.fit(X[some], _few_labels(truth[some], per_class)).report_["seconds"]["total"]
    y = _few_labels(truth, per_class)
    model.set_params(neighbors="auto")
    report, peak, known = model.fit(X, y).report_, peak_bytes(), truth >= 0
    error = None
    if solver != "dense" and n_rows <= _VALIDATED_ROWS:
        exact = CLGC(solver="dense", power=power, decision="argmax").fit(model.graph_, y).scores_
        error = np.abs(model.scores_ - exact).max() / np.abs(exact - 1 / exact.shape[1]).max()
    scorable = (y[known] < 0).any()
    return {
        "route": report["solver"],
        "seconds": report["seconds"],
        "warm_up_seconds": warm_up,
        "peak_bytes": peak,
        "iterations": report["iterations"],
        "recall": report["recall"],
        "accuracy": accuracy(model.transduction_[known], truth[known], y[known])
        if scorable
        else None,
        "error_against_dense": error,
    }


def series(records: list[dict[str, Any]]) -> dict[str, list[dict[str, Any]]]:
    """Group the measurements that ran by solver and power, and sort each group by size."""
    groups: dict[str, list[dict[str, Any]]] = {}
    for record in sorted(records, key=lambda record: record["rows"]):
        if "skipped" not in record:
            groups.setdefault(f"{record['solver']}, power {record['power']}", []).append(record)
    return groups


def growth(records: list[dict[str, Any]]) -> dict[str, float] | None:
    """Return the slope of log time on log rows, or None if the sizes are too small to show it.

    Only fits that take well over their fixed overhead count, within the last factor of 100 in size.
    """
    counted = [
        record
        for record in records
        if record["seconds"]["total"] >= _LEAST_SECONDS
        and 100 * record["rows"] >= records[-1]["rows"]
    ]
    rows, seconds = [r["rows"] for r in counted], [r["seconds"]["total"] for r in counted]
    if len(set(rows)) < 2:
        return None
    exponent = np.polyfit(np.log(rows), np.log(seconds), 1)[0]
    return {"exponent": exponent, "from": rows[0], "to": rows[-1]}


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    status = Path("/proc/self/status")
    if status.exists():  # Linux's getrusage would count the parent's peak too
        return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])
    import psutil

    if peak := getattr(psutil.Process().memory_info(), "peak_wset", 0):
        return int(peak)
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _measured(task: Callable[..., T], *args: Any) -> tuple[T, int]:
    with warnings.catch_warnings(action="ignore"):
        return task(*args), peak_bytes()


def in_own_process(task: Callable[..., T], *args: Any) -> tuple[T, int]:
    """Return the result of ``task(*args)`` in a fresh process, and that process's peak bytes."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measured, task, *args).result()
