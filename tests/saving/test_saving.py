import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import release_cases
from estimators import every_estimator
from raw_samples import NEW_PETS, fitted_on, pets
from samples import blobs, hide
from scipy import sparse

from sparse_clgc import CLGC, GraphRegressor, build_graph, load
from sparse_clgc.core.runtime import limits
from sparse_clgc.saving.archive import read_archive, write_archive

pytestmark = pytest.mark.filterwarnings("ignore:.* an unseen category")

X, Y, TRUTH = blobs()
NEW = X[:20] + 0.1
SAVED = Path(__file__).parents[1] / "saved"


def assert_same(loaded, model):
    assert type(loaded) is type(model)
    assert (loaded.report_, str(loaded)) == (model.report_, str(model))
    assert (loaded.graph_.weights != model.graph_.weights).nnz == 0
    for name in ("classes_", "transduction_", "scores_", "confidence_", "reached_"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(model, name), strict=True)


@every_estimator
@pytest.mark.parametrize("names", [[1, 5, 9], ["é", "=b", "007"], [2, "two", 3], [0.0, 1.0, 2.0]])
def test_a_model_comes_back_whole(estimator, names, tmp_path):
    y, frame = (
        [names[code] if code >= 0 else None for code in Y],
        pd.DataFrame(X, columns=[*"abcd"]),
    )
    model = estimator(class_prior=dict(zip(names, [0.4, 0.3, 0.3]))).fit(frame, y, 1 + TRUTH)
    model.save(tmp_path / "model")
    assert_same(loaded := load(tmp_path / "model"), model)
    new = pd.DataFrame(NEW, columns=[*"abcd"])
    assert np.array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert np.array_equal(loaded.extend(new).scores_, model.extend(new).scores_)


@pytest.mark.filterwarnings("ignore:.*unreached")
def test_sparse_and_precomputed_models_and_graphs(tmp_path):
    path, graph = tmp_path / "saved.npz", build_graph(X, metric="cosine")
    wide = sparse.hstack([sparse.csr_array(X), sparse.csr_array((150, 2000))])
    for model in (CLGC().fit(wide, Y), CLGC(affinity="precomputed").fit(graph.weights, Y)):
        model.save(path)
        assert_same(load(path), model)
    graph.save(path)
    assert np.array_equal(CLGC().fit(load(path), Y).scores_, CLGC().fit(graph, Y).scores_)


def test_a_new_process_predicts_the_same_without_pynndescent(digits, tmp_path):
    X, truth = digits
    model = CLGC(neighbors="approximate").fit(X[:1500], hide(truth[:1500], 5))
    model.save(tmp_path / "model.npz")
    np.save(tmp_path / "new.npy", X[1500:])
    program = (
        "import sys, numpy, sparse_clgc; sys.modules['pynndescent'] = None;"
        "numpy.save('out', sparse_clgc.load('model.npz').predict_proba(numpy.load('new.npy')))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert np.array_equal(np.load(tmp_path / "out.npy"), model.predict_proba(X[1500:]))


def test_files_of_format_1_always_open():
    model = load(SAVED / "model-v1.npz")
    assert model.get_params()["n_neighbors"] == 2
    assert model.transduction_.tolist() == ["cat"] * 3 + ["dog"] * 3
    assert model.predict([[0.2], [5.1]]).tolist() == ["cat", "dog"]
    assert model.extend([[0.15]]).transduction_[-1] == "cat"
    assert load(SAVED / "graph-v1.npz").weights[0, 1] == pytest.approx(np.exp(-4 * 0.01 / 0.06))


def rewritten(path, **changes):
    np.savez(path, **{**np.load(path), **changes})


def newer(path):
    header = {**json.loads(np.load(path)["header"].tobytes()), "version": 99}
    rewritten(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8))


