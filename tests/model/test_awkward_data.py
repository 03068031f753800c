"""Inputs on which other tools fail in silence, for every estimator."""

import numpy as np
import pandas as pd
import pytest
from estimators import ON_GRAPHS, assert_sound, every_estimator
from samples import accuracy, blobs, hide
from scipy import sparse

from sparse_clgc import CLGC

X, Y, TRUTH = blobs(spread=2.6)
NAMES = np.array(["ant", "bee", "cat", None], object)


@every_estimator
@pytest.mark.parametrize("eta", ["auto", 1.0])
def test_an_island_is_unreached_and_harms_nothing(estimator, eta):
    with pytest.warns(UserWarning, match="30 of 180 rows are unreached") as caught:
        model = estimator(eta=eta).fit(np.vstack([X, X[:30] + 100]), np.append(Y, [-1] * 30))
    assert len(caught) == 1
    assert_sound(model)
    assert np.array_equal(model.reached_, np.arange(180) < 150)
    assert not model.confidence_[150:].any()
    assert np.mean(model.transduction_[:150] == estimator(eta=eta).fit_predict(X, Y)) > 0.98


@every_estimator
@pytest.mark.parametrize(("scale", "offset"), [(1e-25, 0), (1e25, 0), (0.1, 0), (1, 1e8)])
def test_scale_and_offset_change_nothing(estimator, digits, scale, offset):
    X, truth = (part[:400] for part in digits)
    y = hide(truth, 3)
    moved = estimator().fit(X * scale + offset, y)
    assert np.array_equal(moved.transduction_, estimator().fit_predict(X, y))
    assert accuracy(moved, y, truth) > 0.85


@every_estimator
@pytest.mark.parametrize("copies", [12, 1000])
def test_copies_stay_joined(estimator, copies):
    original = np.linalg.norm(X - X[TRUTH == 1].mean(axis=0), axis=1).argmin()
    crowded = np.vstack([X, np.tile(X[original], (copies, 1))])
    model = estimator().fit(crowded, np.append(Y, [-1] * copies))
    assert_sound(model)
    assert model.reached_.all()
    assert (model.transduction_[150:] == 1).all()
    assert np.mean(model.transduction_[:150] == TRUTH) > 0.95
    weights = model.graph_.weights
    assert weights[original, 150] == weights.max() == 1


@every_estimator
@pytest.mark.parametrize("distance", [60, 1e2, 1e6, 1e200])
@pytest.mark.filterwarnings("ignore:1 of 151 rows are unreached")
def test_a_far_outlier(estimator, distance):
    model = estimator().fit(np.vstack([X, np.full(4, distance)]), np.append(Y, -1))
    assert_sound(model)
    assert np.mean(model.transduction_[:150] == TRUTH) > 0.95
    assert model.confidence_[150] < 0.5


@every_estimator
@pytest.mark.parametrize(
    "spelling",
    [
        lambda names: [-1 if name is None else name for name in names],
        lambda names: np.array([-1 if name is None else name for name in names]),
        lambda names: [name or "" for name in names],
        lambda names: [name or np.nan for name in names],
        lambda names: [name or pd.NA for name in names],
        list,
        pd.Categorical,
        lambda names: pd.Series(names, dtype="string"),
    ],
)
def test_spellings_of_unknown(estimator, spelling):
    model = estimator().fit(X, spelling(NAMES[Y]))
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    assert model.transduction_.tolist() == NAMES[estimator().fit_predict(X, Y)].tolist()


@every_estimator
@pytest.mark.parametrize(
    "y",
    [
        np.where(Y < 0, -1, 10 + 10 * Y),
        np.where(Y < 0, np.nan, 10 + 10 * Y),
        pd.Series(np.where(Y < 0, np.nan, 10 + 10 * Y)).astype("Int64"),
        np.ma.masked_array(10 + 10 * Y, Y < 0),
    ],
)
def test_the_users_own_values_come_back(estimator, y):
    assert np.array_equal(estimator().fit_predict(X, y), 10 + 10 * estimator().fit_predict(X, Y))


@every_estimator
def test_minus_one_as_a_class(estimator):
    signs = np.where(TRUTH == 0, -1, 1)
    with pytest.raises(ValueError, match="unlabeled=None"):
        estimator().fit(X, signs)
    labels = estimator(unlabeled=None).fit_predict(X, np.where(Y < 0, np.nan, signs))
    assert np.mean(labels == signs) > 0.95


@every_estimator
def test_too_few_classes(estimator):
    with pytest.raises(ValueError, match="no labels.*two or more classes"):
        estimator().fit(X, [None] * 150)
    with pytest.raises(ValueError, match="only one class, 2"):
        estimator().fit(X, np.where(Y == 2, 2, -1))


@every_estimator
@pytest.mark.parametrize("heavy", [1, 8])
def test_no_class_wins_by_being_labelled_more(estimator, digits, heavy):
    X, truth = digits
    labels = estimator().fit_predict(X, hide(truth, np.roll([60] + [2] * 9, heavy)))
    assert np.mean(labels[truth != heavy] == heavy) < 0.1


@every_estimator
def test_extremes_of_size(estimator):
    y = hide(TRUTH, 1)
    assert accuracy(estimator().fit(X, y), y, TRUTH) > 0.9
    assert np.array_equal(estimator().fit_predict(X, TRUTH), TRUTH)
    assert estimator().fit_predict([[0], [1], [9], [10]], [5, -1, -1, 7]).tolist() == [5, 5, 7, 7]
    assert estimator().fit_predict([[0], [0]], [5, 7]).tolist() == [5, 7]


@pytest.mark.parametrize("estimator", ON_GRAPHS)
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dense"])
def test_the_users_own_weights(estimator, form):
    clean = CLGC().fit(X, Y).graph_.weights
    messy = sparse.csr_matrix(sparse.triu(clean) + sparse.eye_array(150))
    given = messy.toarray() if form == "dense" else messy.asformat(form)
    with pytest.warns(UserWarning, match="150 self-loops.*not symmetric"):
        model = estimator(affinity="precomputed").fit(given, Y)
    expected = estimator(affinity="precomputed").fit(clean, Y)
    assert np.array_equal(model.scores_, expected.scores_)
    assert not (sparse.csr_matrix(given) != messy).nnz


@pytest.mark.parametrize("estimator", ON_GRAPHS)
@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_weight_is_named(estimator, value):
    W = np.ones((150, 150))
    W[[12, 90], [5, 3]] = value
    with pytest.raises(ValueError, match="row 12, column 5"):
        estimator(affinity="precomputed").fit(sparse.coo_array(W), Y)


@every_estimator
def test_empty_documents_are_unreached(estimator):
    rng = np.random.default_rng(0)
    topic = np.arange(3000) // 1000
    counts = rng.random((150, 3000)) < np.where(topic == TRUTH[:, None], 0.04, 0.004)
    empty = np.flatnonzero(Y < 0)[:5]
    counts[empty] = 0
    with pytest.warns(UserWarning, match="5 of 150 rows are unreached"):
        model = estimator(metric="cosine").fit(sparse.csr_array(counts), Y)
    assert np.array_equal(np.flatnonzero(~model.reached_), empty)
    assert np.mean((model.transduction_ == TRUTH)[model.reached_]) > 0.95
