"""Small, seeded data for the tests."""

import numpy as np
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_blobs

from sparse_clgc.cli.scaling import draw_labels as hide


def blobs(n=150, classes=3, features=4, spread=3.0, per_class=3, seed=0):
    """Classes that overlap enough to form one graph: X, y and the truth."""
    centers = 6 * np.eye(classes, max(features, classes))
    X, truth = make_blobs(n, centers=centers, cluster_std=spread / 2, random_state=seed)
    return X, hide(truth, per_class, seed), truth


def accuracy(model, y, truth):
    return np.mean((model.transduction_ == truth)[y < 0])


@st.composite
def awkward_graphs(draw, max_rows=400):
    """A connected W of an awkward shape, with weights over up to six decades, and its y."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    n = draw(st.sampled_from([4, 9, 40, max_rows]))
    child = np.arange(1, n)
    parent = {
        "path": child - 1,
        "star": 0 * child,
        "tree": rng.integers(child),
        "broom": np.minimum(child - 1, n // 2),
    }[draw(st.sampled_from(["path", "star", "tree", "broom"]))]
    extra = rng.integers(n, size=(2, draw(st.sampled_from([0, 2, n]))))
    rows, columns = np.hstack([[child, parent], extra[:, extra[0] != extra[1]]])
    weights = 10.0 ** rng.uniform(-draw(st.sampled_from([0, 2, 6])), 0, len(rows))
    W = sparse.csr_array((weights, (rows, columns)), (n, n))
    classes = draw(st.integers(2, 4))
    count = max(classes, draw(st.sampled_from([0, n // 5, n - 1])))
    y = np.full(n, -1)
    y[rng.choice(n, count, replace=False)] = np.arange(count) % classes
    return W + W.T, y
