"""Answer for new rows, each by the weights that were fitted with the sources that it has."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..core.runtime.arrays import Array, spaced
from ..core.runtime.errors import InputError, warn
from ..core.runtime.threads import using_threads
from ..inputs.messages import some, wording
from ..inputs.parameters import Settings
from ..inputs.spelling import canonical
from ..inputs.votes import Votes
from .diagnostics import check_new_rows
from .fit import Fit
from .prediction import (
    NewRows,
    Placed,
    are_answered,
    check_answerable,
    describe_new_rows,
    is_fitted_graph,
    locate,
    read_new_rows,
)
from .problem import by_row
from .stacking.rows import RowBlock
from .tasks import TASKS

_NOVELTY_SAMPLE = 1000  # rows of a batch, which show whether it has drifted
# A batch has drifted if this share of it is as novel as only one fitted row in a hundred is.
_DRIFTED, _FEWEST_DRIFTED = 0.2, 20


class Prediction(NamedTuple):
    """The answers for some new rows."""

    values: Array
    answered: Array  # whether a label has any bearing on each
    novelty: Array | None
    lacks: dict[str, Array]  # masks of the rows that lack an input which the fitted ones had


def predict_rows(
    settings: Settings,
    fit: Fit,
    X: Any,
    edges: Any = None,
    guesses: Any = None,
    with_novelty: bool = False,
) -> Prediction:
    """Answer for the user's new rows, and warn of those that cannot be trusted."""
    if is_fitted_graph(X, fit.problem):
        check_new_rows(fit.answered)
        return Prediction(np.array(fit.values), fit.answered, fit.novelty, {})
    with using_threads(settings.n_jobs):
        new = read_new_rows(settings, fit.problem, X, edges)
        votes = _read_guesses(settings, fit, X, new.n_rows, guesses)
        placed, coordinates = locate(fit.problem, new)
        check_answerable(fit, placed, coordinates)
        rows = describe_new_rows(fit, placed, coordinates, new.features, votes)
        lacks = _find_lacks(fit, new, placed, votes)
        values = placed.keep_fitted(_score(settings, fit, rows, lacks), fit.values)
        novelty = None
        if fit.novelty_model:
            chosen = spaced(np.arange(new.n_rows), new.n_rows if with_novelty else _NOVELTY_SAMPLE)
            novelty = _novelty(fit, placed, coordinates, new.blank, chosen)
            _warn_of_drift(fit, np.delete(novelty, np.flatnonzero(np.isin(chosen, new.blank))))
    answered = are_answered(fit, placed)
    if len(new.blank):
        values[new.blank] = fit.values[spaced(np.arange(len(fit.values)), 10_000)].mean(axis=0)
        answered[new.blank] = False
    check_new_rows(answered)
    if fit.promise:
        _warn_of_lacks(lacks)
    return Prediction(values, answered, novelty if with_novelty else None, lacks)


def predict_novelty(settings: Settings, fit: Fit, X: Any, edges: Any = None) -> Array:
    """Score how unlike all the classes each new row is."""
    with using_threads(settings.n_jobs):
        new = read_new_rows(settings, fit.problem, X, edges)
        return _novelty(fit, *locate(fit.problem, new), new.blank, np.arange(new.n_rows))


def _novelty(
    fit: Fit, placed: Placed, coordinates: Array | None, blank: Array, chosen: Array
) -> Array:
    """Score the novelty of the `chosen` ones among the new rows."""
    assert fit.novelty_model
    has_edges, placed = placed.edges.nnz, Placed(*(part[chosen] for part in placed))
    if coordinates is None:
        found = 1 - placed.closeness * placed.average(1 - fit.novelty)
    else:
        density = placed.closeness * placed.average(fit.label_density) if has_edges else None
        rows = RowBlock.unrelated(np.ones(len(chosen)), coordinates=coordinates[chosen])
        found = fit.novelty_model(rows.with_inputs(label_density=density))
    found = placed.keep_fitted(found, fit.novelty)
    found[np.isin(chosen, blank)] = 1.0
    return found


