"""Rounds of tasks on Dask: one task a shard, with messages between rounds."""

import itertools
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property, partial, wraps
from math import ceil
from typing import Any
from uuid import uuid4

import dask
import numpy as np
from dask.sizeof import sizeof
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, get_client, wait
from scipy import sparse

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.threads import kernel_threads
from .routing import Network, RoutePlan, Routes

Inbox = Mapping[int, Any]  # messages by their sender's number, in rising order


@dataclass(frozen=True)
class Step:
    """A task never changes its arguments: Dask may run it again, after it has lost a worker."""

    kept: Any = None  # stays on the worker, for later tasks
    messages: Mapping[int, Any] = field(default_factory=dict)  # messages for other tasks, by number
    note: Any = None  # goes to the client, so it is small


@sizeof.register(Step)
def _bytes(value: Any) -> int:
    """Tell Dask the size of a step.

    Dask decides what to move and what to spill by size, and cannot see into a record.
    """
    if is_dataclass(value) or sparse.issparse(value):
        value = vars(value)
    if isinstance(value, dict):
        value = list(value.values())
    is_short = isinstance(value, list | tuple) and len(value) < 10_000
    return sum(map(_bytes, value)) if is_short else sizeof(value)


def reporting_bad_input(task: Callable[..., Step]) -> Callable[..., Step]:
    """Raise the task's InputError on the client alone, without a trace in the worker's log."""

    @wraps(task)
    def run(*args: Any, **constants: Any) -> Step:
        try:
            return task(*args, **constants)
        except InputError as error:
            return Step(note=InputError(str(error)))

    return run


def running_bounds(lengths: Any) -> Array:
    """Return where each of some consecutive ranges starts, and where the last one ends."""
    return np.cumsum([0, *lengths])


def by_owner(positions: Array, bounds: Array) -> dict[int, Array]:
    """Return for each range of `bounds`, the places in `positions` that fall into it, if any do."""
    owners = np.searchsorted(bounds, positions, "right") - 1
    order = np.argsort(owners, kind="stable")
    numbers, starts = np.unique(owners[order], return_index=True)
    return dict(zip(numbers.tolist(), np.split(order, starts[1:])))


def stacked(inbox: Inbox) -> list[Any]:
    """Return messages that are tuples of arrays, joined place by place."""
    return [
        sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
        for parts in zip(*inbox.values())
    ]


ShardTask = Callable[..., Step]

# Seconds for which a cluster may be without workers, or without the memory to go on.
_PATIENCE = 60.0
# One message holds many tasks, so its size is no sign of a mistake.
_ANY_SIZE = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
_MEMORY_CURE = "Give the workers more memory, add workers, or use more shards."


