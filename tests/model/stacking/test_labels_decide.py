"""Held-out labels judge every source, and a row is scored by the sources that it has."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from samples import accuracy, hide
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from sparse_clgc import CLGC, InputError, audit, audit_sample, load
from sparse_clgc.inputs.gaps import Gaps
from sparse_clgc.inputs.labels import Labels
from sparse_clgc.inputs.votes import read_votes
from sparse_clgc.model.stacking.sources.raters import fit_raters, judge_by_agreement

pytestmark = pytest.mark.filterwarnings("ignore:.*(unreached|different scales|tiny island)")
TRUTH = np.arange(1500) % 3


def clusters(apart, seed=0):
    return apart * np.eye(3, 6)[TRUTH] + np.random.default_rng(seed).normal(size=(1500, 6))


def rater(skill, seed=0, truth=TRUTH):
    rng = np.random.default_rng(seed + 50)
    return np.where(rng.random(len(truth)) < skill, truth, rng.integers(3, size=len(truth)))


def first(count, truth=TRUTH):
    return np.where(np.arange(len(truth)) < count, truth, -1)


@pytest.mark.parametrize("n_labels", [30, 600])
def test_good_guesses_are_kept_beside_poor_features(n_labels):
    y, guesses = first(n_labels), rater(0.9)
    found = accuracy(CLGC().fit(clusters(0.3), y, guesses=guesses), y, TRUTH)
    assert found > np.mean(guesses == TRUTH) - 0.02


def test_poor_features_do_not_overrule_three_raters():
    guesses = np.column_stack([rater(0.8, seed) for seed in range(3)])
    model = CLGC().fit(clusters(0.4), None, guesses=guesses)
    right = np.mean(model.transduction_ == TRUTH)
    assert right > 0.94
    assert model.confidence_.mean() == pytest.approx(right, abs=0.04)


def test_a_lone_rater_and_the_features_cannot_vouch_for_each_other():
    X = clusters(1.5)
    by_a_rule = X[:, :3].argmax(axis=1)
    assert CLGC().fit(X, None, guesses=by_a_rule).confidence_.mean() < 0.92


def test_agreement_finds_the_skills_that_made_the_votes():
    truth, skills = np.arange(9000) % 3, [0.9, 0.6, 0.3, 0.0]
    guesses = np.column_stack([rater(skill, seed, truth) for seed, skill in enumerate(skills)])
    found, _ = judge_by_agreement(read_votes(guesses, 9000, -1)[1], np.zeros((1, 9000, 3)))
    assert_allclose(found, skills, atol=0.04)


def test_a_label_does_not_vouch_for_its_own_guess():
    """With many classes, the confusions that were counted would give every label away."""
    rng, classes = np.random.default_rng(0), np.arange(20)
    truth, votes = np.arange(200) % 20, read_votes(rng.permutation(200) % 20, 200, -1)[1]
    raters, held_out = fit_raters(votes, Labels.from_codes(classes, truth), np.array([0.7]))
    assert np.mean(held_out.argmax(axis=1) == truth) < 0.12
    assert np.mean(raters(votes).argmax(axis=1) == truth) > 0.17


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_one_hot_guesses_are_one_rater(form):
    X, guesses = clusters(2), np.where(np.arange(1500) % 5, rater(0.8), -1)
    one_hot = form(1 * (guesses[:, None] == np.arange(3)))
    expected = CLGC().fit(X, None, guesses=guesses).label_distributions_
    assert_array_equal(CLGC().fit(X, None, guesses=one_hot).label_distributions_, expected)


def test_columns_that_may_be_classes_or_raters_are_refused():
    with pytest.raises(InputError, match="classes or raters"):
        CLGC().fit(clusters(2), None, guesses=np.eye(1500, 3, dtype=int))


def test_a_sparse_crowd_is_never_made_dense():
    rows, who = np.repeat(np.arange(1500), 3), np.arange(4500) * 4
    said = 1 + np.column_stack([rater(0.8, seed) for seed in range(3)]).ravel()
    crowd, X = sparse.csr_array((said, (rows, who)), (1500, 20_000)), clusters(2)
    CLGC().fit(X, None, guesses=TRUTH)  # to import and compile
    tracemalloc.start()
    model = CLGC(unlabeled=0).fit(X, None, guesses=crowd)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1500 * 20_000 * 4 / 2
    assert np.mean(model.transduction_ == 1 + TRUTH) > 0.95


def idle_majority(rng, X, truth):
    is_idle = rng.random(len(X)) < 0.7
    return np.where(is_idle[:, None], X / 200 - 4, X), np.where(is_idle, 3, truth)


def two_sentinels(rng, X, truth):
    X[:, 4] = np.select([rng.random(len(X)) < 0.2, rng.random(len(X)) < 0.1], [-9999, 1e6], X[:, 4])
    return X, truth


def another_site(rng, X, truth):
    return np.column_stack([X, 500 * (rng.random(len(X)) < 0.3) + X[:, -1]]), truth


@settings(max_examples=10)
@given(st.integers(0, 2**16), st.sampled_from([idle_majority, two_sentinels, another_site]))
def test_no_situation_leaves_us_far_behind_a_plain_method(seed, twist):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1500, 8))
    X, truth = twist(rng, X, np.where(X[:, 0] > 0.4, 2, 1 * (X[:, 1] + X[:, 2] > 0)))
    y = first(500, truth)
    forest = RandomForestClassifier(30, random_state=0).fit(X[:500], truth[:500])
    model = CLGC().fit(X, y)
    assert accuracy(model, y, truth) > forest.score(X[500:], truth[500:]) - 0.03
    assert model.confidence_[500:].mean() < accuracy(model, y, truth) + 0.06


@given(st.integers(0, 2**16), st.floats(1e3, 1e30))
def test_closing_gaps_keeps_the_order_and_the_usual_values(seed, sentinel):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    X[:, 3] = X[:, 3] > 0
    X[:40, 0] = -sentinel
    closed = Gaps.find(X).close(X)
    assert_allclose(closed[40:], X[40:], atol=1e-9)
    assert -12 < closed[:40, 0].min() <= closed[:40, 0].max() < closed[40:, 0].min()


def test_many_labels_find_a_quiet_column(tmp_path):
    X = np.random.default_rng(0).normal(size=(2000, 300)) * np.linspace(2, 0.7, 300) + 1000
    truth = 1 * (X[:, -1] > 1000)
    CLGC().fit(X[:1600], y := first(1300, truth[:1600])).save(tmp_path / "model")
    plain = (
        LogisticRegression().fit(X[:1300] - 1000, truth[:1300]).score(X[1300:] - 1000, truth[1300:])
    )
    assert accuracy(model := load(tmp_path / "model"), y, truth[:1600]) > plain - 0.1
    assert model.score(X[1600:], truth[1600:]) > plain - 0.1


def audited(model, target=0.9):
    rows = audit_sample(model, 300)
    assert audit(model, rows, TRUTH[rows], accuracy=target).coverage > 0.9
    return model


def assert_calibrated(chances, truth):
    right = np.mean(chances.argmax(axis=1) == truth)
    assert chances.max(axis=1).mean() == pytest.approx(right, abs=0.08)


def test_new_rows_are_scored_and_promised_by_the_guesses_that_they_have(tmp_path):
    X, guesses = clusters(1.2), pd.DataFrame({"llm": rater(0.97), "rule": rater(0.3, 1)})
    model = CLGC().fit(X[:1000], first(150)[:1000], guesses=guesses[:1000])
    assert_calibrated(model.predict_proba(X[1000:]), TRUTH[1000:])
    audited(model).save(tmp_path / "model")
    model, given = load(tmp_path / "model"), guesses[1000:][["rule", "llm"]].copy()
    with pytest.warns(UserWarning, match="500 of 500 rows have no guesses"):
        assert set(model.to_frame(X[1000:]).status) == {"uncertain"}
    given[:20] = -1
    with pytest.warns(UserWarning, match="20 of 500 rows have no guesses"):
        frame = model.to_frame(X[1000:], guesses=given)
    assert set(frame.status[:20]) == {"uncertain"}
    assert np.mean(frame.label[20:] == TRUTH[1020:]) > 0.93


def test_bad_guesses_for_new_rows():
    X = clusters(3)
    model = CLGC().fit(X, first(30), guesses=rater(0.9))
    with pytest.raises(InputError, match="has 2 columns, and the fit had 1"):
        model.predict(X[:4] + 0.1, guesses=np.full((4, 2), 2))
    with pytest.raises(InputError, match="fitted without guesses"):
        CLGC().fit(X, first(30)).predict(X[:4], guesses=TRUTH[:4])
    with pytest.warns(UserWarning, match="name no class of the model.*7"):
        model.predict(X[:4] + 0.1, guesses=[0, 1, 2, 7])


def test_new_nodes_are_scored_and_promised_by_what_they_have():
    rng, X = np.random.default_rng(0), clusters(1.2)
    starts = np.repeat(np.arange(1500), 4)
    ends = 3 * rng.integers(333, size=6000) + rater(0.9, truth=TRUTH[starts])
    W = sparse.csr_array((1.0 * (starts != ends), (starts, ends)), (1500, 1000))
    model = CLGC().fit(X[:1000], first(300)[:1000], graph=W[:1000] + W[:1000].T)
    assert_calibrated(model.predict_proba(X[1000:]), TRUTH[1000:])
    assert_calibrated(model.predict_proba(None, edges=W[1000:]), TRUTH[1000:])
    assert np.mean(audited(model).to_frame(X[1000:], edges=W[1000:]).status == "inferred") > 0.9
    for lack, rows, edges in ("edges", X[1000:], None), ("attributes", None, W[1000:]):
        with pytest.warns(UserWarning, match=f"rows have no {lack}"):
            assert set(model.to_frame(rows, edges=edges).status) == {"uncertain"}


def test_the_command_reads_the_guesses_of_new_rows_and_keeps_the_limit_on_novelty(run):
    names, X = np.array(["ash", "elm", "oak", ""]), clusters(1.2)
    table = pd.DataFrame(X).add_prefix("x").assign(llm=names[rater(0.97)], kind=names[first(150)])
    table[:1000].to_csv("old.csv", index=False)
    new = table[1000:].drop(columns="kind")
    new.to_csv("new.csv", index=False)
    new.drop(columns="llm").to_csv("bare.csv", index=False)
    common = "old.csv", "--label-column", "kind", "--guess-column", "llm"
    run("audit", *common, "-o", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    sheet.assign(label=names[TRUTH[sheet.id]]).to_csv("sheet.csv", index=False)
    promise = "--audit", "sheet.csv", "--target-accuracy", 0.9, "--max-novelty", 0.9
    assert run("label", *common, *promise, "--save", "m.npz", "-o", "old-out.csv")[0] == 0
    assert run("predict", "m.npz", "new.csv", "-o", "out.csv")[0] == 0
    out = pd.read_csv("out.csv")
    assert "llm" not in out
    assert np.mean(out.guess == names[TRUTH[1000:]]) > 0.95
    assert_array_equal(out.status == "novel", out.novelty > 0.9)
    assert 0 < np.mean(out.status == "novel") < 0.2
    assert_array_equal(load("m.npz").to_frame(new, guesses=new.llm).status, out.status)
    assert "500 of 500 rows have no guesses" in run("predict", "m.npz", "bare.csv")[2]


def test_a_batch_that_has_drifted_is_warned_of():
    model = CLGC().fit(clusters(3), hide(TRUTH, 20))
    model.predict(clusters(3, 1))
    with pytest.warns(UserWarning, match="more novel than 99% of the fitted"):
        model.predict(clusters(3, 1) + [0, 0, 0, 0, 0, 6])
