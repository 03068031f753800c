import numpy as np
import pytest
from samples import blobs
from scipy import sparse

from sparse_clgc import CLGC

X, Y, _ = blobs()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"eta": 0.99}, "eta must be"),
        ({"eta": "big"}, "eta must be"),
        ({"mu": 0}, "mu must be"),
        ({"mu": np.nan}, "mu must be"),
        ({"mu_unlabeled": -1}, "mu_unlabeled must be"),
        ({"n_neighbors": 2.5}, "n_neighbors must be"),
        ({"solver": "lu"}, "solver must be one of"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"class_prior": [0.5, 0.3, 0.3]}, "sum to 1.1"),
        ({"class_prior": [1.2, -0.1, -0.1]}, "not be negative"),
        ({"class_prior": [0.5, 0.5]}, "2 shares for 3 classes"),
        ({"class_prior": {0: 0.5, 1: 0.5}}, r"no share for \[2\]"),
        ({"class_prior": {0: 0.5, 1: 0.2, 2: 0.2, 7: 0.1}}, r"names \[7\]"),
        ({"class_prior": "equal"}, "class_prior must be"),
        ({"affinity": "precomputed"}, "must be square"),
    ],
)
def test_bad_parameters(settings, cause):
    with pytest.raises(ValueError, match=cause):
        CLGC(**settings).fit(X, Y)


@pytest.mark.parametrize(
    ("y", "weight", "cause"),
    [
        (Y[:-1], None, "X has 150 rows but y has 149"),
        (np.full(150, -1), None, "no labels"),
        (X[:, 0], None, "continuous"),
        (Y, np.ones(3), "one weight for each"),
        (Y, -np.ones(150), "row 0 is -1"),
        (Y, np.zeros(150), "weight of zero"),
    ],
)
def test_bad_labels(y, weight, cause):
    with pytest.raises(ValueError, match=cause):
        CLGC().fit(X, y, weight)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_the_first_non_finite_feature_is_named(value, form):
    broken = X.copy()
    broken[[17, 80], [2, 0]] = value
    with pytest.raises(ValueError, match="row 17, column 2"):
        CLGC().fit(form(broken), Y)