def local_client(n_workers: int, **options: Any) -> Client:
    """Start a client with workers of its own.

    Every port is on loopback, the scheduler's web page too.
    """
    options = {"threads_per_worker": max(1, CPU_COUNT // n_workers)} | options
    return Client(n_workers=n_workers, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


class Cluster:
    """The current client's workers. A shard stays on one of them for as long as that lives."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise InputError(
                "DaskCLGC needs a Dask cluster. Make a distributed.Client first: Client() starts "
                "a local one, and Client(address) joins a scheduler. Or use CLGC on one machine."
            ) from None
        try:
            self.client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            raise ConnectionError(
                "The Dask scheduler has no running workers. Start some, with 1.5 GB or more each."
            ) from None
        workers = self._states()
        self.workers, self._token, self._turns = sorted(workers), uuid4().hex, itertools.count()
        self.threads = min(worker["nthreads"] for worker in workers.values())
        self.memory = min(worker["memory_limit"] or float("inf") for worker in workers.values())
        self.network = Network(len(self.workers))

    def expect(self, n_bytes: float) -> None:
        """Prepare for a fit of this size, which Dask may have to spill to disk.

        A batch is packed with all of its group's steps in memory, so a group must fit a worker.
        """
        n_workers = len(self.workers)
        self.network = Network(n_workers, max(1, ceil(n_bytes / n_workers / self.memory)))

    def spread(self, count: int) -> list[int]:
        """Choose places for some tasks: evenly, with consecutive ones together."""
        return [number * len(self.workers) // count for number in range(count)]

    def start(self, task: ShardTask, *columns: Sequence[Any], **constants: Any) -> "Round":
        """Run tasks at the places of `spread`. See `Round.then`."""
        return self.run(task, self.spread(len(columns[0])), columns, constants)

    def adopt(self, task: ShardTask, values: Sequence[Any]) -> "Round":
        """Run `task` on each of some delayed values, wherever Dask computes them."""
        futures = self.client.compute([dask.delayed(task, pure=False)(value) for value in values])
        self.wait(futures)
        holders = self.client.who_has(futures)
        slots = {worker: place for place, worker in enumerate(self.workers)}
        places = [slots.get(next(iter(holders[future.key]), ""), 0) for future in futures]
        return Round(self, futures, places)

    def run(
        self, task: ShardTask, places: list[int], columns: Sequence[Any], constants: dict[str, Any]
    ) -> "Round":
        rows = [tuple(map(_sealed, args)) for args in zip(*columns, strict=True)]
        call = partial(_run, partial(task, **constants))
        return Round(self, self.submit(task.__name__, call, places, rows), places)

    def submit(self, name: str, call: Any, places: list[int], rows: list[Any]) -> list[Future]:
        """Run ``call(*row)`` for each row, on the worker at its place."""
        # The scheduler's time grows with the messages and with the distinct first parts of keys.
        group, turn = f"{name.strip('_')}-{self._token}", next(self._turns)
        pins = {(group, turn, number): self.workers[place] for number, place in enumerate(places)}
        if not pins:
            return []
        # Other workers are allowed, or a lost worker's tasks would wait for ever.
        with dask.config.set(_ANY_SIZE), dask.annotate(workers=pins.get, allow_other_workers=True):
            return self.client.map(call, *zip(*rows), key=list(pins))

    def wait(self, futures: Sequence[Future]) -> None:
        """Wait until all have finished, and raise the first failure."""
        try:
            moving = time.monotonic()
            while not _finish_within(futures, _PATIENCE / 12):
                self.client.run_on_scheduler(_wake_stranded, token=self._token)
                moving = moving if self._is_stuck() else time.monotonic()
                if time.monotonic() - moving > _PATIENCE:
                    raise ChildProcessError(
                        f"The Dask workers are gone, or paused for lack of memory. {_MEMORY_CURE}"
                    )
            for future in futures:
                if future.status == "error":
                    future.result()
        except KilledWorker as error:
            raise ChildProcessError(
                f"Dask workers died again and again, most likely for lack of memory. {_MEMORY_CURE}"
            ) from error
        except CancelledError as error:
            raise ConnectionError("The Dask scheduler is gone, or cancelled the work.") from error
        self._replace_lost()

    def _states(self) -> dict[str, Any]:
        return self.client.scheduler_info(n_workers=-1)["workers"]

    def _is_stuck(self) -> bool:
        workers = self._states().values()
        if any(worker["metrics"].get("task_counts", {}).get("executing") for worker in workers):
            return False
        return not workers or any(worker["status"] == "paused" for worker in workers)

    def _replace_lost(self) -> None:
        live = self.client.nthreads()
        spare = sorted(set(live) - set(self.workers))
        self.workers = [old if old in live or not spare else spare.pop() for old in self.workers]


@dataclass(frozen=True)
class Round:
    """One `Step` for each shard, or for each block of the user's rows."""

    cluster: Cluster
    futures: list[Future]
    places: list[int]

    def __len__(self) -> int:
        return len(self.futures)

    def __getitem__(self, number: int) -> Future:
        return self.futures[number]

    def then(self, task: ShardTask, *columns: Any, **constants: Any) -> "Round":
        """Run ``task(kept, *columns' entries, **constants)`` beside each step.

        A column is a round, whose entries are what it kept; or `inboxes`; or a list.
        """
        return self.cluster.run(task, self.places, (self, *columns), constants)

    @property
    def notes(self) -> list[Any]:
        """The steps' notes. Reading them waits for the round."""
        return [note for note, _ in self._headers]

    @property
    def routes(self) -> Routes:
        """The receivers of each step's messages. Reading them waits for the round."""
        return [receivers for _, receivers in self._headers]

    def inboxes(self, places: list[int] | None = None) -> list["_Inbox"]:
        """Wait for the round, and deliver its messages.

        The receivers are at `places`, by default the round's own.
        """
        receivers = self.places if places is None else places
        return self.send(self.cluster.network.plan(self.routes, self.places, receivers))

    def send(self, plan: RoutePlan) -> list["_Inbox"]:
        """Deliver messages whose routes were known before, without waiting for the round."""
        held = self.futures
        for hop, batches in enumerate(plan.hops):
            # Packed where the sources are, so that only the batch travels.
            places = [batch.place for batch in batches]
            rows = [
                (Step(batch.receivers), {source: held[source] for source in batch.sources})
                for batch in batches
            ]
            held = self.cluster.submit("batch", _repack if hop else _pack, places, rows)
        return [
            _Inbox(receiver, [held[number] for number in numbers])
            for receiver, numbers in enumerate(plan.deliveries)
        ]

    @cached_property
    def _headers(self) -> list[tuple[Any, list[int]]]:
        cluster = self.cluster
        futures = cluster.submit("header", _header, self.places, list(zip(self.futures)))
        cluster.wait(futures)
        headers = cluster.client.gather(futures)
        for note, _ in headers:
            if isinstance(note, InputError):
                raise note
        return headers


@dataclass(frozen=True)
class _Inbox:
    """The batches that hold one receiver's messages."""

    receiver: int
    batches: list[Future]


def _sealed(argument: Any) -> Any:
    """Wrap an argument of a task.

    Dask looks for futures in an inbox, and must not take a plain value for a task.
    """
    if isinstance(argument, _Inbox):
        return [argument.receiver, argument.batches]
    return argument if isinstance(argument, Future) else Step(argument)


def _run(task: ShardTask, *args: Any) -> Step:
    # The worker's other threads have shards of their own.
    with kernel_threads(1):
        return task(*(arg.kept if isinstance(arg, Step) else _unpack(*arg) for arg in args))


def _pack(receivers: Step, senders: dict[int, Step]) -> Step:
    """Pack messages into a batch, which is a step with an `Inbox` for each receiver."""
    inboxes: dict[int, dict[int, Any]] = {receiver: {} for receiver in receivers.kept}
    for sender, step in senders.items():
        for receiver in step.messages.keys() & receivers.kept:
            inboxes[receiver][sender] = step.messages[receiver]
    return Step(messages=inboxes)


def _repack(receivers: Step, batches: dict[int, Step]) -> Step:
    return Step(messages={to: _unpack(to, batches.values()) for to in receivers.kept})


def _unpack(receiver: int, batches: Iterable[Step]) -> Inbox:
    messages = (item for batch in batches for item in batch.messages.get(receiver, {}).items())
    return dict(sorted(messages))


def _header(step: Step) -> tuple[Any, list[int]]:
    return step.note, list(step.messages)


def _wake_stranded(dask_scheduler: Any, token: str) -> None:
    """Wake this fit's tasks that wait for a lost worker.

    If no worker was running when a pinned task became ready, Dask waits for that very worker.

    Only keys that carry this fit's `token` are woken: the scheduler may have other clients.
    """
    stranded = [task.key for task in dask_scheduler.unrunnable if token in str(task.key)]
    dask_scheduler.transitions(dict.fromkeys(stranded, "processing"), "sparse-clgc-wake")


def _finish_within(futures: Sequence[Future], seconds: float) -> bool:
    try:
        wait(futures, seconds)
    except TimeoutError:
        return False
    return True
