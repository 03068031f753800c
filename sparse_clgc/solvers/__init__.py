"""The solvers, behind the `Solver` protocol."""

from ..linalg.batching import is_wide
from ..system import Solver, System
from .dense import DenseSolver
from .inverses import MAX_RANGE
from .iterative import IterativeSolver
from .powers import PowerSolver

# Up to here the dense mode takes about a second, and copes with any spectrum.
_SMALL = 2500


def prepare(system: System, name: str, tol: float, max_iter: int, n_columns: int = 1) -> Solver:
    """Do the work that does not depend on the right-hand sides, but for their number."""
    if name == "dense":
        return DenseSolver(system, tol)
    if system.power == 1:
        return IterativeSolver(system, name != "cg", tol, max_iter, is_wide(n_columns))
    low, high = system.laplacian.spectrum
    awkward = high**system.power > MAX_RANGE * (low**system.power + system.sigma.min())
    if name == "auto" and awkward and len(system.sigma) <= _SMALL:
        return DenseSolver(system, tol)
    return PowerSolver(system, tol, max_iter)
