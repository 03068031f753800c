"""--prepare and --text-column, from a raw file to a model that takes raw rows."""

import numpy as np
import pandas as pd
import pytest
from small_files import labels, refusal

RANDOM = np.random.default_rng(0)
TRUTH = np.repeat(["hot", "cold"], 60)
IS_HOT = TRUTH == "hot"
RAW = pd.DataFrame(
    {
        "serial": [f"S{row:03d}" for row in RANDOM.permutation(120)],
        "zone": np.where(IS_HOT, RANDOM.choice(["01", "coast"], 120), "peak"),
        "grams": (1000 * (3 * IS_HOT + RANDOM.random(120))).round(1),
        "note": [
            " ".join(RANDOM.choice(["sun", "sand", "heat"] if hot else ["ice", "snow", "frost"], 5))
            for hot in IS_HOT
        ],
        "sort": np.where(np.arange(120) % 12, "", TRUTH),
    }
)
RAW.loc[::17, "grams"] = np.nan
SORT = ("--label-column", "sort")


def test_the_refusal_lists_every_column_and_the_options(run):
    RAW.to_csv("raw.csv", index=False)
    message = refusal(run("label", "raw.csv", *SORT, "--no-prepare"))
    assert "'serial', 'zone', 'grams', 'note'" in message
    assert all(x in message for x in ("--prepare", "--text-column", "--text-model", "--features"))


@pytest.mark.parametrize("name", ["raw.csv", "raw.parquet", "raw.xlsx"])
@pytest.mark.parametrize(
    "options", ["--prepare --exclude note", "--text-column NOTE", "--prepare --text-column note"]
)
def test_raw_rows_in_and_out(run, name, options):
    write = getattr(pd.DataFrame, "to_" + name[4:].replace("xlsx", "excel"))
    write(RAW, name, index=False)
    outcome = run("label", name, *SORT, *options.split(), "--save", "m.npz")
    assert labels(outcome) == TRUTH.tolist()
    assert ("'serial'" in outcome[2]) == ("--prepare" in options)
    new = {"note": ["sun heat", "snow on ice"], "grams": [3500, 400], "Zone": ["01", "77"]}
    write(pd.DataFrame(new), name, index=False)
    outcome = run("predict", "m.npz", name)
    assert labels(outcome) == ["hot", "cold"]
    assert ("1 rows have an unseen category" in outcome[2]) == ("--prepare" in options)
    write(pd.DataFrame({"other": [1.5]}), name, index=False)
    assert "has no column" in refusal(run("predict", "m.npz", name))


def test_a_regression_and_an_array_with_blanks(run):
    np.save("X.npy", np.column_stack([RAW.grams, IS_HOT]))
    np.save("y.npy", np.where(RAW.sort == "", np.nan, IS_HOT))
    command = ("X.npy", "--labels", "y.npy", "--prepare", "--task", "regression")
    assert run("label", *command, "--save", "m.npz")[0] == 0
    assert run("predict", "m.npz", "X.npy", "-o", "out.csv")[0] == 0
    assert np.array_equal(pd.read_csv("out.csv").value > 0.5, IS_HOT)


@pytest.mark.parametrize(
    "options",
    ["--text-model any", "--features X.npy --prepare", "--text-column note --workers 1 -o out"],
)
def test_options_that_do_not_go_together(run, options):
    assert options.split()[0] in refusal(run("label", "raw.csv", *SORT, *options.split()))
