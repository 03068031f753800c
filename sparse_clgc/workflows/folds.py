"""Hold some labels out, and keep their rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, warn
from ..core.runtime.progress import progress, stage
from ..inputs.cross_validation import cross_val_predict_locals, no_probabilities_by_fold
from ..inputs.labels import Labels, read_labels
from ..inputs.messages import recording, wording
from ..inputs.parameters import Settings
from ..model.fit import Fit
from ..model.problem import Problem, by_row
from ..model.stacking.rows import RowBlock
from ..model.tasks import solve_problem


def group_codes(labels: Labels, groups: Any) -> Array:
    """Return the group of each labelled row, from 0. A row without one is a group of its own."""
    if groups is None:
        return np.arange(len(labels.rows))
    if len(groups) != labels.n_rows:
        raise InputError(f"groups has {len(groups):,} entries for {labels.n_rows:,} rows.")
    named = read_labels(np.asarray(groups, object)[labels.rows], None)
    codes = len(named.classes) + np.arange(len(labels.rows))
    codes[named.rows] = named.codes
    return np.unique(codes, return_inverse=True)[1]


def assign_folds(labels: Labels, n_splits: int | None, groups: Any, random_state: Any) -> Array:
    """Return the fold of each labelled row, balanced by class; -1 if it must never be held out."""
    if n_splits is None:
        n_splits = 10 if len(labels.rows) <= 200 else 5
    if not isinstance(n_splits, int | np.integer) or n_splits < 2:
        raise InputError(
            f"{wording('n_splits', '--folds')} must be a whole number of at least 2; got "
            f"{n_splits!r}."
        )
    group, codes = group_codes(labels, groups), labels.codes
    n_groups = group.max(initial=-1) + 1
    pairs = np.unique(np.column_stack([codes, group]), axis=0)
    # Without its only group, a class could not be predicted at all.
    vital = np.isin(np.arange(n_groups), pairs[np.bincount(pairs[:, 0])[pairs[:, 0]] == 1, 1])
    if np.sum(~vital) < 2:
        raise InputError(
            "There are too few labels to hold any out: label at least two rows of a class, "
            "in different groups."
        )
    if vital.any():
        warn(
            f"{vital[group].sum():,} labels are never held out, because each is the only label, "
            "or in the only group, of its class. The result says nothing about those classes."
        )
    main_class = codes[np.unique(group, return_index=True)[1]]
    turn = np.lexsort((check_random_state(random_state).rand(n_groups), main_class))
    fold = np.full(n_groups, -1)
    fold[turn[~vital[turn]]] = np.arange(np.sum(~vital)) % n_splits
    return fold[group]


class HeldOut(NamedTuple):
    """The answer for each labelled row, from a fit that never saw its fold's labels."""

    probabilities: Array
    # Its rank among the unlabelled rows, from 0 to 1, by confidence and by remoteness. For labels
    # that were drawn at random, these are uniform. NaN if hardly any rows are unlabelled.
    ranks: Array
    shares: Array  # the classes' shares of the rows, as the mean over the fits


def hold_out(settings: Settings, problem: Problem, folds: Array) -> HeldOut:
    """Fit without each fold in turn, and collect the answers for its rows.

    The prior and every "auto" are worked out anew in each fold, so nothing leaks.
    """
    labels = problem.labels
    unlabelled = np.flatnonzero(~labels.mask)
    unlabelled = unlabelled[:: 1 + len(unlabelled) // 50_000]
    probabilities = np.full((len(folds), len(labels.classes)), np.nan)
    ranks = np.full((len(folds), 2), np.nan)
    shares = []
    with stage("folds"):
        for fold in range(folds.max() + 1):
            progress(f"{fold + 1} of {folds.max() + 1}")
            with recording(0):
                fit = solve_problem(settings, replace(problem, labels=labels.only(folds != fold)))
            shares.append(fit.resolved.shares)
            rows = labels.rows[folds == fold]
            probabilities[folds == fold] = fit.values[rows]
            if len(unlabelled) >= 20:
                by_trait = [
                    _ranks(fit.confidence[rows], fit.confidence[unlabelled]),
                    _ranks(_remoteness(fit, rows), _remoteness(fit, unlabelled)),
                ]
                ranks[folds == fold] = np.column_stack(by_trait)
    return HeldOut(probabilities, ranks, np.mean(shares, axis=0))


def _remoteness(fit: Fit, rows: Array) -> Array:
    """Score the rows by distance from the labels, or by their novelty if they have no features.

    The density of labels would not do, since hiding a fold lowers it most around its own rows.
    """
    coordinates = fit.problem.graph.coordinates
    if coordinates is None or fit.novelty_model is None or fit.novelty_model.anchors is None:
        return fit.novelty[rows]
    return fit.novelty_model(RowBlock.unrelated(np.ones(len(rows)), coordinates=coordinates[rows]))


def _ranks(values: Array, among: Array) -> Array:
    among = np.sort(among)
    below, up_to = np.searchsorted(among, values), np.searchsorted(among, values, "right")
    return (below + up_to) / (2 * len(among))


class LabeledKFold(BaseCrossValidator):
    """Split the labelled rows into folds, for `cross_val_score`, `GridSearchCV` and the like.

    The unlabelled rows are in every training set, and only `cross_val_predict` asks for them. The
    folds are balanced by class, and with `groups` each group stays in one fold.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.

    Examples
    --------
    >>> y = [0, 0, 1, 1, -1]
    >>> [(len(train), len(test)) for train, test in LabeledKFold(2).split(y, y)]
    [(3, 2), (3, 2)]
    """

    __metadata_request__split = {"groups": True}

    def __init__(
        self, n_splits: int = 5, *, unlabeled: Any = "auto", random_state: Any = 0
    ) -> None:
        self.n_splits, self.unlabeled, self.random_state = n_splits, unlabeled, random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[Array, Array]]:
        y, groups = by_row(X, y=y, groups=groups)
        labels = read_labels(y, self.unlabeled)
        folds = assign_folds(labels, self.n_splits, groups, self.random_state)
        if folds.max() + 1 < self.n_splits:
            raise InputError(
                f"Only {folds.max() + 1} labels or groups can be held out: lower "
                f"n_splits={self.n_splits}, or label more rows."
            )
        # `cross_val_predict` wants an answer for every row, and so the other rows too.
        others = np.delete(np.arange(labels.n_rows), labels.rows[folds >= 0])
        caller = cross_val_predict_locals()
        if len(labels.rows) < labels.n_rows and caller.get("method", "predict") != "predict":
            raise no_probabilities_by_fold()
        for fold in range(self.n_splits):
            hidden = labels.rows[folds == fold]
            test = np.append(hidden, others[fold :: self.n_splits]) if caller else hidden
            yield np.delete(np.arange(labels.n_rows), hidden), test
