import os
import re
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from raw_samples import NEW_PETS, TEXTS, TOPIC, cells, fitted_on, learn, pets

from sparse_clgc import GraphRegressor, MultiLabelCLGC, load
from sparse_clgc.inputs.preparation import embedding
from sparse_clgc.inputs.preparation.features import summarize

pytestmark = pytest.mark.filterwarnings("ignore:.* an unseen category")

PREPARE = dict(prepare=True)
TFIDF = dict(text_columns=("text",))
BOTH = dict(prepare=True, text_columns=("note",))
EMBED = dict(text_columns=("text",), text_model="counter")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
RNG = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def kept(tmp_path, monkeypatch):
    """An empty cache of embeddings. Downloaded models stay where they are."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    monkeypatch.setenv("HF_HOME", os.environ.get("HF_HOME", str(cache / "huggingface")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "sparse-clgc" / "embeddings"


def test_numbers_and_categories_against_pandas():
    frame = pd.DataFrame({"a": RNG.lognormal(size=50), "b": RNG.choice(["x", "é", ""], 50)})
    frame.loc[[3, 9], "a"] = np.nan
    filled = frame.a.fillna(frame.a.median())
    expected = np.c_[(filled - filled.mean()) / filled.std(ddof=0), pd.get_dummies(frame.b)]
    preparation, X = learn({name: frame[name].to_numpy() for name in frame}, PREPARE)
    assert_allclose(X, expected, atol=1e-6)
    assert (preparation.names, preparation.text_names) == (["a", "b"], ["b"])
    assert summarize(preparation.treatments) == [
        "'a': blanks filled with the median, standardised.",
        "'b': one feature for each category.",
    ]


def test_new_rows_get_what_was_learnt_and_not_their_own_statistics():
    columns = {"a": np.array([1.0, 5, 1, 5]), "b": cells("x", "y", " y", "x")}
    preparation, _ = learn(columns, PREPARE)
    new = {"other": np.zeros(3), "b": cells("y ", "unseen", ""), "a": np.array([9, np.nan, 1])}
    assert preparation.apply(new).tolist() == [[3, 0, 1], [0, 0, 0], [-1, 0, 0]]


def test_a_column_of_vectors_is_unchanged_unless_prepared():
    vectors = RNG.normal(3, 2, size=(20, 3))
    assert_allclose(learn({"v": vectors}, {"prepare": False})[1], vectors, atol=1e-6)
    expected = (vectors - vectors.mean(axis=0)) / vectors.std(axis=0)
    assert_allclose(learn({"v": vectors}, PREPARE)[1], expected, atol=1e-6)


def test_each_of_a_hundred_categories_is_a_feature():
    counts = [3] * 36 + [4] * 64
    column = np.repeat(cells(*(f"c{i:03}" for i in range(100))), counts)
    X = learn({"c": column}, PREPARE)[1]
    assert X.shape[1] == 100
    assert_array_equal(X @ X.T, column[:, None] == column)


@pytest.mark.parametrize(
    ("column", "note"),
    [
        (np.full(200, np.nan), "left out as empty"),
        (cells(*[""] * 200), "left out as empty"),
        (np.full(200, 7.0), "left out as constant"),
        (cells(*["x"] * 200), "left out as constant"),
        (RNG.permutation(200) + 1001.0, "left out as row numbers"),
        (RNG.permutation(600)[:200] * 1.0, "left out as row numbers"),
        (cells(*(f"id{i}" for i in range(200))), "only identify a row"),
        (cells(*(f"this is row {i}" for i in range(200))), "free text.*text column"),
        (cells(*(f"これは日本語の文章です{i}" for i in range(200))), "free text"),
        (RNG.permutation(10**6)[:200] * 1.0, "standardised"),  # such as prices
        (np.arange(200) / 7, "standardised"),
        (np.arange(200) // 2 * 1.0, "standardised"),
        (cells(*(f"a long name {i % 40}" for i in range(200))), "each category"),
    ],
)
def test_which_columns_are_left_out(column, note):
    preparation, _ = learn({"it": column, "x": np.sin(np.arange(200))}, PREPARE)
    assert re.match(f"'it'.*{note}", summarize(preparation.treatments)[0])
    assert ("it" in preparation.names) == ("left out" not in summarize(preparation.treatments)[0])


def tfidf_by_the_book(documents):
    counts = pd.DataFrame([Counter(terms) for terms in documents])
    idf = 1 + np.log((1 + len(counts)) / (1 + counts.count()))
    weights = ((1 + np.log(counts)) * idf).fillna(0).to_numpy()
    return weights / np.linalg.norm(weights, axis=1, keepdims=True)


def test_tfidf_keeps_the_cosines_of_the_formula():
    texts = ["Win cash now !", "win win a prize !", "see you at home", "a prize at home ?", "é"]
    words = [text.lower().split() for text in texts]
    with_pairs = [row + [f"{a} {b}" for a, b in zip(row, row[1:])] for row in words]
    parts = [
        [f" {w} "[i : i + n] for w in row for n in (2, 3, 4) for i in range(len(w) + 3 - n)]
        for row in words
    ]
    expected = np.hstack([tfidf_by_the_book(with_pairs), tfidf_by_the_book(parts)]) / np.sqrt(2)
    preparation, X = learn({"text": cells(*texts)}, TFIDF)
    assert_allclose(X @ X.T, expected @ expected.T, atol=1e-5)
    assert_allclose(preparation.apply({"text": cells(texts[3], " ")}), [X[3], 0 * X[3]], atol=1e-6)


def test_text_columns_are_read_as_one_text():
    apart = {"a": cells("red", "", "blue"), "b": cells("fox", "owl", "")}
    _, X = learn(apart, dict(text_columns=("a", "b")))
    assert_array_equal(X, learn({"text": cells("red fox", "owl", "blue")}, TFIDF)[1])


def test_text_counts_as_much_as_the_other_columns():
    preparation, X = learn(pets()[0], BOTH)
    assert X[:, 3:].var(axis=0).sum() == pytest.approx(X[:, :3].var(axis=0).sum(), rel=1e-4)
    assert_array_equal(preparation.apply(pets()[0]), X)


@pytest.mark.parametrize(
    ("columns", "recipe", "message"),
    [
        (
            {"a": cells("x"), "b": np.array([np.nan])},
            {"prepare": False},
            "'a', 'b'. Pass prepare=True",
        ),
        ({"a": np.ones(3)}, PREPARE, "No column is left.*'a': left out as constant"),
        ({"a": np.array([0, np.inf])}, PREPARE, "'a' is infinite in row 1"),
        ({"txet": cells("x")}, TFIDF, "no column 'text'.*text columns"),
        ({"text": cells("", " ")}, TFIDF, "no text in 'text'"),
    ],
)
def test_a_table_that_cannot_be_prepared(columns, recipe, message):
    with pytest.raises(ValueError, match=message):
        learn(columns, recipe)


def test_a_text_model_needs_a_text_column():
    with pytest.raises(ValueError, match="text_columns"):
        GraphRegressor(text_model="any").fit(np.eye(3), [1, 2, 3])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"b": np.ones(1)}, "no column 'a'"),
        ({"a": cells("x")}, "'a' holds numbers, and row 0 has 'x'"),
        ({"a": np.ones((1, 2))}, "2 numbers a row, and had 1"),
        ({"a": np.array([1, np.nan])}, "blank in row 1.*prepare=True"),
        ({"a": np.ones(0)}, "no rows"),
    ],
)
def test_new_rows_that_do_not_suit(new, message):
    preparation, _ = learn({"a": np.arange(3.0)}, {"prepare": False})
    with pytest.raises(ValueError, match=message):
        preparation.apply(new)


@pytest.fixture(scope="module")
def pet_model(tmp_path_factory):
    fitted_on(*pets(), BOTH).save(path := tmp_path_factory.mktemp("pets") / "model.npz")
    return load(path)


@pytest.mark.parametrize(
    "spelling",
    [
        lambda frame: frame,
        lambda frame: frame.convert_dtypes(),
        lambda frame: frame.astype({"licence": "category"}).assign(unused=1),
        lambda frame: frame.assign(licence=[7, 12, 99]),
        lambda frame: frame.assign(weight=["3", "25.0", " "]),
        lambda frame: pytest.importorskip("polars").from_pandas(frame),
    ],
)
def test_a_loaded_model_takes_a_frame_of_raw_rows(pet_model, spelling):
    columns = {name: NEW_PETS[name].to_numpy() for name in NEW_PETS}
    X = learn(pets()[0], BOTH)[0].apply(columns)
    assert_array_equal(pet_model.predict_proba(spelling(NEW_PETS)), pet_model.predict_proba(X))
    assert pet_model.predict(spelling(NEW_PETS)).tolist() == ["cat", "dog", "dog"]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (NEW_PETS.drop(columns="note"), "no column 'note'"),
        (NEW_PETS.assign(weight=[1, "heavy", 2]), "row 1 has 'heavy'"),
        (pd.concat([NEW_PETS, NEW_PETS.note], axis=1), "several columns named 'note'"),
        (NEW_PETS[:0], "no rows|0 sample"),
        (np.ones((2, 4)), "frame with 'weight', 'licence', 'note'"),
    ],
)
def test_a_frame_that_does_not_suit(pet_model, X, message):
    with pytest.raises(ValueError, match=message):
        pet_model.predict(X)


def test_the_preparation_outlives_extend_and_refit(tmp_path):
    columns, y = pets()
    fitted_on(columns, y, BOTH).refit(y).extend(NEW_PETS).save(tmp_path / "model")
    assert load(tmp_path / "model").predict(NEW_PETS).tolist() == ["cat", "dog", "dog"]


@pytest.mark.parametrize(
    ("estimator", "answers", "expected"),
    [(GraphRegressor, [0, 1], [0, 1]), (MultiLabelCLGC, [{"a"}, {"b"}], [[1, 0], [0, 1]])],
)
def test_the_other_tasks_take_raw_rows(estimator, answers, expected, tmp_path):
    fitted_on(pets()[0], answers * 10 + [None] * 20, BOTH, estimator).save(tmp_path / "model")
    assert_allclose(load(tmp_path / "model").predict(NEW_PETS[:2]), expected, atol=0.2)


@pytest.fixture
def counter(monkeypatch):
    """In place of a text model, one that counts some letters and lists what it was given."""

    def encode(texts, **_):
        if "stop" * 9 in texts:
            raise KeyboardInterrupt
        model.seen += [text for text in texts if text != embedding._PROBE]
        counts = np.array([[text.count(letter) for letter in model.letters] for text in texts])
        return counts / np.linalg.norm(counts, axis=1, keepdims=True)

    methods = dict.fromkeys(["encode", "encode_document", "encode_query"], encode)
    model = SimpleNamespace(**methods, prompts={}, letters="ae", seen=[])
    monkeypatch.setattr(embedding, "_loaded", lambda *_: model)
    monkeypatch.setattr(embedding, "_find_revision", lambda *_: None)
    return model


def embedded(*texts, recipe=EMBED, verbose=False):
    return learn({"text": cells(*texts)}, recipe, verbose)


def test_a_text_is_embedded_once(counter, monkeypatch):
    assert_allclose(embedded("aaaeeee", "a", "", "a")[1], [[0.6, 0.8], [1, 0], [0, 0], [1, 0]])
    assert embedded("e", "a")[1].tolist() == [[0, 1], [1, 0]]
    assert counter.seen == ["a", "aaaeeee", "e"]
    monkeypatch.delattr(embedding, "_loaded")
    assert embedded("a", "e")[1].tolist() == [[1, 0], [0, 1]]


def test_an_interrupted_run_keeps_its_work(counter, monkeypatch):
    monkeypatch.setattr(embedding, "_BATCH", 2)
    with pytest.raises(KeyboardInterrupt):
        embedded("a", "e", "stop" * 9)
    embedded("a", "e", "ae")
    assert counter.seen == ["a", "e", "ae"]


def test_progress_is_shown_if_verbose(counter, capsys, monkeypatch):
    embedded("e", verbose=True)  # not on a terminal
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    embedded("a")
    assert not capsys.readouterr().err
    embedded("a", "ee", "ae", verbose=True)
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize("letters", ["ea", "eaz"])
def test_vectors_of_a_changed_model_never_meet_the_old_ones(counter, letters):
    preparation, _ = embedded("a", "aa")
    counter.letters = letters
    with pytest.raises(ValueError, match="has changed since the fit"):
        preparation.apply({"text": cells("e")})
    assert embedded("a", "aa", "e")[1].argmax(axis=1).tolist() == [1, 1, 0]


def test_a_folder_that_was_trained_again_is_embedded_again(counter, tmp_path, monkeypatch):
    (folder := tmp_path / "counter").mkdir()
    monkeypatch.chdir(tmp_path)
    for weights in ("old", "newer"):
        (folder / "weights").write_text(weights)
        preparation, _ = embedded("a")
    assert counter.seen == ["a", "a"]
    assert preparation.text.model == str(folder)


def test_a_damaged_cache_costs_one_warning(counter, kept):
    embedded("a")
    next(kept.iterdir()).write_text("not a database" * 100)
    with pytest.warns(UserWarning, match="cannot be kept.*Delete that file") as caught:
        assert embedded("a", "e")[1].tolist() == [[1, 0], [0, 1]]
    assert len(caught) == 1


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(ImportError, match=r"pip install .*\[text\]"):
        embedded("a")


def test_a_real_text_model(tmp_path, capsys):
    library = pytest.importorskip("sentence_transformers")
    recipe = dict(text_columns=("text",), text_model=MINILM)
    preparation, X = embedded(*TEXTS, recipe=recipe)
    assert "it/s" not in capsys.readouterr().err
    assert_allclose(X, library.SentenceTransformer(MINILM).encode(TEXTS), atol=1e-4)

    y = np.where(np.arange(36) % 12 < 2, TOPIC, None)
    fitted_on({"text": cells(*TEXTS)}, y, recipe).save(tmp_path / "model")
    new = pd.DataFrame({"text": [f"I like the {w}" for w in ("lasagne", "giraffe", "clarinet")]})
    assert np.mean(load(tmp_path / "model").transduction_ == TOPIC) > 0.9
    assert load(tmp_path / "model").predict(new).tolist() == ["food", "animal", "music"]
    # Or else the models that users have saved would be refused.
    then = np.load(Path(__file__).parents[2] / "saved" / "answers-v3.npz")["probe"]
    assert_allclose(preparation.text.probe, then, atol=1e-3)


def test_a_folder_that_holds_no_text_model(tmp_path):
    pytest.importorskip("sentence_transformers")
    (folder := tmp_path / "empty").mkdir()
    with pytest.raises(ValueError, match="could not be loaded.*text_model"):
        embedded("a", recipe=dict(text_columns=("text",), text_model=str(folder)))


def test_a_blank_text_is_like_no_other():
    texts = cells(*["red fox", "red foxes", "blue owl", "blue owls"] * 5, "")
    with pytest.warns(UserWarning, match="1 of 21 rows are unreached"):
        model = fitted_on({"text": texts}, ["fox", None, "owl"] + [None] * 18, TFIDF)
    assert model.transduction_[:20].tolist() == ["fox", "fox", "owl", "owl"] * 5
    assert not model.reached_[20]
    with pytest.warns(UserWarning, match="2 of 2 rows are unreached"):
        assert np.isfinite(model.predict_proba(pd.DataFrame({"text": [None, "日本"]}))).all()
