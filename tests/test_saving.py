import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, hide
from scipy import sparse
from test_inputs import every_estimator

from sparse_clgc import CLGC, build_graph, load

X, Y, TRUTH = blobs()
NEW = X[:20] + 0.1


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
    folder = Path(__file__).parent / "saved"
    model = load(folder / "model-v1.npz")
    assert model.get_params()["n_neighbors"] == 2
    assert model.transduction_.tolist() == ["cat"] * 3 + ["dog"] * 3
    assert model.predict([[0.2], [5.1]]).tolist() == ["cat", "dog"]
    assert model.extend([[0.15]]).transduction_[-1] == "cat"
    assert load(folder / "graph-v1.npz").weights[0, 1] == pytest.approx(np.exp(-4 * 0.01 / 0.06))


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


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(stream, **_):
        stream.write(b"half")
        raise KeyboardInterrupt

    (path := tmp_path / "model.npz").write_text("old")
    monkeypatch.setattr(np, "savez", interrupt)
    with pytest.raises(KeyboardInterrupt):
        CLGC().fit(X, Y).save(path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.npz", "old")]


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_model_predicts_as_it_did_and_can_be_fitted_again(version):
    folder = Path(__file__).parent / "saved"
    model, then = (
        load(folder / f"blobs-v{version}.npz"),
        np.load(folder / f"answers-v{version}.npz"),
    )
    np.testing.assert_allclose(model.predict_proba(then["rows"]), then["probabilities"], atol=1e-5)
    assert np.array_equal(model.refit(Y).transduction_, CLGC().fit_predict(X, Y))
    assert model.novelty(NEW).shape == (20,)
