"""The fit of classes, from top to bottom, on one machine or on a cluster."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from ..core.equations import (
    FORMULAS,
    Formula,
    SplitScores,
    Totals,
    label_terms,
    ones_column,
    placement,
)
from ..core.graph.weighted import automatic_eta
from ..core.runtime.arrays import Array, totals
from ..core.runtime.limits import make_room
from ..core.runtime.progress import stage
from ..core.runtime.threads import serial_blas
from ..core.solver import check_convergence
from ..core.solver.system import Laplacian, Solution
from ..inputs.coordinates import Projection, has_columns
from ..inputs.labels import Labels, Prior, labels_per_class
from ..inputs.parameters import Settings
from .stacking.answers import Labeller
from .stacking.copies import count_votes, merge_copies
from .stacking.decide import Training, WeakSources
from .stacking.examples import N_FOLDS, Folds
from .stacking.rows import Answers, SolvedBlock
from .stacking.store import RowStore, draw_sample, with_coordinates


@dataclass(frozen=True)
class Equation:
    """The system (Lᵖ + Σ) [U | v] = [ΣY | 1]. Further columns hold out folds of the labels.

    Methods without class totals leave v out.
    """

    settings: Settings
    labels: Labels
    prior: Array
    eta: float
    fold: Array | None  # of each label

    @property
    def n_own_columns(self) -> int:
        return len(self.prior) + self.settings.method.solves_for_ones

    @property
    def n_columns(self) -> int:
        return self.n_own_columns + (0 if self.fold is None else N_FOLDS - 1)

    def terms(
        self, keys: Array, reached: Array, laplacian: Laplacian
    ) -> tuple[Array, sparse.csc_array]:
        """Return Σ and the right-hand sides of the rows that have these `keys`."""
        settings = self.settings
        here, among_labels = self.labels.effective.find(keys)
        hold = self._hold()
        sigma = np.full(len(keys), float(settings.sigma_unlabelled))
        if self.labels.sample_weight is not None:
            sigma *= self.labels.sample_weight[keys]
        own_hold = hold[among_labels]
        sigma[here] = np.inf if settings.method.pinned else own_hold
        placed = placement(here, own_hold, len(keys))
        weighted_labels = placed @ self.labels.effective.shares[among_labels]
        sigma, rhs = label_terms(sigma, weighted_labels, self.prior, reached, laplacian)
        columns = [rhs]
        if settings.method.solves_for_ones:
            columns.append(ones_column(sigma, hold.sum(), self.labels.n_rows, len(self.prior)))
        if self.fold is not None:
            membership = sparse.eye_array(N_FOLDS, N_FOLDS - 1, format="csr")
            columns.append(placed @ membership[self.fold[among_labels]])
        rhs = sparse.hstack(columns, format="csc")
        rhs.indices, rhs.indptr = sparse.safely_cast_index_arrays(rhs)
        return sigma, rhs

    def split(self, solved: Array, degree: Array) -> tuple[Array, Array, Array]:
        """Split a solution into U, v and the folds' columns."""
        return solved[:, : len(self.prior)], *self.split_rest(solved[:, len(self.prior) :], degree)

    def split_rest(self, rest: Array, degree: Array) -> tuple[Array, Array]:
        """Split the columns after U into v and the folds'.

        A method without v gets L's smoothest vector in its place.
        """
        if self.settings.method.solves_for_ones:
            return rest[:, 0], rest[:, 1:]
        return np.sqrt(degree) if self.settings.laplacian == "normalized" else np.ones(
            len(degree)
        ), rest

    def _hold(self) -> Array:
        """Return the factor of each labelled row in ΣY. A pinned row holds Y itself."""
        weights = self.labels.effective.weights
        return np.ones(len(weights)) if self.settings.method.pinned else self.settings.mu * weights


class Engine(RowStore, Protocol):
    """A graph and its labels, wherever they are. Once solved, it is the store of its rows."""

    labels: Labels
    given_graph: bool  # the user's own, and not built from the features
    keeps_scores: bool = True  # whether it has room for the method's own F
    can_solve_later: bool = True  # whether F can wait until someone asks for it
    projection: Projection | None  # which made the coordinates

    def count_hops(self) -> Array:
        """Describe the rows, and say how many rows are 0, 1, 2... edges from the nearest label."""

    def solve(self, equation: Equation) -> tuple[Solution, str]:
        """Solve for the rows. It returns what the solver measured, and the name of its route."""


