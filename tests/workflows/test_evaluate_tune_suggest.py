import numpy as np
import pytest
from estimators import every_estimator
from samples import accuracy, blobs, hide
from scipy.stats import binomtest
from sklearn.model_selection import GridSearchCV, cross_val_score

from sparse_clgc import CLGC, LabeledKFold, evaluate, plot, suggest, suspect_labels, tune
from sparse_clgc.core.graph import build
from sparse_clgc.inputs.labels import read_labels
from sparse_clgc.workflows.folds import assign_folds


def test_evaluate_is_near_the_truth_and_near_chance_when_shuffled(digits, digits_graph):
    y = hide(digits[1], 10)
    result = evaluate(CLGC(), digits_graph, y)
    assert abs(result.accuracy - accuracy(CLGC().fit(digits_graph, y), y, digits[1])) < 0.05
    wilson = binomtest(result.confusion_matrix.trace(), 100).proportion_ci(method="wilson")
    assert result.interval == pytest.approx(tuple(wilson))
    y[y >= 0] = np.random.default_rng(0).permutation(y[y >= 0])
    assert evaluate(CLGC(), digits_graph, y).accuracy < 0.2


@every_estimator
def test_evaluate_equals_fits_that_never_saw_the_fold(estimator):
    X, _, truth = blobs(spread=6)
    y, model = hide(truth, [12, 6, 4]), estimator(class_prior="labels")
    known, confusion = np.flatnonzero(y >= 0), np.zeros((3, 3), int)
    folds = assign_folds(read_labels(y, -1), 3, None, 0)
    for held in (known[folds == fold] for fold in range(3)):
        labels = estimator(class_prior="labels").fit_predict(
            X, np.where(np.isin(range(150), held), -1, y)
        )
        np.add.at(confusion, (y[held], labels[held]), 1)
    result = evaluate(model, X, y, n_splits=3)
    assert np.array_equal(result.confusion_matrix, confusion)
    assert result.balanced_accuracy == pytest.approx(np.mean(confusion.diagonal() / [12, 6, 4]))
    assert not hasattr(model, "classes_")


def test_groups_keep_near_duplicates_from_vouching_for_each_other():
    rng = np.random.default_rng(0)
    X = np.repeat(rng.normal(size=(150, 5)), 3, axis=0) + rng.normal(size=(450, 5)) / 1000
    y, groups = (
        np.repeat(np.where(np.arange(150) < 60, rng.integers(2, size=150), -1), 3),
        np.arange(450) // 3,
    )
    with pytest.warns(UserWarning, match="easier, as near-duplicates"):
        assert evaluate(CLGC(), X, y).accuracy > 0.9
    assert evaluate(CLGC(), X, y, groups=groups).accuracy < 0.7
    assert cross_val_score(CLGC(), X, y, groups=groups, cv=LabeledKFold()).mean() < 0.7


def test_lone_labels_are_not_held_out():
    X, _, truth = blobs()
    with pytest.warns(UserWarning, match="1 labels are never held out"):
        assert evaluate(CLGC(), X, hide(truth, [4, 4, 1])).support.tolist() == [4, 4, 0]
    with pytest.raises(ValueError, match="too few labels"):
        evaluate(CLGC(), X, hide(truth, 1))


def test_scikit_learns_searches_are_right_with_unlabelled_rows(digits):
    X, y = digits[0], hide(digits[1], 10)
    for train, test in LabeledKFold().split(X, y):
        assert np.bincount(y[test]).tolist() == [2] * 10
        assert np.array_equal(np.sort(np.append(train, test)), np.arange(len(y)))
    search = GridSearchCV(CLGC(), {"n_neighbors": [10, 300]}, cv=LabeledKFold()).fit(X, y)
    assert search.best_params_ == {"n_neighbors": 10}
    assert search.best_score_ > 0.92


def test_tune_gains_where_the_defaults_are_poor_with_one_search(monkeypatch):
    truth, searches = np.arange(1000) % 2, []
    X = np.random.default_rng(0).normal(size=(1000, 200))
    X[:, 0] += 3 * truth
    y, search = hide(truth, 75), build.find_neighbors
    monkeypatch.setattr(build, "find_neighbors", lambda *a: searches.append(1) or search(*a))
    tuned = tune(CLGC(feature_weight=0), X, y)
    assert len(searches) == 1
    assert tuned.report_["tuning"]["chosen"].items() <= tuned.get_params().items()
    assert accuracy(tuned, y, truth) > accuracy(CLGC(feature_weight=0).fit(X, y), y, truth) + 0.03


@every_estimator
def test_tune_keeps_the_defaults_without_evidence(estimator):
    X, y, _ = blobs()
    tuned = tune(estimator(), X, y)
    assert tuned.get_params() == estimator().get_params()
    assert np.array_equal(tuned.predict(X), estimator().fit_predict(X, y))


def test_tune_on_a_given_graph():
    X, y, truth = blobs()
    graph = CLGC().fit(X, y).graph_
    for model, data in ((CLGC(), graph), (CLGC(affinity="precomputed"), graph.weights)):
        assert accuracy(tune(model, data, y), y, truth) > 0.95


def test_suspects(digits, digits_graph):
    truth, y = digits[1], hide(digits[1], 20)
    wrong = np.flatnonzero(y >= 0)[::10]
    y[wrong] = (y[wrong] + 3) % 10
    suspects = suspect_labels(CLGC().fit(digits_graph, y))
    top = suspects.rows[:20]
    assert np.isin(top, wrong).mean() >= 0.85
    assert np.mean(suspects.proposed[:20] == truth[top]) >= 0.85
    assert np.array_equal(suspects.given, y[suspects.rows])
    assert np.array_equal(suspects.doubt > 0.5, suspects.given != suspects.proposed)


def test_suggestions_beat_random_labels(digits, digits_graph):
    truth, gains = digits[1], []
    for seed in range(3):
        y = hide(truth, 1, seed)
        model, errors = CLGC().fit(digits_graph, y), []
        for rows in (suggest(model, 15), np.random.default_rng(seed).choice(len(y), 15)):
            labels = model.refit(np.where(np.isin(range(len(y)), rows), truth, y)).transduction_
            errors.append(np.mean(labels != truth))
        gains.append(errors[1] - errors[0])
    assert np.mean(gains) > 0.02


@pytest.mark.filterwarnings("ignore:.*unreached")
def test_suggestions_cover_islands_and_never_repeat():
    X, y, _ = blobs()
    X, y = np.vstack([X, X[:15] + 100, X[:30] - 100]), np.append(y, [-1] * 45)
    model = CLGC().fit(X, y)
    assert np.searchsorted([150, 165], suggest(model, 4), "right").tolist() == [2, 1, 0, 0]
    assert np.array_equal(np.sort(suggest(model, 1000)), np.flatnonzero(y < 0))


def test_plots_show_the_models_numbers(tmp_path):
    X, y, _ = blobs()
    y = np.array(["$a_$", "b", "_c", None])[y]
    model, result = CLGC().fit(X, y), evaluate(CLGC(), X, y)
    figures = plot.plot_labels(model), plot.plot_confusion(result), plot.plot_convergence(model)
    for figure in figures:
        figure.savefig(tmp_path / "plot.png")
    assert np.array_equal(figures[0].axes[1].collections[0].get_array(), model.confidence_)
    assert len(figures[0].legends[0].texts) == 3
    assert sum(int(text.get_text()) for text in figures[1].axes[0].texts) == 9
    assert len(figures[2].axes[0].lines[0].get_ydata()) == model.n_iter_
