"""Plan the way that messages take between two rounds.

Dask moves a task's result whole, so whatever travels on its own costs a task. Messages therefore
travel in *batches*, each from one *worker group* to another. A worker group is some tasks on one
worker. Among many groups that would still be a task for each pair, so batches are relayed as in a
butterfly network: each hop puts right one digit of the group's number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

Routes = Sequence[Iterable[int]]  # for each sender, the receivers of its messages

# The most batches that leave a worker group in one hop. Fewer would save few tasks, and add hops.
_MAX_RADIX = 8


@dataclass(frozen=True)
class Batch:
    """All the messages that its `sources` hold for its `receivers`."""

    place: int  # of the worker that packs it
    sources: set[int] = field(default_factory=set)  # senders, or batches of the hop before
    receivers: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class RoutePlan:
    """The batches of each hop, and where the last ones are delivered."""

    hops: list[list[Batch]]
    deliveries: list[list[int]]  # for each receiver, its batches of the last hop

    @property
    def n_tasks(self) -> int:
        return sum(map(len, self.hops))


@dataclass(frozen=True)
class Network:
    """The workers of a cluster, each with one or more worker groups."""

    n_workers: int
    groups_a_worker: int = 1

    def plan(self, routes: Routes, senders: Sequence[int], receivers: Sequence[int]) -> RoutePlan:
        """Plan the batches between senders and receivers at these places.

        It relays only to save tasks.
        """
        n_groups = self.n_workers * self.groups_a_worker
        n_hops = next(n for n in count(1) if _MAX_RADIX**n >= n_groups)
        radix = next(n for n in count(1) if n**n_hops >= n_groups)
        ends = routes, self._groups(senders), self._groups(receivers)
        direct = self._relayed(*ends, [n_groups])
        relayed = self._relayed(*ends, [radix ** (hop + 1) for hop in range(n_hops)])
        return relayed if relayed.n_tasks < direct.n_tasks else direct

    def _groups(self, places: Sequence[int]) -> list[int]:
        """Deal each worker's tasks evenly to its groups, with consecutive ones together."""
        totals, seen, groups = Counter(places), Counter[int](), []
        for place in places:
            within = seen[place] * self.groups_a_worker // totals[place]
            groups.append(place * self.groups_a_worker + within)
            seen[place] += 1
        return groups

    def _relayed(
        self, routes: Routes, origins: list[int], destinations: list[int], moduli: list[int]
    ) -> RoutePlan:
        """Plan hops after which a message's group equals its destination modulo each modulus."""
        held, hops = list(zip(origins, routes, strict=True)), []
        for modulus in moduli:
            batches: dict[tuple[int, int], Batch] = {}
            for source, (here, receivers) in enumerate(held):
                # A stop on the way can have a number beyond the last worker group's.
                place = here // self.groups_a_worker % self.n_workers
                for receiver in receivers:
                    there = here - here % modulus + destinations[receiver] % modulus
                    if (here, there) not in batches:
                        batches[here, there] = Batch(place)
                    batches[here, there].sources.add(source)
                    batches[here, there].receivers.add(receiver)
            hops.append(list(batches.values()))
            held = [(there, batch.receivers) for (_, there), batch in batches.items()]
        deliveries = defaultdict(list)
        for number, batch in enumerate(hops[-1]):
            for receiver in batch.receivers:
                deliveries[receiver].append(number)
        return RoutePlan(hops, [deliveries[receiver] for receiver in range(len(destinations))])