@dataclass(frozen=True)
class Resolved:
    """What a fit of classes has worked out from its labels, and later work needs again."""

    eta: float
    prior: Array  # ω
    shares: Array  # of the rows, as given or estimated
    n_held_out: int  # the labels that could be held out


class Outcome(NamedTuple):
    """What `infer` returns, beside the probabilities that it leaves in the engine."""

    labeller: Labeller
    report: dict[str, Any]
    has_scores: bool  # whether the engine's answers hold the method's own F
    resolved: Resolved


def infer(settings: Settings, engine: Engine, given: Labels, weak: WeakSources) -> Outcome:
    """Solve, and leave probabilities in the engine's answers. The `given` labels are kept."""
    method, labels = settings.method, engine.labels.effective
    prior = Prior.resolve(settings.class_prior, engine.labels)
    with stage("setup"):
        rows_by_hops = engine.count_hops()
    with stage("decision"), serial_blas:
        merged = merge_copies(engine, labels)
        eta = resolve_eta(settings, merged, rows_by_hops)
        if settings.decision != "auto" or method.learner:
            merged = labels  # the paper's rules and the kernel methods take them as they are
        folds = deal_folds(engine, merged.rows, merged.codes, rows_by_hops.sum())

    def solve(labels: Labels, fold: Array | None) -> tuple[Solution, str]:
        solution, route = engine.solve(Equation(settings, labels, prior.shares, eta, fold))
        check_convergence(solution, settings.solving)
        return solution, route

    def find_scoring() -> _Scoring:
        with stage("solve"):
            column_totals = Totals(*totals(engine.read(_column_totals)))
        return _Scoring(FORMULAS[method.formula], prior.shares, column_totals)

    # F is that of the labels as they were given. An engine that cannot work it out later must
    # solve for it now.
    if merged is not labels and not engine.can_solve_later:
        solve(labels, None)
        engine.write(partial(_write_scores, find_scoring()))
    can_hold_out = not method.learner and folds.n_distinct > np.count_nonzero(merged.counts)
    solution, route = solve(merged, folds.fold if can_hold_out else None)
    has_scores = engine.keeps_scores and merged is labels
    scoring = find_scoring() if has_scores else None
    with stage("decision"), serial_blas:
        kind = engine.given_graph, has_columns(engine.projection)
        decision = Training(settings, merged, prior, folds, scoring, *kind, weak)
        labeller, decided = decision.learn(engine)
    # This comes late because the scores and the decision's sample together would set the peak.
    if scoring and not method.learner:
        with stage("solve"):
            make_room(8 * labels.n_rows * len(labels.classes))
            engine.write(partial(_write_scores, scoring))
    with stage("decision"), serial_blas:
        decided |= labeller.apply(engine, given, count_votes(engine, given.effective))
    resolved = Resolved(
        eta, prior.shares, np.array(decided["estimated_shares"]), decided["held_out"]
    )
    report = {
        "eta": eta,
        "unreached": labels.n_rows - int(rows_by_hops.sum()),
        "solver": route,
        "status": solution.status.name.lower(),
        "iterations": solution.iterations,
        "residuals": solution.residuals[: len(prior.shares) + method.solves_for_ones].tolist(),
        "error": float(solution.errors.max()),
        "history": solution.history,
    }
    return Outcome(labeller, report | decided, has_scores, resolved)


def deal_folds(engine: Engine, keys: Array, codes: Array, n_reached: int) -> Folds:
    """Deal the labels into folds, with near-copies together.

    Nodes of the user's own graph differ by their edges, however alike their attributes are.
    """
    sample = None if engine.given_graph else draw_sample(engine, 1000 / n_reached, with_coordinates)
    return Folds.deal(engine, keys, codes, sample)


def resolve_eta(settings: Settings, labels: Labels, rows_by_hops: Array) -> float:
    """Return the user's η, or work out the one that "auto" stands for."""
    if isinstance(settings.eta, str):
        return automatic_eta(rows_by_hops, labels_per_class(labels.tally), settings.power)
    return float(settings.eta)


@dataclass(frozen=True)
class _Scoring:
    """The method's formula, for CLGC Eq. 8, on any part."""

    formula: Formula
    prior: Array
    column_totals: Totals

    def __call__(self, part: SolvedBlock) -> SplitScores:
        return self.formula(part.influence, part.response, self.prior, self.column_totals)


def _column_totals(part: SolvedBlock) -> Totals:
    return Totals.add_up(part.influence, part.response)


def _write_scores(scoring: _Scoring, part: SolvedBlock, answers: Answers) -> None:
    scoring(part).whole(out=answers.scores)
