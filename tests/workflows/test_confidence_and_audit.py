"""Held-out labels, confidence, novelty and the audit."""

import warnings
from pathlib import Path

import numpy as np
import oracles
import pandas as pd
import pytest
from estimators import ON_GRAPHS
from samples import accuracy, blobs, hide
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from sparse_clgc import (
    CLGC,
    InputError,
    audit,
    audit_sample,
    build_graph,
    evaluate,
    load,
    plot,
    suggest,
    suspect_labels,
)
from sparse_clgc.core.runtime.errors import option
from sparse_clgc.inputs.messages import command_wording
from sparse_clgc.model.stacking import decide
from sparse_clgc.workflows.audit import last_certified


def at_random(truth, count, seed=0):
    return np.where(np.random.default_rng(seed).permutation(len(truth)) < count, truth, -1)


@pytest.fixture(scope="module")
def overlapping():
    X, _, truth = blobs(3000, spread=5)
    return X, CLGC().fit(X, hide(truth, 10)), truth


def test_fold_columns_take_a_label_out_as_a_refit_would(monkeypatch):
    X, y, _ = blobs(300, spread=1.8, per_class=5)
    found, hold_out = [], decide.without_own_fold
    monkeypatch.setattr(
        decide, "without_own_fold", lambda *a: found.append(hold_out(*a)) or found[0]
    )
    W = CLGC(eta=1.01).fit(X, y).graph_.weights
    theta = np.linalg.inv(oracles.laplacian(W).toarray() + np.diag(0.1 * (y >= 0)))
    between = theta[np.ix_(y >= 0, y >= 0)] * (1 - np.eye(15))
    # Five labels a class are in five folds, and a class is scaled back to its full count.
    exact = 0.1 * between @ oracles.one_hot(y)[y >= 0] * (1 + oracles.one_hot(y)[y >= 0] / 4)
    rows = found[0][0]
    np.testing.assert_allclose(rows.influence[rows.keys.argsort()], exact, atol=0.02 * exact.max())


@pytest.mark.parametrize("estimator", ON_GRAPHS)
def test_confidence_falls_to_the_level_that_the_labels_show(estimator):
    """Nothing in the graph shows that three rows in ten have another class than their cluster."""
    X, _, clusters = blobs(3000, spread=2.5)
    truth = np.where(np.random.default_rng(1).random(3000) < 0.3, (clusters + 1) % 3, clusters)
    graph, levels = build_graph(X), []
    for classes in (clusters, truth):
        model = estimator().fit(graph, y := at_random(classes, 400))
        levels.append(model.confidence_[y < 0].mean())
        assert abs(levels[-1] - accuracy(model, y, classes)) < 0.07
    assert levels[1] < 0.75 < 0.95 < levels[0]


@pytest.mark.parametrize("per_class", [1, 2])
def test_separate_classes_earn_confidence_from_few_labels(per_class):
    X, _, truth = blobs(600, spread=2)
    y = hide(truth, per_class)
    model = CLGC().fit(X, y)
    assert accuracy(model, y, truth) > 0.99
    assert np.median(model.confidence_) > 0.95
    assert np.median(model.predict_proba(X + 0.01).max(axis=1)) > 0.95


@pytest.mark.filterwarnings("ignore:.*unreached")
@pytest.mark.parametrize("affinity", ["local", "precomputed"])
def test_novelty(affinity):
    X, _, truth = blobs(800, classes=4, spread=2.8)
    y = np.where(truth == 3, -1, hide(truth, 12))
    data = X if affinity == "local" else build_graph(X).weights
    model = CLGC(affinity=affinity).fit(data, y)
    assert roc_auc_score(truth == 3, model.novelty_) > 0.95
    assert np.mean(model.novelty_[truth < 3] > 0.9) < 0.3
    if affinity == "local":
        new, _, classes = blobs(400, classes=4, spread=2.8, seed=1)
    else:
        new, classes = data[y < 0], truth[y < 0]
    assert roc_auc_score(classes == 3, model.novelty(new)) > 0.95


