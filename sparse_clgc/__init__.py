"""Labels for millions of rows from a few, by Constrained Local and Global Consistency.

The names in ``__all__`` are the public interface. Every module below is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators.manifold import LapRLS, LapSVM
    from .estimators.propagation import CLGC, GFHF, LGC, RMGT, RMGTHOR
    from .graph.build import build_graph
    from .graph.graph import Graph

__version__ = "0.1.0"
__all__ = ["CLGC", "GFHF", "LGC", "RMGT", "RMGTHOR", "Graph", "LapRLS", "LapSVM", "build_graph"]

# Imported on first use, so that the command's --help does not wait for scikit-learn and numba.
_HOMES = {
    "estimators.propagation": ("CLGC", "GFHF", "LGC", "RMGT", "RMGTHOR"),
    "estimators.manifold": ("LapRLS", "LapSVM"),
    "graph.build": ("build_graph",),
    "graph.graph": ("Graph",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
