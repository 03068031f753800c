"""The six rules for input: work is kept, slips are caught, and columns keep what they say."""

import datetime
import json
import os
import subprocess
import sys
from io import StringIO
from pathlib import Path

import anndata
import networkx
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st
from pyarrow import parquet

from sparse_clgc import CLGC, InputError, annotate, build_graph, load
from sparse_clgc.inputs.preparation.embedding import choose_prompt
from sparse_clgc.inputs.preparation.encoders import WIDEST_CODE, Categories
from sparse_clgc.inputs.preparation.squashing import find_limits, squash
from sparse_clgc.inputs.preparation.times import read_times

BIRDS = np.array(["heron", "robin", "swift"])
CODES = np.arange(120) % 3
IS_GIVEN = np.arange(120) < 18
LABEL = ("--label-column", "bird")


@pytest.fixture
def birds(run):
    """Three clear classes in birds.csv, of which the first 18 rows are labelled."""
    noise = np.random.default_rng(0).normal(size=(120, 2))
    table = pd.DataFrame(noise + 9 * np.eye(3)[CODES, :2], columns=["wing", "beak"])
    table = table.assign(bird=np.where(IS_GIVEN, BIRDS[CODES], None)).rename_axis("id")
    table.to_csv("birds.csv")
    return table


def read(text):
    return pd.read_csv(StringIO(text))


def test_a_correction_counts_and_is_never_replaced(run, birds):
    run("label", "birds.csv", *LABEL, "-o", "out.csv")
    assert run("label", "birds.csv", *LABEL, "-o", "out.csv")[0] == 0
    out = pd.read_csv("out.csv")
    out.loc[30, "label"] = "swift"
    out.to_csv("out.csv", index=False)
    assert run("label", "birds.csv", *LABEL, "-o", "out.csv")[0] == 2
    again = read(run("label", "birds.csv", "--exclude", "bird", "--labels", "out.csv")[1])
    assert again.label[30] == "swift"
    assert again.index[again.status == "given"].tolist() == [*range(18), 30]


def test_an_output_without_guesses_gives_only_its_given_rows(run, birds):
    out = read(run("label", "birds.csv", *LABEL)[1]).drop(columns="guess")
    out.to_csv("old.csv", index=False)
    again = read(run("label", "birds.csv", "--exclude", "bird", "--labels", "old.csv")[1])
    assert (again.status == "given").tolist() == IS_GIVEN.tolist()


def test_uncertain_rows_keep_their_guess(run, birds):
    run("label", "birds.csv", *LABEL, "--save", "model.npz")
    out = read(run("predict", "model.npz", "birds.csv", "--min-confidence", 1)[1])
    assert out.label.isna().any()
    assert out.guess.tolist() == BIRDS[CODES].tolist()


def test_a_spreadsheet_that_rounds_a_regression_corrects_nothing(run, birds):
    birds.assign(bird=birds.wing.where(IS_GIVEN) * 1.37).to_csv("values.csv")
    regression = ("label", "values.csv", "--task", "regression")
    out = read(run(*regression, *LABEL)[1])
    out["value"] = out.value.round(2)
    out.loc[50, "value"] = 100.0
    out.to_csv("out.csv", index=False)
    again = read(run(*regression, "--exclude", "bird", "--labels", "out.csv")[1])
    assert again.index[again.status == "given"].tolist() == [*range(18), 50]


@pytest.mark.parametrize("label_key", ["clgc", "clgc_status"])
def test_the_given_labels_of_cells_are_not_written_over(run, birds, label_key):
    obs = pd.DataFrame({label_key: birds.bird.astype(object).astype("category")})
    cells = anndata.AnnData(birds[["wing", "beak"]].to_numpy(), obs.rename(index=str))
    with pytest.raises(InputError, match="key_added"):
        annotate(cells, label_key)
    assert cells.obs[label_key].notna().sum() == 18


@pytest.mark.parametrize("locked", ["model.npz", "out.csv", "report.json"])
def test_one_locked_file_leaves_all_as_they_were(run, birds, monkeypatch, locked):
    for name in ("model.npz", "report.json", "out.csv"):
        Path(name).write_text("old")
    replace = Path.replace

    def refuse_open_file(source, target):
        if locked in (source.name, Path(target).name):
            raise PermissionError(13, "Access is denied", str(source))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", refuse_open_file)
    outputs = ("--save", "model.npz", "-o", "out.csv", "--json", "report.json")
    status, _, errors = run("label", "birds.csv", *LABEL, *outputs)
    assert status == 2
    assert f"{locked}: Access is denied" in errors
    left = {path.name: path.read_text() for path in Path().iterdir() if path.name != "birds.csv"}
    assert left == dict.fromkeys(["model.npz", "report.json", "out.csv"], "old")


