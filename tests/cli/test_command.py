import csv
import errno
import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from estimators import ALL
from samples import blobs, hide
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from small_files import table

from sparse_clgc import CLGC, evaluate, load, suggest
from sparse_clgc.cli import bench
from sparse_clgc.cli.files import writing

X, Y, TRUTH = blobs()


@pytest.fixture(autouse=True)
def arrays(run):
    np.save("X.npy", X)
    np.save("y.npy", Y)


def test_demo(run):
    status, out, _ = run("demo")
    assert status == 0
    assert float(re.search(r"([\d.]+)%", out)[1]) > 90


def test_label_gives_the_estimators_answer(run):
    status, out, _ = run("label", "X.npy", "--labels", "y.npy", "--n-neighbors", 7, "--eta", 1.05)
    model = CLGC(n_neighbors=7, eta=1.05).fit(X, Y)
    header, *rows = csv.reader(io.StringIO(out))
    ids, labels, confidence, statuses, _, _ = np.array(rows).T
    assert (status, header) == (0, ["id", "label", "confidence", "status", "guess", "digest"])
    assert np.array_equal(ids.astype(int), np.arange(len(X)))
    assert np.array_equal(labels.astype(int), model.transduction_)
    assert np.array_equal(statuses, np.where(Y >= 0, "given", "inferred"))
    np.testing.assert_allclose(confidence.astype(float), model.confidence_, atol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("missing.npy --labels y.npy", "missing.npy"),
        ("X.npy --labels short.npy", "149"),
        ("nan.npy --labels y.npy", "NaN"),
        ("X.npy --labels none.npy", "no labels"),
        ("X.npy --labels y.npy --eta 0.5", "eta"),
        ("X.npy --labels y.npy --mu 0", "mu"),
        ("X.npy --labels y.npy --class-prior 0.5,0.2,0.2", "sum to 1"),
    ],
)
def test_bad_input_exits_2_and_keeps_the_old_output(run, arguments, cause):
    np.save("short.npy", Y[1:])
    np.save("none.npy", np.full(len(Y), -1))
    np.save("nan.npy", np.where(X > 7, np.nan, X))
    Path("out.csv").write_text("old")
    status, _, err = run("label", *arguments.split(), "-o", "out.csv")
    assert status == 2
    assert cause in err
    assert Path("out.csv").read_text() == "old"


def frame(labels=None, **columns):
    names = np.array(labels or ["ant", "bee", "cat", ""])[Y]
    data = pd.DataFrame(X, columns=[*"abcd"]).assign(kind=names, **columns)
    data.to_csv("data.csv", index=False)
    return data


LABEL = ("label", "data.csv", "--label-column", "kind")


@pytest.mark.parametrize("method", ["LGC", "gfhf", "rmgt", "rmgthor", "laprls", "lapsvm"])
def test_methods(run, method):
    _, out, _ = run("label", "X.npy", "--labels", "y.npy", "--method", method, "--probabilities")
    (estimator,) = (cls for cls in ALL if cls.__name__.lower() == method.lower())
    expected = estimator().fit(X, Y).label_distributions_
    np.testing.assert_allclose(table(out)[["p_0", "p_1", "p_2"]].astype(float), expected, atol=1e-6)
    assert run(*LABEL, "--method", "rmgt", "--power", 2)[2].endswith(
        "RMGT does not take --power.\n"
    )


def test_uncertain_rows_the_summary_and_the_report(run):
    frame()
    _, out, err = run(
        *LABEL,
        "--min-confidence",
        0.9,
        "--json",
        "r.json",
        "--class-prior",
        "cat=0.4,ant=0.3,bee=0.3",
    )
    found, report = table(out), json.loads(Path("r.json").read_text())
    unsure = found.confidence.astype(float) < 0.9
    assert unsure.any()
    assert (found.status[unsure] == "uncertain").all()
    assert ((found.label == "") == unsure).all()
    assert (
        f"150 rows: 9 given, {141 - unsure.sum()} inferred, {unsure.sum()} uncertain, 0 unreached"
        in err
    )
    assert report["classes"] == found.label[~unsure].value_counts().to_dict()
    assert report["report"]["class_prior"] == pytest.approx([0.3, 0.3, 0.4])


def test_classes_that_look_like_slips(run):
    frame(["Ant", "ant ", "NA", ""])
    _, out, err = run(*LABEL)
    assert set(table(out).label) == {"Ant", "ant", "NA"}
    assert "'NA' is read as a class" in err
    assert "differ only in case" in err
    frame(["café", "cafe\u0301.", "tea", ""])
    assert "differ only in" in run(*LABEL)[2]
    frame(["-1", "1", "2", "NA"])
    assert set(table(run(*LABEL, "--unlabeled", "NA")[1]).label) == {"-1", "1", "2"}


def test_spaces_around_a_label_make_no_new_class(run):
    frame(["ant", " ant ", "bee\u00a0", ""])
    _, out, err = run(*LABEL)
    assert set(table(out).label) == {"ant", "bee"}
    assert "differ only" not in err


