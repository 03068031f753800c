"""The three sources that guesses give: a row's own, those near by, and a model of them all."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from ..core.runtime.arrays import Array, ratio
from ..inputs.labels import Labels
from ..inputs.votes import Votes
from .stacking.decide import WeakSources
from .stacking.examples import Examples
from .stacking.probabilities import as_probabilities
from .stacking.rows import RowBlock
from .stacking.sources.linear import fit_linear
from .stacking.sources.network import as_shares
from .stacking.sources.raters import (
    fit_raters,
    judge_by_agreement,
    vouched_accuracy,
    without_copies,
)
from .stacking.stacker import Scorer

_MOST_ROWS = 50_000  # that the model of the guesses learns from
_JUDGED_ROWS, _JUDGED_CELLS = 10_000, 500_000  # that show the raters' agreement


def score_guesses(
    votes: Votes, trusted: Labels, walk: sparse.csr_array, points: Array | None, shuffled: Array
) -> tuple[WeakSources, dict[str, Array], Array]:
    """Judge the raters, and make the sources of their guesses.

    `walk` is D⁻¹W, and `points` are the rows' coordinates if those may be used. Returns the
    sources that are models, the scores of the others by name, and the log-odds by all together.
    """
    votes, n_classes = without_copies(votes), len(trusted.classes)
    voted = shuffled[votes.mask[shuffled]]
    judged = voted[: min(_JUDGED_ROWS, _JUDGED_CELLS // n_classes)]
    tally = votes.tally(n_classes).toarray()
    # Spread out, the guesses would take the classes that no rater names.
    may_spread = tally.any(axis=0).all()
    points = points if may_spread else None

    def surround(said: Array, learnt_from: Array) -> tuple[dict[str, Array], Scorer | None]:
        """Score every row by what was `said` of the others."""
        scores, model = {}, None
        if may_spread:
            scores["guesses near by"] = as_shares(_nearby(walk, said), len(voted) / len(said))
        if points is not None:
            model, scores["guesses by features"] = _learn(said, points, learnt_from)
        return scores, model

    counted, _ = surround(ratio(tally, tally.sum(axis=1, keepdims=True)).astype(np.float32), judged)
    sizes = np.log1p(tally.sum(axis=0)) * may_spread
    surroundings = [np.tile(sizes, (len(judged), 1)), *(x[judged] for x in counted.values())]
    agreed, factors = judge_by_agreement(votes.of_rows(judged), np.array(surroundings, float))
    del tally, counted, surroundings

    raters, held_out = fit_raters(votes, trusted, agreed)
    own = raters(votes)
    own[trusted.rows] = held_out
    around, model = surround(as_probabilities(own) * votes.mask[:, None], voted[:_MOST_ROWS])
    log_odds = own + sum(factor * x for factor, x in zip(factors[1:], around.values()))
    sources = WeakSources(raters=raters, vouched=vouched_accuracy(votes, n_classes))
    if model:
        name = "guesses by features"
        sources = replace(sources, models={name: model}, held_out={name: around.pop(name)})
    return sources, {"guesses": own} | around, log_odds


def _nearby(walk: sparse.csr_array, values: Array) -> Array:
    """Average the values over one and two steps from each row, without the row's own."""
    returning = walk.multiply(walk.T).sum(axis=1)[:, None].astype(np.float32)
    first = walk @ values
    return np.maximum(first + walk @ first - returning * values, 0) / 2


def _learn(said: Array, points: Array, rows: Array) -> tuple[Scorer, Array]:
    """Fit a linear model of what was said of some rows, whose slips then average out.

    Also returns its scores for all rows, each as if that row had been left out.
    """
    everything = RowBlock.unrelated(np.ones(len(points)), coordinates=points)
    examples = Examples(everything[rows], said[rows], np.ones(len(rows)), everything[rows[:1000]])
    source = fit_linear(examples, "coordinates")
    scores = source.model(everything)
    scores[rows] = source.held_out
    return source.model, scores
