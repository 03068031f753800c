"""The sources for classes side by side: held out on the examples, and on a sample of all rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..runtime.arrays import Array
from .confidence import as_probabilities, margin_unit, top_two, winners
from .examples import Examples
from .pool import Pool, Scorer, Source, class_loss, fit_pool, prior_shares
from .sources.kernel import KernelRidge

WATCHED_ROWS = 3000
# Before any label is held out, the pool is this part as sure as its sources agree.
_MODESTY = 0.9
_SETTLED = 0.25  # the part of their disputes that it gets right
_USUAL_AGREEMENT = 0.8  # where there is only one
_TOTALS = np.geomspace(1, 30, 12)


@dataclass(frozen=True)
class Trial:
    examples: Examples
    weights: Array  # of the examples as tests
    sources: dict[str, Source]
    sampled: dict[str, Array]  # their scores on the sample
    is_open: Array  # the sample's unlabelled rows
    agreement: float | None  # of raters, who say more of the accuracy than sources do

    def with_sources(self, sources: dict[str, Source]) -> "Trial":
        sampled = {name: source.model(self.examples.sample) for name, source in sources.items()}
        return replace(self, sources=self.sources | sources, sampled=self.sampled | sampled)

    def only(self, names: Sequence[str]) -> "Trial":
        return replace(self, sources={x: self.sources[x] for x in names if x in self.sources})

    @cached_property
    def units(self) -> dict[str, float]:
        return {x: margin_unit(self.sampled[x]) for x in self.sources}

    @property
    def models(self) -> dict[str, Scorer]:
        return {name: source.model for name, source in self.sources.items() if name != "graph"}

    @property
    def held_out(self) -> dict[str, Array]:
        return {name: source.held_out for name, source in self.sources.items()}

    @property
    def n_tests(self) -> float:
        return float(self.weights.sum())

    @property
    def watched(self) -> Array:
        """Some unlabelled rows of the sample. If those are too few, the tests stand in."""
        rows = np.flatnonzero(self.is_open)[:WATCHED_ROWS]
        if len(rows) >= 20:
            return rows
        return rows[:0] if self.n_tests else np.arange(len(self.is_open))

    @property
    def _agreement(self) -> float:
        """Between the solve and the other sources together."""
        shares = {x: source.prior for x, source in self.sources.items() if x != "graph"}
        if not shares:
            return _USUAL_AGREEMENT
        others = self.on_sample(
            Pool(shares, self.units, np.zeros(self.examples.targets.shape[1])), slice(WATCHED_ROWS)
        )
        return float(np.mean(winners(self.sampled["graph"][:WATCHED_ROWS]) == winners(others)))

    def fit(self, offsets: Array, asked: float | str, is_free: Any) -> Pool:
        shares = prior_shares(self.sources)
        scores = self.on_sample(Pool(shares, self.units, 0 * offsets), slice(1000))
        agreement = self.agreement or self._agreement
        agreement += _SETTLED * (1 - agreement)
        sure = _MODESTY * agreement + (1 - _MODESTY) / len(offsets)
        total = np.interp(
            sure, [top_two(as_probabilities(x * scores))[1].mean() for x in _TOTALS], _TOTALS
        )
        prior = Pool({name: total * share for name, share in shares.items()}, self.units, offsets)
        tests = np.flatnonzero(self.weights)
        loss = partial(class_loss, self.examples.targets[tests], self.weights[tests])
        return fit_pool(
            prior, {name: x[tests] for name, x in self.held_out.items()}, loss, asked, is_free
        )

    def on_sample(self, pool: Pool, rows: slice | Array = slice(None)) -> Array:
        scores = {name: self.sampled[name][rows] for name in pool.weights}
        return pool.combine(scores, len(self.is_open[rows]))

    def probabilities(self, pool: Pool) -> Array:
        """Of the `watched` rows."""
        if len(self.watched):
            return as_probabilities(self.on_sample(pool, self.watched))
        return as_probabilities(pool.combine(self.held_out, len(self.weights))[self.weights > 0])

    def accuracy(self, name: str) -> float | None:
        """A source's, on the held-out labels."""
        best = winners(self.held_out[name])
        right = (best >= 0) * self.examples.targets[np.arange(len(best)), best]
        return float(self.weights @ right / self.n_tests) if self.n_tests else None


def with_learnt_metric(plain: Trial, pool: Pool, kernel: KernelRidge) -> Trial:
    """With few labels, the first guesses are poor enough to repay a second round."""
    if len(plain.is_open) < 5 * len(pool.offsets):  # too few rows a class to show its spread
        return plain
    trial, before = plain, plain.sources["kernel"]
    for _ in range(2 if len(plain.weights) <= 500 else 1):
        guesses = trial.on_sample(replace(pool, units=trial.units)).argmax(axis=1)
        source = kernel.source(plain.examples, guesses)._replace(prior=before.prior)
        trial = plain.with_sources({"kernel": source})
    return trial
