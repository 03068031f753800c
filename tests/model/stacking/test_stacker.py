"""The stacker's three principles, each on data that would break it."""

import warnings

import numpy as np
import pandas as pd
import pytest
from samples import accuracy, hide
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score

from sparse_clgc import CLGC, build_graph, explain

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(unreached|barely touch|tiny island|different scales)"
)


def clusters(n_rows=1600, n_classes=8, width=12, apart=4.5, seed=0):
    """Round classes whose centres lie `apart` along the axes. Returns the centres too."""
    centres, truth = apart * np.eye(n_classes, width), np.arange(n_rows) % n_classes
    return centres[truth] + np.random.default_rng(seed).normal(size=(n_rows, width)), truth, centres


X, TRUTH, CENTRES = clusters()
NOISE = np.random.default_rng(1).integers(0, 8, (2, len(X)))
SWAPPED = np.where(TRUTH < 2, 1 - TRUTH, TRUTH)


@pytest.mark.parametrize(
    ("per_class", "weak"),
    [
        (1, {"guesses": NOISE[0]}),
        (1, {"prototypes": dict(enumerate(CENTRES[::-1]))}),
        (2, {"guesses": SWAPPED}),
        (2, {"prototypes": dict(enumerate(CENTRES[[1, 0, *range(2, 8)]]))}),
    ],
)
def test_weak_labels_count_only_as_far_as_trusted_ones_bear_them_out(per_class, weak):
    y = hide(TRUTH, per_class)
    alone = accuracy(CLGC().fit(X, y), y, TRUTH)
    assert accuracy(CLGC().fit(X, y, **weak), y, TRUTH) > alone - 0.05


def test_classes_that_are_named_but_absent_take_no_rows():
    model = CLGC().fit(X[TRUTH < 3], None, prototypes=dict(enumerate(CENTRES)))
    assert np.mean(model.transduction_ == TRUTH[TRUTH < 3]) > 0.97


def test_raters_who_share_their_mistakes_do_not_outvote_a_good_one():
    good = np.where(np.arange(len(X)) % 5, TRUTH, NOISE[1])
    nearly_a_copy = np.where(np.arange(len(X)) % 50, NOISE[0], NOISE[1])
    guesses = np.column_stack([good, NOISE[0], nearly_a_copy, NOISE[0]])
    assert np.mean(CLGC().fit(X, None, guesses=guesses).transduction_ == TRUTH) > 0.95


def test_guesses_count_without_the_features():
    hard, truth, _ = clusters(apart=2)
    y = hide(truth, 5)
    assert accuracy(CLGC(feature_weight=0).fit(hard, y, guesses=truth), y, truth) > 0.95


def test_a_class_with_one_label_beside_hundreds_keeps_its_rows():
    y = np.where((np.arange(len(X)) < 600) & (TRUTH > 0), TRUTH, -1)
    y[np.linalg.norm(X - CENTRES[0], axis=1).argsort()[50]] = 0
    assert np.mean(CLGC().fit(X, y).transduction_[TRUTH == 0] == 0) > 0.8


def test_a_class_that_is_truly_rare_stays_so():
    kept = (TRUTH > 0) | (np.arange(len(X)) < 40)
    y = np.where((np.arange(len(X)) >= 32) & (np.arange(len(X)) < 600), TRUTH, -1)[kept]
    assert np.sum(CLGC().fit(X[kept], y).transduction_ == 0) < 15


def two_batches():
    """The second batch is shifted, and its last 60 rows are of a class that the first lacks."""
    query, truth, _ = clusters(660, seed=2)
    query[600:] = 9 * np.eye(12)[9] + np.random.default_rng(3).normal(size=(60, 12))
    return np.vstack([X, query + 5.5 * np.eye(12)[11]]), np.append(TRUTH, [-1] * 660), truth


def test_another_batch_is_labelled_as_well_as_new_rows_are():
    both, y, truth = two_batches()
    model = CLGC().fit(both, y)
    with pytest.warns(UserWarning, match="more novel than 99% of the fitted"):
        apart = CLGC().fit(X, TRUTH).predict(both[1600:2200])
    right = np.mean(model.transduction_[1600:2200] == truth[:600])
    assert right > np.mean(apart == truth[:600]) - 0.02
    assert roc_auc_score(np.arange(660) >= 600, model.novelty_[1600:]) > 0.9


@pytest.mark.parametrize("sentinel", [-9999, 1e7])
def test_far_rows_do_not_spoil_the_others(sentinel):
    hard, truth, _ = clusters(apart=3.5, width=24)
    y, is_far = hide(truth, 6), np.arange(len(hard)) % 9 == 0
    scored = ~is_far & (y < 0)
    clean = np.mean(
        CLGC().fit(hard, np.where(is_far, -1, y)).transduction_[scored] == truth[scored]
    )
    hard[is_far, 20:22] = sentinel
    assert np.mean(CLGC().fit(hard, y).transduction_[scored] == truth[scored]) > clean - 0.03


