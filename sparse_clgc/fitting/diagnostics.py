"""The warnings of a fit. Each names what to change."""

from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..runtime.messages import warn
from ..system import Array, Solution, Status
from .settings import Settings


def check_convergence(solution: Solution, settings: Settings) -> None:
    if solution.status is Status.CONVERGED:
        return
    cures = ["a larger eta", "a larger tol"]
    if settings.power > 1:
        cures.insert(0, "a lower power")
        if settings.laplacian != "normalized" and settings.method.has_power:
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


def summarise(report: dict[str, Any], n_rows: int) -> None:
    """Warn of the rows whose class is a guess."""
    if unreached := report["unreached"]:
        warn(
            f"{unreached:,} of {n_rows:,} rows are unreached: no path leads from them to a label, "
            "so their class is a guess (reached_ is False, confidence_ is 0). "
            "Label a row in each island, or raise n_neighbors."
        )
    # A few rows always sit on a boundary, and their confidence says so.
    if (undecided := report["undecided"]) > max(3, 0.002 * n_rows):
        warn(
            f"{undecided:,} of {n_rows:,} rows are decided by less than the solver's own error, "
            "or lie beyond the labels' range, so their class is a guess (confidence_ is at "
            'chance). Use eta="auto" or an eta nearer 1, mu_unlabeled=0, a smaller tol, '
            "or label some of them."
        )
    # Eq. 8 meets ω in the sums of the scores, which says little about the counts.
    asked, got = np.array(report["class_prior"]), np.array(report["class_shares"])
    if report["decision"] == "argmax" and np.ptp(asked) > 1e-9 and abs(asked - got).sum() > 0.4:
        warn(
            f'With decision="argmax" an unequal class_prior swamps the labels: the largest class '
            f"was given {asked.max():.0%} and took {got[asked.argmax()]:.0%} of the rows. "
            'Use decision="auto" or "scaled".'
        )


def check_new_rows(reached: Array) -> None:
    if unreached := np.sum(~reached):
        warn(
            f"{unreached:,} of {len(reached):,} rows are unreached: they are far from all fitted "
            "rows, or no path leads from them to a label, so their class is a guess. Check that "
            "their features are on the fitted scale, or label some and use extend."
        )