def test_a_label_outside_the_list_names_its_row_and_the_nearest_class(run, birds):
    Path("classes.txt").write_text("heron\nrobin\nswift\n")
    Path("sheet.csv").write_text("id,label\n77,robbin\n")
    listed = ("--labels", "sheet.csv", "--classes", "classes.txt")
    status, _, errors = run("label", "birds.csv", *LABEL, *listed)
    assert status == 2
    assert all(word in errors for word in ("'robbin'", "77", "'robin'"))


def test_a_typo_is_warned_of(birds):
    y = birds.bird.where(birds.index != 40, "herron")
    with pytest.warns(UserWarning, match="'herron'.*'heron'"):
        CLGC().fit(birds[["wing", "beak"]], y)


@pytest.mark.parametrize("word", ["unsure", "Don't know", "??", "skip"])
def test_a_check_without_an_answer_is_no_label(run, birds, word):
    sheet = read(run("audit", "birds.csv", *LABEL, "-n", 90)[1])
    sheet.assign(label=[word, *BIRDS[CODES[sheet.id[1:]]]]).to_csv("audit.csv", index=False)
    audited = ("--audit", "audit.csv", "--target-accuracy", 0.8)
    out = read(run("label", "birds.csv", *LABEL, *audited)[1])
    assert set(out.label.dropna()) == set(BIRDS)
    assert out.status[sheet.id[0]] == "uncertain"


@pytest.mark.parametrize("marker", [-100, -999, np.iinfo(np.int32).min])
def test_a_usual_marker_is_no_class(birds, marker):
    X, y = birds[["wing", "beak"]], np.where(IS_GIVEN, CODES, marker)
    with pytest.raises(InputError, match=f"unlabeled={marker}"):
        CLGC().fit(X, y)
    assert CLGC(unlabeled=marker).fit_predict(X, y).tolist() == CODES.tolist()


def test_a_marker_as_a_node_of_networkx_is_warned_of():
    with pytest.warns(UserWarning, match="read as a node"):
        build_graph(networkx.Graph([("a", "b"), ("b", "NULL"), ("c", "NULL"), ("c", "d")]))


def test_codes_beside_names_are_refused(birds):
    with pytest.raises(InputError, match="one side has codes"):
        CLGC().fit(birds[["wing", "beak"]], birds.bird, guesses=CODES)


def test_an_id_is_found_in_another_spelling(run):
    Path("edges.csv").write_text("from,to\nzo\u00eb,ann\nzoe\u0308,bob\ncy,di\n", "utf-8")
    Path("seeds.csv").write_text("id,label\nann,left\ndi,right\n")
    out = read(run("label", "edges.csv", "--edges", "--labels", "seeds.csv")[1])
    assert out.label.tolist() == ["left", "left", "left", "right", "right"]


def test_showing_a_column_leaves_the_model_as_it_is(run, birds):
    birds.assign(wing=0.0, nest=np.array(["reed", "hedge", "roof"])[CODES]).to_csv("nests.csv")
    shown = read(run("audit", "nests.csv", *LABEL, "--show", "nest")[1])
    plain = read(run("audit", "nests.csv", *LABEL)[1])
    assert shown.confidence.tolist() == plain.confidence.tolist()


def test_a_copy_of_the_labels_is_refused_by_name(run, birds):
    with pytest.raises(InputError, match="'bird' is a copy of the labels"):
        CLGC().fit(birds, birds.bird)
    birds.assign(code=np.where(IS_GIVEN, CODES, np.nan)).to_csv("twice.csv")
    assert "'code' is a copy of the labels" in run("label", "twice.csv", *LABEL)[2]


def test_a_stray_word_among_repeated_numbers_is_refused(birds):
    legs = (CODES + 2).astype(str).astype(object)
    legs[57] = "two"
    with pytest.raises(InputError, match="'legs' holds numbers, and row 57 has 'two'"):
        CLGC().fit(birds[["wing"]].assign(legs=legs), birds.bird)


