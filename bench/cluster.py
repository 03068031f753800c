"""DaskCLGC on local worker processes, beside one process. Name some parts to run only those."""

import os
import signal
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import numpy as np
from data import fashion
from measure import row, timed

from sparse_clgc import CLGC, build_graph
from sparse_clgc.benchmark.cases import accuracy, draw_labels, mixture, moons
from sparse_clgc.benchmark.isolation import in_own_process, peak_bytes
from sparse_clgc.distributed import DaskCLGC
from sparse_clgc.distributed.cluster import local_client

CASES = {
    "mixture": partial(mixture, 500_000),
    "Fashion-MNIST": fashion,
    "moons": partial(moons, 500_000),
}
ENVIRONMENT = dict(os.environ)


def warm(kind: type) -> None:
    X, truth = mixture(8000)
    kind(neighbors="approximate").fit(X, draw_labels(truth, 5))


@contextmanager
def workers(count: int, **options) -> Iterator:
    with local_client(count, threads_per_worker=1, **options) as client:
        warm(DaskCLGC)
        yield client
    # Dask limits the threads of every process that this one starts later.
    os.environ.clear()
    os.environ.update(ENVIRONMENT)


@contextmanager
def on_disk(X: np.ndarray) -> Iterator[da.Array]:
    """X as files of about 30 MB that the workers read."""
    with tempfile.TemporaryDirectory() as folder:
        blocks = []
        for number, part in enumerate(np.array_split(X, X.nbytes // 30_000_000 + 1)):
            np.save(path := Path(folder, f"{number}.npy"), part)
            blocks.append(da.from_delayed(dask.delayed(np.load)(path), part.shape, X.dtype))
        yield da.concatenate(blocks)


def same_graph() -> None:
    row("Same graph, 4 shards", "error over the largest |F - 1/c|", "same labels")
    with workers(2):
        for name, case in CASES.items():
            X, truth = case()
            graph, y = build_graph(X), draw_labels(truth, 5)
            one, many = CLGC(tol=1e-10).fit(graph, y), DaskCLGC(tol=1e-10, n_shards=4).fit(graph, y)
            error = np.abs(many.scores_.compute() - one.scores_).max()
            size = np.abs(one.scores_ - 1 / len(one.classes_)).max()
            row(
                name,
                f"{error / size:.0e}",
                f"{np.mean(many.transduction_.compute() == one.transduction_):.3%}",
            )


def shards() -> None:
    row(
        "From features",
        "shards",
        "recall",
        "copies",
        "boundary",
        "iterations",
        "accuracy",
        "same labels",
        "s",
    )
    with workers(2):
        for name, case in CASES.items():
            X, truth = case()
            y = draw_labels(truth, 5)
            one = CLGC().fit(X, y)
            right = f"{accuracy(one.transduction_, truth, y):.2%}"
            row(name, "CLGC", f"{one.report_['recall']:.3f}", "", "", one.n_iter_, right, "", "")
            shuffled, by_class = np.random.default_rng(0).permutation(len(y)), np.argsort(truth)
            for count, order in [(2, shuffled), (4, shuffled), (4, by_class), (16, by_class)]:
                with on_disk(X[order]) as lazy:
                    model = DaskCLGC(n_shards=count).fit(lazy, y[order])
                    labels, report = model.transduction_.compute(), model.report_
                row(
                    f"{name}, {'sorted' if order is by_class else 'shuffled'}", count,
                    f"{report['recall']:.3f}", f"{report['copies']:.2f}",
                    f"{report['boundary_rows'] / len(y):.2f}", model.n_iter_,
                    f"{accuracy(labels, truth[order], y[order]):.2%}",
                    f"{np.mean(labels == one.transduction_[order]):.2%}",
                    f"{report['seconds']['total']:.0f}",
                )  # fmt: skip


def _one_process(n_rows: int) -> tuple[float, np.ndarray, dict]:
    warm(CLGC)
    X, truth = mixture(n_rows)
    seconds, model = timed(partial(CLGC(n_jobs=2).fit, X, draw_labels(truth, 5)))
    return seconds, model.transduction_, model.report_["seconds"]


def time_and_memory(n_rows: int = 2_000_000) -> None:
    (alone, expected, stages), peak = in_own_process(_one_process, n_rows)
    print(f"One process, {n_rows:,} rows: {alone:.0f} s, {peak / 1e9:.2f} GB", stages)
    X, truth = mixture(n_rows)
    y = draw_labels(truth, 5)
    with on_disk(X) as lazy:
        for count, limit in [(2, "auto"), (4, peak // 2)]:
            with workers(count, memory_limit=limit) as client:
                started = set(client.nthreads())
                seconds, model = timed(partial(DaskCLGC().fit, lazy, y))
                same, peaks = (
                    np.mean(model.transduction_.compute() == expected),
                    client.run(peak_bytes),
                )
                print(
                    f"{count} workers with the limit {limit}, {model.report_['shards']} shards: "
                    f"{seconds:.0f} s ({seconds / alone:.2f}×), largest worker "
                    f"{max(peaks.values()) / 1e9:.2f} GB, {len(started - set(peaks))} restarted, "
                    f"{same:.2%} the same", model.report_,
                )  # fmt: skip


def _kill_during(client, task: str, after: int) -> None:
    """Kill a worker that is at such a task, once `after` of them have been seen."""
    pids, seen = client.run(os.getpid), set()
    while True:
        for worker, keys in client.processing().items():
            seen |= (running := {str(key) for key in keys if f"{task}-" in str(key)})
            if running and len(seen) > after:
                time.sleep(1.0 if task == "search" else 0.0)
                return os.kill(pids[worker], signal.SIGKILL)
        time.sleep(0.02)


def lost_worker() -> None:
    X, truth = CASES["mixture"]()
    y = draw_labels(truth, 5)
    with workers(2) as client, on_disk(X) as lazy:

        def scores() -> np.ndarray:
            return DaskCLGC(n_shards=4).fit(lazy, y).scores_.compute()

        seconds, expected = timed(scores)
        print(f"Undisturbed: {seconds:.0f} s")
        for task, after in [("search", 0), ("advance", 40)]:
            before = set(client.nthreads())
            threading.Thread(target=_kill_during, args=(client, task, after), daemon=True).start()
            seconds, got = timed(scores)
            print(
                f"{len(before - set(client.nthreads()))} killed during {task}: {seconds:.0f} s, "
                f"largest change {np.abs(got - expected).max()}"
            )


def _counters(client) -> np.ndarray:
    sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    tasks = client.run(lambda dask_worker: dask_worker.state.executed_count)
    return np.array([sum(tasks.values()), sum(sent.values())])


def traffic() -> None:
    """An iteration's cost is the difference between a long solve and a short one."""
    row("Rows", "shards", "copies", "boundary", "tasks an iteration", "MB an iteration", "seconds")
    with workers(2) as client:
        for n_rows, count in [(1_000_000, 2), (1_000_000, 16), (125_000, 16), (125_000, 64)]:
            X, truth = mixture(n_rows)
            y, costs = draw_labels(truth, 5), []
            with on_disk(X) as lazy:
                for iterations in (2, 12):
                    before = _counters(client)
                    model = DaskCLGC(n_shards=count, decision="argmax", max_iter=iterations)
                    report = model.fit(lazy, y).report_
                    costs.append([*(_counters(client) - before), report["seconds"]["solve"]])
            tasks, sent, seconds = np.diff(costs, axis=0)[0] / 10
            row(
                f"{n_rows:,}", count, f"{report['copies']:.2f}",
                f"{report['boundary_rows'] / n_rows:.2f}", f"{tasks:.0f}", f"{sent / 1e6:.1f}",
                f"{seconds:.2f}",
            )  # fmt: skip


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in (time_and_memory, same_graph, shards, lost_worker, traffic):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
            sys.stdout.flush()
