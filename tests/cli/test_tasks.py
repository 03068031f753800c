"""Regression, label sets and positive labels, by the command."""

import io

import numpy as np
import pandas as pd
from samples import blobs
from sklearn.metrics import average_precision_score

from sparse_clgc import GraphRegressor

X, Y, TRUTH = blobs(400)
VALUES = np.where(np.arange(400) < 60, X[:, 0] - X[:, 1], np.nan)
TAGS = (X[:, :3] > 2).astype(float)


def test_the_tasks_by_the_command(run):
    values = np.where(np.arange(400) == 0, -1, VALUES)
    tags = (
        ["|".join(np.array([*"abc"])[row > 0]) or "[]" for row in TAGS[:100]] + ["a|?"] + [""] * 299
    )
    table = pd.DataFrame(X, columns=[*"pqrs"])
    for task, cells in {
        "regression": values,
        "multilabel": tags,
        "positive": np.where(Y == 1, "yes", ""),
    }.items():
        table.assign(y=cells).to_csv(f"{task}.csv", index=False)

    def label(task, *more):
        status, out, err = run("label", f"{task}.csv", "--label-column", "y", "--task", task, *more)
        assert status == 0, err
        return pd.read_csv(io.StringIO(out))

    found = label("regression", "--save", "m.npz")
    np.testing.assert_allclose(found.value, GraphRegressor().fit_predict(X, values), atol=1e-4)
    assert sum(found.status == "given") == 60
    again = pd.read_csv(io.StringIO(run("predict", "m.npz", "regression.csv")[1]))
    assert again.value.equals(found.value)
    found = label("multilabel", "--probabilities")
    assert found.labels[:100].tolist() == tags[:100]
    assert (found.p_a[100], 0 < found.p_b[100] < 1) == (1, True)
    assert average_precision_score(TRUTH == 1, label("positive").relevance) > 0.95
    status, _, err = run("label", "positive.csv", "--label-column", "y")
    assert (status, "--task positive" in err) == (2, True)
    status, _, err = run(
        "label", "regression.csv", "--label-column", "y", "--task", "regression", "--mu", 1
    )
    assert (status, "does not take --mu" in err) == (2, True)
