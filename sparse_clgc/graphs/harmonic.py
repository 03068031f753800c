"""`harmonic`: keep some rows' values, and make each other row the mean of its neighbours."""

from typing import Any

import numpy as np
from scipy import sparse

from ..core.graph.adjacency import is_square_sparse, refuse_laplacian
from ..core.graph.weights import check_weights, note_repairs, repaired
from ..core.operators import interpolate
from ..core.options import check_options
from ..core.runtime.arrays import Array
from ..core.runtime.errors import InputError, warn
from ..core.runtime.threads import using_threads
from ..core.solver.linear_maps import checked_columns
from ..inputs.intake import check_matrix
from ..inputs.names import RowNames, find_rows, in_row_order, index_names
from .graph import as_graph


def harmonic(
    graph: Any,
    rows: Any,
    values: Any,
    *,
    tol: float = 1e-8,
    max_iter: int = 2000,
    n_jobs: int | None = -1,
) -> Array:
    """Keep `values` on `rows`, and make every other row the weighted mean of its neighbours.

    This is the Dirichlet problem on a graph. With a column of 0 and 1 for each class, it is the
    random walker of image segmentation (Grady 2006).

    Parameters
    ----------
    graph : Graph, networkx graph or sparse matrix of shape (n_rows, n_rows)
        A sparse matrix holds the weights W.
    rows : array-like
        Row numbers, a mask of the rows, or the nodes of a networkx graph.
    values : array-like of shape (n_given,) or (n_given, n_columns)
        The values of those rows, in the same order. A pandas object goes by its index, if that
        names the rows.
    tol, max_iter, n_jobs
        As for `LaplacianSolver`.

    Returns
    -------
    ndarray of shape (n_rows,) or (n_rows, n_columns)
        Rows that no path joins to a given row get NaN, with a warning.

    Examples
    --------
    >>> from scipy import sparse
    >>> path = sparse.diags_array([1.0, 1.0], offsets=[-1, 1], shape=(5, 5))
    >>> harmonic(path, [0, 4], [0, 100]).round(3).tolist()
    [0.0, 25.0, 50.0, 75.0, 100.0]
    """
    check_options(tol=tol, max_iter=max_iter, n_jobs=n_jobs)
    weights, names = _weights_and_names(graph, n_jobs)
    given = _find_given(rows, names, weights.shape[0])
    values = _in_given_order(values, names, given)
    block = checked_columns(values, len(given), "values", "Leave that row out of `rows`.")
    with using_threads(n_jobs):
        result, _ = interpolate(weights, given, block, tol=tol, max_iter=max_iter, n_jobs=n_jobs)
    if (result[given] != block).any():
        row = given[(result[given] != block).any(axis=1).argmax()]
        raise InputError(f"Row {row} is in `rows` twice, with different values. Keep one.")
    if n_unreached := np.isnan(result).any(axis=1).sum():
        warn(f"No path joins {n_unreached:,} rows to any of `rows`, so their values are NaN.")
    return result.reshape(len(result), *np.shape(values)[1:])


def _weights_and_names(graph: Any, n_jobs: int | None) -> tuple[sparse.csr_array, RowNames | None]:
    if not is_square_sparse(graph):
        weighted = as_graph(graph, n_jobs)
        return weighted.in_user_order(), weighted.names
    # One solve would not repay the ordering of the rows that a `Graph` makes.
    refuse_laplacian(graph)
    weights, loops, skew = repaired(check_weights(check_matrix(graph)))
    note_repairs(loops, skew, weights.data.max(initial=0))
    return weights, None


def _find_given(rows: Any, names: RowNames | None, n_rows: int) -> Array:
    if getattr(rows, "dtype", None) == np.dtype(bool) and rows.shape == (n_rows,):
        given = np.flatnonzero(in_row_order(rows, names, n_rows, "rows"))
    else:
        given = np.array(find_rows(names, n_rows, list(rows)), int)
    if not len(given):
        raise InputError("`rows` is empty. Give at least one row and its value.")
    return given


def _in_given_order(values: Any, names: RowNames | None, given: Array) -> Any:
    """Join a pandas object of values to the given rows by its index."""
    if index_names(values) is None:
        return values
    keys = [names.keys[row] if names else row for row in given.tolist()]
    try:
        return in_row_order(values, RowNames(keys), len(given), "values")
    except InputError:
        raise InputError(
            "The index of values names other rows than `rows` does, or could be mere positions. By "
            "name, pass values.reindex(rows); by position, pass values.to_numpy()."
        ) from None