def huge(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as bundle, bundle.open("a.npy", "w") as f:
        np.lib.format.write_array_header_1_0(
            f, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
        )


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "truncated"),
        (lambda path: path.write_text("id,label"), "not an .npz file"),
        (lambda path: np.savez(path, X=X), "not a model or graph that sparse-clgc saved"),
        (lambda path: rewritten(path, features=np.array([print])), "pickled"),
        (lambda path: rewritten(path, **{"graph.order": np.arange(150) + 9}), "damaged"),
        (lambda path: rewritten(path, features=X[:, :2]), "damaged"),
        (newer, "newer sparse-clgc"),
        (huge, "80,000.0 GB"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(spoil, cause, tmp_path):
    CLGC().fit(X, Y).save(path := tmp_path / "model.npz")
    spoil(path)
    with pytest.raises(ValueError, match=cause):
        load(path)


def test_a_sound_file_that_is_too_large_for_the_memory(monkeypatch):
    monkeypatch.setattr(limits, "free_bytes", lambda: 1000)
    monkeypatch.setattr(limits, "_ALWAYS_FITS", 0)
    with pytest.raises(ValueError, match="Reading .*blobs-v3.npz needs about"):
        load(SAVED / "blobs-v3.npz")


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(stream, **_):
        stream.write(b"half")
        raise KeyboardInterrupt

    (path := tmp_path / "model.npz").write_text("old")
    monkeypatch.setattr(np, "savez", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CLGC().fit(X, Y).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.npz", "old")]


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
def test_a_saved_model_predicts_as_it_did_and_can_be_fitted_again(version):
    model, then = (
        load(SAVED / f"blobs-v{version}.npz"),
        np.load(SAVED / f"answers-v{version}.npz"),
    )
    assert np.array_equal(model.predict(then["rows"]), then["probabilities"].argmax(axis=1))
    assert model.novelty(NEW + 50).min() > 0.9 > np.median(model.novelty(NEW))
    assert np.array_equal(model.refit(Y).transduction_, CLGC().fit_predict(X, Y))


def assert_as_released(found, then):
    if then.dtype.kind == "f":  # some sums are in float32, in an order that the processor decides
        np.testing.assert_allclose(found, then, rtol=0, atol=1e-5)
    else:
        np.testing.assert_array_equal(found, then)


def test_a_file_of_format_5_gives_the_probabilities_that_it_gave():
    then = np.load(SAVED / "answers-v5.npz")
    found = load(SAVED / "blobs-v5.npz").predict_proba(then["rows"])
    assert_as_released(found, then["probabilities"])


@pytest.mark.parametrize("name", release_cases.NAMES)
def test_each_kind_of_model_in_format_5_answers_as_it_did(name):
    """The release wrote the models and their answers by running tests/support/release_cases.py.

    The new rows of "guesses" have no guesses, and the release scored them as if they had. So they
    must now be less sure.
    """
    found = release_cases.answers(name, load(SAVED / f"{name}-v5.npz"))
    then = np.load(SAVED / f"{name}-answers-v5.npz")
    assert set(found) == set(then)
    if name == "guesses":
        assert (
            found.pop("predict_proba").max(axis=1).mean() < then["predict_proba"].max(axis=1).mean()
        )
    for key in found:
        assert_as_released(found[key], then[key])


def test_the_old_defaults_become_auto_and_other_values_stay(tmp_path):
    old = load(SAVED / "blobs-v5.npz")
    assert (old.metric, old.tol, old.class_prior) == ("auto", "auto", "auto")
    assert old.graph_.metric == "euclidean"
    CLGC(metric="euclidean", tol=1e-6).fit(X, Y).save(tmp_path / "named")
    assert (load(tmp_path / "named").metric, load(tmp_path / "named").tol) == ("euclidean", 1e-6)


def test_an_audit_of_format_4_lets_as_many_new_rows_pass_as_it_did(tmp_path):
    """The release of format 4 wrote the model, and its statuses for the new rows."""
    then = np.load(SAVED / "audited-answers-v4.npz")
    (model := load(SAVED / "audited-v4.npz")).save(tmp_path / "again")
    assert np.mean(model.to_frame().status == "inferred") == then["fitted_share"]
    for served in model, load(tmp_path / "again"):
        passes = served.to_frame(then["rows"]).status == "inferred"
        assert passes.mean() == pytest.approx(then["new_share"], abs=0.05)
    confidence = model.predict_proba(then["rows"]).max(axis=1)
    assert np.mean(confidence >= then["threshold"]) > then["new_share"] + 0.05


def test_no_answer_depends_on_the_report():
    model = load(SAVED / "network-v5.npz")
    before = release_cases.answers("network", model)
    model.report_.clear()
    np.testing.assert_equal(release_cases.answers("network", model), before)


def test_a_saved_preparation_predicts_as_it_did():
    then = np.load(SAVED / "answers-v3.npz")["pets"]
    found = load(SAVED / "pets-v3.npz").predict_proba(NEW_PETS)
    assert np.array_equal(found.argmax(axis=1), then.argmax(axis=1))


@pytest.mark.parametrize("version", [1, 2, 3, 4, 5, 6])
def test_an_old_model_can_be_saved_again(version, tmp_path):
    (model := load(SAVED / f"blobs-v{version}.npz")).save(tmp_path / "again")
    assert_same(loaded := load(tmp_path / "again"), model)
    assert np.array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))


