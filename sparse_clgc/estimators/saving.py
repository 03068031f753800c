"""`load`."""

from typing import Any

from ..fitting.content import fit_from
from ..graph.graph import Graph
from ..graph.weighted import WeightedGraph
from ..jobs.columns import ColumnFit
from ..runtime.archive import PathLike, damaged, read_archive
from .base import with_fit
from .columns import COLUMN_ESTIMATORS, with_column_fit
from .methods import ESTIMATORS


def load(path: PathLike) -> Any:
    """The model or `Graph` that `save` wrote to `path`. Nothing in the file is run as code."""
    content = read_archive(path)
    try:
        if content["kind"] == "Graph":
            return Graph(WeightedGraph.from_content(content["graph"]))
        if content["kind"] in COLUMN_ESTIMATORS:
            of_columns = COLUMN_ESTIMATORS[content["kind"]](**content["parameters"])
            return with_column_fit(of_columns, ColumnFit.from_content(content))
        model = ESTIMATORS[content["kind"]](**content["parameters"])
        return with_fit(model, fit_from(content))
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
