"""The warnings of a fit. Each names what to change."""

from typing import Any

import numpy as np

from ..labels import Labels
from ..runtime.messages import warn
from ..system import Array, Solution, Status
from .settings import Settings

# Labels drawn at random have a contact near 1, and those of one batch of cells under 0.15.
LOW_CONTACT = 0.3
# An island is tiny with less than this part of an average class's rows.
_TINY_ISLAND = 0.25


def check_convergence(solution: Solution, settings: Settings) -> None:
    if solution.status is Status.CONVERGED:
        return
    from sklearn.exceptions import ConvergenceWarning

    cures = ["a larger eta", "a larger tol"]
    if settings.power > 1:
        cures.insert(0, "a lower power")
        if settings.laplacian != "normalized":
            cures.append('laplacian="normalized"')
    elif settings.solver == "cg":
        cures.insert(0, 'solver="amg"')
    if settings.solver != "dense":
        cures.append('solver="dense" on small data')
    ending = "stalled"
    if solution.status is Status.ITERATION_LIMIT:
        ending = "stopped at max_iter"
        cures.insert(0, "a larger max_iter")
    warn(
        f"The solve {ending} after {solution.iterations} iterations at an error of "
        f"{solution.errors.max():.1e}, above its tolerance of {settings.tol:g}, so labels may be "
        f"wrong. Try {', '.join(cures[:-1])} or {cures[-1]}.",
        ConvergenceWarning,
    )


def summarise(report: dict[str, Any], labels: Labels, settings: Settings) -> None:
    """Warn of the rows whose class is a guess, and of labels that cannot do their work."""
    n_rows = labels.n_rows
    warn_of_unreached(report["unreached"], n_rows, "class", report["features_answer"], settings)
    # A few rows always sit on a boundary, and their confidence says so.
    if (undecided := report["undecided"]) > max(3, 0.002 * n_rows):
        cures = ["Label some of them", "use a smaller tol"]
        cures += [] if settings.eta == "auto" else ['use eta="auto"']
        cures += ["use mu_unlabeled=0"] if settings.sigma_unlabelled else []
        warn(
            f"{undecided:,} of {n_rows:,} rows are decided by less than the solver's own error, "
            "or lie beyond the labels' range, so their class is a guess (confidence_ is at "
            f"chance). {', or '.join(cures)}."
        )
    if report["contact"] < LOW_CONTACT:
        relied_on = "The features decide most rows. " if report["feature_weight"] > 0.5 else ""
        warn(
            "The labelled and the unlabelled rows barely touch in the graph, as when they come "
            f"from different batches. {relied_on}Confidence may be too high: label some rows of "
            "the other batch, or correct the batch effect first."
        )
    _warn_of_islands(np.array(report["class_reach"]), labels)
    # Eq. 8 meets ω in the sums of the scores, which says little about the counts.
    asked, got = np.array(report["class_prior"]), np.array(report["class_shares"])
    if report["decision"] == "argmax" and np.ptp(asked) > 1e-9 and abs(asked - got).sum() > 0.4:
        warn(
            f'With decision="argmax" an unequal class_prior swamps the labels: the largest class '
            f"was given {asked.max():.0%} and took {got[asked.argmax()]:.0%} of the rows. "
            'Use decision="auto" or "scaled".'
        )


def warn_of_unreached(
    count: int, n_rows: int, answer: str, by_features: bool, settings: Settings
) -> None:
    if count:
        source = "comes from the features alone" if by_features else "is a guess"
        marks = "reached_ is False, confidence_ is 0" if answer == "class" else "reached_ is False"
        wider = "" if settings.affinity == "precomputed" else ", or raise n_neighbors"
        warn(
            f"{count:,} of {n_rows:,} rows are unreached: no path leads from them to a label, so "
            f"their {answer} {source} ({marks}). Label a row in each island{wider}."
        )


def _warn_of_islands(reach: Array, labels: Labels) -> None:
    """`reach` counts the rows on which each class's labels have any influence."""
    is_tiny = reach < _TINY_ISLAND * labels.n_rows / len(reach)
    if len(stranded := np.flatnonzero(is_tiny & (labels.counts > 0))):
        first = stranded[0]
        others = (
            f" (as do those of {len(stranded) - 1:,} more classes)" if len(stranded) > 1 else ""
        )
        warn(
            f"All labels of the class {labels.classes.tolist()[first]!r} lie on a tiny island of "
            f"{reach[first]:,} rows{others}, so the graph cannot give it to any other row. "
            "If the class has more rows, label one that is in the main part of the graph."
        )


def check_new_rows(reached: Array) -> None:
    if unreached := np.sum(~reached):
        warn(
            f"{unreached:,} of {len(reached):,} rows are unreached: they are far from all fitted "
            "rows, or no path leads from them to a label, so their answer is a guess. Check that "
            "their features are on the fitted scale, or label some and use extend."
        )
