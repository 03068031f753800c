"""Rounds of tasks on Dask: one task a shard, with mail between rounds."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from uuid import uuid4

import dask
from dask.system import CPU_COUNT
from distributed import Client, Future, KilledWorker, get_client, wait

from ..runtime.threads import kernel_threads
from .steps import Step

Task = Callable[..., Step]
Routes = Sequence[Iterable[int]]  # for each sender, the receivers of its mail

# Seconds for which a cluster may be without workers, or without the memory to go on.
_PATIENCE = 60.0
_MEMORY_CURE = "Give the workers more memory, add workers, or raise n_shards."


def local_client(n_workers: int, **options: Any) -> Client:
    """A client with workers of its own. Every port is on loopback, the scheduler's web page too."""
    options = {"threads_per_worker": max(1, CPU_COUNT // n_workers)} | options
    return Client(n_workers=n_workers, host="127.0.0.1", dashboard_address="127.0.0.1:0", **options)


class Cluster:
    """The current client's workers. A shard stays on one of them for as long as that lives."""

    def __init__(self) -> None:
        try:
            self.client = get_client()
        except ValueError:
            raise ValueError(
                "DaskCLGC needs a Dask cluster. Make a distributed.Client first: Client() starts "
                "a local one, and Client(address) joins a scheduler. Or use CLGC on one machine."
            ) from None
        try:
            self.client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            raise ConnectionError("The Dask scheduler has no workers. Start some.") from None
        workers = self._states()
        self.workers = sorted(workers)
        self.threads = min(worker["nthreads"] for worker in workers.values())
        self.memory = min(worker["memory_limit"] or float("inf") for worker in workers.values())

    def start(self, task: Task, *columns: Sequence[Any], **constants: Any) -> "Round":
        """Spread tasks evenly, with consecutive ones together. See `Round.then`."""
        count = len(columns[0])
        places = [number * len(self.workers) // count for number in range(count)]
        return self.run(task, places, columns, constants)

    def adopt(self, task: Task, values: Sequence[Any]) -> "Round":
        """Run `task` on each of some delayed values, wherever Dask computes them."""
        futures = self.client.compute([dask.delayed(task, pure=False)(value) for value in values])
        self.wait(futures)
        holders = self.client.who_has(futures)
        slots = {worker: place for place, worker in enumerate(self.workers)}
        places = [slots.get(next(iter(holders[future.key]), ""), 0) for future in futures]
        return Round(self, futures, places)

    def run(
        self, task: Task, places: list[int], columns: Sequence[Any], constants: dict[str, Any]
    ) -> "Round":
        name, call = _unique(task), partial(_run, partial(task, **constants))
        futures = [
            self.client.submit(call, *map(_sealed, args), key=(name, number), **self.pin(place))
            for number, (place, *args) in enumerate(zip(places, *columns, strict=True))
        ]
        return Round(self, futures, places)

    def pin(self, place: int) -> dict[str, Any]:
        """Loosely, or the tasks of a lost worker would wait for it for ever."""
        return {"workers": [self.workers[place]], "allow_other_workers": True}

    def wait(self, futures: Sequence[Future]) -> None:
        """Until all have finished. The first failure is raised."""
        try:
            moving = time.monotonic()
            while not _finish_within(futures, _PATIENCE / 12):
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

    def then(self, task: Task, *columns: Any, **constants: Any) -> "Round":
        """Beside each step, run ``task(kept, *columns' entries, **constants)``.

        A column is a round, whose entries are what it kept; or `inboxes`; or a list.
        """
        return self.cluster.run(task, self.places, (self, *columns), constants)

    @property
    def notes(self) -> list[Any]:
        """Waits for the round."""
        return [note for note, _ in self._headers]

    @property
    def routes(self) -> Routes:
        """Waits for the round."""
        return [receivers for _, receivers in self._headers]

    def inboxes(self, count: int | None = None, routes: Routes | None = None) -> list["_Inbox"]:
        """The mail for each of `count` receivers. With known `routes`, it does not wait."""
        name, boxes = _unique(_parcel), [_Inbox() for _ in range(count or len(self))]
        for sender, receivers in enumerate(self.routes if routes is None else routes):
            # Cut out where the step is, so that only the parcel travels.
            parcels = self.cluster.client.map(
                _parcel, [self[sender]] * len(receivers := list(receivers)), receivers,
                key=[(name, sender, receiver) for receiver in receivers],
                **self.cluster.pin(self.places[sender]),
            ) if receivers else []  # fmt: skip
            for receiver, parcel in zip(receivers, parcels):
                boxes[receiver][sender] = parcel
        return boxes

    @cached_property
    def _headers(self) -> list[tuple[Any, list[int]]]:
        cluster, name = self.cluster, _unique(_header)
        futures = [
            cluster.client.submit(_header, step, key=(name, number), **cluster.pin(place))
            for number, (step, place) in enumerate(zip(self.futures, self.places))
        ]
        cluster.wait(futures)
        headers = cluster.client.gather(futures)
        for note, _ in headers:
            if isinstance(note, ValueError):
                raise note
        return headers


class _Inbox(dict[int, Future]):
    pass


def _sealed(argument: Any) -> Any:
    """Dask looks for futures in an inbox, and must not take a plain value for a task."""
    if isinstance(argument, _Inbox):
        return dict(argument)
    return argument if isinstance(argument, Future) else Step(argument)


def _run(task: Task, *args: Any) -> Step:
    # The worker's other threads have shards of their own.
    with kernel_threads(1):
        return task(
            *(arg.kept if isinstance(arg, Step) else dict(sorted(arg.items())) for arg in args)
        )


def _parcel(step: Step, receiver: int) -> Any:
    return step.mail[receiver]


def _header(step: Step) -> tuple[Any, list[int]]:
    return step.note, list(step.mail)


def _unique(task: Callable[..., Any]) -> str:
    return f"{task.__name__.strip('_')}-{uuid4().hex}"


def _finish_within(futures: Sequence[Future], seconds: float) -> bool:
    try:
        wait(futures, seconds)
    except TimeoutError:
        return False
    return True
