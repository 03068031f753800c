"""The components that have no ground, against SciPy's."""

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from sparse_clgc.core.solver.null_space import find_floating


@pytest.mark.parametrize("seed", range(30))
def test_a_row_floats_if_its_component_has_no_grounded_row(seed):
    rng = np.random.default_rng(seed)
    n_rows = rng.integers(1, 300)
    edges = rng.integers(n_rows, size=(2, int(n_rows * rng.uniform(0.2, 1.2))))
    W = sparse.csr_array((np.ones(edges.shape[1]), edges), (n_rows, n_rows))
    W, is_grounded = sparse.csr_array(W + W.T), rng.random(n_rows) < rng.uniform(0, 0.1)
    _, component = connected_components(W)
    expected = ~np.isin(component, component[is_grounded])
    np.testing.assert_array_equal(find_floating(W, is_grounded), expected)
