"""Three solvers behind the `Solver` protocol."""

from ..system import Solver, System
from .dense import DenseSolver
from .iterative import IterativeSolver


def prepare(system: System, name: str, tol: float, max_iter: int) -> Solver:
    """Do the work that does not depend on the right-hand sides."""
    if name == "dense":
        return DenseSolver(system)
    return IterativeSolver(system, name != "cg", tol, max_iter)
