"""What a person has typed is kept and counts, and nothing else passes for it."""

import csv
import json
import os
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from small_files import KINDS, NAMES, POINTS, SEEDS, TABLE, labels, refusal, result, write

from sparse_clgc.cli.files.writing import as_inert_text, as_written

OWN = ("data.csv", "--label-column", "sort")
NOTES = [f"{name}, seen at dawn" for name in NAMES]


@pytest.fixture(autouse=True)
def data(run):
    TABLE.assign(sort=SEEDS).to_csv("data.csv", index=False)


def edit(name, change):
    if name.endswith(".parquet"):
        change(pd.read_parquet(name)).to_parquet(name)
    else:
        change(pd.read_csv(name, dtype=str)).to_csv(name, index=False)


def typed(row, **cells):
    def change(frame):
        frame.loc[row, list(cells)] = list(cells.values())
        return frame

    return change


def given_rows(outcome):
    return np.flatnonzero(result(outcome).status == "given").tolist()


# --- Nothing is replaced


@pytest.mark.parametrize(
    ("command", "name", "change"),
    [
        ("suggest --show u", "s.csv", typed(3, label="fish")),
        ("suggest", "s.csv", typed(0, verdict="fish")),
        ("audit", "s.parquet", lambda sheet: sheet.assign(label="bird")),
        ("audit", "s.csv.gz", typed(0, label="bird")),
        ("review -n 2 --show u", "s.csv", typed(1, label="bird")),
        ("review -n 2", "s.csv", typed(1, corrected="bird")),
        ("label --min-confidence 1", "s.csv", typed(0, label="bird")),
        ("label", "s.csv", typed(0, label="bird", status="given")),
        ("label --probabilities", "s.csv", typed(0, mine="bird")),
    ],
)
def test_a_file_is_written_again_until_someone_types_in_it(run, monkeypatch, command, name, change):
    TABLE.assign(sort=[*SEEDS[:3], *KINDS[3:9], *SEEDS[9:]]).to_csv("data.csv", index=False)
    again = (*command.split(), *OWN, "-o", name)
    assert (run(*again)[0], run(*again)[0]) == (0, 0)
    edit(name, change)
    before = Path(name).read_bytes()
    monkeypatch.delattr("sparse_clgc.cli.route.run_fit")
    assert "has labels filled in" in refusal(run(*again))
    assert Path(name).read_bytes() == before


@pytest.mark.parametrize("flag", ["-o", "--json", "--save", "--plot", "--graph"])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_option_destroys_a_sheet_by_a_link(run, flag, link):
    pd.DataFrame({"id": [3], "label": ["fish"]}).to_excel("kept.xlsx", index=False)
    before = Path("kept.xlsx").read_bytes()
    link("kept.xlsx", "other.png")
    run("label", *OWN, flag, "other.png")
    assert before in [path.read_bytes() for path in Path().glob("kept*.xlsx")]


def test_a_sheet_that_cannot_be_read_is_kept(run):
    write("s.csv", "id,guess,confidence,label", *["1,a,0.5,"] * 80, "2,a,0.5,fish,or bird")
    assert "kept as s.1.csv" in run("label", *OWN, "-o", "s.csv")[2]
    assert Path("s.1.csv").read_text().endswith("fish,or bird\n")


