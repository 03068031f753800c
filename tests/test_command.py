import csv
import io
import re
from pathlib import Path

import numpy as np
import pytest
from samples import blobs

from sparse_clgc import CLGC

X, Y, _ = blobs()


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
    ids, labels, confidence, statuses = np.array(rows).T
    assert (status, header) == (0, ["id", "label", "confidence", "status"])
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
