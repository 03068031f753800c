"""The stacker: a weighted sum of the sources' scores, with weights from the held-out labels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...core.runtime.arrays import Array, ratio
from .losses import Loss
from .rows import RowBlock

ScoresBySource = Mapping[str, Array]

# How firmly the prior holds the sources' shares of the weight, and the total weight.
_SHARE_PENALTY, TOTAL_PENALTY = 12.0, 2.0


class Scorer(Protocol):
    """The fitted model of a source."""

    def __call__(self, rows: RowBlock) -> Array:
        """Return a score for each row and each column of the targets."""

    def for_classes(self, classes: Array) -> "Scorer":
        """Return the model that scores only these classes."""


@dataclass(frozen=True)
class StoredScores:
    """A model whose scores are worked out for all fitted rows at once, and kept with the rows.

    A new row gets the mean of its neighbours' scores.
    """

    place: int | None = None  # among a block's `weak_scores`, or None for its `graph_scores`

    def __call__(self, rows: RowBlock) -> Array:
        if self.place is None:
            return rows.inputs["graph_scores"]
        return rows.inputs["weak_scores"][:, self.place]

    def for_classes(self, classes: Array) -> "StoredScores":
        return self  # the block has only those columns


class Source(NamedTuple):
    """One opinion on every row, as the stacker learns from it."""

    model: Scorer
    held_out: Array  # each example's scores, had its own label been hidden
    prior: float = 0.0  # its weight against the other sources, before any label is held out


@dataclass(frozen=True)
class Weights:
    """A weight for each source that is used, and an offset for each class."""

    by_source: dict[str, float]
    offsets: Array

    def combine(self, scores: ScoresBySource, n_rows: int) -> Array:
        """Add up the sources' scores for some rows."""
        total = np.tile(self.offsets, (n_rows, 1))
        for name, weight in self.by_source.items():
            if weight:
                total += weight * scores[name]
        return total

    @property
    def total(self) -> float:
        return sum(self.by_source.values())

    @property
    def shares(self) -> dict[str, float]:
        """Each source's part of the total weight."""
        return {name: weight / (self.total or 1.0) for name, weight in self.by_source.items()}

    def scaled(self, factor: float) -> "Weights":
        return replace(self, by_source={x: factor * w for x, w in self.by_source.items()})

    def towards(self, other: "Weights", part: float) -> "Weights":
        """Move the sources' shares this part of the way to the other's, at the same total."""
        own, wanted = self.shares, other.shares
        shares = {name: own[name] + part * (wanted[name] - own[name]) for name in own}
        return replace(self, by_source=shares).scaled(self.total)

    def fit(self, held_out: ScoresBySource, loss: Loss, freedom: Any = 1.0) -> "Weights":
        """Minimise the loss of the held-out scores, with these weights as the prior.

        `freedom` is the variance of each offset's prior. Where it is 0, the offset stays as it is.
        """
        from scipy.optimize import minimize

        scores = np.array([held_out[name] for name in self.by_source], np.float64)
        count, start = len(scores), np.append([*self.by_source.values()], self.offsets)

        def objective(point: Array) -> tuple[float, Array]:
            weights, offsets = point[:count], point[count:]
            value, slope = loss(np.tensordot(weights, scores, 1) + offsets)
            penalty, by_penalty = _penalize(weights, start[:count])
            moved = offsets - self.offsets
            restoring = ratio(moved, freedom)
            by_weights = np.tensordot(scores, slope, 2) + by_penalty
            by_offsets = (freedom > 0) * slope.sum(axis=0) + restoring
            value += penalty + (moved @ restoring) / 2
            return value, np.append(by_weights, by_offsets)

        # A weight is never quite zero, so that rows keep an order when no source is of any use.
        bounds = [(1e-3 * x, None) for x in start[:count]] + [(None, None)] * len(self.offsets)
        best = minimize(objective, start, jac=True, bounds=bounds, options={"maxiter": 50}).x
        return Weights(dict(zip(self.by_source, best[:count].tolist())), best[count:])

    def fit_as_asked(
        self, feature_weight: float | str, held_out: ScoresBySource, loss: Loss, freedom: Any = 1.0
    ) -> "Weights":
        """Fit, and then give the sources beside the graph the share that the user asked for."""
        fitted = self.fit(held_out, loss, freedom)
        others = 1 - fitted.shares.get("graph", 1.0)
        if isinstance(feature_weight, str) or not feature_weight or not others:
            return fitted
        shares = {name: share * feature_weight / others for name, share in fitted.shares.items()}
        mix = Weights(shares | {"graph": 1 - feature_weight}, 0 * self.offsets)
        mixed = {"mix": mix.combine(held_out, len(held_out["graph"]))}
        whole = Weights({"mix": self.total}, self.offsets).fit(mixed, loss, freedom)
        return replace(mix.scaled(whole.total), offsets=whole.offsets)


