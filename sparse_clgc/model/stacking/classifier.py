"""Fit the stacker for classes, from sources that have been held out and run on a sample."""

from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import chain, combinations

import numpy as np

from ...core.runtime.arrays import Array
from .examples import Examples
from .losses import class_loss, guess_loss
from .priors import mean_confidence, with_confidence
from .probabilities import margin_unit, winners
from .rows import RowBlock
from .share_estimate import ShareEvidence
from .sources import LACKED_SOURCES, NEED_GRAPH
from .sources.kernel import KernelRidge
from .sources.raters import AGREEMENT_LABELS
from .stacker import ScoresBySource, Source, Stacker, Weights, name_of_lack, prior_shares

ABSENT = -30.0  # the offset of a class that has no label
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
    is_unseen: Array  # for each of the watched rows, whether no source has learnt from its label
    lacks_labels: bool  # whether there are fewer trusted labels than classes

    def with_sources(self, sources: dict[str, Source], left_out: ScoresBySource) -> "HeldOutTest":
        """Add or replace sources. A source's unit brings its mean margin to 1.

        `left_out` has all rows' scores by any source whose model has seen their guesses.
        """
        rows = self.examples.sample[: count_watched(self.examples.targets.shape[1])]
        watched = {name: source.model(rows) for name, source in sources.items()}
        watched |= {name: scores[rows.keys] for name, scores in left_out.items()}
        units = {name: margin_unit(scores) for name, scores in watched.items()}
        return replace(
            self,
            sources=self.sources | sources,
            watched=self.watched | {name: units[name] * x for name, x in watched.items()},
            units=self.units | units,
        )

    @cached_property
    def shares(self) -> dict[str, float]:
        """The sources' prior shares. One that is silent on most rows starts with less.

        A row's own guesses have none, since their scores are log-odds already.
        """
        others = {name: source for name, source in self.sources.items() if name != "guesses"}
        return {
            name: share * max(float(np.mean(winners(self.watched[name]) >= 0)), 1e-3)
            for name, share in prior_shares(others).items()
        }

    def with_guesses(self, prior: Weights, is_free: Array) -> Weights:
        """Add a row's own guesses to the other sources.

        If labels are lacking, those are first weighed by how well they predict the guesses.
        """
        unit = self.units["guesses"]
        rows = np.flatnonzero(self.is_unseen & self.watched["guesses"].any(axis=1))
        if prior.by_source and len(rows) and self.lacks_labels:
            loss = partial(
                guess_loss, self.watched["guesses"][rows] / unit, AGREEMENT_LABELS / len(rows)
            )
            prior = prior.fit(
                {x: self.watched[x][rows] for x in prior.by_source}, loss, _FREEDOM * is_free
            )
        return replace(prior, by_source=prior.by_source | {"guesses": 1 / unit})

    def fit(
        self, prior: Weights, feature_weight: float | str, is_free: Array, needs_graph: bool
    ) -> Weights:
        """Fit the weights. With `needs_graph`, a test counts as far as the graph reaches it."""
        weights = self.test_weights * (self.examples.rows.inputs["reliance"] if needs_graph else 1)
        tests = np.flatnonzero(weights)
        loss = partial(class_loss, self.examples.targets[tests], weights[tests])
        held_out = {x: self.units[x] * self.sources[x].held_out[tests] for x in prior.by_source}
        return prior.fit_as_asked(feature_weight, held_out, loss, _FREEDOM * is_free)

    def share_evidence(self, weights: Weights, counts: Array, factors: Array) -> ShareEvidence:
        """Score the tests and the unlabelled rows by these weights.

        Each class has `counts` labels, which count by its one of the `factors`.
        """
        tests = np.flatnonzero(self.test_weights)
        held_out = {x: self.units[x] * self.sources[x].held_out[tests] for x in weights.by_source}
        return ShareEvidence(
            weights.combine(held_out, len(tests)),
            self.examples.targets[tests],
            self.test_weights[tests],
            weights.combine(self.watched, len(self.is_unseen))[self.is_unseen],
            counts,
            counts * factors,
        )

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
    may_lack: list[str],
) -> tuple[Stacker, HeldOutTest]:
    """Fit the stacker, and return the final sources with it.

    `accuracy` is what to expect before any test. `offsets` are the classes' before any test, and
    move only where `is_free`. New rows `may_lack` these kinds of input.
    """

    @cache
    def prior(left_out: frozenset[str]) -> Weights:
        shares = {name: share for name, share in test.shares.items() if name not in left_out}
        if "graph" in left_out:
            shares = prior_shares({name: test.sources[name] for name in shares})
        weights = Weights(shares, 0 * offsets)
        if shares:
            weights = replace(with_confidence(weights, test.watched, accuracy), offsets=offsets)
        if "guesses" not in test.sources:
            return weights
        weights = test.with_guesses(weights, offsets > ABSENT)
        return replace(
            weights, by_source={x: w for x, w in weights.by_source.items() if x not in left_out}
        )

    def fit(test: HeldOutTest, left_out: frozenset[str]) -> Weights:
        start = prior(left_out)
        return (
            test.fit(start, feature_weight, is_free, "graph" not in left_out)
            if start.by_source
            else start
        )

    def fit_again(learnt: HeldOutTest, left_out: frozenset[str]) -> Weights:
        # The learnt metric has seen all labels, so no held-out label can test it fairly. The
        # `fair` weights were tested without it. They say how sure the stacker may be. With m
        # labels a class, one label is 1/m of its class, so the shares move that far back to them.
        fair = fit_fairly(left_out)
        if learnt is test or "kernel" in left_out:
            return fair
        n_examples, n_classes = test.examples.targets.shape
        weights = fit(learnt, left_out).towards(fair, min(n_classes / n_examples, 1.0))
        return with_confidence(weights, learnt.watched, mean_confidence(fair, test.watched))

    fit_fairly, nothing, no_graph = (
        cache(partial(fit, test)),
        frozenset[str](),
        frozenset(NEED_GRAPH),
    )
    learnt = test
    if kernel:
        first = _stack(test, fit_fairly(nothing), fit_fairly(no_graph))
        learnt = _with_learnt_metric(test, first, kernel)
    stacker = _stack(learnt, fit_again(learnt, nothing), fit_again(learnt, no_graph))
    lacking = {}
    for lacks in chain(*(combinations(may_lack, count + 1) for count in range(len(may_lack)))):
        left_out = frozenset(name for kind in lacks for name in LACKED_SOURCES[kind])
        lacking[name_of_lack(lacks)] = (
            fit_again(learnt, left_out),
            fit_again(learnt, left_out | no_graph),
        )
    return replace(stacker, lacking=lacking), learnt


def _stack(test: HeldOutTest, weights: Weights, fallback: Weights) -> Stacker:
    models = {name: source.model for name, source in test.sources.items()}
    return Stacker(models, test.units, weights, fallback, 0 * weights.offsets)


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
        test = test.with_sources({"kernel": source}, {})
        stacker = _stack(test, stacker.weights, stacker.fallback)
    return test


def _best_classes(stacker: Stacker, rows: RowBlock) -> Array:
    return stacker(rows).argmax(axis=1)
