"""Guesses and prototypes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from samples import blobs, hide

from sparse_clgc import (
    CLGC,
    InputError,
    audit,
    audit_sample,
    build_graph,
    explain,
    load,
    suggest,
    suspect_labels,
)
from sparse_clgc.cli.files.class_list import read_classes_file
from sparse_clgc.distributed import DaskCLGC
from sparse_clgc.estimators import get_fit
from sparse_clgc.inputs.preparation.embedding import choose_prompt

X, Y, TRUTH = blobs(1200, features=12, spread=5)
NONE = np.full(1200, -1)
CENTRES = dict(enumerate(6 * np.eye(3, 12)))
MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def rater(right, seed=0, answers=1.0):
    rng = np.random.default_rng(seed)
    guesses = np.where(rng.random(1200) < right, TRUTH, (TRUTH + rng.integers(1, 3, 1200)) % 3)
    return np.where(rng.random(1200) < answers, guesses, -1)


def right(model):
    return np.mean(model.transduction_[:1200] == TRUTH)


def test_guesses_are_overruled_and_labels_never():
    guesses = rater(0.7)
    model = CLGC().fit(X, NONE, guesses=guesses)
    assert right(model) > 0.88
    assert model.confidence_.mean() < right(model) + 0.03
    found = suspect_labels(model)
    overruled = np.flatnonzero(model.transduction_ != guesses)
    assert_array_equal(np.sort(found.rows[: len(overruled)]), overruled)
    assert np.mean((found.given != TRUTH[found.rows])[: len(overruled)]) > 0.85
    y = np.where(np.arange(1200) < 5, (TRUTH + 1) % 3, -1)
    assert_array_equal(model.refit(y).transduction_[:5], y[:5])


def test_several_raters_who_may_abstain_and_one_who_is_blind():
    good = [rater(0.9, 1, 0.7), rater(0.8, 2), rater(0.85, 3, 0.5)]
    for y in (NONE, hide(TRUTH, 15)):
        model = CLGC().fit(X, y, guesses=np.column_stack(good))
        with_blind = CLGC().fit(X, y, guesses=np.column_stack([*good, rater(1 / 3, 4)]))
        assert right(model) > 0.95
        assert right(with_blind) > right(model) - 0.005


def test_trusted_labels_show_that_the_guesses_are_of_no_use():
    y = hide(TRUTH, 20)
    model = CLGC().fit(X, y, guesses=rater(1 / 3))
    assert model.report_["sources"]["guesses"]["weight"] < 0.05
    assert right(model) > right(CLGC().fit(X, y)) - 0.01


def test_trusted_labels_show_what_a_rater_means_by_a_wrong_name():
    assert right(CLGC().fit(X, hide(TRUTH, 20), guesses=(TRUTH + 1) % 3)) > 0.99


def test_the_workflows_need_no_trusted_label():
    model = CLGC().fit(X, NONE, guesses=rater(0.7))
    assert model.confidence_[suggest(model, 20)].mean() < model.confidence_.mean()
    rows = audit_sample(model, 400)
    found = audit(model, rows, TRUTH[rows], accuracy=0.9)
    assert found.coverage > 0.5
    assert np.mean((model.transduction_ == TRUTH)[found.accepted]) > 0.9
    why = explain(model, [0])
    assert why.sources.keys() == model.report_["sources"].keys()
    assert not why.is_given.any()


@pytest.mark.parametrize("absent", [np.full(12, -40.0), 6 * np.eye(12)[5], -6 * np.eye(12)[0]])
def test_an_absent_prototype_takes_no_share(absent):
    X, _, truth = blobs(900, features=12)
    found = CLGC().fit_predict(X, NONE[:900], prototypes=CENTRES | {3: absent})
    assert np.mean(found == 3) < 0.005
    assert np.mean(found == truth) > 0.98


def test_prototypes_on_a_line():
    truth = np.arange(600) % 3
    X = 8 * truth[:, None] * [1, 0] + np.random.default_rng(0).normal(size=(600, 2))
    prototypes = {code: [8 * code, 0] for code in range(3)}
    assert np.mean(CLGC().fit_predict(build_graph(X), None, prototypes=prototypes) == truth) > 0.98


def test_the_classes_are_those_of_all_three():
    names = np.array(["ant", "bee", "cat", None])
    y, guesses = names[np.where(Y == 0, 0, -1)], names[np.where(TRUTH == 1, rater(1, 0, 0.1), -1)]
    model = CLGC().fit(X, y, guesses=pd.Series(guesses), prototypes={"cat": CENTRES[2]})
    assert model.classes_.tolist() == ["ant", "bee", "cat"]
    assert np.mean(model.transduction_ == names[TRUTH]) > 0.85


def test_they_survive_save_refit_and_extend(tmp_path):
    guesses = rater(0.8)
    model = CLGC().fit(X[:900], NONE[:900], guesses=guesses[:900], prototypes=CENTRES)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert_array_equal(loaded.predict_proba(X[900:]), model.predict_proba(X[900:]))
    assert model.score(X[900:], TRUTH[900:]) > 0.88
    assert_array_equal(loaded.refit(NONE[:900]).label_distributions_, model.label_distributions_)
    loaded.extend(X[900:1000]).extend(X[1000:], guesses=guesses[1000:])
    guesses[900:1000] = -1
    whole = CLGC().fit(X, NONE, guesses=guesses, prototypes=CENTRES)
    assert np.mean(loaded.transduction_ == whole.transduction_) > 0.995


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"guesses": TRUTH[:9]}, "guesses has the shape .9,., and there are 1,200 rows"),
        ({"guesses": TRUTH.astype(str)}, "spelt in two ways"),
        ({"prototypes": {0: [1, 2]}}, "has 2 numbers, and a row of X has 12"),
        ({"prototypes": {0: [np.nan] * 12}}, "NaN"),
        ({"prototypes": {0: "an ant"}}, "needs text_model"),
        ({"prototypes": [X[0], X[1]]}, "must be a dict"),
    ],
)
def test_bad_hints(hints, message):
    with pytest.raises(InputError, match=message):
        CLGC().fit(X, Y, **hints)
    with pytest.raises(InputError, match=f"does not support {next(iter(hints))}"):
        DaskCLGC().fit(X, Y, **hints)


def test_guess_columns_are_no_features(run):
    names = np.array(["ant", "bee", "7", ""])
    table = (
        pd.DataFrame(X)
        .add_prefix("x")
        .assign(llm=names[rater(0.8)], rule=names[rater(0.9, 1, 0.4)])
    )
    table.to_csv("d.csv", index=False)
    common = "d.csv", "--guess-column", "llm", "--guess-column", "rule"
    status, _, err = run("label", *common, "-o", "out.csv")
    assert (status, "12 features" in err) == (0, True), err
    assert np.mean(pd.read_csv("out.csv").label == names[TRUTH]) > 0.92
    assert "of 1,200 guesses are wrong" in run("review", *common)[2]
    assert run("suggest", *common, "--show", "llm")[1].startswith(
        "id,guess,confidence,runner_up,llm,label"
    )


@pytest.mark.parametrize(
    "text",
    [
        "card_fee: a charge, or a fee\nFood\n",
        'name,description\r\ncard_fee,"a charge, or a fee"\r\nFood,\r\n',
        "\ufeffcard_fee\ta charge, or a fee\n\n Food \n",
    ],
)
def test_a_file_of_classes(text, tmp_path):
    (path := tmp_path / "classes").write_bytes(text.encode())
    assert read_classes_file(str(path), None) == {
        "card_fee": "card fee: a charge, or a fee",
        "Food": "Food",
    }


@pytest.mark.parametrize(
    ("model", "prompts", "expected"),
    [
        ("mine", {"query": "q: ", "document": "d: "}, ["d: ", "q: "]),
        ("mine", {"query": "q: ", "document": ""}, [None, "q: "]),
        ("mine", {"query": "q: ", "Classification": "c: "}, ["c: ", "c: "]),
        ("intfloat/e5-small-v2", {"query": "", "document": ""}, ["query: ", "query: "]),
    ],
)
def test_a_model_gets_its_prompts(model, prompts, expected):
    assert [choose_prompt(model, prompts, role) for role in ("document", "query")] == expected
    assert choose_prompt(model, prompts, None) is None


def test_class_names_label_raw_text(run, monkeypatch):
    pytest.importorskip("sentence_transformers")
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path.cwd()))
    things = {
        "animal": "horse dog rabbit goat cow cat",
        "fruit": "pear plum apple cherry mango peach",
    }
    frames = "I like this {}", "a picture of a {}", "that {} is large"
    rows = [
        (frame.format(x), name) for name in things for x in things[name].split() for frame in frames
    ]
    table = pd.DataFrame(rows, columns=["body", "truth"])
    table[["body"]].to_csv("d.csv", index=False)
    Path("names.txt").write_text("animal\nfruit: what grows on trees\n")
    options = "--text-column", "body", "--text-model", MODEL, "--classes", "names.txt"
    status, _, err = run("label", "d.csv", *options, "-o", "out.csv", "--save", "m.npz")
    assert status == 0, err
    assert_array_equal(pd.read_csv("out.csv").label, table.truth)
    problem = get_fit(load("m.npz")).problem
    assert len(problem.schema.preparation.text.revision) == 40
    of_vectors = CLGC(text_model=MODEL).fit(
        problem.features, None, prototypes={x: x for x in things}
    )
    assert_array_equal(of_vectors.transduction_, table.truth)
