"""Fit the stacker for classes, from sources that have been held out and run on a sample."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from ...core.runtime.arrays import Array
from .examples import Examples
from .losses import class_loss
from .priors import mean_confidence, with_confidence
from .probabilities import margin_unit, winners
from .rows import RowBlock
from .sources import NEED_GRAPH
from .sources.kernel import KernelRidge
from .stacker import Source, Stacker, Weights, prior_shares

N_WATCHED = 2000  # sampled rows, which are enough to measure a mean
_WATCHED_CELLS = 400_000
# The variance of an offset's prior. It is small, since labels are often not drawn at random.
_FREEDOM = 0.25
# With up to this many examples, the metric is learnt in several rounds: the most for one a class.
_FEW_EXAMPLES, _MOST_ROUNDS = 500, 8


def count_watched(n_classes: int) -> int:
    """Return the number of sampled rows on which to measure a mean over all classes."""
    return min(N_WATCHED, max(_WATCHED_CELLS // n_classes, 100))


@dataclass(frozen=True)
class HeldOutTest:
    """The sources side by side, and the examples on which their weights are chosen."""

    examples: Examples
    test_weights: Array  # of the examples, and 0 for those that could not be held out
    sources: dict[str, Source]
    watched: dict[str, Array]  # each source's scores for the first rows of the sample, in its unit
    units: dict[str, float]

    def with_sources(self, sources: dict[str, Source]) -> "HeldOutTest":
        """Add or replace sources. A source's unit brings its mean margin to 1."""
        rows = self.examples.sample[: count_watched(self.examples.targets.shape[1])]
        watched = {name: source.model(rows) for name, source in sources.items()}
        units = {name: margin_unit(scores) for name, scores in watched.items()}
        return replace(
            self,
            sources=self.sources | sources,
            watched=self.watched | {name: units[name] * x for name, x in watched.items()},
            units=self.units | units,
        )

    @cached_property
    def shares(self) -> dict[str, float]:
        """The sources' prior shares. One that is silent on most rows starts with less."""
        return {
            name: share * max(float(np.mean(winners(self.watched[name]) >= 0)), 1e-3)
            for name, share in prior_shares(self.sources).items()
        }

    def fit(
        self, prior: Weights, feature_weight: float | str, is_free: Array, needs_graph: bool
    ) -> Weights:
        """Fit the weights. With `needs_graph`, a test counts as far as the graph reaches it."""
        weights = self.test_weights * (self.examples.rows.inputs["reliance"] if needs_graph else 1)
        tests = np.flatnonzero(weights)
        loss = partial(class_loss, self.examples.targets[tests], weights[tests])
        held_out = {x: self.units[x] * self.sources[x].held_out[tests] for x in prior.by_source}
        return prior.fit_as_asked(feature_weight, held_out, loss, _FREEDOM * is_free)

    def accuracy(self, name: str) -> float | None:
        """Return a source's accuracy on the held-out labels, if there are any."""
        best, total = winners(self.sources[name].held_out), self.test_weights.sum()
        right = (best >= 0) * self.examples.targets[np.arange(len(best)), best]
        return float(self.test_weights @ right / total) if total else None


def fit_classifier(
    test: HeldOutTest,
    kernel: KernelRidge | None,
    accuracy: float,
    offsets: Array,
    is_free: Array,
    feature_weight: float | str,
) -> tuple[Stacker, HeldOutTest]:
    """Fit the stacker, and return the final sources with it.

    `accuracy` is what to expect before any test. `offsets` are the classes' before any test, and
    move only where `is_free`.
    """
    shares = test.shares
    alone = {name: source for name, source in test.sources.items() if name not in NEED_GRAPH}
    fallback_shares = prior_shares(alone)

    def fit(test: HeldOutTest, shares: dict[str, float]) -> Weights:
        if not shares:
            return Weights({}, 0 * offsets)
        prior = with_confidence(Weights(shares, 0 * offsets), test.watched, accuracy)
        return test.fit(replace(prior, offsets=offsets), feature_weight, is_free, "graph" in shares)

    def fit_again(learnt: HeldOutTest, fair: Weights, shares: dict[str, float]) -> Weights:
        # The learnt metric has seen all labels, so no held-out label can test it fairly. The
        # `fair` weights were tested without it. They say how sure the stacker may be. With m
        # labels a class, one label is 1/m of its class, so the shares move that far back to them.
        n_examples, n_classes = test.examples.targets.shape
        weights = fit(learnt, shares).towards(fair, min(n_classes / n_examples, 1.0))
        return with_confidence(weights, learnt.watched, mean_confidence(fair, test.watched))

    weights, fallback = fit(test, shares), fit(test, fallback_shares)
    if not kernel:
        return _stack(test, weights, fallback), test
    learnt = _with_learnt_metric(test, _stack(test, weights, fallback), kernel)
    weights = fit_again(learnt, weights, shares)
    fallback = fit_again(learnt, fallback, fallback_shares)
    return _stack(learnt, weights, fallback), learnt


def _stack(test: HeldOutTest, weights: Weights, fallback: Weights) -> Stacker:
    models = {name: source.model for name, source in test.sources.items()}
    return Stacker(models, test.units, weights, fallback)


def _with_learnt_metric(test: HeldOutTest, stacker: Stacker, kernel: KernelRidge) -> HeldOutTest:
    """Fit the kernel again, in a metric that parts the classes that the stacker gives the sample.

    The fewer the labels, the poorer those classes are, and the more rounds this repays, as in EM.
    """
    sample, (n_examples, n_classes) = test.examples.sample, test.examples.targets.shape
    if len(sample) < 5 * n_classes:  # too few rows a class to show its spread
        return test
    prior = test.sources["kernel"].prior
    n_rounds = max(2, _MOST_ROUNDS * n_classes // n_examples) if n_examples <= _FEW_EXAMPLES else 1
    for _ in range(min(n_rounds, _MOST_ROUNDS)):
        assigned = np.concatenate(sample.map(partial(_best_classes, stacker)))
        source = kernel.source(test.examples, assigned)._replace(prior=prior)
        test = test.with_sources({"kernel": source})
        stacker = _stack(test, stacker.weights, stacker.fallback)
    return test


def _best_classes(stacker: Stacker, rows: RowBlock) -> Array:
    return stacker(rows).argmax(axis=1)
