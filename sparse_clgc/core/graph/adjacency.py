"""Tell a graph's own matrix, or its Laplacian, from a matrix of features."""

from typing import Any

import numpy as np
from scipy import sparse

from ..runtime.arrays import Array, Matrix, as_dense
from ..runtime.errors import InputError, option

_CORNER = 300  # the rows that are compared with the columns
_FEWEST_ROWS = 5  # fewer rows of features could look like a graph by chance


def is_square_sparse(X: Any) -> bool:
    """Tell whether X is a sparse matrix with as many columns as rows."""
    return sparse.issparse(X) and X.ndim == 2 and X.shape[0] == X.shape[1]


def looks_like_adjacency(X: Matrix) -> bool:
    """Tell whether X has what features hardly ever have, and a graph's weights usually do.

    It is square, with no negative entry. It stores each edge once, above or below the diagonal;
    or is sparse with nothing on the diagonal; or is symmetric with a constant diagonal.
    """
    if X.shape[0] != X.shape[1] or X.shape[0] < _FEWEST_ROWS or X.min() < 0 or X.max() == 0:
        return False
    diagonal = X.diagonal().astype(float)
    rows, columns = as_dense(X[:_CORNER]), as_dense(X[:, :_CORNER]).T
    above, below = (np.triu(part, 1) for part in (rows, columns))
    if above.any() != below.any() or (sparse.issparse(X) and not diagonal.any()):
        return True
    is_plain = sparse.issparse(X) or not np.ptp(diagonal)
    has_edges = int(np.count_nonzero(above)) > len(rows) / 2
    return is_plain and has_edges and np.allclose(above, below)


def refuse_adjacency(X: Matrix) -> None:
    """Refuse, as features, what is probably a graph's own matrix."""
    if looks_like_adjacency(X):
        raise InputError(
            "X is square, and looks like a graph's adjacency matrix. If it holds weights, pass "
            f"{option('affinity', 'precomputed')}; if distances, "
            f"{option('metric', 'precomputed')}; if features, {option('metric', 'euclidean')}."
        )


def refuse_laplacian(matrix: Any) -> None:
    """Refuse, as a graph, a square matrix whose diagonal and other entries differ in sign."""
    matrix = sparse.csr_array(matrix)
    if matrix.dtype.kind not in "if" or not (matrix.data < 0).any():
        return
    diagonal = matrix.diagonal()
    others = (matrix - sparse.diags_array(diagonal, dtype=matrix.dtype)).data
    is_laplacian = (diagonal >= 0).all() and (others <= 0).all()
    is_negated = (diagonal <= 0).all() and (others >= 0).all()
    if diagonal.any() and (is_laplacian or is_negated):
        raise InputError(
            "This matrix is a Laplacian, and a graph's weights W are needed here. To solve a "
            "system with it, use LaplacianSolver(A). Its graph is scipy.sparse.diags_array("
            "A.diagonal()) - A."
        )


def refuse_square_array(X: Array) -> None:
    """Refuse a dense Laplacian or W where no parameter could say that it is one."""
    if X.ndim != 2 or X.shape[0] != X.shape[1] or len(X) < 3:
        return
    if np.allclose(X[:_CORNER], X[:, :_CORNER].T):
        refuse_laplacian(X)
    if looks_like_adjacency(X):
        raise InputError(
            "This array is square, and looks like a graph's adjacency matrix. If it holds weights, "
            'pass scipy.sparse.csr_array(W); if distances, build_graph(X, metric="precomputed"); '
            'if features, build_graph(X, metric="euclidean").'
        )
