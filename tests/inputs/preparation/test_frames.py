"""Raw pandas and polars frames, in Python and by the command."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from raw_samples import TEXTS, TOPIC, cells
from samples import hide
from sklearn.decomposition import PCA
from sklearn.preprocessing import normalize

import sparse_clgc as sc
from sparse_clgc.inputs.preparation.notation import find_notation

N = 240
RNG = np.random.default_rng(0)
TRUTH = np.arange(N) % 3
Y = np.where(np.arange(N) < 24, TRUTH, -1)
NOISE = RNG.normal(size=N)
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta(500 * TRUTH + RNG.integers(60, size=N), "D")
TELLING = {
    "categories": np.array(["red", "green", "blue"])[TRUTH],
    "numbered categories": pd.Categorical(np.array([10, 500, 20])[TRUTH]),
    "tiny numbers": 1e-6 * (TRUTH + 0.05 * NOISE),
    "nullable numbers": pd.array(np.where(np.arange(N) == 100, None, TRUTH), "Int64"),
    "euros": [f"€{value:,.2f}" for value in 900 * TRUTH + 40 * NOISE],
    "euros with commas": [f"{value:.2f} €".replace(".", ",") for value in 9 * TRUTH + NOISE / 3],
    "percentages": [f"{value:.1f}%" for value in 30 * TRUTH + NOISE],
    "timestamps": DAYS,
    "timestamps with a zone": DAYS.tz_localize("Asia/Tokyo"),
    "British dates": DAYS.strftime("%d/%m/%Y"),
    "American dates": DAYS.strftime("%b %d, %Y"),
    "durations": DAYS - DAYS[0],
}


def table(name):
    idle = np.random.default_rng(1).uniform(3e4, 7e4, N)
    return pd.DataFrame({"it": TELLING[name], "idle": idle, "key": [f"k{row}" for row in range(N)]})


@pytest.mark.parametrize("name", TELLING)
def test_each_kind_of_column_tells_the_classes(name, tmp_path):
    frame = table(name)
    model = sc.CLGC().fit(frame[:200], Y[:200])
    assert np.mean(model.transduction_ == TRUTH[:200]) > 0.97
    assert model.report_["preparation"]["key"].startswith("left out")
    assert model.feature_names_in_.tolist() == ["it", "idle", "key"]
    model.save(tmp_path / "m")
    expected = model.predict_proba(frame[200:])
    assert_array_equal(sc.load(tmp_path / "m").predict_proba(frame[200:][["idle", "it"]]), expected)
    assert np.mean(expected.argmax(axis=1) == TRUTH[200:]) > 0.94
    assert np.mean(model.extend(frame[200:]).transduction_ == TRUTH) > 0.97


@pytest.mark.parametrize("name", ["categories", "euros", "timestamps", "tiny numbers"])
def test_pandas_polars_and_the_command_agree(name, run):
    frame = table(name)
    expected = sc.CLGC().fit(frame, Y)
    assert_allclose(sc.CLGC().fit(pl.from_pandas(frame), Y).confidence_, expected.confidence_)
    frame.assign(y=Y).to_csv("d.csv", index=False)
    out = pd.read_csv(io.StringIO(run("label", "d.csv", "--label-column", "y", "--save", "m")[1]))
    assert_allclose(out.confidence, expected.confidence_, atol=1e-4)
    assert_array_equal(pd.read_csv(io.StringIO(run("predict", "m", "d.csv")[1])).label, out.label)


def test_the_workflows_take_a_frame():
    frame = table("categories")
    graph = sc.build_graph(frame)
    assert sc.evaluate(sc.CLGC(), frame, Y).accuracy == 1
    assert sorted(TRUTH[sc.suggest(frame, 3)]) == [0, 1, 2]
    assert_array_equal(sc.CLGC().fit(frame, Y, graph=graph).transduction_, TRUTH)
    values = sc.GraphRegressor().fit_predict(frame, np.where(Y < 0, np.nan, Y))
    assert_allclose(values, TRUTH, atol=0.2)


def test_text_in_a_frame():
    frame = pd.DataFrame({"body": [f"{text}, a {topic}" for text, topic in zip(TEXTS, TOPIC)]})
    model = sc.CLGC(text_columns="body").fit(frame, np.where(np.arange(36) % 6, None, TOPIC))
    assert model.graph_.metric == "cosine"
    assert_array_equal(model.transduction_, TOPIC)


def in_one_unit(X):
    components = PCA(20, random_state=0).fit_transform(X)
    mixing = np.random.default_rng(0).normal(size=(64, 96))
    return {
        "pixels": X,
        "embedding": normalize(np.tanh(X @ mixing / 60)).astype(np.float32),
        "components": components,
        "components by name": components[:, np.argsort([f"PC{n}" for n in range(20)])],
        "components of some rows": components[X[:, 20] > 2],
    }


def test_numbers_in_one_unit_give_the_answer_of_the_array(digits):
    for name, X in in_one_unit(digits[0]).items():
        y = hide(digits[1][: len(X)], 5)
        model = sc.CLGC().fit(pd.DataFrame(X).add_prefix("x"), y)
        assert set(model.report_["preparation"].values()) == {"used unscaled"}, name
        assert_array_equal(model.scores_, sc.CLGC().fit(X, y).scores_)


def test_an_embedding_beside_a_price_is_standardised(digits):
    frame = pd.DataFrame(in_one_unit(digits[0])["embedding"]).assign(price=RNG.normal(0, 90, 1797))
    model = sc.CLGC().fit(frame, hide(digits[1], 5))
    assert np.mean(model.transduction_ == digits[1]) > 0.85


def test_an_array_is_raw_to_a_model_that_prepared_its_frame():
    frame = table("tiny numbers").drop(columns="key")
    model = sc.CLGC().fit(frame[:200], Y[:200])
    assert_array_equal(
        model.predict_proba(frame[200:].to_numpy()), model.predict_proba(frame[200:])
    )
    with pytest.warns(UserWarning, match="different scales"):
        assert sc.CLGC(prepare=False).fit(frame, Y).report_["preparation"]["it"] == "used unscaled"


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (["01/02/2024", "03/04/2024"], "two ways"),
        (["€1.234", "€12"], "two ways"),
        (["€5", "$6", "7"], "mixes"),
    ],
)
def test_an_ambiguous_column_is_refused(column, message):
    with pytest.raises(ValueError, match=message):
        find_notation("c", cells(*column))


@pytest.mark.parametrize("column", [["1st", "2nd"], ["A1", "B2"], ["10-20", "20-30"], ["$", "$$"]])
def test_other_text_is_no_number(column):
    assert find_notation("c", cells(*column)) is None


@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from(["${}", "{} €", "{}%"]))
def test_amounts_keep_their_value(cents, form):
    texts = cells(*(form.format(f"{value / 100:,.2f}") for value in cents), "", "n/a")
    assert_allclose(
        find_notation("c", texts).read_column("c", texts), [*np.divide(cents, 100), np.nan, np.nan]
    )


@pytest.mark.parametrize("stray", ["#DIV/0!", "about 3", "inf"])
def test_one_stray_cell_does_not_cost_a_short_table_its_column(stray):
    column = [f"{value:.3f}" for value in NOISE[:30]]
    column[7] = stray
    with pytest.raises(ValueError, match="'size' holds numbers, and row 7"):
        sc.CLGC().fit(pd.DataFrame({"size": column, "other": NOISE[30:60]}), Y[:30])


def test_a_row_of_totals_is_refused_beside_categories_and_blanks(run):
    table = pd.DataFrame({"colour": TELLING["categories"], "cost": 9 + NOISE, "age": NOISE**2})
    table.loc[3, "cost"] = np.nan
    table.loc[N] = ["Total", table.cost.sum(), np.nan]
    table.assign(kind=[*Y, -1]).to_csv("table.csv", index=False)
    status, _, err = run("label", "table.csv", "--label-column", "kind")
    assert status == 2
    assert "the total of the others" in err
