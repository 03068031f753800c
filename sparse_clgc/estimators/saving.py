"""`load`."""

from typing import Any

from ..fitting.content import fit_from
from ..fitting.upgrade import checked_content
from ..graph.graph import Graph
from ..graph.weighted import WeightedGraph
from ..jobs.columns import ColumnFit
from ..runtime.archive import PathLike
from ..runtime.forms import ensure
from .base import with_fit
from .columns import COLUMN_ESTIMATORS, with_column_fit
from .methods import ESTIMATORS


def load(path: PathLike) -> Any:
    """The model or `Graph` that `save` wrote to `path`. Nothing in the file is run as code."""
    with checked_content(path) as content:
        kind = content["kind"]
        if kind == "Graph":
            return Graph(WeightedGraph.from_content(content["graph"]))
        if kind in COLUMN_ESTIMATORS:
            model = _unfitted(COLUMN_ESTIMATORS[kind], content)
            return with_column_fit(model, ColumnFit.from_content(content))
        return with_fit(_unfitted(ESTIMATORS[kind], content), fit_from(content))


def _unfitted(estimator: type, content: dict[str, Any]) -> Any:
    model = estimator(**content["parameters"])
    for name in model.get_params():
        ensure(name in content["parameters"], f"parameters.{name} is missing")
    return model
