"""Labels for millions of rows from a few, by Constrained Local and Global Consistency.

The public interface is ``__all__`` here, in ``sparse_clgc.plot`` and in
``sparse_clgc.distributed``. Other modules are private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators.columns import (
        GraphRegressor as GraphRegressor,
        MultiLabelCLGC as MultiLabelCLGC,
    )
    from .estimators.methods import (
        CLGC as CLGC,
        GFHF as GFHF,
        LGC as LGC,
        RMGT as RMGT,
        RMGTHOR as RMGTHOR,
        LapRLS as LapRLS,
        LapSVM as LapSVM,
    )
    from .estimators.saving import load as load
    from .graph.graph import Graph as Graph, build_graph as build_graph
    from .integrations.anndata import annotate as annotate
    from .jobs.operator import theta as theta
    from .jobs.relevance import relevance as relevance
    from .jobs.smoothing import smooth as smooth
    from .runtime.errors import InputError as InputError
    from .workflows.audit import audit as audit, audit_sample as audit_sample
    from .workflows.evaluation import evaluate as evaluate
    from .workflows.folds import LabeledKFold as LabeledKFold
    from .workflows.suggestion import suggest as suggest
    from .workflows.suspects import suspect_labels as suspect_labels
    from .workflows.tuning import tune as tune

__version__ = "0.1.0"

# Imported on first use, so that the command's --help does not wait for scikit-learn and numba.
_HOMES = {
    "estimators.columns": ("GraphRegressor", "MultiLabelCLGC"),
    "estimators.methods": ("CLGC", "GFHF", "LGC", "RMGT", "RMGTHOR", "LapRLS", "LapSVM"),
    "estimators.saving": ("load",),
    "graph.graph": ("Graph", "build_graph"),
    "integrations.anndata": ("annotate",),
    "jobs.operator": ("theta",),
    "jobs.relevance": ("relevance",),
    "jobs.smoothing": ("smooth",),
    "runtime.errors": ("InputError",),
    "workflows.audit": ("audit", "audit_sample"),
    "workflows.evaluation": ("evaluate",),
    "workflows.folds": ("LabeledKFold",),
    "workflows.suggestion": ("suggest",),
    "workflows.suspects": ("suspect_labels",),
    "workflows.tuning": ("tune",),
}
__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
