"""The solvers, behind the `Solver` protocol."""

from ..options import SolveOptions
from ..runtime.errors import option, warn
from .batches import is_wide
from .dense import DenseSolver
from .inverses import MAX_RANGE
from .iterative import IterativeSolver
from .powers import PowerSolver
from .system import Solution, Solver, Status, System

# Up to here the dense mode takes about a second, and copes with any spectrum.
_SMALL = 2500


def set_up_solver(
    system: System, name: str, tol: float, max_iter: int, n_columns: int = 1
) -> Solver:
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


def check_convergence(solution: Solution, options: SolveOptions, knob: str = "eta") -> None:
    """Warn if the solve missed its tolerance. `knob` is the parameter that eases the system."""
    if solution.status is Status.CONVERGED:
        return
    from sklearn.exceptions import ConvergenceWarning

    cures = [f"a larger {option(knob)}", f"a larger {option('tol')}"]
    if options.power > 1:
        cures.insert(0, "a lower power")
        if options.laplacian != "normalized":
            cures.append(option("laplacian", "normalized"))
    elif options.solver == "cg":
        cures.insert(0, option("solver", "amg"))
    if options.solver != "dense":
        cures.append(f"{option('solver', 'dense')} on small data")
    ending = "stalled"
    if solution.status is Status.ITERATION_LIMIT:
        ending = "stopped"
    if solution.status is Status.ITERATION_LIMIT and options.max_iter:
        ending = f"stopped at {option('max_iter')}"
        cures.insert(0, f"a larger {option('max_iter')}")
    warn(
        f"The solve {ending} after {solution.iterations} iterations at an error of "
        f"{solution.errors.max():.1e}, above its tolerance of {options.tol:g}, so labels may be "
        f"wrong. Try {', '.join(cures[:-1])} or {cures[-1]}.",
        ConvergenceWarning,
    )
