"""The levels of multigrid, as plain data: aggregation and exact elimination, in turn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from ..linalg.blocks import ratio
from ..runtime.threads import serial_blas
from ..system import Array
from .aggregation import aggregate, contract, membership
from .elimination import Elimination, eliminate
from .grounded import GroundedGraph

# A dense inverse of this size costs less than one more level.
COARSEST = 300


@dataclass(frozen=True)
class Level:
    """The matrix I - coupling, with the way to the next level or else its inverse."""

    coupling: sparse.csr_array
    restrict: sparse.csr_array | None = None
    prolong: sparse.csr_array | None = None
    elimination: Elimination | None = None  # from the groups to the next level
    inverse: Array | None = None
    swept: sparse.csr_array | None = None  # `prolong` after one Jacobi sweep


def build_levels(graph: GroundedGraph, dtype: DTypeLike, thorough: bool = False) -> list[Level]:
    """Coarsen until the graph is small, or until nothing is left to join.

    The prolongation is not smoothed: on high-dimensional graphs that fills in without limit.
    """
    levels: list[Level] = []
    while len(graph) > COARSEST:
        coupling, group = graph.coupling(dtype), aggregate(graph, thorough)
        if group.max() < 0:
            return [*levels, Level(coupling)]
        coarse = contract(graph, group)
        prolong = membership(group, ratio(coarse.factors[group], graph.factors).astype(dtype))
        elimination, graph = eliminate(coarse, COARSEST)
        levels.append(Level(coupling, prolong.T.tocsr(), prolong, elimination))
    # The shift is the size of the rounding, which could otherwise make the matrix indefinite.
    matrix = (1 + 1e-14) * np.eye(len(graph)) - graph.coupling(np.float64).toarray()
    with serial_blas:
        return [*levels, Level(graph.coupling(dtype), inverse=np.linalg.inv(matrix))]
