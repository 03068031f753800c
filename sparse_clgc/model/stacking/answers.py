"""Apply a fitted stacker to all rows of a fit, and keep the labels that were given."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...core.runtime.arrays import Array, squared_norms, totals
from ...inputs.labels import Labels
from .examples import Examples
from .novelty import Novelty
from .probabilities import as_probabilities, margins, top_two
from .rows import Answers, RowBlock, SolvedBlock, join_blocks
from .sources.propagation import Balanced, GraphRule, Scaled, measure_density
from .stacker import Stacker
from .store import RowStore
from .top_classes import TopClasses

# The graph counts in full where it reaches a row as well as it does all but this share of the
# held-out labels.
_RARELY = 0.25
# A row that the labels hardly reach may be of a class that nobody has labelled. Its log-odds are
# multiplied by its relative density of labels, or by at least this, to the power of the graph's
# share.
_LEAST_DENSITY = 0.1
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
    tested_density: float  # from this density of labels on, a row relies on the graph in full
    least_reliance: float  # of any row that the labels reach

    @classmethod
    def fit(
        cls,
        rule: GraphRule,
        examples: Examples,
        weights: Array,
        least_reliance: float,
        is_network: bool,
    ) -> "GraphSource":
        """Find the least density of labels at which the examples, of these `weights`, test it."""
        sample, label_density = examples.sample, measure_density(examples.rows)
        usual_range = float(np.median(np.ptp(rule(sample)[0], axis=1))) if is_network else 0.0
        weights = weights * (label_density > 0)
        if np.count_nonzero(weights) < 2:  # nothing has tried it, so the usual row sets the level
            return cls(rule, usual_range, float(np.median(measure_density(sample))), least_reliance)
        tested_density = np.quantile(label_density, _RARELY, weights=weights, method="inverted_cdf")
        return cls(rule, usual_range, float(tested_density), least_reliance)

    def add_to(self, rows: SolvedBlock) -> tuple[RowBlock, Array]:
        """Turn the rows' solution into the inputs "graph_scores", "label_density" and "reliance".

        Also returns the solver's error in those scores.
        """
        (scores, error), density = self.rule(rows), measure_density(rows)
        scores -= scores.min(axis=1, keepdims=True)
        size = np.ones(len(scores))
        if self.usual_range:
            size = top_two(scores)[1] + self.usual_range
        reliance = np.minimum(density, self.tested_density) / max(self.tested_density, 1e-290)
        has_say = (density > 0) | ((rows.degree > 0) & rows.has("two_hops"))
        scored = rows.unsolved().with_inputs(
            graph_scores=(scores / size[:, None]).astype(np.float32),
            label_density=density,
            reliance=np.maximum(reliance, self.least_reliance * has_say),
        )
        return scored, error / size

    def replace_influence(self, rows: SolvedBlock) -> RowBlock:
        """Do as `add_to` does, a piece at a time, since U is large where the classes are many."""
        return join_blocks(rows.map(lambda piece: self.add_to(piece)[0]))


def class_scores(stacker: Stacker, rows: RowBlock) -> Array:
    """Return the log-odds of the classes for any rows, fitted or new.

    They are the stacker's, but less sure where no held-out label stands for a row: where the
    labels reach it only weakly, or where it lies far from all others and from the graph.
    """
    factor, density = np.ones(len(rows)), rows.inputs["label_density"]
    if len(weak := np.flatnonzero((density < stacker.low_density) & (density > 0))):
        relative = np.maximum(density[weak] / stacker.low_density, _LEAST_DENSITY)
        factor[weak] = relative ** (1 - stacker.feature_weight)
    if rows.has("coordinates") and not rows.has("two_hops"):
        nearness = (
            np.minimum(stacker.far_length**2 / (squared_norms(rows.coordinates) + 1e-9), 1) ** 2
        )
        factor *= np.maximum(nearness, rows.inputs["reliance"])
    scores = stacker(rows)
    scores *= factor[:, None]
    scores += stacker.shift
    return scores


@dataclass(frozen=True)
class Labeller:
    """All that `Training` has learnt, which can label any solved rows."""

    graph: GraphSource
    stacker: Stacker
    novelty: Novelty
    default: Array | None  # the probabilities of a row that no source speaks for
    given_graph: bool

    def apply(self, store: RowStore, given: Labels, merged: Labels) -> dict[str, Any]:
        """Write the probabilities into the store's answers, and count the classes.

        `merged` has the labels of each group of equal rows under the key of the group's first.
        """
        if any(store.select(_has_copies)):
            undecided = sum(store.write(partial(self._answer, given)))
            store.unify_copies()
            counts = sum(store.write(partial(_keep_labels, given, merged)))
        else:
            undecided, counts = totals(store.write(partial(self._answer_and_keep, given)))
        return {"class_shares": (counts / np.sum(counts)).tolist(), "undecided": undecided}

    def _answer_and_keep(
        self, given: Labels, rows: SolvedBlock, answers: Answers
    ) -> tuple[int, Array]:
        return self._answer(given, rows, answers), _keep_labels(given, None, rows, answers)

    def _answer(self, given: Labels, rows: SolvedBlock, answers: Answers) -> int:
        """Write the answers for some rows, and count the undecided ones."""
        if isinstance(rows.influence, TopClasses):
            return self._answer_among_candidates(given, rows, answers)
        stacker, (scored, error) = self.stacker, self.graph.add_to(rows)
        has_fallback, inputs = bool(stacker.fallback.by_source), scored.inputs
        if not has_fallback:  # the graph then names the class, however faintly it reaches a row
            inputs["reliance"] = np.maximum(inputs["reliance"], _CHANCE)
        scores = class_scores(stacker, scored)
        size = inputs["reliance"] * stacker.weights.by_source["graph"] * stacker.units["graph"]
        is_undecided = margins(scores) <= size * error.clip(max=1e100) + 1e-12
        is_undecided |= inputs["label_density"] == 0
        is_undecided |= (rows.degree < _LEAST_DEGREE) & (not self.given_graph)
        is_undecided &= rows.reached
        scores[is_undecided] *= _CHANCE
        answers.probabilities[:] = as_probabilities(scores)
        answers.answered[:] = rows.reached
        if len(lost := np.flatnonzero(~rows.reached)) and has_fallback:
            # A row without any neighbour, such as a blank text, has no features to go by.
            near = self.novelty.is_near_labels(scored[lost]) & (rows.degree[lost] > 0)
            answers.answered[lost] = self.given_graph or near
        elif self.default is not None:
            answers.probabilities[lost] = self.default
        answers.graph_scores[:] = inputs["graph_scores"]
        answers.label_density[:] = inputs["label_density"]
        answers.reliance[:] = inputs["reliance"]
        answers.novelty[:] = self.novelty(scored)
        is_undecided[given.find(rows.keys)[0]] = False
        return int(is_undecided.sum())

    def _answer_among_candidates(self, given: Labels, rows: SolvedBlock, answers: Answers) -> int:
        """Score only the classes that the graph offers for any of these rows."""
        top: TopClasses = rows.influence
        classes = top.candidates() if rows.reached.all() else np.arange(top.n_classes)
        influence = top.columns(classes)
        left_out = (top.total - influence.sum(axis=1)).clip(0)
        rows = replace(rows, influence=influence, left_out=left_out)
        if rows.has("weak_scores"):
            rows = rows.with_inputs(weak_scores=rows.inputs["weak_scores"][..., classes])
        probabilities, graph_scores = np.empty((2, *influence.shape))
        narrow = replace(answers, probabilities=probabilities, graph_scores=graph_scores)
        n_undecided = self._for_classes(classes)._answer(given, rows, narrow)  # noqa: SLF001
        # Most candidates are there for other rows, so the median one is like any other class.
        others = (top.n_classes - len(classes)) * np.median(probabilities[:, ::4], axis=1)
        answers.probabilities.set_columns(classes, probabilities / (1 + others[:, None]), 1.0)
        answers.graph_scores.set_columns(classes, graph_scores, 0.0)
        return n_undecided

    def _for_classes(self, classes: Array) -> "Labeller":
        assert isinstance(self.graph.rule, Balanced | Scaled) and self.default is not None
        return replace(
            self,
            graph=replace(self.graph, rule=self.graph.rule.for_classes(classes)),
            stacker=self.stacker.for_classes(classes),
            default=self.default[classes],
        )


def _has_copies(rows: RowBlock) -> bool:
    return bool(np.any(rows.originals != rows.keys))


def _keep_labels(given: Labels, merged: Labels | None, rows: RowBlock, answers: Answers) -> Array:
    """Give the labelled rows and their copies their labels, and count the rows in each class."""
    probabilities = answers.probabilities
    if merged:
        # The fit's own answer is one more vote, which settles a tie.
        here, places = merged.find(rows.originals)
        votes = probabilities[here] + merged.shares[places].toarray()
        probabilities[here] = votes / votes.sum(axis=1, keepdims=True)
    here, places = given.find(rows.keys)
    if len(here):
        probabilities[here] = given.shares[places].toarray()
        answers.novelty[here] = 0.0
    return np.bincount(probabilities.argmax(axis=1), minlength=probabilities.shape[1])