def _read_guesses(settings: Settings, fit: Fit, X: Any, n_rows: int, guesses: Any) -> Votes | None:
    weak = fit.problem.weak
    if guesses is None:
        return None
    if not (weak and weak.votes.n_raters):
        raise InputError("This model was fitted without guesses. Fit it again with them.")
    if fit.raters is None:
        raise InputError(
            "This model has not learnt what its raters' guesses are worth, as one saved before "
            "0.2.0 has not. Call refit with its labels first."
        )
    (guesses,) = by_row(range(n_rows) if X is None else X, guesses=guesses)
    more = weak.read_more(n_rows, guesses, settings.unlabeled)
    spelt = {canonical(name): code for code, name in enumerate(fit.classes.tolist())}
    named = [spelt.get(canonical(name), -1) for name in more.classes.tolist()]
    codes = np.array(named, np.int32)[more.votes.codes]
    if (codes < 0).any():
        strange = more.classes[np.unique(more.votes.codes[codes < 0])].tolist()
        warn(f"Some guesses name no class of the model, and are left out: {some(strange)}.")
    return replace(more.votes, codes=codes).only(codes >= 0)


def _find_lacks(fit: Fit, new: NewRows, placed: Placed, votes: Votes | None) -> dict[str, Array]:
    """Find the new rows that lack a kind of input which the fitted rows had.

    If the input was given, and some fitted rows had none of it either, a blank is no lack.
    """
    graph, weak, everyone = fit.problem.graph, fit.problem.weak, np.ones(new.n_rows, bool)
    lacks = {}
    if weak and "guesses" in fit.stacker.models:
        lacks["guesses"] = ~votes.mask & weak.votes.mask.all() if votes else everyone
    if graph.options.precomputed:
        is_lone = placed.edges.sum(axis=1) == 0
        lacks["edges"] = is_lone & graph.degree.all() if placed.edges.nnz else everyone
        if new.features is None and graph.projection and fit.uses_features:
            lacks["attributes"] = everyone
    lacks = {kind: mask & (placed.same < 0) for kind, mask in lacks.items()}
    return {kind: mask for kind, mask in lacks.items() if mask.any()}


def _score(settings: Settings, fit: Fit, rows: RowBlock, lacks: dict[str, Array]) -> Array:
    """Score the rows. Those without edges do not rely on the graph, and so get the fallback."""
    task, kinds = TASKS[settings.method.task], lacks.keys() & {"attributes"}
    if "guesses" not in lacks:
        return task.values(fit, fit.stacker.without(kinds), rows)
    values = np.empty((len(rows), fit.values.shape[1]))
    for mask, lacked in (lacks["guesses"], {*kinds, "guesses"}), (~lacks["guesses"], kinds):
        if len(group := np.flatnonzero(mask)):
            values[group] = task.values(fit, fit.stacker.without(lacked), rows[group])
    return values


def _warn_of_lacks(lacks: dict[str, Array]) -> None:
    cures = {
        "guesses": wording("Pass them as guesses.", "Give the file the fit's columns of guesses."),
        "edges": wording("Pass them as edges.", "Label them with the fitted rows, by --links."),
        "attributes": "Pass them as X.",
    }
    for kind, mask in lacks.items():
        warn(
            f"{mask.sum():,} of {len(mask):,} rows have no {kind}, and the audited rows had them. "
            f"So the audit's promise does not cover them, and they are uncertain. {cures[kind]}"
        )


def _warn_of_drift(fit: Fit, novelty: Array) -> None:
    """Warn if far more of these rows are novel than of the fitted ones."""
    if len(novelty) < _FEWEST_DRIFTED:
        return
    fitted = spaced(fit.novelty, 10_000)
    # Labelled rows have no novelty, so where all are labelled the scale itself is the measure.
    limit = max(np.quantile(fitted[fitted > 0], 0.99) if fitted.any() else 0.0, 0.99)
    is_novel = novelty > limit
    if is_novel.sum() >= _FEWEST_DRIFTED and is_novel.mean() > _DRIFTED:
        warn(
            f"{is_novel.mean():.0%} of these rows are more novel than 99% of the fitted ones, so "
            "their confidence may be too high, and no audit covers them. Check that they were made "
            "as the fitted rows were, or label some of them and fit again."
        )
