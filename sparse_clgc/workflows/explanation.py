"""Why a row has its label: which labelled rows decide it, and what each source said."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from ..core.graph.weighted import make_laplacian
from ..core.options import COUNT
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError
from ..core.runtime.threads import row_slices
from ..core.solver import check_convergence, set_up_solver
from ..core.solver.blocks import explicit
from ..core.solver.system import System
from ..inputs.labels import Labels
from ..inputs.names import find_rows
from ..inputs.parameters import Settings
from ..model.classes import Equation
from ..model.fit import Fit
from ..model.local import describe_rows
from ..model.stacking.probabilities import as_probabilities
from ..model.weak_scores import weigh_weak_labels

if TYPE_CHECKING:
    from ..estimators import Classifier

_BATCH = 64  # rows, each of which takes a column of the solve


@dataclass(frozen=True, eq=False)
class Explanation:
    """Each array has a row for each of the explained `rows`."""

    rows: Array
    labelled: Array  # the labelled rows with the most influence, largest first; -1 for none
    shares: Array  # their parts of the influence of all labels
    classes: Array  # their classes
    is_given: Array  # False for a pseudo-label, which guesses or prototypes have added
    sources: dict[str, Array]  # each source's probabilities, in the order of `classes_`


def explain(model: "Classifier", rows: Any, n: int = 5) -> Explanation:
    """Say why some rows got their labels.

    The share of label j at row i is Θᵢⱼσⱼ over its sum, or its harmonic weight where labels are
    clamped. That is exact for the graph, whose part of the answer is in `report_["sources"]`.

    Parameters
    ----------
    model : fitted estimator
    rows : array-like
        Row numbers, or the names of rows.
    n : int, default=5
        The number of labelled rows to list for each.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sparse_clgc import CLGC
    >>> X, digit = load_digits(return_X_y=True)
    >>> model = CLGC().fit(X, dict(enumerate(digit[:100])))
    >>> int(digit[100]), explain(model, [100], n=3).classes.tolist()
    (4, [[4, 4, 4]])
    """
    from ..estimators import open_classifier

    settings, fit = open_classifier(model)
    graph = fit.problem.graph
    wanted = [rows] if np.isscalar(rows) else list(rows)
    return explain_rows(
        settings, fit, np.array(find_rows(graph.names, graph.n_rows, wanted), int), n
    )


def explain_rows(settings: Settings, fit: Fit, rows: Array, n: int) -> Explanation:
    """Do the work of `explain`, for row numbers."""
    COUNT.check("n", n)
    if settings.method.learner:
        raise InputError(
            f"explain does not support {settings.method.name}, which has no Θ. Use CLGC."
        )
    if not len(rows):
        raise InputError("There are no rows to explain. Name at least one.")
    with settings.applied():
        _, labels = weigh_weak_labels(fit.problem, settings.feature_weight != 0)
        shares = _share_influence(replace(settings, eta=fit.resolved.eta), fit, labels, rows)
        labels = labels.effective
        sources = _ask_sources(fit, labels, rows)
    places = np.argsort(-shares, axis=1, kind="stable")[:, :n]
    shares, labelled = np.take_along_axis(shares, places, 1), labels.rows[places]
    is_given, classes = fit.problem.labels.mask[labelled], labels.classes[labels.codes[places]]
    return Explanation(
        rows, np.where(shares == 0, -1, labelled), shares, classes, is_given, sources
    )


def _ask_sources(fit: Fit, labels: Labels, rows: Array) -> dict[str, Array]:
    """Return the probabilities that the stacker would give if each source had all the weight."""
    block = describe_rows(fit.problem, labels, fit.reached, fit.weak_scores)[rows]
    block, stacker = block.with_inputs(graph_scores=fit.graph_scores[rows]), fit.stacker
    return {
        name: as_probabilities(
            stacker.weights.total * scores + stacker.weights.offsets + stacker.shift
        )
        for name, scores in stacker.source_scores(block, stacker.models).items()
    }


def _share_influence(settings: Settings, fit: Fit, labels: Labels, rows: Array) -> Array:
    """Return each label's share of the influence at each of the rows, from columns of Θ."""
    graph, known, eta = fit.problem.graph, labels.effective.rows, float(settings.eta)
    laplacian = make_laplacian(graph, settings.laplacian, eta)
    equation = Equation(settings, labels, fit.resolved.prior, eta, None)
    sigma, _ = equation.terms(np.arange(graph.n_rows), fit.reached, laplacian)
    solver = set_up_solver(
        System(laplacian, sigma, settings.power),
        settings.solver,
        settings.solving.tol,
        settings.max_iter,
        len(rows),
    )
    influence = np.zeros((len(rows), len(known)))
    for batch in row_slices(len(rows), 1, _BATCH):
        some = rows[batch]
        entries = np.isfinite(sigma[some]) * 1.0, (some, np.arange(len(some)))
        solution = solver.solve(sparse.csc_array(entries, (graph.n_rows, len(some))))
        check_convergence(solution, settings.solving)
        if not settings.method.pinned:
            influence[batch] = solution.values[known].T * sigma[known]
            continue
        # What flows into each clamped row. Such a row itself holds its own label alone.
        matrix, flow = explicit(laplacian), solution.values[graph.order]
        for _ in range(settings.power):
            flow = matrix @ flow
        influence[batch] = (some[:, None] == known) - flow[graph.rank[known]].T
    influence[~fit.reached[rows]] = 0.0
    total = influence.sum(axis=1, keepdims=True)
    return influence / np.where(total == 0, 1.0, total)
