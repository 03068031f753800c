"""Learn the stacker for classes from a solve, on a sample of the rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...core.equations import SplitScores
from ...core.runtime.arrays import Array, totals
from ...inputs.labels import Labels, Prior
from ...inputs.parameters import Settings
from .answers import GraphSource, Labeller, class_scores
from .classifier import ABSENT, N_WATCHED, HeldOutTest, count_watched, fit_classifier
from .examples import Examples, Folds, usual_rows
from .novelty import Novelty, count_anchors
from .priors import (
    LEAST_GRAPH_SHARE,
    expected_accuracy,
    graph_share,
    mean_confidence,
    measure_cut,
    separation,
    with_confidence,
)
from .probabilities import as_probabilities, winners
from .rows import RowBlock, SolvedBlock
from .shares import choose_pseudo_labels, count_missing_labels, find_regions, match_shares
from .sources import PRIORS, gather_sources
from .sources.kernel import KernelRidge, add_up_by_class
from .sources.propagation import (
    Argmax,
    Balanced,
    GraphRule,
    Scaled,
    log_influence,
    total_influence,
    without_own_fold,
)
from .sources.raters import Raters
from .stacker import Scorer, Source, Stacker, StoredScores
from .store import RowStore, draw_sample, fetch, walk_from, without_inputs

# These rows give the classes' shares to within half a point. Cells bound memory and time.
_SAMPLE_ROWS, _SAMPLE_CELLS, _TEST_CELLS = 12_000, 6_000_000, 500_000
_ROWS_A_CLASS = 20  # of the sample, to show its mean
_MOST_TESTS = 6000  # more would not move the weights
_MIXED = 0.5  # labels that were drawn at random have a mixing near 1, and one batch under 0.2
_LOW_DENSITY = 1 / 3  # of the tested density. Under that, a row may be of an unlabelled class


@dataclass(frozen=True)
class WeakSources:
    """The sources that come from guesses and prototypes, and need no trusted label."""

    models: Mapping[str, Scorer] = field(default_factory=dict)
    trust: Mapping[str, Array] = field(default_factory=dict)  # for each source and class, 0 to 1
    scores: Array | None = None  # the "weak_scores" of all rows
    pseudo_labelled: Array = field(default_factory=lambda: np.empty(0, int))  # rows' keys
    raters: Raters | None = None  # which turn a row's own guesses into log-odds
    vouched: float = 1.0  # the greatest mean confidence that the raters' agreement bears out
    # All rows' scores by a model that has learnt from their guesses, as if it had not.
    held_out: Mapping[str, Array] = field(default_factory=dict)


class _Sums(NamedTuple):
    """Sums over the reached rows."""

    n_reached: int
    influence: Array  # U'1
    magnitude: float  # the same for all classes together, without signs
    response: float  # v'1
    n_touched: Array  # for each class, the rows on which its labels have any influence


def _add_up(rows: SolvedBlock) -> _Sums:
    influence = rows.influence if rows.reached.all() else rows.influence[rows.reached]
    total = total_influence(influence)
    return _Sums(
        len(influence),
        np.einsum("ij->j", influence),
        total.sum(),
        rows.response[rows.reached].sum(),
        np.count_nonzero(np.abs(influence) > 1e-9 * total[:, None], axis=0),
    )


def _add_up_by_top_class(rows: SolvedBlock) -> tuple[Array, Array]:
    codes = rows.influence.argmax(axis=1)[rows.reached]
    return add_up_by_class(rows.coordinates[rows.reached], codes, rows.influence.shape[1])


def _at_most(stacker: Stacker, test: HeldOutTest, confidence: float) -> Stacker:
    """Damp the stacker, if the watched rows have more than this mean confidence."""
    if mean_confidence(stacker.weights, test.watched) <= confidence:
        return stacker
    return stacker.damped(
        with_confidence(stacker.weights, test.watched, confidence).total / stacker.weights.total
    )


def _log_odds(stacker: Stacker, rows: RowBlock) -> Array:
    return np.concatenate(
        [np.empty((0, len(stacker.shift))), *rows.map(partial(class_scores, stacker))]
    )


@dataclass(frozen=True)
class Training:
    """All that the stacker is learnt from, beside the solved rows themselves."""

    settings: Settings
    labels: Labels  # those of the solve
    prior: Prior
    folds: Folds
    scores: Callable[[SolvedBlock], SplitScores] | None  # gives the method's own F, for "argmax"
    given_graph: bool  # the user's own, and not built from the features
    has_columns: bool  # the coordinates are X's own columns
    weak: WeakSources

    def learn(self, store: RowStore) -> tuple[Labeller, dict[str, Any]]:
        """Fit the stacker and the novelty, and report on them. Does not change the store."""
        sums = _Sums(*totals(store.read(_add_up)))
        sample = self._draw_sample(store, sums.n_reached)
        examples, is_test = self._hold_out(store, usual_rows(sample, self.given_graph))
        mixing, factors = self._label_mixing(store), np.ones(len(self.labels.classes))
        # Where the labelled rows lie apart from the others, as one batch does from the next, a
        # lack of labels in a region says nothing of its class.
        is_mixed = mixing > _MIXED
        if self._rule_name == "balanced" and is_mixed and not len(self.weak.pseudo_labelled):
            examples, is_test, factors = self._with_missing_labels(examples, is_test, sample, sums)
        rule = self._choose_rule(sample, sums, factors)
        n_starts = count_watched(len(factors))
        cut = measure_cut(store, examples.sample[:n_starts], lambda rows: rule(rows)[0])
        # A row with few labels near it still relies on the graph in three cases.
        # Pseudo-labels lie all over their classes.
        # A node's averaged attributes do not weaken far from the labels. And without features,
        # there is nothing else to lean on.
        has_pseudo_labels = bool(len(self.weak.pseudo_labelled))
        uses_features = self._has_other_sources and sample.has("coordinates")
        is_reached_well = has_pseudo_labels or sample.has("two_hops") or not uses_features
        least_reliance = 1.0 if is_reached_well else is_mixed * separation(cut)
        stands_for = is_test * (examples.targets @ factors)
        graph = GraphSource.fit(
            rule, examples, stands_for, least_reliance, self._is_network(sample)
        )
        rows, usual = map(graph.replace_influence, (examples.rows, examples.sample))
        examples = replace(examples, rows=rows, sample=usual)
        scored = graph.replace_influence(sample) if self._meets_given_shares else usual
        del sample

        sources, kernel = self._gather_sources(examples, is_test, cut)
        if kernel and len(usual) < min(sums.n_reached, _ROWS_A_CLASS * len(factors)):
            sizes, points = totals(store.select(_add_up_by_top_class))
            kernel = replace(kernel, graph_means=points / np.maximum(sizes, 1)[:, None])
        is_unseen = ~np.isin(usual.keys[:n_starts], self.labels.rows)
        lacks_labels = len(self.labels.rows) - len(self.weak.pseudo_labelled) < len(factors)
        test_weights = self._weigh_tests(examples, is_test, factors)
        test = HeldOutTest(examples, test_weights, {}, {}, {}, is_unseen, lacks_labels)
        test = test.with_sources(sources, self.weak.held_out)
        accuracy = expected_accuracy(test.watched, test.shares, cut)
        stacker, final = self._fit_stacker(test, kernel, accuracy, factors)
        if not test_weights.any():
            stacker = _at_most(stacker, final, max(accuracy, self.weak.vouched))
        stacker = replace(stacker, low_density=is_mixed * _LOW_DENSITY * graph.tested_density)
        shares = self.prior.shares
        if self._rule_name == "balanced":
            evidence = final.share_evidence(stacker.weights, self.labels.tally, factors)
            stacker, shares = evidence.follow(stacker, is_mixed and self._all_classes_have_labels)
        if self._meets_given_shares:
            offsets = self._match_prior(_log_odds(stacker, scored), scored.keys)
            stacker, shares = replace(stacker, shift=offsets), self.prior.shares

        count = count_anchors(self.labels.n_rows, len(factors)) if kernel else N_WATCHED
        watched = replace(examples.first(count), sample=examples.sample[:N_WATCHED])
        novelty = Novelty.fit(watched, is_test[:count], mixing)
        has_features = bool(kernel) and bool(stacker.feature_weight)
        report = {
            "decision": ("scaled" if self._meets_given_shares else self._rule_name)
            + ", with features" * bool(stacker.feature_weight),
            "sources": {
                name: {"weight": share, "score": test.accuracy(name)}
                for name, share in stacker.weights.shares.items()
            },
            "feature_weight": stacker.feature_weight,
            "features_answer": has_features,
            "attributes_answer": has_features and self.given_graph,
            "held_out": int(is_test.sum()),
            "contact": mixing,
            "class_reach": sums.n_touched.tolist(),
            "class_prior": self.prior.shares.tolist(),
            "estimated_shares": shares.tolist(),
        }
        default = None if self._rule_name == "argmax" else self._default(final, stacker, shares)
        return Labeller(graph, stacker, novelty, default, self.given_graph), report

    @property
    def _rule_name(self) -> str:
        return "balanced" if self.settings.decision == "auto" else self.settings.decision

    @property
    def _meets_given_shares(self) -> bool:
        return self.settings.decision == "auto" and self.prior.is_given

    @property
    def _all_classes_have_labels(self) -> bool:
        """Tell whether no class rests on pseudo-labels alone, whose count is no share of labels."""
        is_pseudo = np.isin(self.labels.rows, self.weak.pseudo_labelled)
        return set(self.labels.codes[is_pseudo]) <= set(self.labels.codes[~is_pseudo])

    @property
    def _has_other_sources(self) -> bool:
        return self.settings.decision == "auto" and self.settings.feature_weight != 0

    def _is_network(self, rows: RowBlock) -> bool:
        """Tell whether the sources for a user's own network take part."""
        return self._has_other_sources and rows.has("linked_labels")

    def _draw_sample(self, store: RowStore, n_reached: int) -> SolvedBlock:
        n_classes = len(self.labels.classes)
        wanted = min(max(_SAMPLE_ROWS, _ROWS_A_CLASS * n_classes), _SAMPLE_CELLS / n_classes)
        return draw_sample(store, wanted / n_reached)

    def _hold_out(self, store: RowStore, sample: SolvedBlock) -> tuple[Examples, Array]:
        """Score each labelled row as if its own label were hidden.

        Also return a mask of the rows for which that was possible.
        """
        labels = self.labels
        examples = self.folds.merge(
            store, labels.rows, labels.shares, labels.relative_weights, sample
        )
        rows = examples.rows
        if not rows.by_fold.size:
            return examples, np.zeros(len(rows), bool)
        if self.settings.method.pinned:  # such a row holds only its label, so neighbours stand in
            keys, walk = walk_from(store, rows.keys)
            near = fetch(store, keys, without_inputs)
            means = {x: walk @ getattr(near, x) for x in ("influence", "by_fold", "response")}
            rows = replace(rows, **means)
        rows, is_held_out = without_own_fold(rows, labels, self.folds, examples.targets)
        is_test = is_held_out & ~np.isin(rows.keys, self.weak.pseudo_labelled)
        return replace(examples, rows=rows), is_test

    def _with_missing_labels(
        self, examples: Examples, is_test: Array, sample: SolvedBlock, sums: _Sums
    ) -> tuple[Examples, Array, Array]:
        """Make up for the labels that a class lacks, as one that was just found does.

        In the graph, that class's labels count by a factor, which is returned too. The other
        sources learn the class from pseudo-labels in its region.
        """
        tally = self.labels.tally
        regions, own = (find_regions(x.influence, sums.influence) for x in (sample, examples.rows))
        own = np.where(is_test, winners(own), winners(examples.targets))
        missing = count_missing_labels(winners(regions), own, examples.targets, tally)
        regions[np.isin(sample.keys, self.labels.rows)] = 0.0
        rows, codes = choose_pseudo_labels(regions, missing * len(is_test) / len(self.labels.rows))
        is_test = np.append(np.zeros(len(rows), bool), is_test)
        return examples.with_more(sample[rows], codes), is_test, 1 + missing / tally.clip(1e-9)

    def _choose_rule(self, sample: SolvedBlock, sums: _Sums, factors: Array) -> GraphRule:
        if self._rule_name == "argmax":
            assert self.scores
            return Argmax(self.scores, sums.magnitude / sums.n_reached)
        if self._rule_name == "scaled":
            return Scaled(self._match_prior(log_influence(sample.influence), sample.keys))
        level = sums.influence / (sums.response or 1.0)
        return Balanced(factors, level, float(np.abs(level) @ factors))

    def _match_prior(self, logs: Array, keys: Array) -> Array:
        """Find offsets under which these rows have the class shares that the user gave."""
        here, among_labels = self.labels.find(keys)
        # A labelled row counts for its own class under any offsets.
        logs[here, self.labels.codes[among_labels]] = logs.max() + 100.0
        return match_shares(logs, self.prior.shares)

    def _gather_sources(
        self, examples: Examples, is_test: Array, cut: float
    ) -> tuple[dict[str, Source], KernelRidge | None]:
        sources, kernel, rows = {}, None, examples.rows
        if self.settings.decision == "auto":
            if self.settings.feature_weight != 0:
                if rows.has("coordinates"):
                    kernel = KernelRidge.choose(examples, self.labels.n_rows)
                sources = gather_sources(examples, kernel, self.has_columns, self.labels.n_rows)
            for name, model in self.weak.models.items():
                trust = float(self.weak.trust[name].mean())
                left_out = self.weak.held_out.get(name)
                scores = model(rows) if left_out is None else left_out[rows.keys]
                sources[name] = Source(model, scores, PRIORS.get(name, 0.0) * max(trust, 1e-6))
        share = graph_share(cut)
        if self.given_graph:
            share = LEAST_GRAPH_SHARE if rows.has("two_hops") else 0.5
        return {
            "graph": Source(StoredScores(), rows.inputs["graph_scores"], share)
        } | sources, kernel

    def _weigh_tests(self, examples: Examples, is_test: Array, factors: Array) -> Array:
        """Make each class's tests count as much as its rows do, as far as those are known."""
        if self._is_network(examples.rows) and not np.ptp(self.labels.tally):
            # Equal counts were chosen so, and a network's classes are seldom equal. The graph's
            # own classes are a rough sign of the sizes, so they are followed half-way.
            codes = examples.sample.inputs["graph_scores"].argmax(axis=1)
            factors = np.sqrt(np.bincount(codes, minlength=len(factors)) + 1)
        plain = is_test * examples.weights.clip(max=1)
        # Of too many, the last are kept: the first are the kernel's anchors, and its hardest tests.
        plain[: -min(_MOST_TESTS, _TEST_CELLS // len(factors))] = 0.0
        weights = plain * (examples.targets @ factors)
        return weights * plain.sum() / (weights.sum() or 1.0)

    def _fit_stacker(
        self,
        test: HeldOutTest,
        kernel: KernelRidge | None,
        accuracy: float,
        factors: Array,
    ) -> tuple[Stacker, HeldOutTest]:
        is_balanced = self._rule_name == "balanced"
        # The sources lean to the classes with many labels. Pseudo-labels undo a part of that, and
        # these offsets the rest.
        offsets = np.where(self.labels.counts > 0, np.log(factors) / 2, ABSENT * is_balanced)
        is_free = is_balanced & (test.test_weights @ test.examples.targets > 0)
        asked = self.settings.feature_weight
        may_lack = ["guesses"] * ("guesses" in test.sources)
        may_lack += ["attributes"] * (self.given_graph and kernel is not None)
        return fit_classifier(test, kernel, accuracy, offsets, is_free, asked, may_lack)

    def _default(self, test: HeldOutTest, stacker: Stacker, prior: Array) -> Array:
        """Return the probabilities of a row that no source speaks for: the prior.

        Its ties go to the class of the labels that no other label reaches, and then to the largest.
        """
        examples = test.examples
        shares = as_probabilities(stacker.weights.combine(test.watched, len(test.watched["graph"])))
        leaning = (examples.rows.inputs["label_density"] == 0) @ examples.targets + shares.mean(
            axis=0
        )
        return prior + 1e-9 * (leaning / leaning.sum() - 1 / len(leaning))

    def _label_mixing(self, store: RowStore) -> float:
        """Measure how often a labelled row's neighbour is unlabelled, against random labels."""
        labels = self.labels
        keys, walk = walk_from(store, labels.rows[self.folds.leaders[:N_WATCHED]])
        unlabelled = 1 - (walk @ np.isin(keys, labels.rows)).mean()
        margin = 5 / walk.shape[0]  # a few neighbours more or less say nothing
        by_chance = 1 - len(labels.rows) / labels.n_rows
        return min(1.0, float(unlabelled + margin) / (by_chance + margin))
