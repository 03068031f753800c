"""The warnings of a fit. Each names what to change."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..runtime.messages import warn
from ..system import Array


def check_convergence(error: float, iterations: int, tol: float, power: int) -> None:
    if error <= tol:
        return
    cures = 'a larger max_iter, solver="amg", a larger eta'
    if power > 1:
        cures = 'a lower power, a larger eta, laplacian="normalized", a larger max_iter'
    warn(
        f"The solve stopped after {iterations} iterations at an error of {error:.1e}, above "
        f"tol={tol:g}, so labels may be wrong. Try {cures}, a larger tol, or "
        'solver="dense" on small data.',
        ConvergenceWarning,
    )


def check_rows(n_rows: int, unreached: int, undecided: int) -> None:
    if unreached:
        warn(
            f"{unreached:,} of {n_rows:,} rows are unreached: no path leads from them to a label, "
            "so their class is a guess (reached_ is False, confidence_ is 0). "
            "Label a row in each island, or raise n_neighbors."
        )
    # A few rows always sit on a boundary, and their confidence says so.
    if undecided > max(3, 0.002 * n_rows):
        warn(
            f"{undecided:,} of {n_rows:,} rows are decided by less than the solver's own error, "
            "or lie beyond the labels' range, so their class is a guess (confidence_ is at "
            'chance). Use eta="auto" or an eta nearer 1, mu_unlabeled=0, a smaller tol, '
            "or label some of them."
        )


def check_shares(rule: str, asked: Array, got: Array) -> None:
    """Eq. 8 meets ω in the sums of the scores, which says little about the counts."""
    if rule == "argmax" and np.ptp(asked) > 1e-9 and np.abs(asked - got).sum() / 2 > 0.2:
        warn(
            f'With decision="argmax" an unequal class_prior swamps the labels: the largest class '
            f"was given {asked.max():.0%} and took {got[asked.argmax()]:.0%} of the rows. "
            'Use decision="auto" or "scaled".'
        )