def test_a_promise_is_seldom_broken_and_takes_most_of_what_it_could(overlapping):
    _, model, truth = overlapping
    right, results = model.transduction_ == truth, []
    for seed in range(100):
        rows = audit_sample(model, 500, random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            found = audit(model, rows, truth[rows], accuracy=0.93)
        results.append([found.coverage > 0 and right[found.accepted].mean() < 0.93, found.coverage])
    ordered = right[np.argsort(-model.confidence_)]
    hindsight = np.mean(np.cumsum(ordered) / np.arange(1, 3001) >= 0.93)
    broken, coverage = np.mean(results, axis=0)
    assert broken <= 0.05
    assert 0.6 * hindsight < coverage < hindsight < 0.99
    exact = binomtest(right[rows].sum(), 500).proportion_ci()
    assert found.interval == pytest.approx(tuple(exact))
    assert model.confidence_[found.accepted].min() == found.threshold


def test_the_risk_holds_where_every_promise_would_be_false():
    rng, expected = np.random.default_rng(0), np.arange(1, 41) * 10
    wrong = np.cumsum(rng.binomial(10, 0.0501, (4000, 40)), axis=1)
    passes = [
        last_certified(expected, expected, errors, 0.95, 0.05) is not None for errors in wrong
    ]
    assert 0.005 < np.mean(passes) <= 0.05


def test_when_nothing_can_be_promised_the_audit_says_what_would_help(overlapping):
    _, model, truth = overlapping
    rows = audit_sample(model, 30)
    with pytest.warns(UserWarning, match=r"No rows can be promised.*About \d+ more checks"):
        found = audit(model, rows, truth[rows])
    assert (found.coverage, found.accepted.any()) == (0, False)
    with pytest.warns(UserWarning, match="More checks are unlikely to help"):
        audit(model, rows, (model.transduction_[rows] + 1) % 3)


def test_bad_checks(overlapping):
    _, model, truth = overlapping
    rows, given = audit_sample(model, 300), np.flatnonzero(model.confidence_ == 1)
    assert not np.isin(rows, given).any()
    for some, labels, cause in [
        (given, truth[given], "was fitted with"),
        (rows[[0, 0]], [0, 0], "must differ"),
        (rows, truth[:5], "one for each label"),
        (rows, [None] * 300, "300 of the 300 rows are unchecked"),
        (rows, np.where(model.confidence_[rows] < 0.6, -1, truth[rows]), "no random sample"),
        (rows, truth[rows].astype(str), "Spell them alike"),
    ]:
        with pytest.raises(InputError, match=cause):
            audit(model, some, labels)
    surest = np.argsort(-model.confidence_)[len(given) :][:300]
    for some in (surest, np.setdiff1d(np.arange(300), given)):
        with pytest.raises(InputError, match="do not look like a random sample"):
            audit(model, some, truth[some], accuracy=0.6)


def test_the_promise_goes_with_the_model_until_it_changes(overlapping, tmp_path):
    X, _, truth = overlapping
    model = CLGC().fit(X, y := hide(truth, 10))
    rows = audit_sample(model, 400)
    found = audit(model, rows, pd.Series(truth[rows], rows).sort_index(), accuracy=0.9)
    assert found.accuracy == np.mean(model.transduction_[rows] == truth[rows])
    model.save(tmp_path / "model")
    assert 0 < load(tmp_path / "model").audit_threshold_ == found.threshold < 1
    assert load(tmp_path / "model").extend(X[:3] + 0.1).audit_threshold_ == 0
    assert model.refit(y).audit_threshold_ == 0


def test_evaluate_has_baselines_and_lists_the_worst_class_first(digits, digits_graph):
    result = evaluate(CLGC(), digits[0], y := at_random(digits[1], 150))
    assert result.baselines["majority"] == np.bincount(y[y >= 0]).max() / 150
    assert 0.8 < result.baselines["logistic"] < result.accuracy
    recalls = [float(line.split()[2][:-1]) for line in str(result).splitlines()[3:]]
    assert recalls == sorted(recalls) != recalls[::-1]
    of_weights = evaluate(CLGC(affinity="precomputed"), digits_graph.weights, y)
    assert list(of_weights.baselines) == ["majority"]


def with_hard_labels(X, truth, seed=0):
    first = hide(truth, 10, seed)
    hard = np.argsort(CLGC().fit(X, first).confidence_)[:450:3]
    return np.where(np.isin(np.arange(3000), hard), truth, first)


def test_hard_labels_make_evaluate_warn_and_are_not_taken_for_slips(overlapping):
    X, _, truth = overlapping
    y = with_hard_labels(X, truth)
    with pytest.warns(UserWarning, match="unlike the others: they are harder.*audit"):
        assert evaluate(CLGC(), X, y).accuracy < 0.8 < accuracy(CLGC().fit(X, y), y, truth)
    found = suspect_labels(CLGC().fit(X, y))
    assert np.mean(found.doubt > 0.9) <= 0.02


def test_the_interval_of_wrong_labels_holds_zero_if_all_are_hard_and_right(overlapping):
    X, _, truth = overlapping
    for seed in range(5):
        y = with_hard_labels(X, truth, seed)
        assert suspect_labels(CLGC().fit(X, y)).interval[0] < 1


def test_with_many_classes_the_plot_names_the_confused_pairs():
    X, y, _ = blobs(1000, classes=25, spread=3.6, per_class=6)
    result = evaluate(
        CLGC(), X, np.array([f"k{code}" if code >= 0 else None for code in y]), n_splits=2
    )
    axes = plot.plot_confusion(result).axes[0]
    given, predicted = axes.get_yticklabels()[0].get_text().split(" → ")
    errors = result.confusion_matrix * (1 - np.eye(25))
    assert errors[tuple(np.searchsorted(result.classes, [given, predicted]))] == errors.max()


def test_twenty_first_suggestions_label_most_digits(digits, digits_graph):
    y = np.where(np.isin(np.arange(1797), suggest(digits_graph, 20)), digits[1], -1)
    assert accuracy(CLGC().fit(digits_graph, y), y, digits[1]) > 0.92


def test_first_suggestions_beat_random_rows(digits, digits_graph):
    X, truth = digits
    rows = suggest(X, 20)
    assert np.array_equal(rows, suggest(digits_graph, 20))
    y = np.where(np.isin(np.arange(len(X)), rows), truth, -1)
    draws = [y, *(at_random(truth, 20, seed) for seed in range(5))]
    ours, *others = (accuracy(CLGC().fit(digits_graph, x), x, truth) for x in draws)
    assert ours > np.mean(others) + 0.05
    one_class = np.where(truth == 0, 0, -1)
    assert 0 not in truth[suggest(digits_graph, 20, y=one_class)]


def test_suggest_says_when_classes_are_unseen(digits, digits_graph):
    truth = digits[1]
    for y in (hide(truth, [1, 1, 1, 1, 3, 0, 0, 0, 0, 0]), hide(truth, [10] * 7 + [0] * 3)):
        with pytest.warns(UserWarning, match="probably still unseen"):
            suggest(CLGC().fit(digits_graph, y))
    assert len(suggest(CLGC().fit(digits_graph, hide(truth, 10)))) == 10


@pytest.fixture
def table(run):
    X, _, truth = blobs(900, spread=3.6)
    frame = pd.DataFrame(X, columns=[*"abcd"]).assign(text=[f"=row {row}" for row in range(900)])
    frame.insert(0, "id", [f"@{row}" for row in range(900)])
    frame.to_csv("data.csv", index=False)
    return pd.Series(np.array(["ant", "bee", "cat"])[truth], "'" + frame.id)


def fill_in(name, truth):
    sheet = pd.read_csv(name)
    assert sheet.label.isna().all()
    sheet.assign(label=truth[sheet.id].to_numpy()).to_csv(name, index=False)
    return sheet


def test_the_loop_by_the_command(run, table):
    common = "data.csv", "--exclude", "text", "--graph", "graph.npz"
    assert run("suggest", *common, "-n", 12, "--show", "text,a", "-o", "1.csv")[0] == 0
    first = fill_in("1.csv", table)
    assert first.text.tolist() == ("'=row " + first.id.str[2:]).tolist()
    _, _, err = run("suggest", *common, "--labels", "1.csv", "--show", "text", "-o", "2.csv")
    assert "the graph is from graph.npz" in err
    second = fill_in("2.csv", table)
    assert " ".join(second.columns) == "id guess confidence runner_up text label digest"
    assert (second.guess != second.runner_up).all()
    common += "--labels", "1.csv", "--labels", "2.csv"
    assert run("audit", *common, "-n", 300, "-o", "audit.csv")[0] == 0
    fill_in("audit.csv", table)
    status, _, err = run(
        "label", *common, "--audit", "audit.csv", "--target-accuracy", 0.97, "-o", "out.csv"
    )
    assert (status, "at least 97% right" in err) == (0, True), err
    out = pd.read_csv("out.csv")
    assert out.columns.tolist() == ["id", "label", "confidence", "status", "guess", "digest"]
    assert sum(out.status == "given") == 322
    assert np.mean((out.label == table.to_numpy())[out.status == "inferred"]) >= 0.97
    status, _, err = run("label", *common, "--audit", "2.csv")
    assert (status, "was fitted with" in err) == (2, True)


def test_a_kept_graph_notices_changes(run, table):
    command = "suggest", "data.csv", "--exclude", "text", "--graph", "graph.npz"
    run(*command)
    assert "options have changed" in run(*command, "--n-neighbors", 7)[2]
    lines = Path("data.csv").read_text().splitlines(True)
    Path("data.csv").write_text("".join([lines[0], lines[2], lines[1], *lines[3:]]))
    assert "data has changed" in run(*command, "--n-neighbors", 7)[2]
    Path("graph.npz").write_text("my notes")
    assert (run(*command)[0], Path("graph.npz").read_text()) == (2, "my notes")


def test_a_sheet_corrects_the_datas_own_labels(run, table):
    kinds = table.where(np.arange(900) < 60).to_numpy(copy=True)
    kinds[0] = "bee" if kinds[0] != "bee" else "ant"
    pd.read_csv("data.csv").assign(kind=kinds).to_csv("data.csv", index=False)
    common = "data.csv", "--label-column", "kind", "--exclude", "text"
    run("review", *common, "--show", "text", "-n", 1, "-o", "fix.csv")
    assert fill_in("fix.csv", table).id.tolist() == ["'@0"]
    _, out, err = run("label", *common, "--labels", "fix.csv")
    assert "1 labels were changed by a later file" in err
    assert f"'@0,{table.iloc[0]},1.0,given" in out


def test_max_novelty_by_the_command(run):
    X, _, truth = blobs(800, classes=4, spread=2.8)
    np.save("X.npy", X)
    np.save("y.npy", np.where(truth == 3, -1, hide(truth, 12)))
    run(
        "label",
        "X.npy",
        "--labels",
        "y.npy",
        "--max-novelty",
        0.9,
        "-o",
        "a.csv",
        "--save",
        "m.npz",
    )
    run("predict", "m.npz", "X.npy", "--max-novelty", 0.9, "-o", "b.csv")
    for out in map(pd.read_csv, ("a.csv", "b.csv")):
        assert np.array_equal(out.status == "novel", out.novelty > 0.9)
        assert np.array_equal(out.status == "novel", out.label.isna())
        assert np.mean(out.status[truth == 3] == "novel") > 0.9


def test_one_undecided_row_is_counted_in_the_summary(run):
    Path("edges.csv").write_text("source,target\na,b\nb,c\n")
    Path("seeds.csv").write_text("id,label\na,x\nc,y\n")
    assert "(1 undecided" in run("label", "edges.csv", "--edges", "--labels", "seeds.csv")[2]


@pytest.mark.parametrize(
    ("parameter", "in_python", "by_command"),
    [
        (("max_iter",), "max_iter", "--max-iter"),
        (("solver", "auto"), 'solver="auto"', "--solver auto"),
        (("unlabeled", None), "unlabeled=None", "--unlabeled ''"),
        (("unlabeled", "no idea"), 'unlabeled="no idea"', "--unlabeled 'no idea'"),
        (("prepare", True), "prepare=True", "--prepare"),
    ],
)
def test_a_parameter_is_spelt_as_the_user_would_type_it(parameter, in_python, by_command):
    assert option(*parameter) == in_python
    with command_wording():
        assert option(*parameter) == by_command
