"""Apply a fitted stacker to all rows of a fit, and keep the labels that were given."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array, squared_norms, totals
from ...inputs.coordinates import FAR
from ...inputs.labels import Labels
from .examples import Examples
from .novelty import Novelty
from .probabilities import as_probabilities, margins, top_two
from .rows import RowBlock, RowStore, join_blocks
from .sources.propagation import Balanced, GraphRule, Scaled, measure_reach
from .stacker import Stacker
from .top_classes import TopClasses

# The graph counts in full where it reaches a row as well as it does all but this share of the
# held-out labels.
_RARELY = 0.25
# A row that the labels hardly reach may be of a class that nobody has labelled. Its log-odds are
# multiplied by its relative reach, or by at least this, to the power of the graph's share.
_LEAST_REACH = 0.1
_LEAST_DEGREE = 1e-7  # of a row that is no outlier, where an edge between equal rows weighs 1
# Scores that are multiplied by this leave a row at chance, and still name its class.
_CHANCE = 1e-6


@dataclass(frozen=True)
class GraphSource:
    """Turns the solve into scores, and says in each row how far they can be relied on."""

    rule: GraphRule
    # In a network, the scores beside a single label are many times the usual, and yet no more
    # reliable. So they level off above this range between a row's highest and lowest score.
    usual_range: float
    tested_reach: float  # from this reach on, a row has full support
    least_support: float  # of any row that the labels reach

    @classmethod
    def fit(
        cls,
        rule: GraphRule,
        examples: Examples,
        weights: Array,
        least_support: float,
        is_network: bool,
    ) -> "GraphSource":
        """Find the reach down to which the held-out examples, of these `weights`, try the graph."""
        sample, reach = examples.sample, measure_reach(examples.rows)
        usual_range = float(np.median(np.ptp(rule(sample)[0], axis=1))) if is_network else 0.0
        weights = weights * (reach > 0)
        if np.count_nonzero(weights) < 2:  # nothing has tried it, so the usual row sets the level
            return cls(rule, usual_range, float(np.median(measure_reach(sample))), least_support)
        tested_reach = np.quantile(reach, _RARELY, weights=weights, method="inverted_cdf")
        return cls(rule, usual_range, float(tested_reach), least_support)

    def add_to(self, rows: RowBlock) -> RowBlock:
        """Return the rows with their `graph_scores`, `error`, `reach` and `support`."""
        (scores, error), reach = self.rule(rows), measure_reach(rows)
        scores -= scores.min(axis=1, keepdims=True)
        size = np.ones(len(scores))
        if self.usual_range:
            size = top_two(scores)[1] + self.usual_range
        support = np.minimum(reach, self.tested_reach) / max(self.tested_reach, 1e-290)
        has_say = (reach > 0) | ((rows.degree > 0) & bool(rows.two_hops.size))
        return replace(
            rows,
            graph_scores=(scores / size[:, None]).astype(np.float32),
            error=error / size,
            reach=reach,
            support=np.maximum(support, self.least_support * has_say),
        )

    def replace_influence(self, rows: RowBlock) -> RowBlock:
        """Do as `add_to` does, and drop U, which is large where the classes are many."""

        def convert(some: RowBlock) -> RowBlock:
            return replace(self.add_to(some), values=np.empty((len(some), 0)))

        return join_blocks(rows.map(convert))


def class_scores(stacker: Stacker, rows: RowBlock) -> Array:
    """Return the log-odds of the classes for any rows, fitted or new.

    They are the stacker's, but less sure where no held-out label stands for a row: where the
    labels reach it only weakly, or where it lies far from all others and has no support.
    """
    factor = np.ones(len(rows))
    if len(weak := np.flatnonzero((rows.reach < stacker.weak_reach) & (rows.reach > 0))):
        relative = np.maximum(rows.reach[weak] / stacker.weak_reach, _LEAST_REACH)
        factor[weak] = relative ** (1 - stacker.feature_weight)
    if rows.coordinates.size and not rows.two_hops.size:
        nearness = np.minimum(FAR**2 / (squared_norms(rows.coordinates) + 1e-9), 1) ** 2
        factor *= np.maximum(nearness, rows.support)
    scores = stacker(rows)
    scores *= factor[:, None]
    return scores


@dataclass(frozen=True)
class Answering:
    """What a decision has learnt from its sample."""

    graph: GraphSource
    stacker: Stacker
    novelty: Novelty
    default: Array | None  # the probabilities of a row that no source speaks for
    given_graph: bool

    def apply(self, store: RowStore, given: Labels, merged: Labels) -> dict[str, Any]:
        """Write the probabilities into the store's `values`, and count the classes.

        `merged` has the labels of each group of equal rows under the key of the group's first.
        """
        if any(store.select(_has_copies)):
            undecided = sum(store.write(partial(self._answer, given)))
            store.unify_copies()
            counts = sum(store.write(partial(_keep_labels, given, merged)))
        else:
            undecided, counts = totals(store.write(partial(self._answer_and_keep, given)))
        return {"class_shares": (counts / np.sum(counts)).tolist(), "undecided": undecided}

    def _answer_and_keep(self, given: Labels, rows: RowBlock) -> tuple[int, Array]:
        return self._answer(given, rows), _keep_labels(given, None, rows)

    def _answer(self, given: Labels, rows: RowBlock) -> int:
        """Write the answers for some rows, and count the undecided ones."""
        if isinstance(rows.values, TopClasses):
            return self._answer_among_candidates(given, rows)
        stacker, seen = self.stacker, self.graph.add_to(rows)
        has_fallback = bool(stacker.fallback.by_source)
        if not has_fallback:  # the graph then names the class, however faintly it reaches a row
            seen = replace(seen, support=np.maximum(seen.support, _CHANCE))
        scores = class_scores(stacker, seen)
        size = seen.support * stacker.weights.by_source["graph"] * stacker.units["graph"]
        is_undecided = margins(scores) <= size * seen.error.clip(max=1e100) + 1e-12
        is_undecided |= seen.reach == 0
        is_undecided |= (rows.degree < _LEAST_DEGREE) & (not self.given_graph)
        is_undecided &= rows.reached
        scores[is_undecided] *= _CHANCE
        rows.values[:] = as_probabilities(scores)
        rows.answered[:] = rows.reached
        if len(lost := np.flatnonzero(~rows.reached)) and has_fallback:
            # A row without any neighbour, such as a blank text, has no features to go by.
            near = self.novelty.is_near_labels(rows.coordinates[lost]) & (rows.degree[lost] > 0)
            rows.answered[lost] = self.given_graph or near
        elif self.default is not None:
            rows.values[lost] = self.default
        rows.graph_scores[:], rows.reach[:], rows.support[:] = (
            seen.graph_scores,
            seen.reach,
            seen.support,
        )
        rows.novelty[:] = self.novelty(rows.coordinates, seen.reach)
        is_undecided[given.find(rows.keys)[0]] = False
        return int(is_undecided.sum())

    def _answer_among_candidates(self, given: Labels, rows: RowBlock) -> int:
        """Score only the classes that the graph offers for any of these rows."""
        top: TopClasses = rows.values
        classes = top.candidates() if rows.reached.all() else np.arange(top.n_classes)
        values, weak = top.columns(classes), rows.weak_scores
        narrow = replace(
            rows,
            values=values,
            left_out=(top.total - values.sum(axis=1)).clip(0)[:, None],
            graph_scores=np.empty(values.shape),
            weak_scores=weak[..., classes] if weak.size else weak,
        )
        n_undecided = self._for_classes(classes)._answer(given, narrow)  # noqa: SLF001
        # Most candidates are there for other rows, so the median one is like any other class.
        others = (top.n_classes - len(classes)) * np.median(values[:, ::4], axis=1)
        top.set_columns(classes, values / (1 + others[:, None]), 1.0)
        rows.graph_scores.set_columns(classes, narrow.graph_scores, 0.0)
        return n_undecided

    def _for_classes(self, classes: Array) -> "Answering":
        assert isinstance(self.graph.rule, Balanced | Scaled) and self.default is not None
        return replace(
            self,
            graph=replace(self.graph, rule=self.graph.rule.for_classes(classes)),
            stacker=self.stacker.for_classes(classes),
            default=self.default[classes],
        )


def _has_copies(rows: RowBlock) -> bool:
    return bool(np.any(rows.originals != rows.keys))


def _keep_labels(given: Labels, merged: Labels | None, rows: RowBlock) -> Array:
    """Give the labelled rows and their copies their labels, and count the rows in each class."""
    probabilities = rows.values
    if merged:
        # The fit's own answer is one more vote, which settles a tie.
        here, places = merged.find(rows.originals)
        votes = probabilities[here] + merged.shares[places].toarray()
        probabilities[here] = votes / votes.sum(axis=1, keepdims=True)
    here, places = given.find(rows.keys)
    if len(here):
        probabilities[here] = given.shares[places].toarray()
        rows.novelty[here] = 0.0
    return np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
