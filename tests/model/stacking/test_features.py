"""A model of the features beside the graph; batches, islands and copies."""

import numpy as np
import pytest
from estimators import ON_GRAPHS, assert_sound
from hypothesis import given, strategies as st
from samples import accuracy, blobs, hide
from scipy import sparse
from sklearn.datasets import make_circles, make_moons
from sklearn.linear_model import LogisticRegression

from sparse_clgc import CLGC, InputError, build_graph, load

X, Y, TRUTH = blobs()


def directions(n_rows=1200, seed=0):
    """Classes that differ along one of 150 noisy features, where near rows say little."""
    truth = np.arange(n_rows) % 2
    X = np.random.default_rng(seed).normal(size=(n_rows, 150))
    X[:, 0] += 3 * truth
    return X, truth


def logistic(X, y, truth):
    return np.mean(LogisticRegression().fit(X[y >= 0], y[y >= 0]).predict(X)[y < 0] == truth[y < 0])


@pytest.mark.parametrize("estimator", ON_GRAPHS)
def test_features_decide_where_the_graph_is_poor(estimator):
    X, truth = directions()
    y = hide(truth, 40)
    model, alone = estimator().fit(X, y), estimator(feature_weight=0).fit(X, y)
    assert model.report_["feature_weight"] > 0.7
    assert accuracy(model, y, truth) > max(logistic(X, y, truth), accuracy(alone, y, truth) + 0.04)
    assert np.array_equal(model.scores_, alone.scores_)


@pytest.mark.parametrize(
    "data",
    [
        make_moons(2000, noise=0.06, random_state=0),
        make_circles(2000, noise=0.05, factor=0.5, random_state=0),
    ],
)
@pytest.mark.parametrize("per_class", [2, 5, 30])
def test_the_graph_decides_curved_classes(data, per_class):
    y = hide(data[1], per_class)
    assert accuracy(CLGC().fit(data[0], y), y, data[1]) > 0.99


@pytest.mark.parametrize(
    "settings", [{"decision": "argmax"}, {"decision": "scaled"}, {"feature_weight": 0}]
)
def test_some_settings_use_the_graph_alone(settings):
    model = CLGC(**settings).fit(X, Y)
    of_weights = CLGC(affinity="precomputed", **settings).fit(model.graph_.weights, Y)
    assert model.report_["feature_weight"] == 0
    np.testing.assert_allclose(
        model.label_distributions_, of_weights.label_distributions_, atol=1e-5
    )


@pytest.mark.parametrize("value", [-0.1, 1.5, "much"])
def test_a_bad_weight_is_refused(value):
    with pytest.raises(InputError, match="feature_weight must be"):
        CLGC(feature_weight=value).fit(X, Y)


