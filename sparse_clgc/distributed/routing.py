"""The way that messages take between two rounds.

Dask moves a task's result whole, so whatever travels on its own costs a task. Parcels therefore
travel in *bundles*, one from a *depot* to another, where a depot is some tasks on one worker. Among
many depots that would still be a task for each pair. So bundles are relayed as in a butterfly
network: each hop puts right one digit of the depot's number.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count

Routes = Sequence[Iterable[int]]  # for each sender, the receivers of its messages

# The most bundles that leave a depot in one hop. Fewer would save few tasks, and add hops.
_MAX_RADIX = 8


@dataclass(frozen=True)
class Bundle:
    """All the messages that its `sources` hold for its `receivers`."""

    place: int  # of the worker that packs it
    sources: set[int] = field(default_factory=set)  # senders, or bundles of the hop before
    receivers: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class RoutePlan:
    hops: list[list[Bundle]]
    deliveries: list[list[int]]  # for each receiver, its bundles of the last hop

    @property
    def n_tasks(self) -> int:
        return sum(map(len, self.hops))


@dataclass(frozen=True)
class Network:
    n_workers: int
    depots_a_worker: int = 1

    def plan(self, routes: Routes, senders: Sequence[int], receivers: Sequence[int]) -> RoutePlan:
        """For senders and receivers at these places. It relays only if that saves tasks."""
        n_depots = self.n_workers * self.depots_a_worker
        n_hops = next(n for n in count(1) if _MAX_RADIX**n >= n_depots)
        radix = next(n for n in count(1) if n**n_hops >= n_depots)
        ends = routes, self._depots(senders), self._depots(receivers)
        direct = self._relayed(*ends, [n_depots])
        relayed = self._relayed(*ends, [radix ** (hop + 1) for hop in range(n_hops)])
        return relayed if relayed.n_tasks < direct.n_tasks else direct

    def _depots(self, places: Sequence[int]) -> list[int]:
        """Each worker's tasks, dealt evenly to its depots, with consecutive ones together."""
        totals, seen, depots = Counter(places), Counter[int](), []
        for place in places:
            within = seen[place] * self.depots_a_worker // totals[place]
            depots.append(place * self.depots_a_worker + within)
            seen[place] += 1
        return depots

    def _relayed(
        self, routes: Routes, origins: list[int], destinations: list[int], moduli: list[int]
    ) -> RoutePlan:
        """After each hop, a parcel's depot equals its destination modulo that hop's modulus."""
        held, hops = list(zip(origins, routes, strict=True)), []
        for modulus in moduli:
            bundles: dict[tuple[int, int], Bundle] = {}
            for source, (here, receivers) in enumerate(held):
                # A stop on the way can have a number beyond the last depot's.
                place = here // self.depots_a_worker % self.n_workers
                for receiver in receivers:
                    there = here - here % modulus + destinations[receiver] % modulus
                    if (here, there) not in bundles:
                        bundles[here, there] = Bundle(place)
                    bundles[here, there].sources.add(source)
                    bundles[here, there].receivers.add(receiver)
            hops.append(list(bundles.values()))
            held = [(there, bundle.receivers) for (_, there), bundle in bundles.items()]
        deliveries = defaultdict(list)
        for number, bundle in enumerate(hops[-1]):
            for receiver in bundle.receivers:
                deliveries[receiver].append(number)
        return RoutePlan(hops, [deliveries[receiver] for receiver in range(len(destinations))])
