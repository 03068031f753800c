"""From the solve to a plan: a pool of sources, learnt on a sample of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..labels import Labels, Prior
from ..runtime.arrays import Array, ratio, totals
from ..runtime.parameters import Settings
from ..solver.formulas import Scores
from .advice import Advice
from .conclusion import Plan
from .confidence import Calibration, certainty, winners
from .examples import Examples, Folds
from .learnt import Learnt
from .novelty import Novelty
from .pool import Pool, Source
from .rows import Part, Rows, draw_sample, fetch, join_parts
from .shares import MOST_SEEDS, choose_seeds, find_regions, label_factors, match_shares
from .smoothing import MOST_PULL
from .sources import BY_FEATURES, gather_sources
from .sources.kernel import KernelRidge
from .sources.propagation import (
    Argmax,
    Balanced,
    Evidence,
    Propagation,
    Scaled,
    log_influence,
    total_influence,
    without_own_fold,
)
from .trial import WATCHED_ROWS, Trial, with_learnt_metric

_SAMPLE_ROWS, _SAMPLE_CELLS = 12_000, 20_000_000  # class shares to within half a point
_TEST_CELLS = 1_000_000
_LEAST_DEGREE = 1e-7  # where an edge between equal rows weighs 1
# The solve's prior part of the weight is all, less this many times the part of the edges that its
# classes cut, within limits.
_CUT_COST, _LEAST_PRIOR, _MOST_PRIOR = 3.0, 0.2, 0.65
_CLEAN_CUT = 0.02  # far under this, the classes are apart in the graph, and it has nearly all
_ABSENT = -30.0  # the offset of a class that has no label


class _Census(NamedTuple):
    """Sums over the reached rows."""

    n_reached: int
    influence: Array  # U'1
    strength: float
    response: float  # v'1
    n_touched: Array  # for each class, the rows on which its labels have any influence


def _count(part: Part) -> _Census:
    influence = part.values if part.reached.all() else part.values[part.reached]
    strength = total_influence(influence)
    return _Census(
        len(influence),
        np.einsum("ij->j", influence),
        strength.sum(),
        part.response[part.reached].sum(),
        np.count_nonzero(np.abs(influence) > 1e-9 * strength[:, None], axis=0),
    )


@dataclass(frozen=True)
class Decision:
    settings: Settings
    labels: Labels  # of the solve, without those of weight zero
    prior: Prior
    folds: Folds
    scores: Callable[[Part], Scores]
    given_graph: bool  # the user's own, and not built from the features
    has_columns: bool  # the coordinates are X's own columns
    advice: Advice

    def learn(self, table: Rows) -> Plan:
        """It leaves the table as it is."""
        census = _Census(*totals(table.read(_count)))
        examples, unseen, spared, factors = self._draw_examples(table, census)
        sample, rule = examples.sample, self._rule(examples.sample, census, factors)
        strength = rule(sample).strength
        has_others = self.settings.decision == "auto" and self.settings.feature_weight != 0
        kernel = None
        if has_others and sample.coordinates.size:
            kernel = KernelRidge.choose(examples, self.labels.n_rows)
        graph = Propagation(rule, float(np.median(strength)), has_others)
        share = self._graph_prior(table, graph, sample, spared) if has_others else 1.0
        sources = {"graph": Source(graph, graph(unseen), share)}
        if has_others:
            sources |= gather_sources(examples, kernel, self.has_columns)
            sources |= self.advice.as_sources(examples)

        weights = self._test_weights(examples, spared, factors)
        is_open = ~np.isin(sample.keys, self.labels.rows)
        trial = Trial(examples, weights, {}, {}, is_open, self.advice.agreement)
        trial = trial.with_sources(sources)
        learnt, tested = self._pool(trial, kernel, factors)
        count = len(kernel.examples.targets) if kernel else WATCHED_ROWS
        novelty = Novelty.fit(
            examples.first(count), rule(unseen[:count]).strength, spared[:count], strength
        )
        # Rows that no label reaches are like the labelled rows that no other label reaches.
        is_alone = total_influence(unseen.values) < 1e-4 * total_influence(examples.rows.values)
        leaning = is_alone @ examples.targets + tested.mean(axis=0)
        default = self.prior.shares + 1e-9 * (leaning / leaning.sum() - 1 / len(leaning))

        pool, leaders = learnt.pool, self.labels.rows[self.folds.leaders[:WATCHED_ROWS]]
        report = {
            "decision": self._rule_name + ", with features" * bool(pool.feature_weight),
            "sources": {
                x: {"weight": w, "score": trial.accuracy(x)} for x, w in pool.shares.items()
            },
            "held_out": int(spared.sum()),
            "contact": _contact(table.edges(leaders), self.labels),
            "class_reach": census.n_touched.tolist(),
            "class_prior": self.prior.shares.tolist(),
        }
        return Plan(
            graph=graph,
            learnt=replace(learnt, novelty=novelty),
            least_degree=0.0 if self.given_graph else _LEAST_DEGREE,
            pull=min(pool.shares["graph"], MOST_PULL) * (self.settings.decision == "auto"),
            default=None if self._rule_name == "argmax" else default,
            watched=sample.keys[trial.watched],
            tested=tested,
            n_tests=trial.n_tests,
            report=report | learnt.describe(self.given_graph),
        )

    @property
    def _rule_name(self) -> str:
        if self.settings.decision != "auto":
            return self.settings.decision
        return "balanced" if self.prior.is_even else "scaled"

    def _draw_examples(self, table: Rows, census: _Census) -> tuple[Examples, Part, Array, Array]:
        """Also their rows as the other labels see them, which are tests, and `label_factors`."""
        labels, n_classes = self.labels, len(self.labels.classes)
        wanted = min(max(_SAMPLE_ROWS, 20 * n_classes), _SAMPLE_CELLS / n_classes)
        sample = draw_sample(table, wanted / census.n_reached)
        examples = self.folds.merge(
            table, labels.rows, labels.shares, labels.relative_weights, sample
        )
        unseen, spared = self._hold_out(table, examples)
        is_test = spared & ~np.isin(examples.rows.keys, self.advice.seeds)
        if self._rule_name != "balanced" or len(self.advice.seeds):
            return examples, unseen, is_test, np.ones(n_classes)
        regions, own = (find_regions(x.values, census.influence) for x in (sample, unseen))
        own = np.where(spared, winners(own), winners(examples.targets))
        factors = label_factors(winners(regions), own, examples.targets, labels.tally)
        # The other sources learn a class that lacks labels from rows of its region.
        regions[np.isin(sample.keys, labels.rows)] = 0.0
        seeds, codes = choose_seeds(regions, np.minimum((factors - 1) * labels.tally, MOST_SEEDS))
        is_test = np.append(np.zeros(len(seeds), bool), is_test)
        return (
            examples.after(sample[seeds], codes),
            join_parts([sample[seeds], unseen]),
            is_test,
            factors,
        )

    def _hold_out(self, table: Rows, examples: Examples) -> tuple[Part, Array]:
        rows, method = examples.rows, self.settings.method
        if not rows.by_fold.size:
            return rows, np.zeros(len(rows), bool)
        if method.pinned:  # such a row holds its label alone, so its neighbours stand in for it
            keys, walk = _steps(table.edges(rows.keys))
            near = fetch(table, keys, "values", "by_fold", "response")
            rows = replace(
                rows,
                values=walk @ near.values,
                by_fold=walk @ near.by_fold,
                response=walk @ near.response,
            )
        return without_own_fold(rows, self.labels, self.folds, examples.targets)

    def _rule(self, sample: Part, census: _Census, factors: Array) -> Callable[[Part], Evidence]:
        if self._rule_name == "argmax":
            return Argmax(self.scores, census.strength / census.n_reached)
        if self._rule_name == "scaled":
            return Scaled(self._share_offsets(log_influence(sample.values), sample.keys))
        return Balanced(factors, census.influence / (census.response or 1.0))

    def _share_offsets(self, logs: Array, keys: Array) -> Array:
        labels = self.labels
        here, among_labels = labels.find(keys)
        # A labelled row counts for its own class under any offsets.
        logs[here, labels.codes[among_labels]] = 100.0
        return match_shares(logs, self.prior.shares)

    def _test_weights(self, examples: Examples, spared: Array, factors: Array) -> Array:
        """A class's tests together count as much as its rows do, where those are known."""
        if self.prior.is_known and not self.prior.is_even:
            factors = self.prior.shares / np.maximum(self.labels.tally, 1)
        plain = spared * examples.weights.clip(max=1)
        plain[_TEST_CELLS // len(factors) :] = 0.0
        weights = plain * (examples.targets @ factors)
        return weights * plain.sum() / (weights.sum() or 1.0)

    def _graph_prior(self, table: Rows, graph: Propagation, sample: Part, spared: Array) -> float:
        if sample.two_hops.size or "guesses" in self.advice.models:
            return _LEAST_PRIOR
        if self.given_graph:
            return 0.5 if spared.any() else _MOST_PRIOR
        n_classes = len(self.labels.classes)
        starts = sample[: min(WATCHED_ROWS, _SAMPLE_CELLS // (40 * n_classes))]
        keys, walk = _steps(table.edges(starts.keys))
        ends = fetch(table, keys, "values", "response", "noise", "reached")
        own, other, steps = winners(graph(starts)), winners(graph(ends)), walk.tocoo()
        cut = steps.data @ (own[steps.row] != other[steps.col]) / len(starts) / (1 - 1 / n_classes)
        usual = np.clip(1 - _CUT_COST * cut, _LEAST_PRIOR, _MOST_PRIOR)
        return float(max(usual, 0.98 / (1 + cut / _CLEAN_CUT)))

    def _pool(
        self, plain: Trial, kernel: KernelRidge | None, factors: Array
    ) -> tuple[Learnt, Array]:
        """And the watched rows' probabilities, by sources that no held-out label has shaped."""
        offsets = np.where(
            self.labels.counts > 0, np.log(factors), _ABSENT * (self._rule_name == "balanced")
        )
        is_free = self._rule_name == "balanced" and plain.weights @ plain.examples.targets > 0

        def fit(trial: Trial) -> Pool:
            pool = trial.fit(offsets, self.settings.feature_weight, is_free)
            if self._rule_name != "scaled" or not pool.feature_weight:
                return pool
            more = self._share_offsets(trial.on_sample(pool), trial.examples.sample.keys)
            return replace(pool, offsets=pool.offsets + more)

        pool = fit(plain)
        tested = plain.probabilities(pool)
        if kernel is None:
            return Learnt(plain.models, pool, None), tested
        final = with_learnt_metric(plain, pool, kernel)
        alone, plain_alone = final.only(BY_FEATURES), plain.only(BY_FEATURES)
        by_features = fit(alone)
        both = (
            certainty(alone.probabilities(by_features)),
            plain_alone.probabilities(fit(plain_alone)),
        )
        return Learnt(
            final.models, fit(final), by_features, Calibration.by_rank(*both, plain.n_tests)
        ), tested


def _steps(edges: sparse.csr_array) -> tuple[Array, sparse.csr_array]:
    """The keys at the ends of some rows' edges, and the chance of a random walk's step to each."""
    keys, columns = np.unique_inverse(edges.indices)
    walk = sparse.csr_array((edges.data, columns, edges.indptr), (edges.shape[0], len(keys)))
    return keys, sparse.csr_array(walk * ratio(np.ones(1), walk.sum(axis=1))[:, None])


def _contact(edges: sparse.csr_array, labels: Labels) -> float:
    """How often a labelled row's neighbour is unlabelled, against labels drawn at random."""
    keys, walk = _steps(edges)
    unlabelled = 1 - (walk @ np.isin(keys, labels.rows)).mean()
    margin = 5 / edges.shape[0]  # a few neighbours more or less say nothing
    return min(1.0, float(unlabelled + margin) / (1 - len(labels.rows) / labels.n_rows + margin))