def _penalize(weights: Array, prior: Array) -> tuple[float, Array]:
    """Return the penalty for leaving the prior, and its gradient.

    The shares, which choose the class, have a normal prior. The total, which only sets the
    confidence, has a gamma prior, so a few unlucky tests cannot bring it to zero.
    """
    total, growth = weights.sum(), weights.sum() / prior.sum()
    away = weights / total - prior / prior.sum()
    value = _SHARE_PENALTY * (away @ away) / 2 + TOTAL_PENALTY * (growth - np.log(growth))
    by_shares = _SHARE_PENALTY * (away - away @ weights / total)
    return value, (by_shares + TOTAL_PENALTY * (growth - 1)) / total


@dataclass(frozen=True)
class Stacker:
    """Scores any rows, fitted or new. For classes the scores are log-odds.

    The held-out labels have tested `weights` where the graph reaches. A row that it reaches less
    well than it did those labels leans on `fallback` instead, which weighs only the sources that
    need no graph. The row's `reliance` says how far.
    """

    models: dict[str, Scorer]
    units: dict[str, Any]  # factors that bring the sources' scores to one size
    weights: Weights
    fallback: Weights
    shift: Array  # is added to the classes' log-odds last of all, to meet given shares
    # The `weights` and the `fallback` for rows that lack something, by `name_of_lack`.
    lacking: Mapping[str, tuple[Weights, Weights]] = field(default_factory=dict)
    low_density: float = 0.0  # of labels, under which the classes' scores are discounted
    far_length: float = 4.0  # of a row's coordinates, beyond which they are discounted too

    def __call__(self, rows: RowBlock) -> Array:
        both = self.weights.by_source, self.fallback.by_source
        used = [name for name in self.models if any(weights.get(name) for weights in both)]
        scores = self.source_scores(rows, used)
        total = self.weights.combine(scores, len(rows))
        reliance = rows.inputs["reliance"]
        if len(weak := np.flatnonzero(reliance < 1)):
            alone = self.fallback.combine({x: scores[x][weak] for x in used}, len(weak))
            total[weak] = alone + reliance[weak, None] * (total[weak] - alone)
        return total

    def without(self, lacks: Iterable[str]) -> "Stacker":
        """Return the stacker for rows that lack these kinds of input, if it has been fitted."""
        weights, fallback = self.lacking.get(name_of_lack(lacks), (self.weights, self.fallback))
        return replace(self, weights=weights, fallback=fallback)

    def damped(self, factor: float) -> "Stacker":
        """Return the stacker whose scores are these times a factor."""
        return self._changed(lambda x: replace(x.scaled(factor), offsets=factor * x.offsets))

    def _changed(self, change: Callable[[Weights], Weights]) -> "Stacker":
        """Return the stacker with the same change to each set of weights."""
        lacking = {name: (change(x), change(alone)) for name, (x, alone) in self.lacking.items()}
        weights, fallback = change(self.weights), change(self.fallback)
        return replace(self, weights=weights, fallback=fallback, lacking=lacking)

    def shifted(self, offsets: Array) -> "Stacker":
        """Return the stacker that adds these offsets to every row's scores."""
        return self._changed(lambda x: replace(x, offsets=x.offsets + offsets))

    def for_classes(self, classes: Array) -> "Stacker":
        """Return the stacker that scores only these classes."""
        models = {name: model.for_classes(classes) for name, model in self.models.items()}
        narrow = self._changed(lambda x: replace(x, offsets=x.offsets[classes]))
        return replace(narrow, models=models, shift=self.shift[classes])

    def source_scores(self, rows: RowBlock, names: Any) -> dict[str, Array]:
        """Score the rows by each of these sources, in its unit."""
        return {name: self.units[name] * self.models[name](rows) for name in names}

    @property
    def feature_weight(self) -> float:
        """The share of all sources but the graph."""
        return sum(share for name, share in self.weights.shares.items() if name != "graph")


def name_of_lack(lacks: Iterable[str]) -> str:
    """Name what some rows lack, such as "attributes and guesses"."""
    return " and ".join(sorted(lacks))


def prior_shares(sources: Mapping[str, Source]) -> dict[str, float]:
    """Give the graph its own prior as its share, and divide the rest among the other sources."""
    others = {name: source.prior for name, source in sources.items() if name != "graph"}
    own = 0.0 if "graph" not in sources else sources["graph"].prior if others else 1.0
    shares = {name: (1 - own) * prior / sum(others.values()) for name, prior in others.items()}
    return {name: shares.get(name, own) for name in sources}
