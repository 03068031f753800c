"""The paper alone: from features to the weights W, and from W and a few labels to the scores F.

It takes arrays and plain arguments, and imports no other part of the package.

>>> from sparse_clgc import core
>>> W = core.knn_graph([[0.0], [0.1], [0.3], [5.0], [5.2], [5.3]], n_neighbors=2)
>>> core.clgc(W, [0, -1, -1, -1, -1, 1]).argmax(axis=1).tolist()
[0, 0, 0, 1, 1, 1]
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .graph.build import knn_graph as knn_graph
    from .methods import (
        clgc as clgc,
        gfhf as gfhf,
        laprls as laprls,
        lapsvm as lapsvm,
        lgc as lgc,
        rmgt as rmgt,
        rmgthor as rmgthor,
    )

__all__ = ["clgc", "gfhf", "knn_graph", "laprls", "lapsvm", "lgc", "rmgt", "rmgthor"]


def __getattr__(name: str) -> Any:
    # The command's --help reads the core's options, and must not wait for NumPy and numba.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    home = ".graph.build" if name == "knn_graph" else ".methods"
    return getattr(import_module(home, __name__), name)


def __dir__() -> list[str]:
    return __all__
