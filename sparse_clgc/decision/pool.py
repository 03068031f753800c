"""Sources, and their weighted sum, whose weights come from the held-out labels."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, log_softmax

from ..runtime.arrays import Array
from .rows import Part

Scorer = Callable[[Part], Array]  # a score for each row and column of the targets
Loss = Callable[[Array], tuple[float, Array]]  # of the held-out scores, and its gradient

# Squared penalties draw the weights towards their prior, and the offsets towards theirs.
_WEIGHT_PENALTY, _OFFSET_PENALTY = 3.0, 1.0
_TOTAL_PENALTY = 0.2  # where all weights grow or shrink together


class Source(NamedTuple):
    model: Scorer
    held_out: Array  # each example's scores by the other examples
    prior: float = 0.0  # its part of the weight, before any label has been held out


@dataclass(frozen=True)
class Pool:
    weights: dict[str, float]
    units: dict[str, Any]  # factors that bring the sources' scores to one size
    offsets: Array

    def __call__(self, models: Mapping[str, Scorer], part: Part) -> Array:
        return self.combine(
            {x: models[x](part) for x in self.weights if self.weights[x]}, len(part)
        )

    def combine(self, scores: Mapping[str, Array], n_rows: int) -> Array:
        total = np.tile(self.offsets, (n_rows, 1))
        for name, weight in self.weights.items():
            if weight:
                total += (weight * self.units[name]) * scores[name]
        return total

    def without_graph(self) -> "Pool":
        """The other sources' terms alone."""
        return Pool(self.weights | {"graph": 0.0}, self.units, 0 * self.offsets)

    @property
    def shares(self) -> dict[str, float]:
        total = sum(self.weights.values())
        return {name: weight / (total or 1.0) for name, weight in self.weights.items()}

    @property
    def feature_weight(self) -> float:
        return sum(share for name, share in self.shares.items() if name != "graph")

    def fit(self, held_out: Mapping[str, Array], loss: Loss, is_free: Any = True) -> "Pool":
        """With this pool as the prior. Offsets move only where `is_free`."""
        from scipy.optimize import minimize

        scores = np.array([held_out[x] * self.units[x] for x in self.weights], np.float64)
        count, prior = len(scores), np.append([*self.weights.values()], self.offsets)
        penalty = np.repeat([_WEIGHT_PENALTY, _OFFSET_PENALTY], [count, len(self.offsets)])
        along = np.append(prior[:count] / np.linalg.norm(prior[:count]), 0 * self.offsets)

        def objective(point: Array) -> tuple[float, Array]:
            value, slope = loss(np.tensordot(point[:count], scores, 1) + point[count:])
            gradient = np.append(np.tensordot(scores, slope, 2), is_free * slope.sum(axis=0))
            away = point - prior
            pull = penalty * away - (_WEIGHT_PENALTY - _TOTAL_PENALTY) * (along @ away) * along
            return value + pull @ away / 2, gradient + pull

        # Never quite zero, so that rows keep an order when no source is of any use.
        bounds = [(1e-3 * x, None) for x in prior[:count]] + [(None, None)] * len(self.offsets)
        best = minimize(objective, prior, jac=True, bounds=bounds, options={"maxiter": 50}).x
        return Pool(dict(zip(self.weights, best[:count].tolist())), self.units, best[count:])

    def hold_shares(
        self,
        shares: Mapping[str, float],
        held_out: Mapping[str, Array],
        loss: Loss,
        is_free: Any = True,
    ) -> "Pool":
        """As `fit`, but only the weights' total moves."""
        n_examples = len(next(iter(held_out.values())))
        mixed = Pool(dict(shares), self.units, 0 * self.offsets).combine(held_out, n_examples)
        whole = Pool({"": sum(self.weights.values())}, {"": 1.0}, self.offsets)
        whole = whole.fit({"": mixed}, loss, is_free)
        weights = {name: whole.weights[""] * share for name, share in shares.items()}
        return Pool(weights, self.units, whole.offsets)


def fit_pool(
    prior: Pool, held_out: Mapping[str, Array], loss: Loss, asked: float | str, is_free: Any = True
) -> Pool:
    """`asked` is the user's `feature_weight`."""
    pool = prior.fit(held_out, loss, is_free)
    if isinstance(asked, str) or not pool.feature_weight or "graph" not in pool.weights:
        return pool
    shares = {name: share * asked / pool.feature_weight for name, share in pool.shares.items()}
    return prior.hold_shares(shares | {"graph": 1 - asked}, held_out, loss, is_free)


def prior_shares(sources: Mapping[str, Source]) -> dict[str, float]:
    """The solve keeps its own part, and the others divide the rest."""
    others = {name: source.prior for name, source in sources.items() if name != "graph"}
    own = 0.0 if "graph" not in sources else sources["graph"].prior if others else 1.0
    shares = {name: (1 - own) * prior / sum(others.values()) for name, prior in others.items()}
    return {name: shares.get(name, own) for name in sources}


def class_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    logs = log_softmax(scores, axis=1)
    return -weights @ np.einsum("ij,ij->i", targets, logs), weights[:, None] * (
        np.exp(logs) - targets
    )


def label_set_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    surprise = np.logaddexp(0, scores) - targets * scores
    return np.sum(weights * surprise), weights * (expit(scores) - targets)


def squared_loss(targets: Array, weights: Array, scores: Array) -> tuple[float, Array]:
    errors = scores - targets
    return np.sum(weights * errors**2) / 2, weights * errors