def test_near_copies_on_islands_keep_their_confidence():
    jitter = np.random.default_rng(0).normal(size=(160 * 25, 12)) / 200
    copies, truth = np.repeat(X[:160], 25, axis=0) + jitter, np.repeat(TRUTH[:160], 25)
    model = CLGC().fit(copies, y := hide(truth, 5))
    assert abs(model.confidence_[y < 0].mean() - accuracy(model, y, truth)) < 0.15


def test_repeating_a_labelled_row_is_no_evidence():
    y = hide(TRUTH, 3)
    row = np.flatnonzero(y == 0)[0]
    more = np.vstack([X, np.tile(X[row], (200, 1))])
    once, often = (CLGC().fit(more, np.append(y, [label] * 200)) for label in (-1, 0))
    np.testing.assert_allclose(once.confidence_[:1600], often.confidence_[:1600], atol=1e-3)


def test_later_rows_keep_their_confidence():
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)), "D")
    frame = pd.DataFrame(X).add_prefix("x").assign(day=days)
    model = CLGC().fit(frame[:600], hide(TRUTH[:600], 10))
    with pytest.warns(UserWarning, match="more novel than 99% of the fitted"):
        chances = model.predict_proba(frame[1200:])
    assert chances.max(axis=1).mean() > np.mean(chances.argmax(axis=1) == TRUTH[1200:]) - 0.2


@pytest.mark.parametrize("weak", [{}, {"guesses": np.where(NOISE[1] < 6, TRUTH, NOISE[0])}])
def test_a_new_row_beside_a_fitted_one_gets_its_probabilities(weak):
    hard, truth, _ = clusters(apart=3)
    model = CLGC().fit(hard, y := hide(truth, 4), **weak)
    moved = model.predict_proba(hard + 1e-5, **weak)
    np.testing.assert_allclose(moved[y < 0], model.label_distributions_[y < 0], atol=0.01)


def test_a_tiny_weight_is_like_none():
    table, truth = make_classification(900, 8, random_state=1)
    y, is_wrong = np.append(truth[:300], [-1] * 600), np.arange(900) % 3 > 0
    y = np.where(is_wrong & (y >= 0), 1 - y, y)
    tiny, none = (CLGC().fit(table, y, np.where(is_wrong, weight, 1)) for weight in (1e-6, 0))
    np.testing.assert_allclose(tiny.confidence_[300:], none.confidence_[300:], atol=0.01)


def test_explain_shows_the_scores_that_were_added_up():
    model = CLGC(feature_weight=0, class_prior=[0.3] + [0.1] * 7).fit(X, y := hide(TRUTH, 3))
    rows = np.flatnonzero(y < 0)[:100]
    assert np.array_equal(
        explain(model, rows).sources["graph"].argmax(axis=1), model.transduction_[rows]
    )


def test_novelty_finds_a_hidden_class_better_than_distance_does():
    hard, truth, _ = clusters(apart=3.5)
    model = CLGC().fit(hard, y := np.where(truth == 0, -1, hide(truth, 10)))
    distance = np.linalg.norm(hard[:, None] - hard[y >= 0], axis=2).min(axis=1)
    ours, plain = (roc_auc_score(truth[y < 0] == 0, x[y < 0]) for x in (model.novelty_, distance))
    assert ours > max(plain, 0.85)


def test_confidence_is_true_on_a_network_with_hubs_and_few_labels():
    rng, truth = np.random.default_rng(0), np.arange(12_000) % 12
    starts = np.repeat(np.arange(12_000), 3)
    popular = (1000 * rng.random(len(starts)) ** 3).astype(int)
    ends = 12 * popular + np.where(
        rng.random(len(starts)) < 0.75, truth[starts], rng.integers(0, 12, len(starts))
    )
    W = sparse.csr_array((1.0 * (starts != ends), (starts, ends)), (12_000, 12_000))
    graph, gaps = build_graph(W + W.T, affinity="precomputed"), []
    for seed in range(4):
        model = CLGC().fit(graph, y := hide(truth, 10, seed))
        gaps.append(model.confidence_[y < 0].mean() - accuracy(model, y, truth))
    assert abs(np.mean(gaps)) < 0.1


def test_the_forest_leaves_the_callers_warning_filters_alone():
    before = list(warnings.filters)
    assert "forest" in CLGC().fit(X, hide(TRUTH, 10)).report_["sources"]
    assert warnings.filters == before


def test_the_learnt_metric_does_not_outvote_the_graph_with_two_labels_a_class():
    """The metric has seen the held-out labels, so its own score on them flatters it."""
    table, truth = make_classification(
        4000, 30, n_informative=14, n_classes=30, n_clusters_per_class=1, class_sep=2.0,
        flip_y=0, random_state=0,
    )  # fmt: skip
    y = hide(truth, 2)
    stacked, alone = (accuracy(CLGC(feature_weight=x).fit(table, y), y, truth) for x in ("auto", 0))
    assert stacked > alone - 0.02