def test_formulas_stay_text_and_numbers_stay_numbers(run):
    frame(["=1+1", "-2.5", "@a", ""], id=[f"+A{row}" for row in range(150)])
    found = table(run(*LABEL)[1])
    assert set(found.label) == {"'=1+1", "-2.5", "'@a"}
    assert found.id[3] == "'+A3"


def test_scales_standardising_and_predicting_by_name(run):
    data = frame(d=X[:, 3] * 1e4, note="text")
    assert "'d': standardised" in run(*LABEL, "--exclude", "note")[2]
    _, out, err = run(*LABEL, "--columns", "a,b,c,d", "--standardize", "--save", "model.npz")
    assert "warning" not in err
    features = data[[*"abcd"]]
    pipeline = make_pipeline(StandardScaler(), CLGC()).fit(features, data.kind)
    assert table(out).label.tolist() == pipeline[-1].transduction_.tolist()
    (new := features * 1.1)[[*"dbca"]].assign(extra="x").rename(columns=str.upper).to_csv("new.csv")
    assert table(run("predict", "model.npz", "new.csv")[1]).label.tolist() == list(
        pipeline.predict(new)
    )
    assert np.array_equal(load("model.npz").predict(new), pipeline.predict(new))
    new[[*"abc"]].to_csv("new.csv")
    assert "no column 'd'" in run("predict", "model.npz", "new.csv")[2]


def test_the_workflow_commands_give_pythons_answers(run):
    y = hide(TRUTH, 8)
    y[wrong := np.flatnonzero(y == 0)[0]] = 1
    np.save("y.npy", y)
    data, model = ("X.npy", "--labels", "y.npy"), CLGC().fit(X, y)
    report = json.loads(run("evaluate", *data, "--json", "--plot", "c.png")[1])
    assert report["confusion_matrix"] == evaluate(CLGC(), X, y).confusion_matrix.tolist()
    assert Path("c.png").read_bytes().startswith(b"\x89PNG")
    assert table(run("review", *data)[1]).iloc[0, :3].tolist() == [str(wrong), "1", "0"]
    assert table(run("suggest", *data, "-n", 4)[1]).id.astype(int).tolist() == list(
        suggest(model, 4)
    )
    assert "chosen: as given" in run("tune", *data, "--save", "tuned.npz")[1]
    assert np.array_equal(load("tuned.npz").transduction_, model.transduction_)


@pytest.mark.parametrize("flag", ["-o", "--save", "--json"])
def test_an_input_is_never_overwritten(run, flag):
    frame()
    before = Path("data.csv").read_bytes()
    Path("link.csv").symlink_to("data.csv")
    status, _, err = run(*LABEL, flag, "link.csv")
    assert (status, Path("data.csv").read_bytes()) == (2, before)
    assert "also an input" in err


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_an_interrupted_write_leaves_the_old_output_and_nothing_else(run, monkeypatch, failure):
    def fail_midway(stream, *_):
        stream.write("half")
        raise failure

    Path("out.csv").write_text("old")
    monkeypatch.setattr(writing, "_write_text", fail_midway)
    status, _, err = run("label", "X.npy", "--labels", "y.npy", "-o", "out.csv")
    assert (status, Path("out.csv").read_text()) == (1, "old")
    assert sorted(path.name for path in Path().iterdir()) == ["X.npy", "out.csv", "y.npy"]
    assert "interrupted" in err or "out.csv: No space" in err


def test_a_missing_extra_names_its_install_command(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.backend_bases", None)
    assert 'pip install ".[plot]"' in run("label", "X.npy", "--plot", "out.png")[2]


def test_bench(run):
    status, out, _ = run(
        "bench",
        "--sizes",
        "500,1000,1e9",
        "--solvers",
        "amg",
        "--json",
        "b.json",
        "--plot",
        "b.png",
    )
    report = json.loads(Path("b.json").read_text())
    _, large, skipped = report["measurements"]
    assert status == 0
    assert large["error_against_dense"] < 1e-5
    assert large["accuracy"] > 0.85
    assert "GB" in skipped["skipped"]
    assert report["growth"] == {}
    assert "amg, power 1: overhead decides the time" in out


def test_bench_reads_the_growth_only_from_fits_that_outlast_their_overhead(run, monkeypatch):
    def cubic(data, rows, solver, power, per_class):
        seconds = dict.fromkeys(bench._STAGES, 0.1 + (rows / 2000) ** 3)
        unknown = dict.fromkeys(("iterations", "recall", "accuracy", "error_against_dense"))
        record = {"rows": rows, "solver": solver, "power": power, "seconds": seconds}
        return record | unknown | {"peak_bytes": 0}

    monkeypatch.setattr(bench, "measure", cubic)
    _, out, _ = run("bench", "--sizes", "100,1000,6000,12000", "--solver", "dense")
    assert "time grows as n^3.00 from 6,000 to 12,000 rows" in out
