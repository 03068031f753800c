"""Why this label, how many of each class, where are more, and how good are my labels."""

import json

import numpy as np
import oracles
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import blobs, hide
from sklearn.linear_model import LogisticRegression

from sparse_clgc import (
    CLGC,
    GFHF,
    LGC,
    InputError,
    LapRLS,
    audit_sample,
    class_counts,
    explain,
    load,
    suggest,
    suspect_labels,
)

X, Y, TRUTH = blobs(400, spread=4, per_class=8)
KNOWN = np.flatnonzero(Y >= 0)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("estimator", [CLGC, LGC, GFHF])
def test_shares_are_those_of_the_dense_theta(estimator, power):
    weights, rows = 1.0 + TRUTH, np.arange(0, 400, 5)
    model = estimator(power=power).fit(X, Y, weights)
    L = oracles.laplacian(model.graph_.weights, eta=model.report_["eta"]).toarray()
    L, free = np.linalg.matrix_power(L, power), Y < 0
    if estimator is GFHF:
        influence = np.eye(400)[:, KNOWN]
        influence[free] = -np.linalg.solve(L[free][:, free], L[free][:, KNOWN])
    else:
        sigma = 0.1 * weights * (~free | (estimator is LGC))
        influence = (np.linalg.inv(L + np.diag(sigma)) * sigma)[:, KNOWN]
    expected = (influence / influence.sum(axis=1, keepdims=True))[rows]
    found = explain(model, rows)
    assert_allclose(found.shares, -np.sort(-expected)[:, :5], atol=1e-4)
    assert_array_equal(found.labelled[:, 0], KNOWN[expected.argmax(axis=1)])


def test_each_source_is_heard_also_in_a_saved_model(tmp_path):
    (model := CLGC().fit(X, Y)).save(tmp_path / "model")
    found = explain(load(tmp_path / "model"), range(400), n=99)
    assert found.labelled.shape == (400, 24)
    assert found.sources.keys() == model.report_["sources"].keys()
    for probabilities in found.sources.values():
        assert_allclose(probabilities.sum(axis=1), 1)
        assert np.mean(probabilities.argmax(axis=1) == TRUTH) > 0.85


def test_what_does_not_exist_is_refused():
    model = CLGC().fit(X, Y)
    for call, message in [
        (lambda: explain(model, [400]), "400 is not a row number from 0 to 399"),
        (lambda: explain(LapRLS().fit(X, Y), [0]), "does not support LapRLS"),
        (lambda: suggest(model, seek="x"), "none of the classes"),
        (lambda: suggest(X, seek=0), "needs a fitted model"),
        (lambda: class_counts(model, [-1], [0]), "from 0 to 399"),
        (lambda: class_counts(model, KNOWN, TRUTH[KNOWN]), "was fitted with"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_the_intervals_cover_counts_that_the_predictions_miss():
    X, _, truth = blobs(9000, spread=4.5)
    kept = np.arange(9000) < np.array([9000, 3000, 300])[truth]
    model = CLGC().fit(X[kept], hide(truth := truth[kept], 5))
    counts, found = np.bincount(truth), []
    for seed in range(200):
        rows = audit_sample(model, 400, random_state=seed)
        found.append(class_counts(model, rows, truth[rows]))
    assert np.bincount(model.transduction_)[2] > 1.5 * counts[2]
    assert np.mean([(x.low <= counts) & (counts <= x.high) for x in found], axis=0).min() > 0.9
    assert_allclose(np.mean([x.counts for x in found], axis=0), counts, atol=15)
    rows = audit_sample(model, 9000)
    whole = class_counts(model, rows, truth[rows])
    assert_array_equal([whole.low, whole.counts, whole.high], [counts] * 3)


def test_seek_finds_a_ring_that_a_linear_model_cannot():
    rng, truth = np.random.default_rng(0), 1 * (np.arange(5000) < 120)
    X = rng.normal(size=(5000, 2))
    X[:120] *= rng.normal(4.5, 0.2, (120, 1)) / np.linalg.norm(X[:120], axis=1, keepdims=True)

    def rounds(choose):
        y = np.where((np.arange(5000) >= 117) & (np.arange(5000) < 220), truth, -1)
        for _ in range(5):
            rows = choose(y)
            y[rows] = truth[rows]
        return np.sum(y == 1)

    def linear(y):
        scores = LogisticRegression().fit(X[y >= 0], y[y >= 0]).decision_function(X)
        return np.argsort(-np.where(y < 0, scores, -np.inf))[:20]

    assert rounds(lambda y: suggest(CLGC().fit(X, y), 20, seek=1)) > max(70, rounds(linear))


@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_the_wrong_labels_are_counted(digits, digits_graph, rate):
    rng, truth = np.random.default_rng(0), digits[1]
    y = np.where(np.arange(1797) % 2, truth, -1)
    wrong = rng.choice(np.flatnonzero(y >= 0), round(898 * rate), False)
    y[wrong] = (y[wrong] + rng.integers(1, 10, len(wrong))) % 10
    found = suspect_labels(model := CLGC().fit(digits_graph, y))
    assert found.estimate == pytest.approx(len(wrong), rel=1 / 3)
    assert found.interval[0] < len(wrong) < found.interval[1]
    assert (y[audit_sample(model, 50, given=True)] >= 0).all()


def test_by_the_command(run):
    kinds = np.array(["ant", "bee", "cat", ""])
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(kind=kinds[Y], body=[f"text {x}" for x in range(400)])
    )
    table.set_axis(range(1000, 1400)).to_csv("d.csv", index_label="id")
    common, model = ("d.csv", "--label-column", "kind"), CLGC().fit(X, Y)

    _, out, err = run("explain", *common, "--rows", "1017,1204", "--show", "body")
    first = explain(model, [17]).labelled[0, 0]
    assert out.startswith("id 1017  text 17\n  label: "), err
    assert f"{kinds[Y[first]]}  id {1000 + first}  text {first}\n" in out
    assert "--rows names '17'" in run("explain", *common, "--rows", 17)[2]

    run("suggest", *common, "--seek", "cat", "-o", "seek.csv")
    assert_array_equal(pd.read_csv("seek.csv").id - 1000, suggest(model, seek=2))
    assert len(run("review", *common, "--sample", 7)[1].splitlines()) == 8

    assert "classes, as predicted" in run("audit", *common, "-n", 200, "-o", "a.csv")[2]
    sheet = pd.read_csv("a.csv")
    sheet.assign(label=kinds[TRUTH[sheet.id - 1000]]).to_csv("a.csv", index=False)
    _, out, err = run("label", *common, "--audit", "a.csv", "-o", "out.csv", "--json")
    assert "by the checks, with 95% intervals" in err
    found = json.loads(out)["counts"]["bee"]
    assert found["low"] <= np.sum(TRUTH == 1) <= found["high"]
