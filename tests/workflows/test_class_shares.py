"""The classes' shares: estimated or given, weighed by `evaluate`, and promised for one class."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import accuracy, hide

from sparse_clgc import CLGC, InputError, audit, audit_sample, class_counts, evaluate, load

RNG = np.random.default_rng(0)
TRUTH = 1 * (RNG.random(6000) < 0.08)
X = RNG.normal(size=(6000, 5)) + 1.2 * TRUTH[:, None]
EQUAL, RANDOM = hide(TRUTH, 40), np.where(np.arange(6000) < 600, TRUTH, -1)
SHARES = np.bincount(TRUTH) / 6000


@pytest.fixture
def model():
    return CLGC().fit(X, RANDOM)


@pytest.mark.parametrize("counts", [[40, 40], [40, 41], [15, 120]])
def test_chosen_counts_do_not_pass_for_the_shares(counts):
    y = hide(TRUTH, counts)
    found, as_labelled = CLGC().fit(X, y), CLGC(class_prior="labels").fit(X, y)
    assert found.report_["estimated_shares"][1] < 0.7 * counts[1] / sum(counts)
    assert accuracy(found, y, TRUTH) > max(0.88, accuracy(as_labelled, y, TRUTH))
    assert_allclose(found.scores_.mean(axis=0), 0.5)


def test_random_labels_keep_their_own_shares(model):
    assert_allclose(model.report_["estimated_shares"], np.bincount(TRUTH[:600]) / 600, atol=0.01)


@pytest.mark.parametrize("prior", [SHARES, [0.6, 0.4], "uniform"])
def test_given_shares_move_the_threshold_and_keep_the_ranking(prior):
    plain, given = (CLGC(class_prior=x, tol=1e-10).fit(X, EQUAL) for x in ("auto", prior))
    wanted = 0.5 if isinstance(prior, str) else prior[1]
    assert given.transduction_.mean() == pytest.approx(wanted, abs=0.005)
    odds = [np.diff(np.log(x.label_distributions_[EQUAL < 0])) for x in (plain, given)]
    assert np.ptp(odds[1] - odds[0]) < 1e-6


def test_evaluate_weighs_by_given_shares():
    found = evaluate(CLGC(class_prior=SHARES), X, y := hide(TRUTH, 150), n_splits=3)
    flagged = (CLGC(class_prior=SHARES).fit(X, y).transduction_ == 1) & (y < 0)
    assert found.accuracy == pytest.approx(SHARES @ found.recall)
    assert found.precision[1] == pytest.approx(TRUTH[flagged].mean(), abs=0.2)
    assert "% of them, and 50% of the labels" in str(found)


def test_evaluate_warns_that_it_cannot_know_a_rare_classes_precision():
    with pytest.warns(UserWarning, match="class 1 has 50% of the labels.*precision is unreliable"):
        evaluate(CLGC(), X, EQUAL, n_splits=3)


@pytest.mark.filterwarnings("ignore:.*can be promised")
def test_a_promise_for_one_class_is_broken_no_more_often_than_its_risk(model):
    broken, sizes = 0, []
    for seed in range(200):
        rows = audit_sample(model, 120, of_class=1, random_state=seed)
        accepted = audit(model, rows, TRUTH[rows], accuracy=0.85, risk=0.2, of_class=1).accepted
        assert (model.transduction_[accepted] == 1).all()
        broken += accepted.any() and TRUTH[accepted].mean() < 0.85
        sizes.append(accepted.sum())
    assert broken <= 0.2 * 200
    assert np.median(sizes) > 100


def test_an_audit_of_one_class_replaces_the_last_and_leaves_the_others_their_labels(
    model, tmp_path
):
    rows = audit_sample(model, 800)
    with pytest.warns(UserWarning, match="the recall of '1' is .*of_class"):
        by_class = audit(model, rows, TRUTH[rows], accuracy=0.95).by_class
    found, true = model.transduction_[rows] == 1, TRUTH[rows] == 1
    assert by_class["1"]["precision"]["share"] == true[found].mean()
    assert by_class["1"]["recall"]["share"] == found[true].mean()
    rows = audit_sample(model, 150, of_class=1)
    promise = audit(model, rows, TRUTH[rows], accuracy=0.8, of_class=1)
    model.save(tmp_path / "model")
    frame = (loaded := load(tmp_path / "model")).to_frame()[600:]
    assert loaded.report_["counts"] == {}
    assert set(frame.status[frame.guess == 0]) == {"inferred"}
    assert_array_equal(frame.label == 1, promise.accepted[600:])
    assert "rows of the class 1" in str(promise)


def test_a_sample_must_be_of_the_audits_kind(model):
    of_one, of_all = audit_sample(model, 100, of_class=1), audit_sample(model, 100)
    with pytest.raises(InputError, match="Draw the sample with of_class=1"):
        audit(model, of_all, TRUTH[of_all], of_class=1)
    for job in audit, class_counts:
        with pytest.raises(InputError, match="one class gives no counts"):
            job(model, of_one, TRUTH[of_one])
    with pytest.raises(InputError, match="none of the classes 0, 1"):
        audit_sample(model, 100, of_class="fraud")


def test_the_command_promises_one_class(run):
    names = np.array(["fine", "fraud", ""])
    pd.DataFrame(X).add_prefix("x").assign(kind=names[RANDOM]).to_csv("d.csv", index=False)
    common = "d.csv", "--label-column", "kind", "--of-class", "fraud"
    assert "--of-class fraud" in run("audit", *common, "-n", 150, "-o", "sheet.csv")[2]
    sheet = pd.read_csv("sheet.csv")
    assert set(sheet.guess) == {"fraud"}
    sheet.assign(label=names[TRUTH[sheet.id]]).to_csv("sheet.csv", index=False)
    status, _, err = run(
        "label", *common, "--audit", "sheet.csv", "--target-accuracy", 0.85, "-o", "o.csv"
    )
    assert (status, "rows of the class 'fraud'" in err) == (0, True), err
    out = pd.read_csv("o.csv")
    assert set(out.guess[out.status == "uncertain"]) == {"fraud"}


def test_unsure_checks_widen_the_counts_and_other_words_are_classes():
    names = np.array(["fine", "fraud", None])
    model, held = CLGC().fit(X, names[RANDOM]), []
    for seed in range(40):
        rows = audit_sample(model, 400, random_state=seed)
        is_unsure = np.random.default_rng(seed).random(400) < np.where(TRUTH[rows], 0.6, 0.02)
        found = class_counts(model, rows, np.where(is_unsure, "unsure", names[TRUTH[rows]]))
        held.append(found.low[1] <= TRUTH.sum() <= found.high[1])
    assert found.classes.tolist() == ["fine", "fraud"]
    assert found.counts.sum() == pytest.approx(6000)
    assert np.mean(held) >= 0.95
    found = class_counts(model, rows, np.where(is_unsure, "refund", names[TRUTH[rows]]))
    assert found.classes.tolist() == ["fine", "fraud", "refund"]