@pytest.mark.parametrize("name", ["r.txt", "r.csv"])
def test_a_report_is_written_again(run, name):
    TABLE.assign(sort=KINDS).to_csv("data.csv", index=False)
    assert [run("evaluate", *OWN, "-o", name)[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("name", ["parts/new.parquet", "alias/a.parquet", "far.parquet"])
def test_nothing_is_written_within_an_input(run, name):
    os.mkdir("parts")
    os.symlink("parts", "alias")
    table = TABLE.assign(sort=SEEDS)
    table[:6].to_parquet("parts/a.parquet")
    table[6:].to_parquet("far.parquet")
    os.symlink("../far.parquet", "parts/b.parquet")
    assert "within the input" in refusal(run("label", "parts", *OWN[1:], "-o", name))


def test_no_sheet_is_made_that_could_not_be_read_back(run):
    TABLE.assign(id=["cod", *NAMES[:-1]], sort=SEEDS).to_csv("data.csv", index=False)
    assert "ids repeat" in refusal(run("audit", *OWN))
    assert run("audit", *OWN, "--count-from", 0)[0] == 0


# --- Every label counts


@pytest.mark.parametrize("name", ["data.csv", "data.h5ad"])
@pytest.mark.parametrize("header", ["id,sort", "id,label", "id,species"])
def test_a_file_adds_to_the_datas_own_labels(run, name, header):
    obs = pd.DataFrame({"sort": pd.Categorical(np.array(SEEDS, object))}).rename(index=str)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(POINTS, obs).write_h5ad("data.h5ad")
    write("more.csv", header, "0,fish", "11,bird")
    assert given_rows(run("label", name, *OWN[1:], "--labels", "more.csv")) == [0, 5, 6, 11]


def test_an_array_adds_to_them_too(run):
    np.save("more.npy", ["fish", *[""] * 11])
    assert given_rows(run("label", *OWN, "--labels", "more.npy")) == [0, 5, 6]


def test_a_sheet_that_shows_the_label_column(run):
    run("suggest", *OWN, "--show", "sort", "-n", 1, "-o", "s.csv")
    edit("s.csv", typed(0, label="fish"))
    assert len(given_rows(run("label", *OWN, "--labels", "s.csv"))) == 3


def test_classes_that_pandas_saved_as_floats(run):
    TABLE.assign(sort=[""] * 5 + ["1", "2"] + [""] * 5).to_csv("data.csv", index=False)
    write("s.csv", "id,label", "0,1.0", "1,", "11,2.0")
    assert labels(run("label", *OWN, "--labels", "s.csv")) == list("111111222222")


def test_labelled_nodes_without_edges(run):
    pd.DataFrame({"source": [1, 3], "target": [2, 4]}).to_parquet("edges.parquet")
    write("a.csv", "id,label", "1,p", "9,q")
    write("b.csv", "id,label", "3,q", "far,p")
    found = result(
        run("label", "edges.parquet", "--edges", "--labels", "a.csv", "--labels", "b.csv")
    )
    assert dict(zip(found.id, found.label)) == dict(zip([*"12349", "far"], "ppqqqp"))


# --- What nobody checked is no label


def test_our_guesses_are_not_labels(run):
    run("label", *OWN, "-o", "out.csv")
    edit("out.csv", typed(2, status="given"))
    outcome = run("label", "data.csv", "--exclude", "sort", "--labels", "out.csv")
    assert given_rows(outcome) == [2, 5, 6]
    assert "9 rows of out.csv are marked inferred" in outcome[2]
    np.save("X.npy", POINTS)
    as_data = ("out.csv", "--label-column", "label", "--features", "X.npy")
    assert given_rows(run("label", *as_data)) == [2, 5, 6]


def test_our_guesses_in_an_h5ad_are_not_labels(run):
    obs = pd.DataFrame({"sort": pd.Categorical(np.array(SEEDS, object))}).rename(index=str)
    with anndata.settings.override(allow_write_nullable_strings=True):
        anndata.AnnData(POINTS, obs).write_h5ad("data.h5ad")
    run("label", "data.h5ad", *OWN[1:], "-o", "out.h5ad")
    assert given_rows(run("label", "out.h5ad", "--label-column", "clgc")) == [5, 6]


def test_rejected_answers_are_not_labels(run):
    rows = [(5, "fish", "accept"), (6, "fish", "reject"), (6, "bird", "accept"), (0, "x", "ignore")]
    write("p.jsonl", *(json.dumps(dict(zip(("id", "label", "answer"), row))) for row in rows))
    outcome = run("label", "data.csv", "--exclude", "sort", "--labels", "p.jsonl")
    assert (given_rows(outcome), labels(outcome)) == ([5, 6], KINDS)


@pytest.fixture
def checks(run):
    """Two classes that overlap, and their audit's sheet with every true label."""
    rng = np.random.default_rng(3)
    truth = rng.choice(["hare", "vole"], 700)
    X = pd.DataFrame(rng.normal(size=(700, 3)) + 1.2 * (truth == "hare")[:, None], columns=[*"uvw"])
    X.assign(sort=np.where(np.arange(700) < 40, truth, "")).to_csv("data.csv", index=False)
    run("audit", *OWN, "-n", 300, "-o", "audit.csv")
    sheet = pd.read_csv("audit.csv")
    return sheet.assign(label=truth[sheet.id])


def audited(run, sheet, *more):
    sheet.to_csv("audit.csv", index=False)
    return run("label", *OWN, "--audit", "audit.csv", "--target-accuracy", 0.85, *more)


def test_an_audit_must_be_a_first_part_of_its_sheet(run, checks):
    def top(sheet):
        return sheet.assign(label=sheet.label.where(np.arange(300) < 200))

    by_confidence, is_easy = checks.sort_values("confidence"), checks.confidence > 0.7
    assert len(given_rows(audited(run, top(checks)))) == 240
    assert len(given_rows(audited(run, by_confidence))) == 340
    first_hard = checks.id[~is_easy].iloc[0]
    for sheet in (checks[is_easy], checks.assign(label=checks.label.where(is_easy))):
        assert f"blank or missing (ids {first_hard}," in refusal(audited(run, sheet))
    assert "no random sample" in refusal(audited(run, top(by_confidence)))


def test_predict_keeps_the_promise(run, checks):
    audited(run, checks, "--save", "m.npz", "--json", "r.json")
    threshold = json.loads(Path("r.json").read_text())["audit"]["threshold"]
    (pd.read_csv("data.csv")[[*"uvw"]] + 0.01).to_csv("new.csv", index=False)
    outcome = run("predict", "m.npz", "new.csv")
    is_low = result(outcome).confidence.astype(float) < threshold
    assert 0 < is_low.sum() < 700
    assert (result(outcome).status == np.where(is_low, "uncertain", "inferred")).all()
    assert "the model's audit covers" in outcome[2]


# --- A join is tested

EXPORT = ("label", "data.csv", "--exclude", "note", "--labels", "export.csv")


@pytest.mark.parametrize("ids", [[1, 2, 3], [5, 6, 10]])
def test_task_numbers_are_not_row_numbers(run, ids):
    TABLE.assign(note=NOTES).to_csv("data.csv", index=False)
    export = pd.DataFrame({"id": ids, "note": NOTES[5:8], "label": KINDS[5:8]})
    export.to_csv("export.csv", index=False)
    assert "not those of the data: its column 'note'" in refusal(run(*EXPORT))
    assert labels(run(*EXPORT, "--id-column", "note")) == KINDS
    export.drop(columns="note").assign(lead_time=2.5).to_csv("export.csv", index=False)
    assert "task numbers" in refusal(run(*EXPORT))


def test_shown_columns_may_have_been_through_a_spreadsheet(run):
    days = pd.date_range("2021-03-01", periods=12)
    TABLE.assign(note=["=" + x for x in NOTES], day=days).to_csv("data.csv", index=False)
    sheet = TABLE.round(1).assign(id=range(12), note=["'=" + x.upper() for x in NOTES])
    sheet = sheet.assign(day=days.strftime("%d.%m.%Y"), label=SEEDS)
    sheet.to_csv("export.csv", index=False, sep=";", decimal=",")
    assert labels(run(*EXPORT, "--exclude", "day")) == KINDS


@pytest.mark.parametrize("index", [range(1, 13), range(11, -1, -1)])
def test_our_row_numbers_do_not_meet_a_saved_index(run, index):
    TABLE.assign(sort=SEEDS).set_axis(list(index)).to_csv("data.csv")
    run("label", *OWN, "-o", "out.csv")
    again = ("label", "data.csv", "--exclude", "sort", "--labels", "out.csv")
    assert labels(run(*again)) == KINDS
    edit("out.csv", lambda rows: rows.drop(columns="digest"))  # as earlier releases wrote it
    assert "written with other ids" in refusal(run(*again))
    assert labels(run(*again, "--count-from", 0)) == KINDS


def test_ids_that_a_spreadsheet_has_respelt(run):
    TABLE.assign(id=[f"{row:02d}" for row in range(12)]).to_csv("data.csv", index=False)
    write("s.csv", "id,label", "3,fish", "10,bird", "11,owl")
    assert "'3' in s.csv are not spelt" in refusal(run("label", "data.csv", "--labels", "s.csv"))


# --- What is a class


@pytest.mark.parametrize("task", ["classes", "regression", "multilabel"])
def test_nothing_to_infer(run, task):
    TABLE.assign(sort=[-99] * 5 + [1, 2] + [-99] * 5).to_csv("data.csv", index=False)
    command = ("label", *OWN, "--task", task)
    assert "'-99', with 10 rows: if that marks unknown, pass --unlabeled" in refusal(run(*command))
    assert given_rows(run(*command, "--unlabeled=-99")) == [5, 6]
    assert len(given_rows(run(*command, "--save", "m.npz"))) == 12


def test_auto_is_a_word_like_any_other(run):
    TABLE.assign(sort=SEEDS).replace("fish", "auto").to_csv("data.csv", index=False)
    assert labels(run("label", *OWN))[0] == "auto"
    TABLE.assign(sort=[cell or "auto" for cell in SEEDS]).to_csv("data.csv", index=False)
    assert labels(run("label", *OWN, "--unlabeled", "auto")) == KINDS


def test_a_column_marked_with_minus_one_beside_a_sheet(run):
    TABLE.assign(sort=[-1] * 5 + [0, 1] + [-1] * 5).to_csv("data.csv", index=False)
    write("s.csv", "id,label", "0,0", "1,")
    assert given_rows(run("label", *OWN, "--labels", "s.csv")) == [0, 5, 6]


@pytest.mark.parametrize(
    "cells",
    [
        ('{"value": "a"}', "b"),
        ("['a']", "['a', 'b']"),
        ("[0, 1]", "[1, 0]"),
        ("[0. 1. 0.]", "[1. 0. 0.]"),
        ([0, 1, 1], [1, 0, 0]),
        ({"name": "a"}, {"name": "b"}),
    ],
)
@pytest.mark.parametrize("task", ["classes", "multilabel"])
def test_a_structure_is_no_class(run, cells, task):
    TABLE.assign(sort=[*cells, *[None] * 10]).to_parquet("data.parquet")
    assert "is a structure" in refusal(run("label", "data.parquet", *OWN[1:], "--task", task))


def test_brackets_alone_make_no_structure(run):
    names = {"fish": "[removed]", "bird": "[0, 10]"}
    TABLE.assign(sort=SEEDS).replace(names).to_csv("data.csv", index=False)
    assert labels(run("label", *OWN)) == [names[kind] for kind in KINDS]


# --- Text stays text


@given(st.text("'=-+@ 1a\t", max_size=5))
def test_escaping_can_be_undone(text):
    assert as_written(as_inert_text(text)) == text


def test_no_cell_that_we_write_is_a_formula(run):
    names = {"fish": "=A1", "bird": "b,@B2\n+C3"}
    TABLE.assign(sort=KINDS).replace(names).rename(columns={"u": "=u"}).to_csv("data.csv")
    assert run("evaluate", *OWN, "-o", "report.csv")[0] == 0
    assert run("review", *OWN, "-n", 3, "--show", "=u", "-o", "sheet.csv")[0] == 0
    for name in ("report.csv", "sheet.csv"):
        with open(name, newline="") as stream:
            cells = [cell for row in csv.reader(stream) for cell in row]
        assert any(cell.startswith("'=") for cell in cells)
        assert not any(cell.startswith(("=", "@", "+")) for cell in cells)
    assert "End it with .json" in refusal(run("evaluate", *OWN, "--json", "figures.csv"))


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_our_output_reads_back_as_the_same_ids_and_classes(run, name):
    ids = [*NAMES[:5], "=x", "'=x", *NAMES[7:]]
    table = TABLE.assign(id=ids, sort=SEEDS).replace({"fish": "@a", "bird": "'@a"})
    table.to_csv("data.csv", index=False)
    run("label", *OWN, "-o", name)
    run("label", "data.csv", "--exclude", "sort", "--labels", name, "-o", "again.parquet")
    assert pd.read_parquet("again.parquet").label.tolist() == ["@a"] * 6 + ["'@a"] * 6


# --- On a cluster


def test_the_same_rules_with_workers(run):
    os.mkdir("parts")
    table = TABLE.assign(sort=SEEDS, note=NOTES)
    table[:6].to_parquet("parts/0.parquet", index=False)
    table[6:].to_parquet("parts/1.parquet", index=False)
    command = ("label", "parts", *OWN[1:], "--exclude", "note", "--workers", 1, "-o", "out")
    sheet = pd.DataFrame({"id": [1, 2, 9], "note": NOTES[1:3] + NOTES[9:10], "label": "fish"})
    sheet.assign(status=["given", "inferred", "inferred"], confidence=1).to_csv("s.csv")
    status, _, err = run(*command, "--labels", "s.csv", "--min-confidence", 1)
    assert status == 0, err
    assert np.flatnonzero(pd.read_parquet("out").status == "given").tolist() == [1, 5, 6]
    assert "an input" in refusal(run(*command, "--labels", "out/labels-00000.parquet"))
    edit("out/labels-00001.parquet", typed(3, label="bird"))
    assert "has labels filled in" in refusal(run(*command))
    sheet.assign(id=[2, 3, 4], confidence=1).to_csv("s.csv", index=False)
    assert "not those of the data" in refusal(run(*command[:-1], "new", "--labels", "s.csv"))