@pytest.mark.parametrize("mark", [True, 1.0, "x"])
def test_a_mark_or_a_blank_is_information(run, mark):
    is_ringed = np.arange(120) % 2 == 1
    noise = np.random.default_rng(0).normal(size=120) / 100
    table = pd.DataFrame({"noise": noise, "ringed": [mark if x else None for x in is_ringed]})
    y = np.where(IS_GIVEN, is_ringed, np.nan)
    assert CLGC().fit(table, y).predict(table).tolist() == is_ringed.tolist()
    table.assign(bird=y).to_csv("rings.csv", index=False)
    run("label", "rings.csv", *LABEL, "--save", "model.npz")
    assert read(run("predict", "model.npz", "rings.csv")[1]).label.tolist() == is_ringed.tolist()


@pytest.mark.parametrize("count", [200, WIDEST_CODE + 300])
def test_every_category_is_told_from_the_others(count):
    names = np.array([f"town {number}" for number in range(count)], object)
    encode = Categories.learn("town", names)
    vectors = encode(np.append(names, "unseen")).astype(float)
    assert np.abs(vectors[:-1] @ vectors[:-1].T - np.eye(count)).max() < 0.3
    assert not vectors[-1].any()


def test_a_wild_row_does_not_flatten_the_others(birds, tmp_path):
    noise = np.random.default_rng(1).normal(size=120) * 50
    X = birds[["wing", "beak"]].assign(weight=noise)
    X.loc[99, ["wing", "beak"]] = 1e9
    CLGC().fit(X, birds.bird).save(tmp_path / "model.npz")
    predicted = load(tmp_path / "model.npz").predict(X)
    assert np.mean(predicted == BIRDS[CODES]) > 0.95


@given(st.lists(st.floats(-1e12, 1e12), min_size=2, max_size=60))
def test_squashing_keeps_the_order(values):
    column = np.sort(values)[:, None]
    squashed = squash(column, find_limits(column))
    assert np.isfinite(squashed).all()
    assert (np.diff(squashed[:, 0]) >= 0).all()


@given(st.integers(0, 10**7))
def test_durations_are_read_as_python_and_pandas_write_them(seconds):
    duration = pd.Timedelta(seconds=seconds)
    spellings = [str(duration), duration.isoformat(), str(datetime.timedelta(seconds=seconds))]
    assert set(read_times(spellings).values()) == {seconds}


@pytest.mark.parametrize("kind", [pa.duration("ns"), pa.time64("ns"), pa.time32("s"), None])
def test_times_are_numbers_from_any_file(run, birds, kind):
    seconds = 20_000 * CODES + np.random.default_rng(0).integers(0, 4000, 120)
    if kind is None:
        woke = pa.array([str(datetime.timedelta(seconds=int(x))) for x in seconds])
    else:
        ticks = seconds.astype(np.int32) if kind.unit == "s" else seconds * 10**9 + 1
        woke = pa.array(ticks).cast(kind)
    parquet.write_table(pa.table({"woke": woke, "bird": pa.array(birds.bird)}), "woke.parquet")
    assert read(run("label", "woke.parquet", *LABEL)[1]).label.tolist() == BIRDS[CODES].tolist()


def test_string_views_and_half_surrogates_are_read(run, birds):
    table = pa.Table.from_pandas(birds.reset_index())
    views = table.set_column(3, "bird", table["bird"].cast(pa.string_view()))
    parquet.write_table(views, "views.parquet")
    rows = [row | {"id": f"\ud83d{row['id']}"} for row in table.to_pylist()]
    Path("halves.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for name in ("views.parquet", "halves.jsonl"):
        assert run("label", name, *LABEL, "-o", f"{name}.parquet")[0] == 0
        assert pd.read_parquet(f"{name}.parquet").label.tolist() == BIRDS[CODES].tolist()


def test_help_prints_on_a_windows_code_page():
    command = [sys.executable, "-m", "sparse_clgc", "label", "--help"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "cp437"}, check=False)
    assert done.returncode == 0


def test_an_e5_model_is_known_in_a_folder_of_any_name(tmp_path):
    assert choose_prompt(str(tmp_path), {}, "document") is None
    (tmp_path / "README.md").write_text('Start each text with "query: " or "passage: ".')
    assert choose_prompt(str(tmp_path), {}, "document") == "query: "
