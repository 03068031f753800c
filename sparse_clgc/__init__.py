"""Labels for millions of rows from a few, by Constrained Local and Global Consistency.

The public interface is ``__all__`` here, in ``sparse_clgc.core``, in ``sparse_clgc.plot`` and in
``sparse_clgc.distributed``. Other modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .core.runtime.errors import InputError as InputError
    from .core.solver.operator import LaplacianSolver as LaplacianSolver
    from .estimators import (
        CLGC as CLGC,
        GFHF as GFHF,
        LGC as LGC,
        RMGT as RMGT,
        RMGTHOR as RMGTHOR,
        GraphRegressor as GraphRegressor,
        LapRLS as LapRLS,
        LapSVM as LapSVM,
        MultiLabelCLGC as MultiLabelCLGC,
        load as load,
    )
    from .graphs.diffusion import relevance as relevance, smooth as smooth
    from .graphs.graph import Graph as Graph, build_graph as build_graph
    from .graphs.harmonic import harmonic as harmonic
    from .graphs.theta import theta as theta
    from .workflows.anndata import annotate as annotate
    from .workflows.audit import audit as audit, audit_sample as audit_sample
    from .workflows.counting import class_counts as class_counts
    from .workflows.discovery import discover as discover
    from .workflows.evaluation import evaluate as evaluate
    from .workflows.explanation import explain as explain
    from .workflows.folds import LabeledKFold as LabeledKFold
    from .workflows.report.page import write_report as write_report
    from .workflows.suggestion import suggest as suggest
    from .workflows.suspects import suspect_labels as suspect_labels
    from .workflows.tuning import tune as tune

__version__ = "0.2.0"

# Imported on first use, so that the command's --help does not wait for scikit-learn and numba.
_HOMES = {
    "estimators": (
        "CLGC", "GFHF", "LGC", "RMGT", "RMGTHOR", "LapRLS", "LapSVM", "GraphRegressor",
        "MultiLabelCLGC", "load",
    ),
    "graphs.graph": ("Graph", "build_graph"),
    "workflows.anndata": ("annotate",),
    "graphs.harmonic": ("harmonic",),
    "graphs.theta": ("theta",),
    "graphs.diffusion": ("relevance", "smooth"),
    "workflows.report.page": ("write_report",),
    "core.runtime.errors": ("InputError",),
    "core.solver.operator": ("LaplacianSolver",),
    "workflows.audit": ("audit", "audit_sample"),
    "workflows.counting": ("class_counts",),
    "workflows.discovery": ("discover",),
    "workflows.explanation": ("explain",),
    "workflows.evaluation": ("evaluate",),
    "workflows.folds": ("LabeledKFold",),
    "workflows.suggestion": ("suggest",),
    "workflows.suspects": ("suspect_labels",),
    "workflows.tuning": ("tune",),
}  # fmt: skip
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    if name == "core":
        return import_module(".core", __name__)
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