@pytest.mark.parametrize("name", ["model-v1.npz", "pets-v3.npz"])
def test_a_flipped_bit_is_refused_or_changes_nothing(name, tmp_path):
    whole, path = (SAVED / name).read_bytes(), tmp_path / "model.npz"
    arrays, rng, n_refused = dict(np.load(SAVED / name)), np.random.default_rng(0), 0
    # The zip's directory, at the end, is under no checksum.
    for place in [*rng.integers(len(whole), size=150), *range(-150, 0)]:
        flipped = bytearray(whole)
        flipped[place] ^= 1 << int(rng.integers(8))
        path.write_bytes(flipped)
        try:
            load(path)
        except ValueError as error:
            assert str(path) in str(error) and "Copy or save it again" in str(error)
            n_refused += 1
        else:
            np.testing.assert_equal(dict(np.load(path)), arrays)
    assert n_refused > 150


def test_a_value_that_changed_under_the_zip_is_noticed(tmp_path):
    CLGC().fit(X, Y).save(path := tmp_path / "model.npz")
    rewritten(path, **{"fitted.confidence": np.load(path)["fitted.confidence"] / 2})
    with pytest.raises(ValueError, match="checksum"):
        load(path)


@pytest.mark.parametrize("name", ["blobs-v1.npz", "blobs-v2.npz"])
def test_a_short_array_in_a_file_without_a_checksum(name, tmp_path):
    arrays = dict(np.load(SAVED / name))
    # Any number of anchors is sound, and the calibration is no longer read.
    for key in [x for x in arrays if x != "learnt.novelty.anchors" and "calibration" not in x]:
        np.savez(path := tmp_path / "model.npz", **arrays | {key: arrays[key][:-1]})
        with pytest.raises(ValueError, match="damaged.*Copy or save it again"):
            load(path)


def parts_of(content):
    """Every dict within, with each of its keys."""
    if isinstance(content, dict):
        for key in list(content):
            yield content, key
            yield from parts_of(content[key])
    elif isinstance(content, list):
        for item in content:
            yield from parts_of(item)


@pytest.mark.parametrize("estimator", [CLGC, GraphRegressor])
def test_any_missing_key_or_short_array_is_refused_or_not_needed(estimator, tmp_path):
    recipe, path = dict(prepare=True, text_columns=("note",)), tmp_path / "model.npz"
    model = fitted_on(pets()[0], [0, 1] * 10 + [None] * 20, recipe, estimator)
    model.save(path)
    content, refused = read_archive(path), set()
    for part, key in parts_of(content):
        value = part.pop(key)
        write_archive(path, content)
        try:
            loaded = load(path)
        except ValueError as error:
            assert "damaged" in str(error)
            refused.add(key)
        else:
            assert np.array_equal(loaded.predict(NEW_PETS), model.predict(NEW_PETS)), key
            assert str(loaded)
        # Any number of novelty's anchors is sound, and of trees.
        if isinstance(value, np.ndarray) and "isolation" not in part and key != "roots":
            part[key] = value[:-1]
            write_archive(path, content)
            with pytest.raises(ValueError, match="damaged"):
                load(path)
        part[key] = value
    assert {"graph", "preparation", "idf", "n_neighbors", "iterations"} <= refused


def test_a_missing_part_is_named(tmp_path):
    load(SAVED / "blobs-v4.npz").save(tmp_path / "model")
    content = read_archive(tmp_path / "model")
    del content["fitted"]["report"]
    write_archive(tmp_path / "model", content)
    with pytest.raises(ValueError, match=r"\(fitted.report is missing\). Copy or save it again"):
        load(tmp_path / "model")


def test_a_model_of_format_1_with_copies_predicts_as_it_did():
    rows, chances = np.hsplit(np.load(SAVED / "copies-answers-v1.npy"), [2])
    assert np.array_equal(load(SAVED / "copies-v1.npz").predict(rows), chances.argmax(axis=1))
