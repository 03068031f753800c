"""DaskCLGC on local worker processes, beside one process. Name some parts to run only those.

Numbers after a part's name are its arguments.
"""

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
from unittest.mock import patch

import dask
import dask.array as da
import numpy as np
from data import fashion
from distributed import SchedulerPlugin
from measure import row, timed

from sparse_clgc import CLGC, build_graph
from sparse_clgc.cli.scaling import (
    accuracy,
    draw_labels,
    in_own_process,
    mixture,
    moons,
    peak_bytes,
)
from sparse_clgc.distributed import DaskCLGC
from sparse_clgc.distributed.rounds import Cluster, Step, local_client
from sparse_clgc.distributed.routing import Network
from sparse_clgc.distributed.sharded_cg import _Run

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


def lost_worker(n_rows: int = 500_000, n_shards: int = 4) -> None:
    X, truth = mixture(n_rows)
    y = draw_labels(truth, 5)
    with workers(2) as client, on_disk(X) as lazy:

        def scores() -> np.ndarray:
            return DaskCLGC(n_shards=n_shards).fit(lazy, y).scores_.compute()

        seconds, expected = timed(scores)
        print(f"Undisturbed: {seconds:.0f} s")
        for task, after in [("search", 0), ("advance", 10 * n_shards)]:
            before = set(client.nthreads())
            threading.Thread(target=_kill_during, args=(client, task, after), daemon=True).start()
            seconds, got = timed(scores)
            print(
                f"{len(before - set(client.nthreads()))} killed during {task}: {seconds:.0f} s, "
                f"largest change {np.abs(got - expected).max()}"
            )


class Meter(SchedulerPlugin):
    """Counts the tasks that the scheduler sees finish."""

    name = "meter"
    finished = 0

    def transition(self, key, start, finish, *_, **__) -> None:
        self.finished += (start, finish) == ("processing", "memory")


def _counters(client) -> np.ndarray:
    """Tasks, bytes between workers, seconds, and CPU seconds of the client and its scheduler."""
    tasks = client.cluster.scheduler.plugins["meter"].finished
    sent = client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total)
    return np.array([tasks, sum(sent.values()), time.perf_counter(), time.process_time()])


def _iteration_costs(client, X: da.Array, y: np.ndarray, n_shards: int) -> tuple[np.ndarray, dict]:
    """The `_counters` of each of a fit's CG iterations, and its report."""
    costs, steps = [], _Run.steps

    def metered(run) -> Iterator:
        before = _counters(client)
        for norms in steps(run):
            costs.append(_counters(client) - before)
            before = _counters(client)
            yield norms

    with patch.object(_Run, "steps", metered):
        report = DaskCLGC(n_shards=n_shards, decision="argmax", max_iter=5).fit(X, y).report_
    return np.array(costs), report


def traffic(*sizes: int) -> None:
    """The median iteration. `sizes` are rows and shards in turn, as in `traffic 125000 64`."""
    sizes = sizes or (1_000_000, 2, 125_000, 16, 125_000, 64)
    row("Rows", "shards", "boundary", "tasks an iteration", "MB an iteration", "seconds")
    with workers(2) as client:
        client.register_plugin(Meter())
        for n_rows, count in zip(sizes[::2], sizes[1::2], strict=True):
            X, truth = mixture(n_rows)
            with on_disk(X) as lazy:
                costs, report = _iteration_costs(client, lazy, draw_labels(truth, 5), count)
            tasks, sent, seconds, _ = np.median(costs, axis=0)
            row(
                f"{n_rows:,}", count, f"{report['boundary_rows'] / n_rows:.2f}", f"{tasks:.0f}",
                f"{sent / 1e6:.1f}", f"{seconds:.2f}",
            )  # fmt: skip


def _write(receivers: list[int]) -> Step:
    return Step(receivers, dict.fromkeys(receivers))


def _read(receivers: list[int], inbox: dict) -> Step:
    return Step(receivers, note=len(inbox))


def scheduler(*sizes: int) -> None:
    """An iteration's tasks, with empty messages and no arithmetic, for one shard a worker.

    The two workers stand in for all, and borders are drawn at random. `sizes` are shards and
    borders a shard in turn.
    """
    sizes = sizes or (64, 30, 1000, 200)
    row("Shards", "borders a shard", "hops", "tasks an iteration", "CPU seconds", "ms a task")
    with local_client(2, threads_per_worker=1) as client:
        client.register_plugin(Meter())
        for count, borders in zip(sizes[::2], sizes[1::2], strict=True):
            cluster, rng = Cluster(), np.random.default_rng(0)
            cluster.workers = [cluster.workers[place] for place in cluster.spread(count)]
            routes = [rng.choice(count, borders, replace=False).tolist() for _ in range(count)]
            shards = cluster.start(_write, routes)
            cluster.wait(shards.futures)
            plan = Network(count).plan(routes, shards.places, shards.places)
            before = _counters(client)
            sent = shards.then(_write)
            assert sum(sent.then(_read, sent.send(plan)).notes) == count * borders
            tasks, _, _, busy = _counters(client) - before
            each = f"{1000 * busy / tasks:.2f}"
            row(f"{count:,}", borders, len(plan.hops), f"{tasks:,.0f}", f"{busy:.1f}", each)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    numbers = [int(word) for word in sys.argv[1:] if word.isdigit()]
    for part in (time_and_memory, same_graph, shards, lost_worker, traffic, scheduler):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part(*numbers)
            sys.stdout.flush()