def test_new_rows_graphs_and_files_get_the_features_too(tmp_path):
    (X, truth), (new, new_truth) = directions(), directions(400, seed=1)
    model = CLGC().fit(X, y := hide(truth, 40))
    assert model.score(new, new_truth) > accuracy(model, y, truth) - 0.03
    build_graph(X).save(tmp_path / "graph.npz")
    assert np.array_equal(CLGC().fit_predict(load(tmp_path / "graph.npz"), y), model.transduction_)
    model.save(tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert np.array_equal(loaded.novelty(new), model.novelty(new))
    assert np.mean(loaded.extend(new).transduction_[1200:] == new_truth) > 0.86


@pytest.mark.parametrize("n_words", [600, 5000])
def test_sparse_features(n_words):
    rng, truth = np.random.default_rng(0), np.arange(900) % 3
    rates = np.full((900, n_words), 25 / n_words)
    rates[:, :30] += 0.2 * (np.arange(30) % 3 == truth[:, None])
    X, y = sparse.csr_array(rng.random(rates.shape) < rates), hide(truth, 25)
    both, alone = (CLGC(metric="cosine", feature_weight=w).fit(X, y) for w in ("auto", 0))
    assert accuracy(both, y, truth) > accuracy(alone, y, truth)
    assert accuracy(both, y, truth) > logistic(X, y, truth) - 0.02


@pytest.mark.parametrize("homophily", [0.5, 0.72])
def test_a_users_own_graph_and_features_both_count(homophily):
    rng, truth = np.random.default_rng(0), np.arange(1000) % 2
    X = rng.normal(size=(1000, 10)) + 0.5 * truth[:, None]
    starts = np.repeat(np.arange(1000), 4)
    ends = 2 * rng.integers(500, size=4000) + (truth[starts] ^ (rng.random(4000) > homophily))
    W = sparse.csr_array((1.0 * (starts != ends), (starts, ends)))
    graph, y = build_graph(W + W.T, affinity="precomputed"), hide(truth, 60)
    model = CLGC().fit(X, y, graph=graph)
    best = max(logistic(X, y, truth), accuracy(CLGC().fit(graph, y), y, truth))
    assert accuracy(model, y, truth) > best + (0.02 if homophily > 0.5 else -0.04)
    assert model.score(X[:300] + 0.01, truth[:300]) > 0.7
    assert model.score(graph.weights, truth) == np.mean(model.transduction_ == truth)


def test_features_answer_for_unreached_rows_whatever_the_names():
    far = X[TRUTH == 2][:30] + [0, 0, 25, 0]
    for names in ([0, 1, 2, -1], [2, 1, 0, -1]):
        y = np.array(names)[np.append(Y, [-1] * 30)]
        with pytest.warns(UserWarning, match="30 of 180 rows are unreached.*from the features"):
            model = CLGC().fit(np.vstack([X, far]), y)
        assert (model.transduction_[150:] == names[2]).all()
        assert not model.reached_[150:].any()
        assert not model.confidence_[150:].any()


@pytest.mark.filterwarnings("ignore:.*unreached", "ignore:.*decided by less")
def test_another_batch_is_named_and_labelled_by_the_features():
    X, _, truth = blobs(600, features=8, spread=2.5)
    X[300:, -1] += 9
    with pytest.warns(UserWarning, match="barely touch.*different batches"):
        model = CLGC().fit(X, y := np.where(np.arange(600) < 300, truth, -1))
    assert accuracy(model, y, truth) > 0.95


def test_a_class_whose_labels_lie_on_a_tiny_island_is_named():
    W = sparse.block_diag([np.ones((40, 40)) - np.eye(40), [[0, 1], [1, 0]]])
    with pytest.warns(UserWarning, match="class 'high' lie on a tiny island of 2 rows"):
        CLGC(affinity="precomputed").fit(W, ["low"] + [None] * 40 + ["high"])


@pytest.mark.parametrize(("count", "noise"), [(3, 0), (10, 0), (6, 0.01), (10, 0.4)])
def test_copies_and_near_copies_cost_no_accuracy(digits, count, noise):
    X, truth = (part[:700] for part in digits)
    y = hide(truth, 5)
    copies = np.tile(X, (count, 1)) + noise * np.random.default_rng(0).normal(
        size=(700 * count, 64)
    )
    model = CLGC().fit(copies, np.append(np.full(700 * (count - 1), -1), y))
    plain = np.mean(CLGC().fit_predict(X, y) == truth)
    assert np.mean(model.transduction_ == np.tile(truth, count)) > plain - 0.02


@given(st.integers(0, 2**32 - 1), st.sampled_from(["auto", "argmax"]), st.booleans())
@pytest.mark.filterwarnings("ignore")
def test_equal_rows_get_one_answer_and_their_labels_are_votes(seed, decision, extended):
    rng = np.random.default_rng(seed)
    source = np.append(np.arange(60), rng.integers(60, size=rng.integers(1, 200)))
    y = np.where(rng.random(len(source)) < 0.2, rng.integers(3, size=len(source)), -1)
    y[:2], model = (0, 1), CLGC(decision=decision)
    cut = 40 if extended else len(y)
    model.fit(X[source[:cut]], y[:cut])
    if extended:
        model.extend(X[source[cut:]], y[cut:])
        assert abs(model.graph_.weights - build_graph(X[source]).weights).max() < 1e-9
    assert_sound(model)
    for row in np.unique(source[y < 0]):
        answers = model.label_distributions_[(source == row) & (y < 0)]
        assert (answers == answers[0]).all()
        votes = np.bincount(y[(source == row) & (y >= 0)], minlength=3)
        assert votes[model.classes_[answers[0].argmax()]] == votes.max()
    assert np.array_equal(model.transduction_[y >= 0], y[y >= 0])
